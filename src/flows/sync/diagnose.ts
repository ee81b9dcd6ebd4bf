import { existsSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { BatonError, BusyError } from '../../base/errors.ts';
import type { Host } from '../../base/host.ts';
import { hasUnsent, pull, shownRemote, verifyWhole } from '../../carriers/git/exchange.ts';
import { HistoryFault } from '../../carriers/git/history.ts';
import { findProject, isMachine, type Project, wholeMachine } from '../../carriers/git/project.ts';
import {
  formerStore,
  openStore,
  type SyncStore,
  storePath,
  storesFolder,
  versionsOf,
} from '../../carriers/git/store.ts';
import type { Problem } from '../../session/adapter.ts';
import { missingProgram } from './auto.ts';
import { failureText, lastFailure } from './failure.ts';
import { alone, hasMachineStore } from './open.ts';

export interface SyncHealth {
  identity: string;
  store: string;
  remote?: string;
  /** Whether the remote was contacted. One on another machine is only with `network`. */
  remoteChecked: boolean;
}

interface Checked {
  health?: SyncHealth;
  problems: Problem[];
}

type CheckOptions = { network?: boolean; signal?: AbortSignal };

/** Checks the machine's sync store and that of the current directory's project. `health` is the project's if it has one. */
export async function diagnoseSync(host: Host, options: CheckOptions): Promise<Checked> {
  if (!existsSync(storesFolder(host))) return { problems: [] };
  const project = await findProject(host, host.cwd).catch(() => undefined);
  const own = project && (await check(host, project, options));
  const machine = hasMachineStore(host) ? await check(host, wholeMachine(host), options) : undefined;
  const failure = lastFailure(host);
  const failed = failure ? [{ message: failureText(failure), fix: ['baton', 'sync'] }] : [];
  const gone = missingProgram(host);
  if (gone)
    failed.push({ message: `The automatic sync starts ${gone}, which is gone.`, fix: ['baton', 'sync', 'auto', 'on'] });
  const problems = [...failed, ...(own?.problems ?? []), ...(machine?.problems ?? [])];
  return { health: own?.health ?? machine?.health, problems };
}

async function check(host: Host, project: Project, { network, signal }: CheckOptions): Promise<Checked> {
  const { identity } = project;
  const path = storePath(host, project);
  const form = isMachine({ project }) ? ['--machine'] : [];
  if (!existsSync(path)) {
    const message = `The project is now known as ${identity}, but its sync history is filed under its former identity.`;
    return { problems: (await formerStore(host, project)) ? [{ message, fix: ['baton', 'sync', 'init'] }] : [] };
  }
  const health: SyncHealth = { identity, store: path, remoteChecked: false };
  const problems: Problem[] = [];
  let fix = ['baton', 'sync', 'init', ...form, 'REMOTE'];
  try {
    const store = await openStore(host, project, signal);
    health.remote = shownRemote(store);
    await alone(store, () => checkWhole(store));
    if (!health.remote) return { health, problems };
    if (await hasUnsent(store))
      problems.push({
        message: 'The sync remote lacks some of what is stored here.',
        fix: ['baton', 'sync', 'push', ...form],
      });
    health.remoteChecked = network === true || isAbsolute(health.remote) || health.remote.startsWith('file:');
    fix = ['baton', 'sync', 'pull', ...form];
    if (health.remoteChecked) await alone(store, () => pull(store));
  } catch (error) {
    if (!(error instanceof BatonError)) throw error;
    if (!(error instanceof BusyError)) problems.push({ message: error.message, fix });
  }
  return { health, problems };
}

async function checkWhole(store: SyncStore): Promise<void> {
  const { repository } = store;
  await versionsOf(store);
  const { head = '' } = await repository.tips();
  await verifyWhole(store, head).catch((error: unknown) => {
    throw error instanceof HistoryFault ? repository.damaged(error.message) : error;
  });
}
