import { groupBy } from '../../../base/collections.ts';
import type { Host } from '../../../base/host.ts';
import { readPushes } from '../../../carriers/git/catalogue.ts';
import type { PushedDocument } from '../../../carriers/git/format.ts';
import { readFrames } from '../../../carriers/git/frames.ts';
import { type Push, sessionKey } from '../../../carriers/git/history.ts';
import type { SyncStore } from '../../../carriers/git/store.ts';
import type { Adapter } from '../../../session/adapter.ts';
import { mergeMarkdown } from '../../../session/extras/merge.ts';
import { holdsName, isMarkdown, type Memory, pathIn } from '../../../session/extras/source.ts';
import { Assembler } from '../assemble.ts';
import type { Place } from '../places.ts';
import { memoryKey, setupKey, sideKey } from './documents.ts';

interface Revision {
  push: Push;
  stored: PushedDocument;
}

/** A document as the sync store has it now. */
export interface Current extends Pick<PushedDocument, 'kind' | 'name' | 'session' | 'executable'> {
  key: string;
  adapter: Adapter;
  place?: Place;
  /** Where memory belongs on this machine, and what declares it. */
  memory?: { path: string; source: Memory };
  /** The revisions that no other replaces, newest first. There are several if machines edited it side by side. */
  heads: Revision[];
  /** What those hold, in this machine's paths, once `readContents` has run. Deletions add nothing. */
  contents: Buffer[];
}

export const ownerOf = ({ adapter, session = '' }: Current): string => sessionKey({ agent: adapter.name, id: session });
export const revisionsOf = ({ heads }: Current): string[] => heads.map(({ stored }) => stored.revision);

/** The `wanted` documents in these pushes. */
export function currentDocuments(
  host: Host,
  assembler: Assembler,
  pushes: Push[],
  wanted: (stored: PushedDocument) => boolean,
): Current[] {
  const revisions = pushes
    .toSorted((a, b) => (`${a.createdAt} ${a.id}` < `${b.createdAt} ${b.id}` ? 1 : -1))
    .flatMap((push) => (push.documents ?? []).filter(wanted).map((stored) => ({ push, stored })));
  const replaced = new Set(revisions.flatMap(({ stored }) => stored.replaces));
  const heads = revisions.flatMap((revision) => {
    const located = replaced.has(revision.stored.revision) ? undefined : locate(host, assembler, revision);
    return located ? { ...located, revision } : [];
  });
  return [...groupBy(heads, ({ key }) => key).values()].map((group) => ({
    ...group[0],
    heads: group.map(({ revision }) => revision),
    contents: [],
  }));
}

/** Returns undefined for what only a newer baton knows. */
function locate(
  host: Host,
  assembler: Assembler,
  { push, stored }: Revision,
): Omit<Current, 'heads' | 'contents'> | undefined {
  const { kind, agent, name, session, project, executable } = stored;
  const adapter = assembler.adapterNamed(agent);
  if (!adapter) return undefined;
  const known = { kind, adapter, name, session, executable };
  if (session !== undefined) return { ...known, key: sideKey({ agent, id: session }, name) };
  const place = project === undefined ? undefined : assembler.places.of(push, project);
  if (kind === 'setup') return { ...known, place, key: setupKey(agent, name, place?.path) };
  const source = adapter.store.extras.filter((each) => each.kind === 'memory').find((each) => holdsName(each, name));
  if (!source || !place || !isMarkdown(name)) return undefined;
  const path = pathIn(host, source, name, place.path);
  return { ...known, place, memory: { path, source }, key: memoryKey(agent, path) };
}

/** Returns the documents that could be read. The others are named in `notes`. */
export async function readContents(
  store: SyncStore,
  assembler: Assembler,
  documents: Current[],
  notes: string[],
): Promise<Current[]> {
  const items = documents.flatMap((document) =>
    document.heads.map(({ push, stored }) => ({
      push: push.id,
      frames: stored.frames,
      from: push,
      document,
      batches: [] as Buffer[],
    })),
  );
  const damaged = new Set<Current>();
  for await (const [{ from, document, batches }, batch] of readFrames(store, items)) {
    if (typeof batch !== 'string') batches.push(assembler.localise(from, document.name, batch.bytes));
    else {
      damaged.add(document);
      notes.push(`Left out ${document.name}, which is damaged in the sync store: ${batch}.`);
    }
  }
  for (const { document, frames, batches } of items)
    if (frames.length > 0) document.contents.push(Buffer.concat(batches));
  return documents.filter((document) => !damaged.has(document));
}

export interface Resolution {
  /** Absent if it is deleted. An edit beats a deletion. */
  content?: Buffer;
  /** The contents that could not be worked into it. */
  rivals: Buffer[];
  isMerged: boolean;
}

/** Makes one content of several, newest first, in the same way on every machine. */
export function resolve({ kind, name }: Current, contents: Buffer[]): Resolution {
  const [first, ...others] = contents.filter((each, at) => contents.findIndex((other) => other.equals(each)) === at);
  if (others.length === 0) return { content: first, rivals: [], isMerged: false };
  const texts = [first, ...others].map(String);
  if (kind === 'title') {
    const title = [...new Set(texts.flatMap((text) => text.split(' / ')))].join(' / ');
    return { content: Buffer.from(title), rivals: [], isMerged: true };
  }
  if (!isMarkdown(name)) return { content: first, rivals: others, isMerged: true };
  const merged = texts.reduce((ours, theirs) => mergeMarkdown(ours, theirs));
  const lines = new Set(merged.split('\n').map((line) => line.trim()));
  const isHeld = (rival: Buffer): boolean =>
    `${rival}`.split('\n').every((line) => !line.trim() || lines.has(line.trim()));
  return { content: Buffer.from(merged), rivals: others.filter((rival) => !isHeld(rival)), isMerged: true };
}

/** By session, the titles that were given after the first push. */
export async function currentTitles(store: SyncStore): Promise<Map<string, string>> {
  const pushes = await readPushes(store, ['"kind":"title"']);
  const assembler = await Assembler.for(store, pushes);
  const documents = currentDocuments(store.host, assembler, pushes, ({ kind }) => kind === 'title');
  const titles = await readContents(store, assembler, documents, []);
  return new Map(titles.map((title) => [ownerOf(title), `${resolve(title, title.contents).content ?? ''}`]));
}
