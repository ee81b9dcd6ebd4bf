import { closeSync, fstatSync } from 'node:fs';
import { BatonError, DamagedBundleError } from '../base/errors.ts';
import { readAt, readChunks } from '../jsonl/lines.ts';
import { type Frame, listFrames, readFrame } from './frames.ts';
import { type Manifest, parseManifest } from './manifest.ts';
import { MANIFEST } from './names.ts';
import { fromTar, type Piece } from './tar.ts';
import { loadZstd } from './zstd.ts';

/** An open bundle. Only its manifest has been read, and nothing is verified until all of it has been. */
export interface Bundle {
  manifest: Manifest;
  /** Of the file. */
  bytes: number;
  descriptor: number;
  /** Absent if another program has repacked it. */
  frames?: Frame[];
  close(): void;
}

const ZSTD_MAGIC = '28b52ffd';
/** A decoder sets aside the whole window, and stock zstd too refuses one over 128 MiB. */
const MAX_WINDOW_LOG = 27;

export async function readBundle(descriptor: number): Promise<Bundle> {
  const { size } = fstatSync(descriptor);
  const start = readAt(descriptor, 0, 6);
  if (start.toString('hex', 0, 4) !== ZSTD_MAGIC) {
    throw new BatonError(
      'That file is not a baton bundle, or its first bytes are damaged. Check the name, or ask for it again.',
    );
  }
  const frames = listFrames(descriptor, size);
  const hasWindow = (start[4] & 0x20) === 0;
  if (hasWindow && 10 + (start[5] >> 3) > MAX_WINDOW_LOG)
    throw new DamagedBundleError('its window is past the size limit');

  const pieces = frames ? fromTar([readFrame(await loadZstd(), descriptor, frames[0])]) : streamPieces(descriptor);
  const manifest: Buffer[] = [];
  for await (const { name, bytes, digest } of pieces) {
    if (name !== MANIFEST) break;
    manifest.push(bytes);
    if (digest) {
      const close = (): void => closeSync(descriptor);
      return { manifest: parseManifest(Buffer.concat(manifest)), bytes: size, descriptor, frames, close };
    }
  }
  throw new BatonError(`That file is not a baton bundle: its first entry is not ${MANIFEST}.`);
}

/** The entries of a bundle whose frames are not baton's own, one after another. */
export async function* streamPieces(descriptor: number): AsyncGenerator<Piece> {
  const { decompressStream } = await import('./zstd-stream.ts');
  yield* fromTar(decompressStream(readChunks(descriptor)));
}
