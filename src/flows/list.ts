import type { Session } from '../agents/adapter.ts';
import { formatOf } from '../formats.ts';
import type { Host } from '../host.ts';
import { maskTexts, shortTitle } from './masking.ts';
import { type FlowOptions, hostOf } from './options.ts';
import { findSessions, type Stored } from './select.ts';

export interface ListOptions extends FlowOptions {
  agent?: string;
  project?: string;
  /** Text to find in titles and conversations, ignoring case. */
  search?: string;
  /** Only sessions used at or after this time. */
  since?: Date;
}

export interface ListedSession extends Omit<Session, 'updatedAt'> {
  /** ISO 8601. */
  updatedAt: string;
}

export interface Listing {
  /** Newest first, with secrets masked in their titles. */
  sessions: ListedSession[];
  /** Agents whose sessions could not be listed, and why. */
  problems: string[];
}

export async function listSessions(options: ListOptions = {}): Promise<Listing> {
  const host = hostOf(options);
  const { agent, project, search, since } = options;
  const found = await findSessions(host, { agent, project });
  let stored = found.stored.filter(({ session }) => !since || session.updatedAt >= since.getTime());
  if (search?.trim()) stored = await matching(host, stored, search, options.signal);
  const adapters = [...new Set(stored.map(({ adapter }) => adapter))];
  const projects = [...new Set(stored.map(({ session }) => session.project))];
  const titles = maskTexts(
    host,
    stored.map(({ session }) => session.title),
    { adapters, projects },
  );
  const sessions = stored.map(({ session: { id, agent, project, updatedAt, bytes } }, index) => {
    return {
      id,
      agent,
      project,
      title: shortTitle(titles[index]),
      updatedAt: new Date(updatedAt).toISOString(),
      bytes,
    };
  });
  return { sessions, problems: found.problems };
}

const fold = (text: string): string => text.normalize().toLowerCase();

async function matching(host: Host, stored: Stored[], search: string, signal?: AbortSignal): Promise<Stored[]> {
  const { setImmediate } = await import('node:timers/promises');
  const wanted = fold(search.trim());
  // JSON never escapes plain letters and digits, so a file without the longest such run need not be parsed.
  const runs = wanted.match(/[a-z0-9]+/g) ?? [''];
  const clue = new RegExp(runs.sort((a, b) => b.length - a.length)[0], 'i');

  function mentions({ adapter, session }: Stored): boolean {
    for (const log of adapter.files(host, session)) {
      if (formatOf(log.name) !== 'log' || !some(log.read(), (batch) => clue.test(batch.toString('latin1')))) continue;
      const says = (item: object): boolean => {
        const text =
          'text' in item
            ? item.text
            : 'summary' in item
              ? item.summary
              : 'input' in item
                ? JSON.stringify(item.input)
                : '';
        return fold(String(text)).includes(wanted);
      };
      if (some(adapter.readConversation(log), (item) => item.kind !== 'note' && says(item))) return true;
    }
    return false;
  }

  const matches: Stored[] = [];
  for (const item of stored) {
    await setImmediate();
    signal?.throwIfAborted();
    if (fold(item.session.title).includes(wanted) || mentions(item)) matches.push(item);
  }
  return matches;
}

function some<T>(items: Iterable<T>, test: (item: T) => boolean): boolean {
  for (const item of items) if (test(item)) return true;
  return false;
}
