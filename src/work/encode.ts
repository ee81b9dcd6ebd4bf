import { randomBytes } from 'node:crypto';
import type { MaskUse } from '../bundle/workers/pack-tasks.ts';
import { formatOf } from '../jsonl/formats.ts';
import type { createMasker, MaskPlace } from '../redact/index.ts';
import { formatMask } from '../redact/masks.ts';
import { spansOf } from './delta.ts';
import { entryOfBlob, INDEX, isBinary, type Parcel, type Piece, type WorkChange, type WorkIndex } from './format.ts';
import { editListsOf, type NewBlob, type Work } from './gather.ts';
import type { Edits } from './tree.ts';
import type { FileState, WorkFile } from './types.ts';

type Masker = ReturnType<typeof createMasker>;

export interface EncodedWork extends Parcel {
  /** The bundle's entries, by their names in the checkout's folder. */
  files: Map<string, Buffer>;
  uses: (MaskUse & { path: string })[];
  /** Paths that stay behind. They may hold a secret themselves. */
  withheld: string[];
}

interface EncodedBlob {
  from?: string;
  pieces: Piece[];
  bytes: Buffer;
  uses: (MaskUse & { line: number })[];
  isUnscanned: boolean;
  /** It holds a secret, and a mask would ruin it. */
  isStuck: boolean;
}

const SIGNATURE = /^gpgsig(?:-sha256)? .*\n(?: .*\n)*/gm;
const COMMIT = 'a commit message';
const CONTEXT_BYTES = 40;

/** Everything in which to look for secrets. Files are read whole, since a value is known by the lines around it. */
export function* textsOf(work: Work): Generator<Buffer> {
  for (const { path, bytes } of work.blobs.values()) if (!isUnscanned(path, bytes)) yield bytes;
  for (const { text } of work.commits) yield withoutSignature(text);
  yield Buffer.from(pathsOf(work).join('\n'));
}

/** Masks the work and puts it in the form in which it travels. */
export function encodeWork(work: Work, mask: Masker): EncodedWork {
  const holdsSecret = (name: string): boolean => mask(Buffer.from(name), 'text').masked.length > 0;
  const encoded = new Map([...work.blobs].map(([id, blob]) => [id, encodeBlob(blob, mask)]));
  const withheld = new Set(pathsOf(work).filter(holdsSecret));
  for (const edits of editListsOf(work))
    for (const [path, entry] of edits) if (entry && encoded.get(entry.id)?.isStuck) withheld.add(path);

  const numbers = new Map<EncodedBlob, number>();
  const uses: EncodedWork['uses'] = [];
  function numberOf(blob: EncodedBlob, path: string): number {
    if (!numbers.has(blob)) {
      numbers.set(blob, numbers.size);
      for (const use of blob.uses) uses.push({ ...use, path });
    }
    return numbers.get(blob) as number;
  }
  function changesOf(edits: Edits): WorkChange[] {
    return [...edits].flatMap(([path, entry]) => {
      if (withheld.has(path)) return [];
      const blob = entry && encoded.get(entry.id);
      return {
        path,
        to: entry && { mode: entry.mode, blob: blob ? numberOf(blob, `./${path}`) : entry.id },
      } as WorkChange;
    });
  }

  const places = new Map(work.commits.map(({ id }, at) => [id, at]));
  const altered = new Set<string>();
  const commits = work.commits.map(({ id, parents, text, edits }) => {
    const unsigned = encodeBlob({ path: COMMIT, bytes: withoutSignature(text) }, mask);
    const isAltered =
      unsigned.uses.length > 0 ||
      parents.some((parent) => altered.has(parent)) ||
      [...edits].some(([path, entry]) => withheld.has(path) || (entry && encoded.get(entry.id)?.uses.length));
    if (isAltered) altered.add(id);
    // The signature of an altered commit is void, and would let a masked value be found by trying.
    const blob = isAltered ? unsigned : { ...unsigned, pieces: [text.length], bytes: text };
    return {
      parents: parents.map((parent) => places.get(parent) ?? parent),
      text: numberOf(blob, COMMIT),
      changes: changesOf(edits),
      isAltered: isAltered || undefined,
    };
  });

  const named = (branch?: string): string | undefined => (branch && !holdsSecret(branch) ? branch : undefined);
  const latest = latestOf(work, withheld);
  const { returns } = work;
  const parts = {
    commits,
    head: work.head && (places.get(work.head) ?? work.head),
    staged: changesOf(work.staged),
    unstaged: changesOf(work.unstaged),
    returns: returns && {
      id: returns.receipt.id,
      to: returns.receipt.sender,
      branch: named(returns.receipt.senderBranch),
      changes: changesOf(returns.edits),
    },
  };
  const blobs = [...numbers.keys()];
  const index: WorkIndex = {
    id: randomBytes(8).toString('hex'),
    sender: work.sender,
    branch: named(work.branch),
    bases: work.bases,
    files: filesOf(work, latest),
    masks: [...latest].flatMap(([path, { id }]) =>
      (encoded.get(id ?? '')?.uses ?? []).map(({ line, kind, n }) => ({ path, line, mask: formatMask(kind, n) })),
    ),
    ...parts,
    blobs: blobs.map(({ from, pieces }) => ({ from, pieces })),
  };
  const files = new Map<string, Buffer>([[INDEX, Buffer.from(`${JSON.stringify(index)}\n`)]]);
  for (const [at, blob] of blobs.entries())
    if (blob.bytes.length > 0) files.set(entryOfBlob(at, blob.isUnscanned), blob.bytes);
  return { index, entries: blobs.map(({ bytes }) => bytes), files, uses, withheld: [...withheld] };
}

/** What the pushed version has is copied from it, so a committed secret neither leaves nor becomes a mask. */
function encodeBlob({ path, bytes, source }: NewBlob, mask: Masker): EncodedBlob {
  const unscanned = isUnscanned(path, bytes);
  const placesIn = (content: Buffer): MaskPlace[] => {
    const places: MaskPlace[] = [];
    if (!unscanned) mask(content, 'text', { onMask: (place) => places.push(place) });
    return places;
  };
  const secrets = placesIn(bytes);
  const spelled = (content: Buffer, { start, end }: MaskPlace): string => content.toString('latin1', start, end);
  const committed = new Map(
    source && secrets.length > 0
      ? placesIn(source.bytes).map((place) => [spelled(source.bytes, place), place.start])
      : [],
  );
  const writer = new BlobWriter();
  let next = 0;
  for (const { start, end, offset } of spansOf(bytes, source?.bytes)) {
    if (offset !== undefined) {
      writer.copy(offset, bytes.subarray(start, end));
      continue;
    }
    let at = start;
    for (; next < secrets.length && secrets[next].start < end; next++) {
      const secret = secrets[next];
      if (secret.end <= start) continue;
      writer.add(bytes.subarray(at, Math.max(at, secret.start)));
      const found = secret.start >= start && secret.end <= end ? committed.get(spelled(bytes, secret)) : undefined;
      if (found === undefined) writer.mask(secret);
      else writer.copy(found, bytes.subarray(secret.start, secret.end));
      at = Math.min(secret.end, end);
      if (secret.end > end) break;
    }
    writer.add(bytes.subarray(at, end));
  }
  const { pieces, uses } = writer;
  const added = Buffer.concat(writer.added);
  const isUtf16 = /^(fffe|feff)/.test(bytes.toString('hex', 0, 2));
  const isStuck =
    (uses.length > 0 && isBinary(bytes) && !isUtf16) ||
    mask(added, 'opaque').passed.some(({ reason }) => reason === 'stuck');
  const from = pieces.some((piece) => typeof piece !== 'number') ? source?.id : undefined;
  return { from, pieces, bytes: added, uses, isUnscanned: unscanned, isStuck };
}

class BlobWriter {
  readonly pieces: Piece[] = [];
  readonly added: Buffer[] = [];
  readonly uses: EncodedBlob['uses'] = [];
  #line = 1;

  copy(offset: number, bytes: Buffer): void {
    this.pieces.push([offset, bytes.length]);
    this.#count(bytes);
  }

  add(bytes: Buffer): void {
    const last = this.pieces.at(-1);
    if (typeof last === 'number') this.pieces[this.pieces.length - 1] = last + bytes.length;
    else if (bytes.length > 0) this.pieces.push(bytes.length);
    this.added.push(bytes);
    this.#count(bytes);
  }

  mask({ n, kind, mask }: MaskPlace): void {
    this.uses.push({
      n,
      kind,
      count: 1,
      line: this.#line,
      before: this.added.at(-1)?.subarray(-CONTEXT_BYTES).toString(),
    });
    this.add(mask);
  }

  #count(bytes: Buffer): void {
    for (let at = bytes.indexOf('\n'); at >= 0; at = bytes.indexOf('\n', at + 1)) this.#line++;
  }
}

function isUnscanned(path: string, bytes: Buffer): boolean {
  return formatOf(path) === 'binary' && isBinary(bytes);
}

function withoutSignature(commitText: Buffer): Buffer {
  const end = commitText.indexOf('\n\n') + 1;
  const header = commitText.toString('latin1', 0, end).replace(SIGNATURE, '');
  return Buffer.concat([Buffer.from(header, 'latin1'), commitText.subarray(end)]);
}

function pathsOf(work: Work): string[] {
  return [...new Set(editListsOf(work).flatMap((edits) => [...edits.keys()]))];
}

type Latest = Map<string, { id?: string; states: FileState[] }>;

/** The last version of each changed path, and where the changes to it are. */
function latestOf({ commits, staged, unstaged, untracked }: Work, withheld: Set<string>): Latest {
  const latest: Latest = new Map();
  function note(edits: Edits, stateOf: (path: string) => FileState): void {
    for (const [path, entry] of edits) {
      const states = [...new Set([...(latest.get(path)?.states ?? []), stateOf(path)])];
      if (!withheld.has(path)) latest.set(path, { id: entry?.id, states });
    }
  }
  for (const { edits } of commits) note(edits, () => 'committed');
  note(staged, () => 'staged');
  note(unstaged, (path) => (untracked.has(path) ? 'untracked' : 'unstaged'));
  return latest;
}

function filesOf({ pushed, blobs, renames }: Work, latest: Latest): WorkFile[] {
  const isGone = (path: string): boolean => latest.has(path) && !latest.get(path)?.id;
  const moves = new Map([...renames].filter(([path, from]) => latest.get(path)?.id && isGone(from)));
  const moved = new Set(moves.values());
  const files = [...latest].flatMap(([path, { id, states }]): WorkFile | [] => {
    if (moved.has(path)) return [];
    const change = moves.has(path) ? 'renamed' : !id ? 'deleted' : pushed.get(path) ? 'modified' : 'added';
    const bytes = blobs.get(id ?? '')?.bytes;
    const from = moves.get(path);
    return { path, change, ...(from && { from }), states, binary: bytes !== undefined && isBinary(bytes) };
  });
  return files.sort((a, b) => (a.path < b.path ? -1 : 1));
}
