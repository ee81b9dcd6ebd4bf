import { adaptersOn } from '../agents/index.ts';
import type { Host } from '../base/host.ts';
import type { Session } from '../session/adapter.ts';
import { maskTexts, shortTitle } from './masking.ts';
import { type FlowOptions, hostOf } from './options.ts';
import { findSessions, type StoredSession, sessionCache } from './select.ts';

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
  /** The agents, folders and files that could not be read, and why. */
  problems: string[];
}

export async function listSessions(options: ListOptions = {}): Promise<Listing> {
  const host = hostOf(options);
  const { agent, project, search, since, signal } = options;
  const cache = sessionCache(host);
  const { stored, problems } = await findSessions(host, { agent, project }, undefined, cache);
  const recent = stored.filter(({ session }) => !since || session.updatedAt >= since.getTime());
  let chosen = recent;
  if (search?.trim()) {
    const { sessionsMentioning } = await import('./search.ts');
    const matches = sessionsMentioning(host, recent, search, { signal, onProblem: (text) => problems.push(text) });
    chosen = [];
    for await (const match of matches) chosen.push(match);
  }
  // Only a title in which no secret was found is cached. Every listing masks it again, with the secrets known then.
  const clean = new Set(cache.saved.map(({ title }) => title));
  const titles = new Map<string, string>();
  for (const [index, masked] of maskedTitles(host, recent, clean).entries()) {
    const { title } = recent[index].session;
    titles.set(title, masked);
    if (masked === title) clean.add(title);
    else clean.delete(title);
  }
  cache.save(({ title }) => clean.has(title));
  const sessions = chosen.map(({ session: { id, agent, project, title, updatedAt, bytes } }) => ({
    id,
    agent,
    project,
    title: shortTitle(titles.get(title) as string),
    updatedAt: new Date(updatedAt).toISOString(),
    bytes,
  }));
  return { sessions, problems };
}

/** Masked and short. */
export function shownTitles(host: Host, stored: StoredSession[]): string[] {
  return maskedTitles(host, stored).map(shortTitle);
}

function maskedTitles(host: Host, stored: StoredSession[], clean?: ReadonlySet<string>): string[] {
  const adapters = [...new Set(stored.map(({ adapter }) => adapter))];
  const projects = [...new Set(stored.map(({ session }) => session.project))];
  const titles = stored.map(({ session }) => session.title);
  return maskTexts(host, titles, { adapters, projects }, clean);
}

/** The id of every session on the machine, at less cost than listing them. */
export async function everyId(host: Host): Promise<string[]> {
  const ids: string[] = [];
  function decline(id: string): boolean {
    ids.push(id);
    return false;
  }
  for (const adapter of await adaptersOn(host)) {
    try {
      adapter.store.list(host, decline);
    } catch {
      // No command can select a session from a store that cannot be read.
    }
  }
  return ids;
}

const SHORTEST_ID = 8;

/** For each id, its shortest start that selects no other. Selection ignores case, so this does too. */
export function shortIds(ids: string[]): Map<string, string> {
  const sorted = [...new Set(ids)]
    .map((id) => ({ id, folded: id.toLowerCase() }))
    .sort((a, b) => (a.folded < b.folded ? -1 : 1));
  return new Map(
    sorted.map(({ id, folded }, index) => {
      const neighbours = [sorted[index - 1], sorted[index + 1]];
      const isShared = (start: string): boolean => neighbours.some((other) => other?.folded.startsWith(start));
      // A word with which all of an agent's ids start says nothing.
      let length = SHORTEST_ID + (/^[a-z]{4,}[-_](?=\w{8}-)/.exec(id)?.[0].length ?? 0);
      while (length < id.length && isShared(folded.slice(0, length))) length++;
      return [id, id.slice(0, length)];
    }),
  );
}
