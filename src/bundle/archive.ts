import { closeSync, fstatSync } from 'node:fs';
import { BatonError, DamagedBundleError } from '../base/errors.ts';
import { MIB } from '../base/limits.ts';
import { readAt, readChunks } from '../jsonl/lines.ts';
import { type Frame, listFrames } from './frames.ts';
import { startsIn } from './inventory.ts';
import { type Manifest, parseManifest } from './manifest.ts';
import { INVENTORY, MANIFEST } from './names.ts';
import { type EntryBatch, fromTar } from './tar.ts';
import { batchesInFrame, plainBytesOf, type ReadingJob } from './workers/open-task.ts';

/** An open bundle. Only its manifest has been read, and nothing is verified until all of it has been. */
export interface Bundle {
  manifest: Manifest;
  /** Of the file. */
  bytes: number;
  plainBytes?: number;
  descriptor: number;
  /** Absent, like `plainBytes`, if another program has repacked it. */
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

  const [first] = frames ?? [];
  const bytes = await firstEntry(first ? batchesInFrame(descriptor, first) : streamBatches(descriptor), MANIFEST);
  if (!bytes) throw new BatonError(`That file is not a baton bundle: its first entry is not ${MANIFEST}.`);
  const close = (): void => closeSync(descriptor);
  return {
    manifest: parseManifest(bytes),
    bytes: size,
    plainBytes: frames && plainBytesOf(frames),
    descriptor,
    frames,
    close,
  };
}

/** Returns undefined if the first entry has another name. */
async function firstEntry(batches: AsyncIterable<EntryBatch>, wanted: string): Promise<Buffer | undefined> {
  const held: Buffer[] = [];
  for await (const { name, bytes, digest } of batches) {
    if (name !== wanted) break;
    held.push(bytes);
    if (digest) return Buffer.concat(held);
  }
  return undefined;
}

/** The entries of a bundle whose frames are not baton's own, one after another. */
async function* streamBatches(descriptor: number): AsyncGenerator<EntryBatch> {
  const { decompressStream } = await import('./zstd-stream.ts');
  yield* fromTar(decompressStream(readChunks(descriptor)));
}

/** While one thread has a session to itself, the others wait for its result. */
const MAX_WHOLE_BYTES = 32 * MIB;
const MAX_WHOLE_SHARE = 1 / 8;

/** Cuts a bundle where sessions start. A large session goes frame by frame, so that all threads unpack it. */
export async function* jobsOf({ descriptor, frames, plainBytes = 0 }: Bundle): AsyncGenerator<ReadingJob> {
  if (!frames) return yield* streamBatches(descriptor);
  const inventory = await firstEntry(batchesInFrame(descriptor, frames[frames.length - 1]), INVENTORY);
  const starts = new Set(inventory && startsIn(inventory));
  const runs: Frame[][] = [];
  for (const [index, frame] of frames.entries()) {
    if (index === 0 || starts.has(index)) runs.push([]);
    runs[runs.length - 1].push(frame);
  }
  const most = Math.min(MAX_WHOLE_BYTES, plainBytes * MAX_WHOLE_SHARE);
  for (const run of runs) {
    if (run.length === 1 || plainBytesOf(run) <= most) yield { descriptor, frames: run, isWhole: true };
    else for (const frame of run) yield { descriptor, frames: [frame], isWhole: false };
  }
}
