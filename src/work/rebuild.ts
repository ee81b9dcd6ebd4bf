import { DamagedBundleError } from '../base/errors.ts';
import { MASK_PATTERN } from '../redact/index.ts';
import { changesOf, MAX_COMMITS, type Parcel, subjectOf, type WorkChange, type WorkIndex } from './format.ts';
import type { Repository } from './repository.ts';
import { type Edits, SUBMODULE, Tree } from './tree.ts';

/** The git objects that a plan reads and makes. Nothing is written yet. */
export class Objects {
  /** Those that the repository is to get, by id. */
  readonly stored = new Map<string, { type: string; bytes: Buffer }>();
  readonly #known = new Map<string, Buffer>();
  readonly #repository: Repository;

  constructor(repository: Repository) {
    this.#repository = repository;
  }

  readonly store = (type: string, bytes: Buffer): string => {
    const id = this.#repository.idOf(type, bytes);
    this.stored.set(id, { type, bytes });
    this.#known.set(id, bytes);
    return id;
  };

  /** For content that only goes to the working files. */
  hold(bytes: Buffer): string {
    const id = this.#repository.idOf('blob', bytes);
    this.#known.set(id, bytes);
    return id;
  }

  /** Asks git once for all that is not known here. */
  readAll(ids: string[]): (id: string) => Buffer {
    const read = this.#repository.read(ids.filter((id) => !this.#known.has(id)));
    return (id) => this.#known.get(id) ?? (read.get(id) as Buffer);
  }

  read(id: string): Buffer {
    return this.readAll([id])(id);
  }
}

/** The sender's work as git objects of the receiver's repository. */
export interface Rebuilt {
  objects: Objects;
  head?: string;
  commits: string[];
  /** In a merge, the places of those that the receiver's branch has already. */
  ownCommits: number[];
  committed: Tree;
  staged: Tree;
  working: Tree;
  /** The working files as the bundle has them, and as the hand-off that it returns had brought them. */
  sent: Tree;
  received: Tree;
}

/** The whole content of each blob. */
export function decodeBlobs(repository: Repository, { index, entries }: Parcel): Buffer[] {
  const changes = [...changesOf(index), ...(index.returns?.changes ?? [])];
  const named = changes.flatMap(({ to }) => (typeof to?.blob === 'string' && to.mode !== SUBMODULE ? to.blob : []));
  const found = repository.describe(named);
  if (named.some((id) => found.get(id)?.type !== 'blob'))
    throw new DamagedBundleError('its code names an unknown file');
  const sources = repository.read(index.blobs.flatMap(({ from }) => from ?? []));
  return index.blobs.map(({ from = '', pieces }, number) => {
    let taken = 0;
    const parts = pieces.map((piece) => {
      if (typeof piece === 'number') {
        taken += piece;
        return entries[number].subarray(taken - piece, taken);
      }
      const part = sources.get(from)?.subarray(piece[0], piece[0] + piece[1]);
      if (part?.length !== piece[1]) throw new DamagedBundleError('its code copies from beyond a file');
      return part;
    });
    return Buffer.concat(parts);
  });
}

const COMMIT_HEADER = /^author [^\n<>\0]*<[^\n<>\0]*> (\d+) [+-]\d+\ncommitter [^\n<>\0]*<[^\n<>\0]*> (\d+) [+-]\d+\n/;

/**
 * A commit that held a secret has another id on each side. Where `isMerge`, or the commit is marked as altered, it is
 * known by its parents, times and subject, and the receiver's own takes its place.
 */
export function rebuild(repository: Repository, index: WorkIndex, blobs: Buffer[], isMerge: boolean): Rebuilt {
  const objects = new Objects(repository);
  const editsOf = (changes: WorkChange[]): Edits =>
    new Map(
      changes.map(({ path, to }) => [
        path,
        to && { mode: to.mode, id: typeof to.blob === 'string' ? to.blob : objects.store('blob', blobs[to.blob]) },
      ]),
    );
  const built: { id?: string; tree: Tree; sent: Tree }[] = [];
  const at = (commit?: string | number): (typeof built)[number] => {
    if (typeof commit === 'number') return built[commit];
    return { id: commit, tree: repository.tree(commit), sent: repository.tree(commit) };
  };
  const own = isMerge || index.commits.some(({ isAltered }) => isAltered) ? ownCommits(repository, index.bases) : [];
  for (const { parents, text, changes, isAltered } of index.commits) {
    const times = COMMIT_HEADER.exec(blobs[text].toString('latin1'))?.slice(1);
    if (!times) throw new DamagedBundleError('its code has a commit without an author');
    const [first, ids, edits] = [at(parents[0]), parents.map((parent) => at(parent).id), editsOf(changes)];
    const tree = first.tree.with(edits);
    const header = `tree ${tree.write(objects.store)}\n${ids.map((id) => `parent ${id}\n`).join('')}`;
    const id = objects.store('commit', Buffer.concat([Buffer.from(header), blobs[text]]));
    const [key, subject] = [[...times, ids.join(' ')].join(' '), subjectOf(blobs[text])];
    const isTwin = (commit: OwnCommit): boolean =>
      commit.key === key && (commit.subject.startsWith(subject.trim()) || MASK_PATTERN.test(subject));
    const twin = (isMerge || isAltered) && !own.some((commit) => commit.id === id) ? own.find(isTwin) : undefined;
    const sent = first.sent === first.tree ? tree : first.sent.with(edits);
    built.push(twin ? { id: twin.id, tree: repository.tree(twin.id), sent } : { id, tree, sent });
  }
  const head = at(index.head);
  const [staged, unstaged] = [editsOf(index.staged), editsOf(index.unstaged)];
  return {
    objects,
    head: head.id,
    commits: built.map(({ id }) => id as string),
    ownCommits: built.flatMap(({ id }, at) => (own.some((commit) => commit.id === id) ? at : [])),
    committed: head.tree,
    staged: head.tree.with(staged),
    working: head.tree.with(staged).with(unstaged),
    sent: head.sent.with(staged).with(unstaged),
    received: index.returns ? head.sent.with(editsOf(index.returns.changes)) : new Tree(),
  };
}

interface OwnCommit {
  id: string;
  key: string;
  subject: string;
}

function ownCommits(repository: Repository, bases: string[]): OwnCommit[] {
  if (!repository.head) return [];
  const args = ['rev-list', `-${MAX_COMMITS}`, '--format=%at %ct %P%x00%s', repository.head, '--not', ...bases];
  const text = repository.bytes(args).toString();
  return [...text.matchAll(/^commit (\w+)\n(.*)\0(.*)/gm)].map(([, id, key, subject]) => ({ id, key, subject }));
}
