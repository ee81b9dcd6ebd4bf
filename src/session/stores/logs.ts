import { statSync } from 'node:fs';
import type { Json } from '../../jsonl/json.ts';
import { toBatches } from '../../jsonl/lines.ts';
import { DAMAGED_LINE, firstRecord, mapRecords } from '../../jsonl/records.ts';
import { movePath } from '../../rewrite/index.ts';
import type { Session } from '../adapter.ts';
import { linesWith, readHead, readTail, titleFrom } from '../files.ts';

// For agents that keep one log for each session, in a folder for each project.

export interface LogSession extends Session {
  /** The transcript. */
  path: string;
}

/** How much of a log's end is searched for its title. */
const TAIL_BYTES = 64 * 1024;

/** What `reader` makes of the last record near a log's end that holds `needle` and gives it anything. */
export function lastInTail<T>(path: string, needle: string, reader: (record: Json) => T | undefined): T | undefined {
  return firstRecord(linesWith(readTail(path, statSync(path).size, TAIL_BYTES), needle), reader);
}

/** A session that is as old and as large as its log. */
export function sessionAt(path: string, about: Pick<Session, 'id' | 'agent' | 'project' | 'title'>): LogSession {
  const { size, mtimeMs } = statSync(path);
  return { ...about, title: titleFrom(about.title), updatedAt: Math.round(mtimeMs), bytes: size, path };
}

/** The agent's name for a session, unless that is just the start of the prompt, which it may have cut inside a secret. */
export function titleAmong(name: string | undefined, prompt: string): string {
  const squeezed = (text: string): string => text.replace(/\s+/g, '');
  return name && !squeezed(prompt).startsWith(squeezed(name).replace(/(…|\.{3})$/, '')) ? name : prompt;
}

/** A log with each record replaced by the lines that `rebuild` gives. Damaged lines are marked, for a filter to count. */
export function rebuilt(
  batches: Iterable<Buffer>,
  source: string,
  rebuild: (record: Json) => (Buffer | string)[],
): Iterable<Buffer> {
  function* chunks(): Generator<Buffer | string> {
    let damaged = 0;
    for (const lines of mapRecords(batches, rebuild, () => damaged++)) for (const line of lines) yield* [line, '\n'];
    yield DAMAGED_LINE.repeat(damaged);
  }
  return toBatches(chunks(), source);
}

/** The sessions that run in this folder or below it. */
export function sessionsIn<S extends Session>(sessions: S[], folder: string): S[] {
  return sessions.filter(({ project }) => movePath(project, folder, folder));
}

export const newestOf = <S extends Session>(sessions: S[]): S | undefined =>
  sessions.toSorted((a, b) => b.updatedAt - a.updatedAt)[0];

/** The first thing that `reader` finds in the newest of these logs, such as the version that wrote it. */
export function firstInNewest<T>(sessions: LogSession[], reader: (record: Json) => T | undefined): T | undefined {
  const newest = newestOf(sessions);
  return newest && firstRecord(readHead(newest.path), reader);
}
