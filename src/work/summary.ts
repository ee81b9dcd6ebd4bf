import { fileGrant, type Grant } from '../session/extras/grants.ts';
import { changesOf, type Parcel, subjectOf } from './format.ts';
import { grantMatcher } from './grants.ts';
import { LINK } from './tree.ts';
import type { WorkSummary } from './types.ts';

export function summariseWork(project: string, { index, entries }: Parcel): WorkSummary {
  const { branch, bases, files, masks } = index;
  const commits = index.commits.map(({ text }) => ({ subject: subjectOf(entries[text]) }));
  return { project, branch, bases, commits, files, masks };
}

/** What can be shown of a file without the checkout: its new lines, with a mark where pushed text stands. */
export function newLinesOf({ index, entries }: Parcel, blob: number | string): Buffer {
  if (typeof blob === 'string') return Buffer.from('[as pushed]\n');
  let taken = 0;
  const parts = index.blobs[blob].pieces.map((piece) => {
    if (typeof piece !== 'number') return Buffer.from(`[${piece[1]} bytes as pushed]\n`);
    taken += piece;
    return entries[blob].subarray(taken - piece, taken);
  });
  return Buffer.concat(parts);
}

/** The grants as far as the bundle alone shows them. A landing shows each file whole. */
export function grantsOf(parcel: Parcel): Grant[] {
  const latest = [...new Map(changesOf(parcel.index).map(({ path, to }) => [path, to]))];
  const links = latest.flatMap(([path, to]) =>
    to?.mode === LINK ? [[path, `${newLinesOf(parcel, to.blob)}`] as const] : [],
  );
  const isGrant = grantMatcher(new Map(links));
  return latest.flatMap(([path, to]) =>
    isGrant(path) ? grantFor(path, to?.mode, to && newLinesOf(parcel, to.blob)) : [],
  );
}

export function grantFor(path: string, mode: string | undefined, bytes: Buffer | undefined): Grant {
  if (bytes && mode !== LINK) return fileGrant(path, bytes);
  return { kind: 'file', setting: path, value: bytes ? `a link to ${bytes}` : 'is removed' };
}

/** Each version of a file and each commit message in the bundle, by the number of its blob. */
export function namesOfBlobs({ index }: Parcel): Map<number, string> {
  const changes = [...(index.returns?.changes ?? []), ...changesOf(index)];
  return new Map([
    ...changes.flatMap(({ path, to }) => (typeof to?.blob === 'number' ? [[to.blob, path] as const] : [])),
    ...index.commits.map(({ text }, at) => [text, `commit ${at + 1}`] as const),
  ]);
}
