import { appendFileSync, readFileSync, rmSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { unlessMissing } from '../../base/disk.ts';
import { PRIVATE_FILE } from '../../journal/files.ts';
import { LINE_FEED } from '../../jsonl/lines.ts';
import { linesWith } from '../../session/files.ts';
import { INDEX, parsePushFile } from './format.ts';
import { type Push, readIndex } from './history.ts';
import type { SyncStore } from './store.ts';

// The indexes of the machine's sync store, opened, one to a line. Finding the pushes of one session is then a search
// for its id, however many pushes there are. A line that names a commit ends each addition. All of it runs under the
// sync store's lock, and losing the file loses nothing.

const CATALOGUE = 'baton-catalogue.jsonl';
const COMMIT_LINE = '{"commit":"';
/** With more words than this, reading every line is quicker than searching for each. */
const MOST_WORDS = 100;

/** The pushes whose index holds one of the words, or else all. */
export async function readPushes(store: SyncStore, words?: string[]): Promise<Push[]> {
  const bytes = await refreshed(store);
  const lines =
    words && words.length <= MOST_WORDS
      ? words.flatMap((word) => [...linesWith(bytes, word)].map(String))
      : bytes.toString().split('\n');
  return [...new Set(lines)].flatMap((line) => (line === '' || line.startsWith(COMMIT_LINE) ? [] : JSON.parse(line)));
}

/** The keys of the sessions that are never to be stored again. */
export async function forgottenIn(store: SyncStore): Promise<Set<string>> {
  return new Set((await readPushes(store, ['"forgets":'])).flatMap(({ forgets = [] }) => forgets));
}

/** The pushes that came after a commit, or all if that is gone. */
export async function pushesSince(store: SyncStore, commit: string | undefined, head: string): Promise<Push[]> {
  if (commit === head) return [];
  const changed = await indexesChanged(store, commit, head);
  return readPushes(
    store,
    changed?.map(({ id }) => `"id":"${id}"`),
  );
}

export function dropCatalogue({ repository }: SyncStore): void {
  rmSync(join(repository.path, CATALOGUE), { force: true });
}

async function refreshed(store: SyncStore): Promise<Buffer> {
  const { repository, cipher } = store;
  const path = join(repository.path, CATALOGUE);
  const { head } = await repository.tips();
  if (!head) throw repository.damaged('it has no history');
  const stored = unlessMissing(() => readFileSync(path)) ?? Buffer.alloc(0);
  const start = stored.lastIndexOf(COMMIT_LINE);
  // A power cut can leave zeros anywhere in the last addition.
  const end = start < 0 || stored.includes(0) ? 0 : stored.indexOf(LINE_FEED, start) + 1;
  const commit = end > 0 ? stored.toString('latin1', start + COMMIT_LINE.length, end - 3) : undefined;
  if (commit === head) return stored.subarray(0, end);

  const changed = await indexesChanged(store, commit, head);
  const added = changed?.every(({ isNew }) => isNew) ? changed : undefined;
  const wanted = added ?? (await repository.entries(head)).flatMap(({ path, oid }) => indexAt(path, oid));
  const lines: string[] = [];
  for await (const [{ id }, locked] of repository.blobs(wanted))
    lines.push(`${JSON.stringify({ id, ...(await readIndex(id, locked, cipher)) })}\n`);
  const addition = Buffer.from(`${lines.join('')}${COMMIT_LINE}${head}"}\n`);
  const kept = stored.subarray(0, added ? end : 0);
  unlessMissing(() => truncateSync(path, kept.length));
  appendFileSync(path, addition, { mode: PRIVATE_FILE });
  return Buffer.concat([kept, addition]);
}

function indexAt(path: string, oid = ''): { id: string; oid: string }[] {
  const file = parsePushFile(path);
  return file?.name === INDEX ? [{ id: file.push, oid }] : [];
}

/** Returns undefined if there is no such commit any more. */
async function indexesChanged(
  { repository }: SyncStore,
  commit: string | undefined,
  head: string,
): Promise<{ id: string; oid: string; isNew: boolean }[] | undefined> {
  const differences = commit ? await repository.differences(commit, head).catch(() => undefined) : undefined;
  return differences?.flatMap(({ path, before, after }) =>
    indexAt(path, after).map((index) => ({ ...index, isNew: !before })),
  );
}
