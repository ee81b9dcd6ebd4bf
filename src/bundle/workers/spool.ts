import { closeSync, writeSync } from 'node:fs';
import { openTemporary } from '../../base/disk.ts';
import { BATCH_BYTES } from '../../base/limits.ts';
import type { Scratch } from '../../base/scratch.ts';
import { readAt } from '../../jsonl/lines.ts';

/** Whole lines of one file, somewhere in the spool. */
export interface Extent {
  offset: number;
  length: number;
}

/**
 * Holds what has been read and filtered between the pass that finds secrets and the pass that masks them.
 * Both passes so see the same bytes, whatever an agent writes meanwhile, and any thread can read them.
 */
export class Spool {
  readonly descriptor = openTemporary();
  size = 0;

  /** Stores a file's batches, and yields them as extents of up to a batch's size. An empty file has one. */
  *add(batches: Iterable<Buffer>): Generator<Extent & { isLast: boolean }> {
    let offset = this.size;
    for (const batch of batches) {
      if (this.size > offset && this.size - offset + batch.length > BATCH_BYTES) {
        yield { offset, length: this.size - offset, isLast: false };
        offset = this.size;
      }
      this.#append(batch);
    }
    yield { offset, length: this.size - offset, isLast: true };
  }

  /** Names the position, because on Windows a read by another thread moves the file's own for a moment. */
  #append(bytes: Buffer): void {
    for (let done = 0; done < bytes.length; ) {
      done += writeSync(this.descriptor, bytes, done, bytes.length - done, this.size + done);
    }
    this.size += bytes.length;
  }

  *read(extents: Extent[], scratch?: Scratch): Generator<Buffer> {
    for (const { offset, length } of extents) yield readAt(this.descriptor, offset, length, scratch);
  }

  close(): void {
    closeSync(this.descriptor);
  }
}

/** A tar header and its padding. */
const ENTRY_OVERHEAD = 1024;

export function* inBatches<T extends Extent>(extents: Iterable<T>): Generator<T[]> {
  let batch: T[] = [];
  let bytes = 0;
  for (const extent of extents) {
    if (batch.length > 0 && bytes + extent.length > BATCH_BYTES) {
      yield batch;
      batch = [];
      bytes = 0;
    }
    batch.push(extent);
    bytes += extent.length + ENTRY_OVERHEAD;
  }
  if (batch.length > 0) yield batch;
}
