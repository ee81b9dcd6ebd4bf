import { createHash, randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { groupBy } from '../../../base/collections.ts';
import { errorMessage } from '../../../base/errors.ts';
import { remoteOf, workTreeOf } from '../../../base/git.ts';
import type { Host } from '../../../base/host.ts';
import { encodeFrame } from '../../../bundle/frames.ts';
import { isRootPath } from '../../../bundle/manifest.ts';
import { isSafeName } from '../../../bundle/names.ts';
import { toTar } from '../../../bundle/tar.ts';
import { loadZstd } from '../../../bundle/zstd.ts';
import { findRoots, plainRoots } from '../../../carriers/contents.ts';
import { emptyIndex, type PushedDocument } from '../../../carriers/git/format.ts';
import { PushWriter } from '../../../carriers/git/frames.ts';
import { sessionKey } from '../../../carriers/git/history.ts';
import type { DocumentNote, Seen } from '../../../carriers/git/seen.ts';
import type { SyncStore } from '../../../carriers/git/store.ts';
import { syntaxOf } from '../../../jsonl/formats.ts';
import { createNeutraliser } from '../../../rewrite/index.ts';
import type { Adapter } from '../../../session/adapter.ts';
import { type ExtraFile, readMachineExtras } from '../../../session/extras/read.ts';
import { isMarkdown } from '../../../session/extras/source.ts';
import { type Changed, everyAdapter, stampOf, titleDigest } from './look.ts';

// A document is what is edited in place: memory, a plan, a task, a title, a settings file. Each revision names those
// from which it was made, so a machine can tell an edit of what it has from one that was made beside its own.

/** Stands among the keys of sessions for all memory. Its second word finds memory in an index, as an id does. */
export const MEMORY = 'all memory';
/** In the notes that tell of a merge, which is no failure. */
export const EDITED_TWICE = 'was edited on two machines';
export const TITLE = 'title';
/** A push holds no more, so that its index stays small. */
export const MOST_PER_PUSH = 500;

/** A document that differs from what this machine last stored or landed. */
export interface Edited extends Pick<PushedDocument, 'kind' | 'name' | 'session' | 'executable'> {
  key: string;
  adapter: Adapter;
  project?: string;
  path?: string;
  stamp?: string;
  /** Absent if it was deleted. */
  read?(): Iterable<Buffer>;
}

export const digestOf = (batches: Iterable<Buffer>): string => {
  const hash = createHash('sha256');
  for (const batch of batches) hash.update(batch);
  return hash.digest('hex').slice(0, 24);
};

export const sideKey = (session: { agent: string; id: string }, name: string): string =>
  `${sessionKey(session)} ${name}`;
export const memoryKey = (agent: string, path: string): string => `${agent} memory ${path}`;
export const setupKey = (agent: string, name: string, project = ''): string => `${agent} setup ${project}/${name}`;

/** Finds the documents that were edited, added or deleted on this machine. */
export class EditFinder {
  readonly edited: Edited[] = [];
  readonly #host: Host;
  readonly #seen: Seen;
  readonly #problems: string[];

  constructor(host: Host, seen: Seen, problems: string[]) {
    this.#host = host;
    this.#seen = seen;
    this.#problems = problems;
  }

  inSessions(changed: Changed[]): void {
    if (changed.length === 0) return;
    const known = groupBy([...this.#seen.documents], ([key]) => key.split(' ', 2).join(' '));
    for (const { adapter, session, documents } of changed) {
      const owner = { adapter, session: session.id, project: session.project };
      for (const { name, path, read } of documents)
        this.#consider({ ...owner, kind: 'side', key: sideKey(session, name), name, path, read });
      // What lies outside the session's own folders, as plans do, goes by the agent's clean-up and not by an edit.
      for (const [key, { path, digest }] of known.get(sessionKey(session)) ?? []) {
        const name = key.slice(sessionKey(session).length + 1);
        const isGone = path?.includes(session.id) && !documents.some((file) => file.name === name);
        if (digest && isGone && existsSync(dirname(`${path}`))) this.edited.push({ ...owner, kind: 'side', key, name });
      }
      const before = this.#seen.get(session)?.title;
      const read = (): Buffer[] => [Buffer.from(session.title)];
      if (before !== undefined && before !== titleDigest(session))
        this.edited.push({ ...owner, kind: 'title', key: sideKey(session, TITLE), name: TITLE, read });
    }
  }

  /** Memory, and the set-up as a whole copy takes it. Typed prompts are in their sessions already. */
  async besideSessions(changed: Changed[]): Promise<void> {
    const projects = this.#projectsByAgent(changed);
    // Plans lie among the set-up, and follow their sessions already.
    const ofSessions = new Set<string | undefined>(
      changed.flatMap(({ documents }) => documents.map(({ path }) => path)),
    );
    for (const [key, { path }] of this.#seen.documents)
      if (path && !/^\S+ (memory|setup) /.test(key)) ofSessions.add(path);
    for (const adapter of await everyAdapter(this.#host)) {
      const files = this.#extrasOf(adapter, [...(projects.get(adapter.name) ?? [])]);
      for (const { kind, name, project, path, executable, read } of files) {
        if (kind === 'history' || ofSessions.has(path)) continue;
        const isMemory = kind === 'memory' && path !== undefined && isMarkdown(name);
        const key = isMemory ? memoryKey(adapter.name, path) : setupKey(adapter.name, name, project);
        this.#consider({ kind: isMemory ? 'memory' : 'setup', key, adapter, name, project, path, executable, read });
      }
      for (const [key, { path, digest, name, project }] of this.#seen.documents) {
        // A folder that is gone as a whole was moved or wiped, which is no edit.
        if (!digest || !name || !path || key !== memoryKey(adapter.name, path)) continue;
        if (!existsSync(path) && existsSync(dirname(path)))
          this.edited.push({ kind: 'memory', key, adapter, name, project });
      }
    }
  }

  #projectsByAgent(changed: Changed[]): Map<string, Set<string>> {
    const projects = new Map<string, Set<string>>();
    const add = (key: string, project: string): void => {
      const [agent] = key.split(' ', 1);
      projects.set(agent, (projects.get(agent) ?? new Set<string>()).add(project));
    };
    for (const key of this.#seen.sightings.keys()) add(key, key.split(' ').slice(2).join(' '));
    for (const [key, { project }] of this.#seen.documents) if (project) add(key, project);
    for (const { session } of changed) add(sessionKey(session), session.project);
    return projects;
  }

  #extrasOf(adapter: Adapter, projects: string[]): ExtraFile[] {
    try {
      const scope = { projects, wantsProject: () => true, isWholeMachine: true, isWholeCopy: true, notes: [] };
      return readMachineExtras(this.#host, adapter, scope);
    } catch (error) {
      this.#problems.push(`The memory and set-up of ${adapter.label} could not be read: ${errorMessage(error)}`);
      return [];
    }
  }

  #consider(document: Edited & Required<Pick<Edited, 'read'>>): void {
    const { key, name, path, project, read } = document;
    const note = this.#seen.documents.get(key);
    const stamp = path && stampOf([path]);
    if ((stamp && note?.stamp === stamp) || (project !== undefined && !isRootPath(project))) return;
    try {
      if (!isSafeName(name)) throw new Error('some systems cannot hold a file of that name.');
      if (!note || note.digest !== digestOf(read())) this.edited.push({ ...document, stamp });
      else if (stamp) this.#seen.noteDocument(key, { ...note, stamp });
    } catch (error) {
      this.#problems.push(`Left out ${path ?? name}: ${errorMessage(error)}`);
    }
  }
}

/** Stores a new revision of each. Returns how many bytes that took. */
export async function storeDocuments(store: SyncStore, seen: Seen, edited: Edited[], notes: string[]): Promise<number> {
  let bytes = 0;
  for (let start = 0; start < edited.length; start += MOST_PER_PUSH) {
    const writer = new PushWriter(store);
    try {
      bytes += await storeSome(store, seen, edited.slice(start, start + MOST_PER_PUSH), { writer, notes });
    } finally {
      writer.close();
    }
  }
  return bytes;
}

async function storeSome(
  { host }: SyncStore,
  seen: Seen,
  edited: Edited[],
  { writer, notes }: { writer: PushWriter; notes: string[] },
): Promise<number> {
  const extras = edited.map(({ adapter, project, name }) => ({
    kind: 'memory' as const,
    adapter,
    project,
    name,
    read: () => [],
  }));
  const { roots, indexOf } = findRoots(host, { kind: 'export', sessions: [], extras, notes: [] });
  for (const root of roots)
    if (root.role === 'project' && workTreeOf(root.path) === root.path)
      root.git = { remote: await remoteOf(host, root.path), dirty: false };
  const neutralise = createNeutraliser(plainRoots(roots));
  const zstd = await loadZstd();
  const documents: PushedDocument[] = [];
  const stored = new Map<string, DocumentNote>();

  for (const { key, kind, adapter, name, session, project, path, stamp, executable, read } of edited) {
    const syntax = syntaxOf(name);
    const frames: string[] = [];
    const hash = createHash('sha256');
    try {
      for (const batch of read ? orEmpty(read()) : []) {
        hash.update(batch);
        const entry = { name: 'content', bytes: syntax ? neutralise(batch, syntax) : batch };
        frames.push(...(await writer.add(encodeFrame(zstd, await toTar([entry], Date.now())))));
      }
    } catch (error) {
      notes.push(`Left out ${path ?? name}: ${errorMessage(error)}`);
      continue;
    }
    const revision = randomBytes(8).toString('hex');
    const replaces = seen.documents.get(key)?.revisions ?? [];
    const root = project === undefined ? undefined : indexOf(project);
    documents.push({ kind, agent: adapter.name, name, session, project: root, executable, revision, replaces, frames });
    const digest = read && hash.digest('hex').slice(0, 24);
    stored.set(key, { revisions: [revision], digest, stamp, path, ...(kind === 'memory' && { name, project }) });
  }
  if (documents.length === 0) return 0;
  await writer.commit({ ...emptyIndex(roots), documents });
  for (const [key, note] of stored) seen.noteDocument(key, note);
  return writer.bytesOf(documents.flatMap(({ frames }) => frames));
}

/** An empty file has one frame, since none would mean that it was deleted. */
function* orEmpty(batches: Iterable<Buffer>): Generator<Buffer> {
  let isEmpty = true;
  for (const batch of batches) {
    isEmpty = false;
    yield batch;
  }
  if (isEmpty) yield Buffer.alloc(0);
}
