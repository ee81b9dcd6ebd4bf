import type { Options } from 'yargs';
import { AGENTS } from '../../agents/index.ts';
import { currentHost } from '../../base/host.ts';
import { oneLine } from '../../base/text.ts';
import { GLOBAL_OPTIONS, type OptionSet } from '../command.ts';
import { VERBS } from '../verbs.ts';

type Candidate = [value: string, description?: string];

/** The shell puts a value on the command line as it is, so only those that need no quoting are offered. */
const PLAIN_WORD = /^[\w.-]+$/;
const MAX_SESSIONS = 200;

/** `words` are those after `baton`, up to the one being completed. */
export async function printCandidates(words: string[]): Promise<number> {
  const typed = words.at(-1) ?? '';
  const candidates = await candidatesFor(words.slice(0, -1), typed);
  const lines = candidates
    .filter(([value]) => value.startsWith(typed) && PLAIN_WORD.test(value))
    .map(([value, description = '']) => `${value}\t${oneLine(description)}\n`);
  process.stdout.write(lines.join(''));
  return 0;
}

async function candidatesFor(before: string[], typed: string): Promise<Candidate[]> {
  const nameOf = (usage: string): string => usage.split(' ')[0];
  const at = before.findIndex((word) => !word.startsWith('-'));
  const entry = VERBS.find(({ usage, aliases = [] }) => [nameOf(usage), ...aliases].includes(before[at]));
  const verb = (await entry?.load())?.verb;
  const options: OptionSet = { ...verb?.options, ...GLOBAL_OPTIONS, help: { type: 'boolean', describe: 'Show help' } };
  if (typed.startsWith('-')) {
    return Object.entries(options).map(([name, { describe, default: usual }]) => [
      usual === true ? `--no-${name}` : `--${name}`,
      describe,
    ]);
  }
  if (!entry || !verb) return at < 0 ? VERBS.map(({ usage, summary }) => [nameOf(usage), summary]) : [];

  const awaitedBy = (word = ''): [string, Options] | undefined =>
    Object.entries(options).find(
      ([name, { type, alias }]) => type !== 'boolean' && [`--${name}`, `--${alias}`, `-${alias}`].includes(word),
    );
  const flag = awaitedBy(before.at(-1));
  if (flag) return valuesOf(...flag);
  const rest = before.slice(at + 1);
  const given = rest.filter((word, index) => !word.startsWith('-') && !awaitedBy(rest[index - 1])).length;
  const positionals = Object.entries(verb.positionals ?? {});
  const [name, positional] = positionals[Math.min(given, positionals.length - 1)] ?? [];
  if (!positional || (given >= positionals.length && !positional.array)) return [];
  if (name === 'id') return operations();
  if (name === 'args' && rest.some((word) => ['log', 'show', 'restore'].includes(word))) return storedSessions(typed);
  // `inspect` takes a file or an id, and a file is likelier until something has been typed.
  if (name === 'ids' || (nameOf(entry.usage) === 'inspect' && typed !== '')) return sessions(typed);
  return valuesOf(name, positional);
}

function valuesOf(name: string, { choices }: Options): Candidate[] {
  const agents = AGENTS.filter(({ isOnlyRead }) => name === 'agent' || (name === 'to' && !isOnlyRead));
  const values = choices ?? agents.map((agent) => agent.name);
  return values.map((value) => [String(value)]);
}

async function sessions(typed: string): Promise<Candidate[]> {
  const { findSessions } = await import('../../flows/select.ts');
  const { shownTitles } = await import('../../flows/list.ts');
  const host = currentHost();
  const newest = (await findSessions(host, { ids: typed ? [typed] : [] })).stored.slice(0, MAX_SESSIONS);
  const titles = shownTitles(host, newest);
  return newest.map(({ session: { id, agent } }, index) => [id, `${agent}: ${titles[index]}`]);
}

async function storedSessions(typed: string): Promise<Candidate[]> {
  const { syncLog } = await import('../../flows/sync/log.ts');
  // Where sync is not set up, there is nothing to offer.
  const entries = (await syncLog().catch(() => [])).filter(({ id }) => id.startsWith(typed));
  const newest = new Map<string, string>();
  for (const { id, agent, title } of entries) if (!newest.has(id)) newest.set(id, `${agent}: ${title}`);
  return [...newest].slice(0, MAX_SESSIONS);
}

async function operations(): Promise<Candidate[]> {
  const { history } = await import('../../journal/index.ts');
  return history(currentHost()).map(({ id, kind, summary }) => [id, `${kind}: ${summary}`]);
}
