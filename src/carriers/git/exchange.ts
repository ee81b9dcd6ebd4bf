import { setTimeout as sleep } from 'node:timers/promises';
import { BatonError } from '../../base/errors.ts';
import { withoutCredentials } from '../../base/git.ts';
import { withLock } from '../../journal/lock.ts';
import { frameName, INDEX, KEY, parsePushFile, SETTINGS } from './format.ts';
import { HistoryFault, readVersions } from './history.ts';
import { FETCHED, gitWords, HEAD, type TreeEntry } from './repository.ts';
import { committerOf, type SyncStore } from './store.ts';

/** The remote did not answer, or would not be read. */
export class UnreachableError extends BatonError {
  override readonly code = 'BATON_UNREACHABLE';
}

type Remote = Pick<SyncStore, 'project' | 'repository' | 'local' | 'signal'>;

const ATTEMPTS = 8;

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
  if (status === 0) return;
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
  const { head } = await repository.tips();
  const refspec = `${head}:refs/heads/${branchOf(store)}`;
  const { status, stderr } = await repository.run('push', '--quiet', '--', `${local.remote}`, refspec);
  if (status !== 0) return gitWords(stderr);
  // If another baton has the lock on this, the next fetch sets it.
  await repository.run('update-ref', FETCHED, `${head}`);
  return undefined;
}

/** Whether the remote, as it was last seen, lacks some of the local history. */
export async function hasUnsent({ repository, local }: Remote): Promise<boolean> {
  const { head, fetched } = await repository.tips();
  return local.remote !== undefined && head !== fetched;
}

/** Takes in what is new on the remote, once all of it is verified. Returns how many pushes that was. */
export async function pull(store: SyncStore): Promise<number> {
  await fetchBranch(store);
  return withLock(store.host, store.signal, () => merge(store));
}

export const PUSH_IS_KEPT = 'What you pushed is kept on this machine, and the next "baton sync push" sends it.';

/** Sends the local history, merging with any machine that gets there first. False if there was nothing to send. */
export async function upload(store: SyncStore): Promise<boolean> {
  for (let attempt = 1; ; attempt++) {
    const { head, fetched } = await store.repository.tips();
    if (head === fetched) return false;
    const refusal = await pushBranch(store);
    if (refusal === undefined) return true;
    await pull(store).catch((error: unknown) => {
      throw error instanceof BatonError ? new BatonError(`${error.message} ${PUSH_IS_KEPT}`) : error;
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
  if (!fetched || (await isAncestor(store, fetched, head))) return 0;
  const [ours, theirs] = await Promise.all([repository.entries(head), repository.entries(fetched)]);
  const [here, there] = [ours, theirs].map((entries) => new Map(entries.map(({ path, oid }) => [path, oid])));
  if ([SETTINGS, KEY].some((path) => here.get(path) !== there.get(path))) {
    throw new BatonError(
      `The history on ${shownRemote(store)} has other encryption settings or another key than the one here, so nothing ` +
        `was taken from it or sent to it. To join it instead, move ${repository.path} aside and run "baton sync init REMOTE".`,
    );
  }
  // A push never changes, so a verified copy of a file also mends a remote that has lost or altered it.
  const restored = ours.filter(({ path, oid }) => parsePushFile(path) && there.get(path) !== oid);
  const restoredPaths = new Set(restored.map(({ path }) => path));
  const merged = [...theirs.filter(({ path }) => !restoredPaths.has(path)), ...restored];
  const arrived = merged.filter(({ path }) => parsePushFile(path) && !here.has(path));
  await verify(store, merged, arrived).catch((error: unknown) => {
    if (!(error instanceof HistoryFault)) throw error;
    throw new BatonError(
      `The history on ${shownRemote(store)} is damaged: ${error.message}. Nothing was taken from it. ` +
        `Push from a machine that has that part whole, or revert the commit that did this on the branch ${branchOf(store)}.`,
    );
  });
  if (restored.length === 0 && (await isAncestor(store, head, fetched))) {
    await repository.read('update-ref', HEAD, fetched, head);
  } else {
    const author = await committerOf(store);
    await repository.commit({ parents: [fetched, head], message: 'Merge', author, files: restored });
  }
  return arrived.filter(({ path }) => parsePushFile(path)?.name === INDEX).length;
}

async function isAncestor({ repository }: Remote, older: string, newer: string): Promise<boolean> {
  return older === newer || (await repository.run('merge-base', '--is-ancestor', older, newer)).status === 0;
}

/** Checks the indexes in `entries`, and the content of the frames in `unread`. */
export async function verify(
  { repository, cipher }: SyncStore,
  entries: TreeEntry[],
  unread: TreeEntry[],
): Promise<void> {
  await readVersions(repository, cipher, entries);
  const frames = unread.filter(({ path }) => parsePushFile(path)?.name.endsWith('.zst'));
  for await (const [{ path }, stored] of repository.blobs(frames)) {
    if (frameName(stored) !== parsePushFile(path)?.name) throw new HistoryFault(`${path} does not match its hash`);
  }
}
