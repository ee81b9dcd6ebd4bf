import { existsSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { BatonError } from '../../base/errors.ts';
import type { Host } from '../../base/host.ts';
import { findProject, isMachine, wholeMachine } from '../../carriers/git/project.ts';
import { FETCHED, HEAD } from '../../carriers/git/repository.ts';
import { formerStore, openStore, type SyncStore, storePath } from '../../carriers/git/store.ts';
import { withLockOn } from '../../journal/lock.ts';
import { type FlowOptions, hostOf, typedFolder } from '../options.ts';

export interface SyncOptions extends FlowOptions {
  /** A folder in the checkout. By default, the current directory. */
  project?: string;
  /** Uses the machine's sync store, also in a checkout that has one of its own. */
  machine?: boolean;
}

/** No git holds the lock on a ref for this long. */
const STALE_LOCK_MS = 3000;

export const hasMachineStore = (host: Host): boolean => existsSync(storePath(host, wholeMachine(host)));

/** Whether a command is about the machine's sync store: it is, unless the checkout has one of its own. */
export async function meansMachine(options: SyncOptions): Promise<boolean> {
  const host = hostOf(options);
  if (options.machine && options.project !== undefined) throw new BatonError('Give --machine or --project, not both.');
  if (options.machine) return true;
  if (options.project !== undefined || !hasMachineStore(host)) return false;
  const project = await findProject(host, typedFolder(host, '.')).catch(() => undefined);
  return !project || !(existsSync(storePath(host, project)) || (await formerStore(host, project)));
}

export async function projectStore(options: SyncOptions): Promise<SyncStore> {
  const host = hostOf(options);
  return openStore(host, await findProject(host, typedFolder(host, options.project ?? '.')), options.signal);
}

/** Opens the sync store that the options mean. */
export async function withStore<T>(options: SyncOptions, work: (store: SyncStore) => Promise<T>): Promise<T> {
  const host = hostOf(options);
  const store = (await meansMachine(options))
    ? await openStore(host, wholeMachine(host), options.signal)
    : await projectStore(options);
  return alone(store, () => work(store));
}

/** The machine's sync store serves one command at a time, since a scheduler may start another at any moment. */
export function alone<T>(store: SyncStore, work: () => Promise<T>): Promise<T> {
  if (!isMachine(store)) return work();
  return withLockOn(store.repository.path, store.signal, async () => {
    await clearGitLocks(store);
    return work();
  });
}

/** A git that was killed leaves its lock, which would stop every later run. */
async function clearGitLocks({ repository, signal }: SyncStore): Promise<void> {
  for (const name of [HEAD, FETCHED, 'HEAD', 'packed-refs']) {
    const path = join(repository.path, `${name}.lock`);
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats) continue;
    await sleep(Math.min(STALE_LOCK_MS, Math.max(0, stats.mtimeMs + STALE_LOCK_MS - Date.now())), undefined, {
      signal,
    });
    rmSync(path, { force: true });
  }
}
