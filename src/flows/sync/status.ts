import { agentName } from '../../agents/index.ts';
import { BatonError } from '../../base/errors.ts';
import { hasUnsent, pull, shownRemote, tryPull } from '../../carriers/git/exchange.ts';
import { isMachine, wholeMachine } from '../../carriers/git/project.ts';
import type { SyncStore } from '../../carriers/git/store.ts';
import { maskTexts, shortTitle } from '../masking.ts';
import { hostOf } from '../options.ts';
import { meansMachine, projectStore, type SyncOptions, withStore } from './open.ts';
import type { SyncWait } from './run.ts';
import { type Difference, Survey } from './survey.ts';

export interface SyncDifference {
  id: string;
  agent: string;
  title: string;
  /** `revised`: `title` names what was edited in place. Outside a session, so does `id`. */
  status: Difference | 'revised';
  /** A session's directory on this machine. Only the machine's sync has this. */
  project?: string;
  /** Where what was edited lies on this machine, if that is known. */
  path?: string;
}

export interface SyncStatus {
  project: string;
  identity: string;
  remote?: string;
  encrypted: boolean;
  /** What `push` would store. */
  local: SyncDifference[];
  /** What `restore` would land. */
  store: SyncDifference[];
  /** How many of the project's sessions have nothing to push. */
  stored: number;
  /** Whether the store here has pushes that the remote lacks. */
  unsent: boolean;
  /** How many pushes this call fetched. */
  fetched: number;
  /** Only the machine's sync store has this. */
  waiting?: SyncWait[];
  notes: string[];
}

export interface SyncStatusOptions extends SyncOptions {
  agent?: string;
  /** Compares with the store as it was last fetched. */
  offline?: boolean;
}

/** What is new, grown or diverged on each side. If the remote does not answer, it says so and goes by the last fetch. */
export async function syncStatus(options: SyncStatusOptions = {}): Promise<SyncStatus> {
  if (await meansMachine(options)) return machineStatus(options);
  const store = await projectStore(options);
  const { fetched, offline } = options.offline ? { fetched: 0, offline: undefined } : await tryPull(store);
  const status = await statusOf(store, fetched, options);
  return { ...status, notes: [...(offline ? [offline] : []), ...status.notes] };
}

/** Fetches and verifies the history. It lands nothing. */
export async function syncPull(options: SyncOptions = {}): Promise<SyncStatus> {
  const { store, fetched } = await withStore(options, async (store) => {
    if (!store.local.remote)
      throw new BatonError('There is no remote to pull from. Name one: "baton sync init REMOTE".');
    return { store, fetched: await pull(store) };
  });
  if (!isMachine(store)) return statusOf(store, fetched, {});
  return { ...(await machineStatus({ ...options, offline: true })), fetched };
}

async function machineStatus(options: SyncStatusOptions): Promise<SyncStatus> {
  const { machineRound } = await import('./run.ts');
  const { remote, sent, received, waiting, known, unsent, fetched, offline, notes } = await machineRound({
    ...options,
    dryRun: true,
  });
  const { root: project, identity } = wholeMachine(hostOf(options));
  const agent = options.agent === undefined ? undefined : agentName(options.agent);
  const [local, store] = [sent, received].map((side) => side.filter((each) => each.agent === (agent ?? each.agent)));
  const standing = { stored: known, unsent, fetched, waiting, notes: [...(offline ? [offline] : []), ...notes] };
  return { project, identity, remote, encrypted: true, local, store, ...standing };
}

async function statusOf(store: SyncStore, fetched: number, { agent }: SyncStatusOptions): Promise<SyncStatus> {
  const { host, project, local } = store;
  const survey = await Survey.of(store, agent);
  const [outgoing, incoming] = [await survey.outgoing(), await survey.incoming()];
  survey.seen.save();
  const scope = { adapters: [...new Set(outgoing.map(({ adapter }) => adapter))], projects: [project.root] };
  const unmasked = outgoing.map(({ session }) => session.title);
  const titles = maskTexts(host, unmasked, scope);
  return {
    project: project.root,
    identity: project.identity,
    remote: shownRemote(store),
    encrypted: local.identity !== undefined,
    local: outgoing.map(({ session: { id, agent }, difference }, index) => {
      return { id, agent, title: shortTitle(titles[index]), status: difference };
    }),
    store: incoming.map(({ version, difference }) => {
      const { id, agent } = version.session;
      return { id, agent, title: shortTitle(survey.assembler.titleOf(version)), status: difference };
    }),
    stored: survey.own.length - outgoing.length,
    unsent: await hasUnsent(store),
    fetched,
    notes: survey.problems,
  };
}
