import * as v from 'valibot';
import { DamagedBundleError } from '../base/errors.ts';
import { MIB } from '../base/limits.ts';
import { parseDocument, validate } from '../bundle/manifest.ts';
import { EXECUTABLE, FILE, LINK, SUBMODULE } from './tree.ts';

// Code travels as an index and one entry for each new version of a file. That entry holds only the bytes which the
// receiver lacks, as plain text, so that what is scanned is what leaves. See docs/reference/formats.md.

export const INDEX = 'index.json';

export const MAX_FILE_BYTES = 64 * MIB;
export const MAX_WORK_BYTES = 256 * MIB;
export const MAX_COMMITS = 2000;
export const MAX_CHANGES = 50_000;

/** Also as NTFS and HFS+ would read a name. */
const GIT_FOLDER = /^(\.git|git~\d+)[. ]*(:.*)?$/is;

/** Whether a path stays inside a checkout and out of its git folder, on every system. */
export function isWorkPath(path: string): boolean {
  const isPlain = (name: string): boolean =>
    !/^\.{0,2}$/.test(name) && !GIT_FOLDER.test(name.replace(/\p{Cf}/gu, '')) && Buffer.byteLength(name) < 256;
  return path.length <= 2048 && !/[\0\ufffd\p{Cs}]/u.test(path) && path.split(/[/\\]/).every(isPlain);
}

const count = v.pipe(v.number(), v.safeInteger(), v.minValue(0));
const objectId = v.pipe(v.string(), v.regex(/^[0-9a-f]{40}([0-9a-f]{24})?$/));
const token = v.pipe(v.string(), v.regex(/^[0-9a-f]{16}$/));
/** The number of something in this index, or the id of something that the receiver has. */
const reference = v.union([count, objectId]);
const path = v.pipe(v.string(), v.check(isWorkPath));

/** Without `to` the file is removed. */
const changes = v.array(
  v.object({
    path,
    to: v.optional(v.object({ mode: v.picklist([FILE, EXECUTABLE, LINK, SUBMODULE]), blob: reference })),
  }),
);

const indexSchema = v.object({
  id: token,
  /** The identity of the checkout that sent it. */
  sender: token,
  branch: v.optional(v.string()),
  bases: v.array(objectId),
  blobs: v.array(
    v.object({
      /** The blob from which pieces are copied. */
      from: v.optional(objectId),
      /** An offset and a length in `from`, or the number of bytes to take from the entry. */
      pieces: v.array(v.union([v.tuple([count, count]), count])),
    }),
  ),
  /** Parents come first. `text` is the blob that holds the commit from its author on, and `changes` are to the first parent. */
  commits: v.pipe(
    v.array(v.object({ parents: v.array(reference), text: count, changes, isAltered: v.optional(v.boolean()) })),
    v.maxLength(MAX_COMMITS),
  ),
  head: v.optional(reference),
  staged: changes,
  /** To the staged state, with the untracked files. */
  unstaged: changes,
  /** The hand-off from which this work went on. `changes` lead from `head` to the files as that one brought them. */
  returns: v.optional(v.object({ id: token, to: token, branch: v.optional(v.string()), changes })),
  /** For the preview. */
  files: v.array(
    v.object({
      path,
      change: v.picklist(['added', 'modified', 'deleted', 'renamed']),
      from: v.optional(path),
      states: v.array(v.picklist(['committed', 'staged', 'unstaged', 'untracked'])),
      binary: v.boolean(),
    }),
  ),
  masks: v.array(v.object({ path, line: count, mask: v.string() })),
});

export type WorkIndex = v.InferOutput<typeof indexSchema>;
export type WorkChange = WorkIndex['staged'][number];
export type Piece = WorkIndex['blobs'][number]['pieces'][number];

/** The code of one checkout, as a bundle holds it. */
export interface Parcel {
  index: WorkIndex;
  /** The new bytes of each blob. */
  entries: Buffer[];
}

export function entryOfBlob(number: number, isUnscanned: boolean): string {
  return `${number}.${isUnscanned ? 'bin' : 'txt'}`;
}

/** Every change that lands, in order. */
export function changesOf({ commits, staged, unstaged }: WorkIndex): WorkChange[] {
  return [...commits.flatMap((commit) => commit.changes), ...staged, ...unstaged];
}

/** `files` are the entries of one checkout's folder, by their names in it. */
export function readParcel(files: Map<string, Buffer>): Parcel {
  const index = validate(indexSchema, parseDocument(files.get(INDEX) ?? Buffer.alloc(0), 'code'), 'code');
  const { blobs, commits, head, bases } = index;
  const entries = blobs.map(
    (_, number) => files.get(entryOfBlob(number, false)) ?? files.get(entryOfBlob(number, true)) ?? Buffer.alloc(0),
  );
  const isCommit = (commit: string | number, known: number): boolean =>
    typeof commit === 'number' ? commit < known : bases.includes(commit);
  const isBlob = ({ to }: WorkChange): boolean =>
    typeof to?.blob !== 'number' || (to.mode !== SUBMODULE && to.blob < blobs.length);
  const sum = (pieces: Piece[]): number =>
    pieces.reduce<number>((total, piece) => total + (typeof piece === 'number' ? piece : piece[1]), 0);
  const [landing, listed] = [changesOf(index), new Set(index.files.flatMap(({ path, from = path }) => [path, from]))];
  const all = [...landing, ...(index.returns?.changes ?? [])];
  const isSound =
    (head === undefined || isCommit(head, commits.length)) &&
    commits.every(({ parents, text }, at) => text < blobs.length && parents.every((parent) => isCommit(parent, at))) &&
    all.length <= MAX_CHANGES &&
    all.every(isBlob) &&
    landing.every(({ path }) => listed.has(path)) &&
    blobs.every(({ pieces }, at) => sum(pieces.filter((piece) => typeof piece === 'number')) === entries[at].length) &&
    // Masks can make it longer than it was.
    sum(blobs.flatMap(({ pieces }) => pieces)) <= 2 * MAX_WORK_BYTES;
  if (!isSound) throw new DamagedBundleError('the parts of its code do not fit together');
  return { index, entries };
}

export function subjectOf(commitText: Buffer): string {
  return /\n\n+(.*)/.exec(commitText.toString())?.[1] ?? '';
}

export function isBinary(bytes: Buffer): boolean {
  return bytes.includes(0);
}
