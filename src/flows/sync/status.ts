import { BatonError } from '../../base/errors.ts';
import { hasUnsent, pull, shownRemote, UnreachableError } from '../../carriers/git/exchange.ts';
import type { SyncStore } from '../../carriers/git/store.ts';
import { maskTexts, shortTitle } from '../masking.ts';
import { type SyncOptions, storeFor } from './open.ts';
import { type Difference, Survey } from './survey.ts';

export interface SyncDifference {
  id: string;
  agent: string;
  title: string;
  status: Difference;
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
  notes: string[];
}

export interface SyncStatusOptions extends SyncOptions {
  agent?: string;
  /** Compares with the store as it was last fetched. */
  offline?: boolean;
}

/** What is new, grown or diverged on each side. If the remote does not answer, it says so and goes by the last fetch. */
export async function syncStatus(options: SyncStatusOptions = {}): Promise<SyncStatus> {
  const store = await storeFor(options);
  try {
    return await statusOf(store, store.local.remote && !options.offline ? await pull(store) : 0, options);
  } catch (error) {
    if (!(error instanceof UnreachableError)) throw error;
    const status = await statusOf(store, 0, options);
    return { ...status, notes: [`${error.message} This goes by the last fetch.`, ...status.notes] };
  }
}

/** Fetches and verifies this project's history. It lands nothing. */
export async function syncPull(options: SyncOptions = {}): Promise<SyncStatus> {
  const store = await storeFor(options);
  if (!store.local.remote) throw new BatonError('There is no remote to pull from. Name one: "baton sync init REMOTE".');
  return statusOf(store, await pull(store), {});
}

async function statusOf(store: SyncStore, fetched: number, { agent }: SyncStatusOptions): Promise<SyncStatus> {
  const { host, project, local } = store;
  const survey = await Survey.of(store, agent);
  const [outgoing, incoming] = [await survey.outgoing(), await survey.incoming()];
  survey.seen.save();
  const titles = maskTexts(
    host,
    outgoing.map(({ session }) => session.title),
    { adapters: [...new Set(outgoing.map(({ adapter }) => adapter))], projects: [project.root] },
  );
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
