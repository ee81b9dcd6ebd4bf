import { createHash } from 'node:crypto';
import { appendFileSync, mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { readText } from '../base/disk.ts';
import { BatonError } from '../base/errors.ts';
import { type Host, stateDir } from '../base/host.ts';
import { type Adapter, LIVE, type SessionFile } from '../session/adapter.ts';
import { filtered } from '../session/filtering.ts';
import { cutLog, numberedItems, type Turn, turnsIn } from '../session/turns.ts';

// A session that hands itself over does so in a turn of its own. That turn stays behind, and is remembered, so that
// neither a return nor a later trip takes it for a difference between the copies.

function recordOf(host: Host, agent: string, id: string): string {
  return join(stateDir(host), 'handed-over', createHash('sha256').update(`${agent} ${id}`).digest('hex').slice(0, 32));
}

/** The names of the session's turns that have stayed behind. */
export function turnsLeftBehind(host: Host, agent: string, id: string): Set<string | undefined> {
  return new Set(readText(recordOf(host, agent, id))?.match(/.+/g));
}

export function rememberLeftBehind(host: Host, agent: string, id: string, names: string[]): void {
  const path = recordOf(host, agent, id);
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  appendFileSync(path, names.map((name) => `${name}\n`).join(''));
}

const RUNS_BATON = /\bbaton["']?\s+(send|share|inspect|sessions)\b|\s--this\b|"(skill|name)":"baton"|baton[\\/]+SKILL/;
const ASKS_FOR_IT = /\bbaton\b|\bhand (this|it|over|off)\b|\b(send|share) (this|the|my) (session|conversation)\b/i;

/**
 * The names of the turns that are handing a live, inert session over: the last, and those right before it that did
 * nothing but run baton, as a preview does. A last turn that is answered and was not about this is the person's own work:
 * they typed the command themselves, in the agent's shell mode.
 */
export function handingTurns(adapter: Adapter, log: SessionFile): string[] {
  const turns = turnsIn(adapter, log);
  const doings = turns.map(() => ({ asks: false, baton: false, other: false, isAnswered: false }));
  let doing: (typeof doings)[number] | undefined;
  for (const item of numberedItems(adapter, log, turns)) {
    if ('turn' in item && item.turn) doing = doings[item.turn - 1];
    if (!doing || item.kind === 'note' || item.kind === 'compaction') continue;
    if (item.kind === 'call') doing[RUNS_BATON.test(JSON.stringify(item.input) ?? '') ? 'baton' : 'other'] = true;
    if (item.kind === 'message' && item.role === 'user' && ASKS_FOR_IT.test(item.text)) doing.asks = true;
    doing.isAnswered = item.kind === 'message' && item.role === 'assistant';
  }
  const last = doings.pop();
  if (!last || (last.isAnswered && !last.baton && !(last.asks && !last.other))) return [];
  const first = doings.findLastIndex(({ baton, other }) => other || !baton) + 1;
  if (first === 0) throw new BatonError('This session holds nothing yet but the request to hand it over.');
  return turns.slice(first).flatMap(({ name }) => name ?? []);
}

/** A live, inert log without the named turns, and how many of them it had. */
export function withoutTurns(
  adapter: Adapter,
  log: SessionFile,
  names: ReadonlySet<string | undefined>,
): { log: SessionFile; count: number } {
  const turns = turnsIn(adapter, log);
  const goes = (turn?: Turn): boolean => names.has(turn?.name);
  const count = turns.filter(goes).length;
  if (count === 0) return { log, count };
  const cut = cutLog(adapter, log, { turns, keeps: (turn) => !goes(turns[turn - 1]), isExcerpt: false });
  return { log: filtered(adapter, cut), count };
}

/** A stored transcript as the other side knows it. Returns undefined if no turn of it stayed behind. */
export function asHandedOver(host: Host, adapter: Adapter, id: string, stored: SessionFile): SessionFile | undefined {
  const names = turnsLeftBehind(host, adapter.name, id);
  if (names.size === 0) return undefined;
  const { log, count } = withoutTurns(adapter, filtered(adapter, stored, LIVE), names);
  return count > 0 ? log : undefined;
}
