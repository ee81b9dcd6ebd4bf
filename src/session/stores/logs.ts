import { statSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { entriesOf, filesBelow, unlessMissing } from '../../base/disk.ts';
import type { Change } from '../../journal/changes.ts';
import type { Json } from '../../jsonl/json.ts';
import { firstRecord } from '../../jsonl/records.ts';
import { movePath } from '../../rewrite/index.ts';
import type { ProjectMove, Session, SessionFile } from '../adapter.ts';
import { linesWith, readTail, titleFrom } from '../files.ts';
import { refile } from './moving.ts';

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

/** Whether these bytes stand anywhere in a log: a cheap way to rule out a rare kind of record. */
export function mentions(log: SessionFile, ...needles: string[]): boolean {
  for (const batch of log.read()) if (needles.some((needle) => batch.includes(needle))) return true;
  return false;
}

export function foldersIn(parent: string): string[] {
  return entriesOf(parent).flatMap((entry) => (entry.isFile() ? [] : join(parent, entry.name)));
}

/** What `describe` makes of each `<stem>.jsonl` in a folder. One that vanishes meanwhile is passed over. */
export function listLogs<S>(folder: string, describe: (path: string, stem: string) => S | undefined): S[] {
  return entriesOf(folder).flatMap((entry) => {
    if (!entry.name.endsWith('.jsonl') || entry.isDirectory()) return [];
    return unlessMissing(() => describe(join(folder, entry.name), entry.name.slice(0, -'.jsonl'.length))) ?? [];
  });
}

/** A session that is as old and as large as its log. */
export function sessionAt(path: string, about: Pick<Session, 'id' | 'agent' | 'project' | 'title'>): LogSession {
  const { size, mtimeMs } = statSync(path);
  return { ...about, title: titleFrom(about.title), updatedAt: Math.round(mtimeMs), bytes: size, path };
}

export interface Filing<S extends LogSession> {
  /** Every session in the store. */
  sessions: S[];
  /** Many projects may share one. */
  folderOf(project: string): string;
  /** The files and folders that belong to a session, its transcript among them. They need not exist. */
  pathsOf(session: S): string[];
}

/** The sessions that run in the moved directory or below it. */
export function movingSessions<S extends Session>(sessions: S[], { from, to }: ProjectMove): S[] {
  return sessions.filter(({ project }) => movePath(project, from, to));
}

/** Renames the folders of a moved project. One that another project shares gives up only the sessions that move. */
export function refileProjects<S extends LogSession>(move: ProjectMove, filing: Filing<S>): Change[] {
  const { sessions, folderOf, pathsOf } = filing;
  const moving = new Set(movingSessions(sessions, move));
  const projects = new Set([move.from, ...[...moving].map(({ project }) => project)]);
  const targetOf = (project: string): string => folderOf(movePath(project, move.from, move.to) ?? project);
  const folders = new Map([...projects].map((project) => [folderOf(project), targetOf(project)]));

  return [...folders].flatMap(([from, to]) => {
    const filed = sessions.filter(({ path }) => isBelow(from, path));
    if (filed.every((session) => moving.has(session) && targetOf(session.project) === to)) {
      if (entriesOf(to).length === 0) return refile(from, to);
      return filesBelow(from).flatMap((name) => refile(join(from, name), join(to, name)));
    }
    return filed.flatMap((session) => {
      const paths = moving.has(session) ? pathsOf(session) : [];
      return paths.flatMap((path) => refile(path, join(targetOf(session.project), relative(from, path))));
    });
  });
}

function isBelow(folder: string, path: string): boolean {
  const parent = dirname(path);
  return parent === folder || (parent.length > folder.length && isBelow(folder, parent));
}
