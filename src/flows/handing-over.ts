import { createHash } from 'node:crypto';
import { appendFileSync, mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { registrationOf } from '../agents/index.ts';
import { readText } from '../base/disk.ts';
import { BatonError, errorCode } from '../base/errors.ts';
import { type Host, stateDir } from '../base/host.ts';
import { type Adapter, LIVE, type SessionFile } from '../session/adapter.ts';
import { mentions } from '../session/files.ts';
import { filtered } from '../session/filtering.ts';
import { cutLog, numberedItems, type Turn, turnsIn } from '../session/turns.ts';

// A session that hands itself over does so in a turn of its own. That turn stays behind, and is remembered, so that
// neither a return nor a later trip takes it for a difference between the copies.

function recordOf(host: Host, agent: string, id: string): string {
  return join(stateDir(host), 'handed-over', createHash('sha256').update(`${agent} ${id}`).digest('hex').slice(0, 32));
}

const recorded = (host: Host, agent: string, id: string): string[] =>
  readText(recordOf(host, agent, id))?.match(/.+/g) ?? [];

/** An agent's sandbox may keep baton from writing its record. The turns are then known by the command in them. */
function mayBeUnrecorded({ name }: Adapter, log: () => SessionFile): boolean {
  return registrationOf(name).program?.offlineVariable !== undefined && mentions(log(), ' --this');
}

/** A quick test that rules out most sessions. */
export function mayHaveLeftTurns(host: Host, adapter: Adapter, id: string, log: () => SessionFile): boolean {
  return recorded(host, adapter.name, id).length > 0 || mayBeUnrecorded(adapter, log);
}

/** The names of the turns of a live, inert log that have stayed behind. */
export function turnsLeftBehind(host: Host, adapter: Adapter, id: string, log: SessionFile): Set<string | undefined> {
  const names = new Set<string | undefined>(recorded(host, adapter.name, id));
  let isHanding = false;
  for (const { name, sent, baton, other } of mayBeUnrecorded(adapter, () => log)
    ? doingsIn(adapter, log).reverse()
    : []) {
    isHanding = Boolean(baton && !other && (sent || isHanding));
    if (isHanding && name !== undefined) names.add(name);
  }
  return names;
}

export function rememberLeftBehind(host: Host, agent: string, id: string, names: string[]): void {
  const path = recordOf(host, agent, id);
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    appendFileSync(path, names.map((name) => `${name}\n`).join(''));
  } catch (error) {
    // Below a read-only folder, Node reports the missing one.
    if (!/^(EROFS|EACCES|EPERM|ENOENT)$/.test(errorCode(error) ?? '')) throw error;
  }
}

const SENDS_THIS = /\s(send|share)\s(?:[^\n]*\s)?--this\b/;
const RUNS_BATON = /\bbaton["']?\s+(send|share|inspect|sessions)\b|\s--this\b|"(skill|name)":"baton"|baton[\\/]+SKILL/;
const ASKS_FOR_IT = /\bbaton\b|\bhand (this|it|over|off)\b|\b(send|share) (this|the|my) (session|conversation)\b/i;

/** What happened in a turn. `other` is a call that had nothing to do with baton, before anything was sent. */
type Doing = Pick<Turn, 'name'> & Partial<Record<'asks' | 'baton' | 'sent' | 'other' | 'isAnswered', boolean>>;

function doingsIn(adapter: Adapter, log: SessionFile): Doing[] {
  const turns = turnsIn(adapter, log);
  const doings = turns.map(({ name }): Doing => ({ name }));
  let doing: Doing | undefined;
  for (const item of numberedItems(adapter, log, turns)) {
    if ('turn' in item && item.turn) doing = doings[item.turn - 1];
    if (!doing || item.kind === 'note' || item.kind === 'compaction') continue;
    if (item.kind === 'call' && !doing.sent) {
      const input = JSON.stringify(item.input) ?? '';
      doing[RUNS_BATON.test(input) ? 'baton' : 'other'] = true;
      doing.sent = input.includes('--this') && SENDS_THIS.test(input);
    }
    if (item.kind === 'message' && item.role === 'user' && ASKS_FOR_IT.test(item.text)) doing.asks = true;
    doing.isAnswered = item.kind === 'message' && item.role === 'assistant';
  }
  return doings;
}

/**
 * The names of the turns that are handing a live, inert session over: the last, and those right before it that did
 * nothing but run baton, as a preview does. A last turn that is answered and was not about this is the person's own
 * work: they typed the command themselves, in the agent's shell mode.
 */
export function handingTurns(adapter: Adapter, log: SessionFile): string[] {
  const doings = doingsIn(adapter, log);
  const last = doings.at(-1);
  if (!last || (last.isAnswered && !last.baton && !(last.asks && !last.other))) return [];
  const first = doings.slice(0, -1).findLastIndex(({ baton, other }) => other || !baton) + 1;
  if (first === 0) throw new BatonError('This session holds nothing yet but the request to hand it over.');
  return doings.slice(first).flatMap(({ name }) => name ?? []);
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
  if (!mayHaveLeftTurns(host, adapter, id, () => stored)) return undefined;
  const live = filtered(adapter, stored, LIVE);
  const { log, count } = withoutTurns(adapter, live, turnsLeftBehind(host, adapter, id, live));
  return count > 0 ? log : undefined;
}
