import { accessSync, constants, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { entriesOf } from '../../base/disk.ts';
import { BatonError } from '../../base/errors.ts';
import type { Host } from '../../base/host.ts';
import { cleanPath, isAbsolutePath } from '../../rewrite/index.ts';
import { type SessionFile, TRANSCRIPT, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { logOf } from '../../session/files.ts';
import { isUuid, uuidFrom } from '../../session/ids.ts';
import { type LogSession, sessionAt } from '../../session/stores/logs.ts';
import { Scan } from '../../session/stores/scan.ts';
import { Catalog, rolloutPaths } from './catalog.ts';
import { WSL_DRIVE } from './database.ts';
import { flatten } from './flatten.ts';
import { ACTIVE, ARCHIVE, type Rollout, rolloutAt, subagentFile, THREAD_FILE } from './layout.ts';
import { isSubagent, parentIn, readOpening, readStart, withoutEditorContext } from './rollout.ts';

export interface CodexSession extends LogSession {
  rollout: Rollout;
  /** The home in which it was found. */
  catalog(): Catalog;
}

export function listSessions(host: Host, wanted: (id: string) => boolean, scan = new Scan()): CodexSession[] {
  const catalog = Catalog.of(host, scan);
  return [...catalog.threads.keys()].flatMap((id) => {
    const rollout = wanted(id) ? catalog.live(id) : undefined;
    return (rollout && scan.readFile(rollout.path, () => describe(catalog, rollout))) ?? [];
  });
}

/** Returns undefined for a subagent, unless its parent is gone and it would otherwise be lost. */
function describe(catalog: Catalog, rollout: Rollout): CodexSession | undefined {
  const row = catalog.rows?.get(rollout.thread);
  // With a row the file is not opened, so one that is closed to us would go unnoticed.
  if (row) accessSync(rollout.path, constants.R_OK);
  const { header, prompt } = row?.cwd ? { header: row, prompt: row.preview } : readOpening(readStart(rollout.path));
  if (!header) throw new BatonError('it does not start as a Codex session does');
  if (isSubagent(header.source) && catalog.threads.has(parentIn(header.source) ?? rollout.thread)) return undefined;
  // On WSL the index has it in lower case.
  const own = WSL_DRIVE.test(header.cwd) ? catalog.header(rollout)?.cwd : undefined;
  return sessionOf(catalog, rollout, own?.toLowerCase() === header.cwd.toLowerCase() ? own : header.cwd, prompt);
}

function sessionOf(catalog: Catalog, rollout: Rollout, cwd: string, prompt: string | undefined): CodexSession {
  const { thread: id, path } = rollout;
  const project = isAbsolutePath(cwd) ? cleanPath(cwd) : UNKNOWN_PROJECT;
  const title =
    catalog.name(id) || withoutEditorContext(prompt || readOpening(flatten(catalog, rollout, readStart)).prompt || '');
  return { ...sessionAt(path, { id, agent: 'codex', project, title }), rollout, catalog: () => catalog };
}

export function sessionFiles({ id, rollout, catalog: catalogOf }: CodexSession): SessionFile[] {
  const catalog = catalogOf();
  const about = { name: catalog.name(id), archived: catalog.isArchived(rollout) || undefined };
  return [
    { name: TRANSCRIPT, read: () => flatten(catalog, rollout) },
    ...catalog
      .descendants(id)
      .map((child) => ({ name: subagentFile(child.thread), read: () => flatten(catalog, child) })),
    ...(about.name || about.archived ? [logOf(THREAD_FILE, () => [about])] : []),
  ];
}

let lastOpened: { folder: string; stamp: number; catalog: Catalog } | undefined;

/** The rollouts that it builds on, and its subagents, are looked for in the home that it lies in, or else beside it. */
export function openTranscript(path: string): CodexSession | undefined {
  const { header, prompt } = readOpening(readStart(path));
  if (!header) return undefined;
  const thread = isUuid(header.id) ? header.id.toLowerCase() : uuidFrom(path);
  const catalog = catalogAround(dirname(path));
  const id = rolloutAt(path)?.id ?? thread;
  // The earlier files of a reverted thread end with the turns that were undone.
  const live = catalog.rollouts.get(id)?.path === path ? catalog.live(thread) : undefined;
  return sessionOf(catalog, live ?? { id, thread, path }, header.cwd, live?.id === id ? prompt : undefined);
}

/** A folder's transcripts are opened one after another, and share a catalog while the folder stays as it is. */
function catalogAround(folder: string): Catalog {
  const stamp = statSync(folder).mtimeMs;
  if (lastOpened?.folder === folder && lastOpened.stamp === stamp) return lastOpened.catalog;
  const top = basename(folder) === ARCHIVE ? folder : join(folder, '../../..');
  const isInHome = [ACTIVE, ARCHIVE].includes(basename(top));
  const paths = isInHome ? rolloutPaths(dirname(top)) : entriesOf(folder).map(({ name }) => join(folder, name));
  const catalog = new Catalog(isInHome ? dirname(top) : folder, paths);
  lastOpened = { folder, stamp, catalog };
  return catalog;
}
