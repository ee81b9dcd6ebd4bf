import { BusyError, errorMessage } from '../../base/errors.ts';
import type { Host } from '../../base/host.ts';
import { hasUnsent, tryPull, UnreachableError } from '../../carriers/git/exchange.ts';
import type { LandOptions } from '../land/index.ts';
import { hostOf } from '../options.ts';
import { noteFailure } from './failure.ts';
import type { Lander } from './landing.ts';
import { EDITED_TWICE } from './machine/documents.ts';
import { emptyResult, Round, type RoundOptions } from './machine/round.ts';
import { hasMachineStore, projectStore, type SyncOptions, withStore } from './open.ts';
import type { SyncPushOptions, SyncPushResult } from './push.ts';
import type { SyncDifference } from './status.ts';

export interface SyncRunOptions extends SyncOptions, Pick<LandOptions, 'dryRun' | 'keep' | 'settings'> {
  /** Nobody is there: git may not ask, a failure is kept for the next command, and `undo` passes over the run. */
  unattended?: boolean;
  /** @internal For a project: a caller that shows the plans and asks. */
  steps?: { lander: Lander; push(options: SyncPushOptions): Promise<SyncPushResult> };
}

/** What is stored, but has not landed: for want of a `project`, or for another `reason`. */
export interface SyncWait {
  project?: string;
  reason?: string;
  /** Their ids. None if only memory waits. */
  sessions: string[];
}

export interface SyncResult {
  form: 'machine' | 'project';
  remote?: string;
  received: SyncDifference[];
  sent: SyncDifference[];
  waiting: SyncWait[];
  /** Sessions that were deleted on this machine and have just gone on elsewhere. They do not land unasked. */
  deleted: SyncDifference[];
  /** Of the new files in the sync store. */
  bytes: number;
  /** How many pushes were fetched. */
  fetched: number;
  /** Whether the remote lacks some of what is stored here. */
  unsent: boolean;
  /** Why the remote was not reached. */
  offline?: string;
  notes: string[];
}

/** A run that nobody can interrupt must not hang for ever. A large first push goes on with the next. */
const UNATTENDED_MS = 60 * 60 * 1000;

/** Fetches, lands and pushes: for the machine if that is set up, and else for the project. */
export async function sync(options: SyncRunOptions = {}): Promise<SyncResult> {
  if (!options.unattended) return attended(options);
  const host = withoutQuestions(hostOf(options));
  const signal = AbortSignal.any([AbortSignal.timeout(UNATTENDED_MS), ...(options.signal ? [options.signal] : [])]);
  try {
    return await attended({ ...options, host, signal });
  } catch (error) {
    // Another baton at work is no failure, and neither is being told to stop.
    if (!(error instanceof BusyError) && !options.signal?.aborted)
      noteFailure(host, signal.aborted ? 'It did not finish within an hour.' : errorMessage(error));
    throw error;
  }
}

/** A plain `sync` is the machine's wherever that is set up, also in a checkout with a sync store of its own. */
export const syncsMachine = (options: SyncOptions): boolean =>
  options.machine || (options.project === undefined && hasMachineStore(hostOf(options)));

async function attended(options: SyncRunOptions): Promise<SyncResult> {
  const host = hostOf(options);
  const { unattended, dryRun } = options;
  const result = syncsMachine(options)
    ? await machineRound({ ...options, operation: unattended ? 'sync' : 'restore' })
    : await projectRound(options);
  if (!dryRun && (unattended || !result.offline))
    noteFailure(
      host,
      result.offline ?? (unattended ? result.notes.find((note) => !note.includes(EDITED_TWICE)) : undefined),
    );
  return result;
}

export function machineRound(options: SyncOptions & RoundOptions): Promise<SyncResult & { known: number }> {
  return withStore({ ...options, machine: true }, async (store) => {
    const round = new Round(store, options);
    const result = { ...(await round.run()), known: round.known };
    for (const side of ['received', 'sent', 'deleted'] as const)
      if (result[side].length > 0)
        result[side] = await (await import('../masking.ts')).withShownTitles(store.host, result[side]);
    return result;
  });
}

/** Has git, its credential helpers and ssh fail where they would ask. */
function withoutQuestions(host: Host): Host {
  const silent = { GIT_TERMINAL_PROMPT: '0', GIT_ASKPASS: '', GCM_INTERACTIVE: 'never' };
  return { ...host, env: { ...host.env, ...silent, SSH_ASKPASS: 'false', SSH_ASKPASS_REQUIRE: 'force' } };
}

/** `restore --all` and then `push`. */
async function projectRound({ steps, unattended, ...given }: SyncRunOptions): Promise<SyncResult> {
  const [{ syncRestore }, { syncPush }, { DIFFERENCES }] = await Promise.all([
    import('./restore.ts'),
    import('./push.ts'),
    import('./landing.ts'),
  ]);
  const store = await projectStore(given);
  const options = { ...given, project: store.project.root };
  const result = { ...emptyResult(store), ...(await tryPull(store)) };
  try {
    const landing = { ...options, all: true, isFetched: true, operation: unattended ? ('sync' as const) : undefined };
    for (const { id, agent, title, status, detail } of (await syncRestore(landing, steps?.lander)).sessions) {
      if (status === 'pending') result.waiting.push({ reason: detail, sessions: [id] });
      else if (status !== 'unchanged') result.received.push({ id, agent, title, status: DIFFERENCES[status] });
    }
  } catch (error) {
    if (!(error instanceof BusyError)) throw error;
    result.waiting.push({ reason: error.message, sessions: [] });
  }
  try {
    const { sessions, bytes, notes } = await (steps?.push ?? syncPush)(options);
    const sent = sessions.map(({ id, agent, title, status }) => ({ id, agent, title, status }));
    Object.assign(result, { sent, bytes, notes: steps ? [] : notes });
  } catch (error) {
    if (!(error instanceof UnreachableError)) throw error;
    result.offline = error.message;
  }
  return { ...result, unsent: await hasUnsent(store) };
}
