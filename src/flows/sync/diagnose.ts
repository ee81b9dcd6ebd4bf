import { existsSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { BatonError } from '../../base/errors.ts';
import type { Host } from '../../base/host.ts';
import { hasUnsent, pull, shownRemote, verify } from '../../carriers/git/exchange.ts';
import { HistoryFault } from '../../carriers/git/history.ts';
import { findProject } from '../../carriers/git/project.ts';
import {
  formerStore,
  openStore,
  type SyncStore,
  storePath,
  storesFolder,
  versionsOf,
} from '../../carriers/git/store.ts';
import type { Problem } from '../../session/adapter.ts';

export interface SyncHealth {
  identity: string;
  store: string;
  remote?: string;
  /** Whether the remote was contacted. One on another machine is only with `network`. */
  remoteChecked: boolean;
}

/** Checks the store, the remote and the identity of the current directory's project, if sync is set up for it. */
export async function diagnoseSync(
  host: Host,
  { network, signal }: { network?: boolean; signal?: AbortSignal },
): Promise<{ health?: SyncHealth; problems: Problem[] }> {
  const project = existsSync(storesFolder(host)) && (await findProject(host, host.cwd).catch(() => undefined));
  if (!project) return { problems: [] };
  const { identity } = project;
  const path = storePath(host, project);
  if (!existsSync(path)) {
    const message = `The project is now known as ${identity}, but its sync history is filed under its former identity.`;
    return { problems: (await formerStore(host, project)) ? [{ message, fix: ['baton', 'sync', 'init'] }] : [] };
  }
  const health: SyncHealth = { identity, store: path, remoteChecked: false };
  const problems: Problem[] = [];
  let fix = ['baton', 'sync', 'init', 'REMOTE'];
  try {
    const store = await openStore(host, project, signal);
    health.remote = shownRemote(store);
    await checkWhole(store);
    if (!health.remote) return { health, problems };
    if (await hasUnsent(store))
      problems.push({ message: 'The sync remote lacks some of what is stored here.', fix: ['baton', 'sync', 'push'] });
    health.remoteChecked = network === true || isAbsolute(health.remote) || health.remote.startsWith('file:');
    fix = ['baton', 'sync', 'pull'];
    if (health.remoteChecked) await pull(store);
  } catch (error) {
    if (!(error instanceof BatonError)) throw error;
    problems.push({ message: error.message, fix });
  }
  return { health, problems };
}

async function checkWhole(store: SyncStore): Promise<void> {
  const { repository } = store;
  await versionsOf(store);
  const entries = await repository.entries(`${(await repository.tips()).head}`);
  await verify(store, entries, entries).catch((error: unknown) => {
    throw error instanceof HistoryFault ? repository.damaged(error.message) : error;
  });
}
