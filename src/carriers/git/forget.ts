import { BatonError } from '../../base/errors.ts';
import { readPushes } from './catalogue.ts';
import { branchOf, partsOf, pull, shownRemote, upload } from './exchange.ts';
import { emptyIndex, parsePushFile } from './format.ts';
import { PushWriter } from './frames.ts';
import { commitOnto, filesWithout, markUnpruned, pruneForgotten, without } from './rebase.ts';
import { FETCHED, gitWords, HEAD } from './repository.ts';
import type { SyncStore } from './store.ts';

const ATTEMPTS = 3;

/**
 * Rewrites the history from the first push that held one of the sessions, here and on the remote, and ends it with a
 * push that tells the other machines. If it is cut short, the next pull brings the remote's history back whole.
 */
export async function forgetSessions(store: SyncStore, keys: string[]): Promise<void> {
  const { repository, local } = store;
  for (let attempt = 1; ; attempt++) {
    if (local.remote) await pull(store).then(() => upload(store));
    const { head = '' } = await repository.tips();
    markUnpruned(store);
    const base = await rewrite(store, head, new Set(keys));
    const { head: rewritten = '' } = await repository.tips();
    if (!local.remote) break;
    // Until the remote has it, the old history stays this machine's.
    await repository.read('update-ref', HEAD, head);
    const refusal = await replaceRemote(store, { base, head, rewritten });
    if (refusal === undefined) {
      for (const ref of [HEAD, FETCHED]) await repository.read('update-ref', ref, rewritten);
      break;
    }
    if (attempt < ATTEMPTS) continue;
    throw new BatonError(
      `The remote ${shownRemote(store)} did not take the new history: ${refusal}. Nothing was forgotten. ` +
        `Allow forced pushes to the branch ${branchOf(store)}, and try again.`,
    );
  }
  await pruneForgotten(store);
}

/** Returns the last commit that stays. */
async function rewrite(store: SyncStore, head: string, forgotten: Set<string>): Promise<string> {
  const { repository } = store;
  const pushes = await readPushes(store);
  const affected = new Set(pushes.flatMap((push) => (without(push, forgotten) ? push.id : [])));
  const log = await repository.read('log', '--reverse', '--no-renames', '--name-only', '--format=%x00%P', head);
  const commits = log.split('\0').map((entry) => entry.split('\n'));
  const [base = head] =
    commits.find((lines) => lines.some((path) => affected.has(parsePushFile(path)?.push ?? ''))) ?? [];
  const later = new Set((await repository.differences(base, head)).map(({ path }) => parsePushFile(path)?.push));
  const files = await filesWithout(
    store,
    head,
    pushes.filter(({ id }) => later.has(id)),
    forgotten,
  );
  const writer = new PushWriter(store);
  try {
    const index = { ...emptyIndex(), forgets: [...forgotten] };
    await commitOnto(store, base, [...files, ...(await writer.filesOf(writer.newId(index), index))]);
  } finally {
    writer.close();
  }
  return base;
}

/** The parts of a large history wait on a branch of their own, so that the real one changes in one step. */
async function replaceRemote(
  store: SyncStore,
  { base, head, rewritten }: Record<'base' | 'head' | 'rewritten', string>,
): Promise<string | undefined> {
  const branch = `refs/heads/${branchOf(store)}`;
  const waiting = `${branch.replace(/\/sessions$/, '')}-parts`;
  const push = (...args: string[]) => store.repository.run('push', '--quiet', ...args);
  const remote = `${store.local.remote}`;
  const parts = (await partsOf(store, base, rewritten)).slice(0, -1);
  try {
    for (const part of parts) {
      const { status, stderr } = await push('--', remote, `+${part}:${waiting}`);
      if (status !== 0) return gitWords(stderr);
    }
    const { status, stderr } = await push(
      `--force-with-lease=${branch}:${head}`,
      '--',
      remote,
      `${rewritten}:${branch}`,
    );
    return status === 0 ? undefined : gitWords(stderr);
  } finally {
    if (parts.length > 0) await push('--', remote, `:${waiting}`);
  }
}
