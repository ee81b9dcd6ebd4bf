import { release } from '../../base/release.ts';
import { asBuffer } from '../../jsonl/lines.ts';
import { type Frame, readFrame } from '../frames.ts';
import { INVENTORY, parseEntryName } from '../names.ts';
import { type EntryBatch, fromTar } from '../tar.ts';
import { loadZstd } from '../zstd.ts';
import type { Task } from './pool.ts';

/**
 * What one job reads: frames of a bundle, or a batch that had to be unpacked in order.
 * If it `isWhole`, it has all of each session and file in it, and a batch's bytes last only until the next batch.
 */
export type ReadingJob = { descriptor: number; frames: Frame[]; isWhole: boolean } | EntryBatch;

/** Whole lines of a file, however many entries hold that. */
export interface FileBatch {
  file: string;
  bytes: Buffer;
}

/** Its result comes with the entries that it read, for the verifier. Of those, only the inventory has its bytes. */
export type ReadingTask<Setup, Output> = Task<Setup, ReadingJob, { output: Output; entries: EntryBatch[] }>;

type Reader<Output> = (batches: AsyncIterable<FileBatch>, isWhole: boolean) => Promise<Output>;

const NOTHING = Buffer.alloc(0);

/** A task that unpacks and hashes each job for the reader that `start` makes. */
export function readingTask<Setup, Output>(
  name: string,
  start: (setup: Setup) => Reader<Output> | Promise<Reader<Output>>,
): ReadingTask<Setup, Output> {
  return {
    name,
    bytesOf: (job) => ('frames' in job ? plainBytesOf(job.frames) : job.bytes.length),
    async start(setup) {
      const read = await start(setup);
      return async (job) => {
        const entries: EntryBatch[] = [];
        async function* batches(): AsyncGenerator<FileBatch> {
          for await (const { name, bytes, digest } of batchesOf(job)) {
            entries.push({ name, bytes: name === INVENTORY ? Buffer.from(bytes) : NOTHING, digest });
            yield { file: parseEntryName(name).file, bytes: asBuffer(bytes) };
          }
        }
        return { output: await read(batches(), 'frames' in job && job.isWhole), entries };
      };
    },
  };
}

async function* batchesOf(job: ReadingJob): AsyncGenerator<EntryBatch> {
  if (!('frames' in job)) return yield job;
  for (const frame of job.frames) {
    const plain = readFrame(await loadZstd(), job.descriptor, frame);
    yield* fromTar([plain]);
    if (job.isWhole) release(plain);
  }
}

export async function* batchesInFrame(descriptor: number, frame: Frame): AsyncGenerator<EntryBatch> {
  yield* fromTar([readFrame(await loadZstd(), descriptor, frame)]);
}

export const plainBytesOf = (frames: Frame[]): number => frames.reduce((sum, { plainBytes }) => sum + plainBytes, 0);

/** Only counts the bytes. */
export const VERIFY = readingTask<undefined, number>('verify', () => async (batches) => {
  let total = 0;
  for await (const { bytes } of batches) total += bytes.length;
  return total;
});
