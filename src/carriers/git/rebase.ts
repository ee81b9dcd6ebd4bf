import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { dropCatalogue, forgottenIn, readPushes } from './catalogue.ts';
import { framesOf, INDEX, type PushIndex, parsePushFile } from './format.ts';
import { PART_BYTES } from './frames.ts';
import { HistoryFault, type Push, readIndex, sessionKey, verifyFrames } from './history.ts';
import { type Difference, HEAD, type NewFile, type Tips } from './repository.ts';
import { committerOf, type SyncStore } from './store.ts';

// The machine's history has no merges: what only this machine holds is put on top of the remote's. So a history that
// `forget` has rewritten never gets its old commits back.

/** A file that is there while the repository may hold objects of a forgotten session. */
const UNPRUNED = 'baton-unpruned';

/** Takes the remote's history, once what is new in it is verified, and adds all that it lacks or has altered. */
export async function rebase(store: SyncStore, { head, fetched }: Tips, differences: Difference[]): Promise<void> {
  const { repository } = store;
  const arrived = await verifyPushes(
    store,
    fetched,
    differences.flatMap(({ path, before }) => (before ? [] : path)),
  );
  const forgets = arrived.flatMap((push) => push.forgets ?? []);
  if (forgets.length > 0) markUnpruned(store);
  const lacking = new Set(differences.flatMap(({ path, before }) => (before && parsePushFile(path)?.push) || []));
  const files = lacking.size > 0 ? await filesToRestore(store, { head, fetched }, lacking, forgets) : [];
  if (files.length === 0) await repository.read('update-ref', HEAD, fetched, head);
  else await commitOnto(store, fetched, files);
}

async function filesToRestore(store: SyncStore, tips: Tips, ids: Set<string>, forgets: string[]): Promise<NewFile[]> {
  const { repository } = store;
  const forgotten = new Set([...(await forgottenIn(store)), ...forgets]);
  const words = [...ids].map((id) => `"id":"${id}"`);
  const pushes = (await readPushes(store, words)).filter(({ id }) => ids.has(id));
  const ours = await filesWithout(store, tips.head, pushes, forgotten);
  const theirs = await repository.filesAt(
    tips.fetched,
    ours.map(({ path }) => path),
  );
  const rivals = ours.flatMap((file, at) => (theirs[at].oid ? { file, oid: theirs[at].oid } : []));
  const same = new Set(rivals.flatMap(({ file, oid }) => (file.oid === oid ? file : [])));
  for await (const [{ file }, bytes] of repository.blobs(rivals.filter(({ file }) => file.bytes)))
    if (file.bytes?.equals(bytes)) same.add(file);
  return ours.filter((file) => !same.has(file));
}

export async function commitOnto(store: SyncStore, parent: string, files: NewFile[]): Promise<void> {
  const commit = { parents: [parent], message: 'Push', author: await committerOf(store), files };
  await store.repository.commit({ ...commit, rewrites: true, partBytes: PART_BYTES });
}

/** The files that these pushes have in a commit, with nothing of the forgotten sessions. Each index follows its frames. */
export async function filesWithout(
  { repository, cipher }: SyncStore,
  commit: string,
  pushes: Push[],
  forgotten: Set<string>,
): Promise<NewFile[]> {
  const paths: string[] = [];
  const rewritten = new Map<string, Buffer>();
  // A version must not arrive before the one that it adds to.
  for (const { id, ...whole } of pushes.toSorted((a, b) => (a.createdAt < b.createdAt ? -1 : 1))) {
    const index = without(whole, forgotten);
    for (const name of [...new Set(framesOf(index ?? whole)), INDEX]) paths.push(`${id}/${name}`);
    if (index) rewritten.set(`${id}/${INDEX}`, await cipher.lock(Buffer.from(`${JSON.stringify(index)}\n`), id));
  }
  return (await repository.filesAt(commit, paths)).map((file) => {
    const bytes = rewritten.get(file.path);
    return bytes ? { path: file.path, bytes } : file;
  });
}

/** Returns undefined if the index holds none of them. */
export function without(index: PushIndex, forgotten: Set<string>): PushIndex | undefined {
  const isGone = (agent: string, id = ''): boolean => forgotten.has(sessionKey({ agent, id }));
  const documents = index.documents?.filter(({ agent, session }) => !isGone(agent, session));
  if (documents?.length === index.documents?.length && !index.sessions.some(({ agent, id }) => isGone(agent, id)))
    return undefined;
  const blank = { agent: '', id: '', project: 0, title: '', updatedAt: 0, turns: 0, bytes: 0, files: [], frames: [] };
  const sessions = index.sessions.map((each) => (isGone(each.agent, each.id) ? { ...blank, isForgotten: true } : each));
  return { ...index, sessions, documents };
}

/** Opens the indexes among `paths` under the key, and checks every frame that they list. Other files count for nothing. */
export async function verifyPushes(
  { repository, cipher }: SyncStore,
  commit: string,
  paths: string[],
): Promise<Push[]> {
  const indexes = paths.flatMap((path) => {
    const file = parsePushFile(path);
    return file?.name === INDEX ? { id: file.push, oid: `${commit}:${path}` } : [];
  });
  const pushes: Push[] = [];
  for await (const [{ id }, locked] of repository.blobs(indexes))
    pushes.push({ id, ...(await readIndex(id, locked, cipher)) });
  const listed = pushes.flatMap((push) => framesOf(push).map((name) => `${push.id}/${name}`));
  const frames = (await repository.filesAt(commit, listed)).map(({ path, oid }) => {
    if (!oid) throw new HistoryFault(`${path} is missing`);
    return { path, oid };
  });
  await verifyFrames(repository, frames);
  return pushes;
}

export function markUnpruned({ repository }: SyncStore): void {
  writeFileSync(join(repository.path, UNPRUNED), '');
}

/** After a session was forgotten, deletes the objects that no history holds any more. */
export async function pruneForgotten(store: SyncStore): Promise<void> {
  const { repository } = store;
  const marker = join(repository.path, UNPRUNED);
  if (!existsSync(marker)) return;
  dropCatalogue(store);
  await repository.read('reflog', 'expire', '--expire=now', '--all');
  await repository.read('repack', '-a', '-d', '-q');
  await repository.read('prune', '--expire=now');
  rmSync(marker);
}
