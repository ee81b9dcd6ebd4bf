import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { BatonError } from '../../base/errors.ts';
import { withoutCredentials } from '../../base/git.ts';
import { withLock } from '../../journal/lock.ts';
import { INDEX, KEY, parsePushFile, SETTINGS } from './format.ts';
import { PART_BYTES, PushWriter } from './frames.ts';
import { HistoryFault, readVersions, type Version, verifyFrames } from './history.ts';
import { isMachine } from './project.ts';
import { rebase, verifyPushes } from './rebase.ts';
import { withFreeMasks } from './renumber.ts';
import { type Difference, FETCHED, gitWords, HEAD, PLAIN_FILE, type Tips, type TreeEntry } from './repository.ts';
import { committerOf, type SyncStore, updateLocal } from './store.ts';

/** The remote did not answer, or would not be read. */
export class UnreachableError extends BatonError {
  override readonly code = 'BATON_UNREACHABLE';
}

type Remote = Pick<SyncStore, 'project' | 'repository' | 'local' | 'signal'>;

const ATTEMPTS = 8;
/** An empty file, as old as the last fetch. */
const FETCH_TIME = 'baton-fetched';

const pause = ({ signal }: Remote, attempt: number): Promise<void> =>
  sleep(Math.random() * 50 * attempt, undefined, { signal });

/** One remote can hold many projects, each on a branch of its own. */
export const branchOf = ({ project }: Pick<SyncStore, 'project'>): string => `baton/${project.key}/sessions`;
export const shownRemote = ({ local }: Remote): string | undefined => local.remote && withoutCredentials(local.remote);

/** Fetches this project's branch alone. A pattern, because there may be none yet. */
export async function fetchBranch(store: Remote, attempt = 1): Promise<void> {
  const refspec = `+refs/heads/${branchOf(store)}:${FETCHED}`.replaceAll('/sessions', '/*');
  const args = ['fetch', '--quiet', '--prune', '--no-tags', '--no-write-fetch-head', '--', `${store.local.remote}`];
  const { status, stderr } = await store.repository.run(...args, refspec);
  if (status === 0) return writeFileSync(join(store.repository.path, FETCH_TIME), '');
  // Another baton on this machine is fetching too.
  if (stderr.includes(`cannot lock ref '${FETCHED}'`) && attempt < ATTEMPTS) {
    await pause(store, attempt);
    return fetchBranch(store, attempt + 1);
  }
  // git reports a fault of the local repository in the same way.
  await store.repository.read('rev-list', '--objects', '--quiet', '--all');
  throw new UnreachableError(`The remote ${shownRemote(store)} could not be read: ${gitWords(stderr)}.`);
}

/** Returns git's reason if the remote did not take the local history. */
export async function pushBranch(store: Remote): Promise<string | undefined> {
  const { repository, local } = store;
  const { head = '', fetched } = await repository.tips();
  for (const commit of fetched && isMachine(store) ? await partsOf(store, fetched, head) : [head]) {
    const refspec = `${commit}:refs/heads/${branchOf(store)}`;
    const { status, stderr } = await repository.run('push', '--quiet', '--', `${local.remote}`, refspec);
    if (status !== 0) return gitWords(stderr);
    // If another baton has the lock on this, the next fetch sets it.
    await repository.run('update-ref', FETCHED, commit);
  }
  return undefined;
}

/** The commits by which a history without merges goes out, so that no one sending is larger than a part. */
export async function partsOf({ repository }: Remote, sent: string, head: string): Promise<string[]> {
  const commits = (await repository.read('rev-list', '--reverse', `${sent}..${head}`)).match(/\w+/g) ?? [];
  async function bytesBetween(from: string, to: string): Promise<number> {
    const paths = (await repository.differences(from, to)).map(({ path }) => path);
    return (await repository.filesAt(to, paths)).reduce((sum, { size = 0 }) => sum + size, 0);
  }
  if (commits.length < 2 || (await bytesBetween(sent, head)) <= PART_BYTES) return [head];
  const ends: string[] = [];
  let previous = sent;
  let held = 0;
  for (const commit of commits) {
    const bytes = await bytesBetween(previous, commit);
    if (held > 0 && held + bytes > PART_BYTES) {
      ends.push(previous);
      held = 0;
    }
    held += bytes;
    previous = commit;
  }
  return [...ends, head];
}

/** Pulls if there is a remote. If it does not answer, returns a sentence that says so, and how old the last fetch is. */
export async function tryPull(store: SyncStore): Promise<{ fetched: number; offline?: string }> {
  try {
    return { fetched: store.local.remote ? await pull(store) : 0 };
  } catch (error) {
    if (!(error instanceof UnreachableError)) throw error;
    return { fetched: 0, offline: `${error.message} ${lastFetch(store)}` };
  }
}

export function lastFetch({ repository }: Remote): string {
  const time = statSync(join(repository.path, FETCH_TIME), { throwIfNoEntry: false })?.mtime.toISOString();
  return `This goes by the last fetch${time ? `, of ${time.slice(0, 16).replace('T', ' ')} UTC` : ''}.`;
}

/** Whether the remote, as it was last seen, lacks some of the local history. */
export async function hasUnsent({ repository, local }: Remote): Promise<boolean> {
  const { head, fetched } = await repository.tips();
  return local.remote !== undefined && head !== fetched;
}

/** Takes in what is new on the remote, once all of it is verified. Returns how many pushes that was. */
export async function pull(store: SyncStore): Promise<number> {
  await fetchBranch(store);
  return isMachine(store) ? merge(store) : withLock(store.host, store.signal, () => merge(store));
}

export const PUSH_IS_KEPT = 'What you pushed is kept on this machine, and the next "baton sync push" sends it.';

/** Sends the local history, merging with any machine that gets there first. False if there was nothing to send. */
export async function upload(store: SyncStore): Promise<boolean> {
  for (let attempt = 1; ; attempt++) {
    const { head, fetched } = await store.repository.tips();
    if (head === fetched) return false;
    const refusal = await pushBranch(store);
    if (refusal === undefined) {
      if (!isMachine(store)) updateLocal(store, ({ unsent, ...local }) => local);
      return true;
    }
    await pull(store).catch((error: unknown) => {
      throw error instanceof BatonError ? Object.assign(error, { message: `${error.message} ${PUSH_IS_KEPT}` }) : error;
    });
    const now = await store.repository.tips();
    // The winner of a race may still hold the lock on the branch, so one refusal proves nothing.
    if (attempt === ATTEMPTS || (attempt > 1 && now.head === head))
      throw new BatonError(`The remote ${shownRemote(store)} rejected the push: ${refusal}. ${PUSH_IS_KEPT}`);
    await pause(store, attempt);
  }
}

async function merge(store: SyncStore): Promise<number> {
  const { repository } = store;
  const { head, fetched } = await repository.tips();
  if (!head) throw repository.damaged('it has no history');
  if (!fetched || (await repository.isAncestor(fetched, head))) return 0;
  const differences = await repository.differences(head, fetched);
  if (differences.some(({ path }) => path === SETTINGS || path === KEY)) {
    throw new BatonError(
      `The history on ${shownRemote(store)} has other encryption settings or another key than the one here, so nothing ` +
        `was taken from it or sent to it. To join it instead, move ${repository.path} aside and run "baton sync init REMOTE".`,
    );
  }
  try {
    await (isMachine(store) ? rebase : unite)(store, { head, fetched }, differences);
  } catch (error) {
    throw remoteDamage(store, error, 'Nothing was taken from it.');
  }
  return differences.filter(({ path, before }) => !before && parsePushFile(path)?.name === INDEX).length;
}

/** Joins two histories of a project by taking both. */
async function unite(store: SyncStore, { head, fetched }: Tips, differences: Difference[]): Promise<void> {
  const { repository } = store;
  const pushFiles = differences.filter(({ path }) => parsePushFile(path));
  // A push never changes, so a verified copy of a file also mends a remote that has lost or altered it.
  const restored = pushFiles.flatMap(({ path, before }) => (before ? { mode: PLAIN_FILE, path, oid: before } : []));
  const restoredPaths = new Set(restored.map(({ path }) => path));
  const arrived = new Set(pushFiles.flatMap(({ path, before }) => (before ? [] : path)));
  const theirs = await repository.entries(fetched);
  const merged = [...theirs.filter(({ path }) => !restoredPaths.has(path)), ...restored];
  const versions = await verify(
    store,
    merged,
    merged.filter(({ path }) => arrived.has(path)),
  );
  if (restored.length === 0 && (await repository.isAncestor(head, fetched))) {
    await repository.read('update-ref', HEAD, fetched, head);
    return;
  }
  const writer = new PushWriter(store);
  try {
    const files = await withFreeMasks(store, versions, { restored, arrived }, writer);
    const joining = files
      ? { parents: [fetched], files, rewrites: true }
      : { parents: [fetched, head], files: restored };
    await repository.commit({ ...joining, message: 'Merge', author: await committerOf(store) });
  } finally {
    writer.close();
  }
}

/** Checks every index and frame of a commit. */
export async function verifyWhole(store: SyncStore, commit: string): Promise<void> {
  const entries = await store.repository.entries(commit);
  const paths = entries.map(({ path }) => path);
  await (isMachine(store) ? verifyPushes(store, commit, paths) : verify(store, entries, entries));
}

/** Checks the indexes in `entries`, and the content of the frames in `unread`. */
async function verify(
  { repository, cipher }: SyncStore,
  entries: TreeEntry[],
  unread: TreeEntry[],
): Promise<Version[]> {
  const versions = await readVersions(repository, cipher, entries);
  const frames = unread.filter(({ path }) => parsePushFile(path)?.name.endsWith('.zst'));
  await verifyFrames(repository, frames);
  return versions;
}

/** For a fault in the remote's history. Any other error stays as it is. */
export function remoteDamage(store: Remote, error: unknown, outcome: string): unknown {
  if (!(error instanceof HistoryFault)) return error;
  return new BatonError(
    `The history on ${shownRemote(store)} is damaged: ${error.message}. ${outcome} ` +
      `Push from a machine that has that part whole, or revert the commit that did this on the branch ${branchOf(store)}.`,
  );
}
