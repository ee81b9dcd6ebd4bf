import { closeSync, writeSync } from 'node:fs';
import { openTemporary } from '../../base/disk.ts';
import { BATCH_BYTES } from '../../base/limits.ts';
import type { Scratch } from '../../base/scratch.ts';
import { readAt } from '../../jsonl/lines.ts';

/** Whole lines of one file, somewhere in a spool. */
export interface SpoolSpan {
  descriptor: number;
  offset: number;
  length: number;
}

/**
 * Holds what has been read and filtered between the pass that finds secrets and the pass that masks them.
 * Both passes so see the same bytes, whatever an agent writes meanwhile, and any thread can read them.
 */
export class Spool {
  readonly descriptor: number;
  size = 0;
  /** The last `#heldBytes` bytes, which are not in the file yet. */
  readonly #held: Buffer;
  #heldBytes = 0;

  /** Up to `mostHeld` bytes wait in memory, and other threads see them only after `flush`. */
  constructor(descriptor = openTemporary(), mostHeld = 0) {
    this.descriptor = descriptor;
    this.#held = Buffer.allocUnsafe(mostHeld);
  }

  /** Stores a file's batches, and yields them as spans of up to a batch's size. An empty file has one. */
  *add(batches: Iterable<Buffer>): Generator<SpoolSpan & { isLast: boolean }> {
    const { descriptor } = this;
    let offset = this.size;
    for (const batch of batches) {
      if (this.size > offset && this.size - offset + batch.length > BATCH_BYTES) {
        yield { descriptor, offset, length: this.size - offset, isLast: false };
        offset = this.size;
      }
      this.#append(batch);
    }
    yield { descriptor, offset, length: this.size - offset, isLast: true };
  }

  /** They may lie in another spool. */
  *read(spans: SpoolSpan[], scratch?: Scratch): Generator<Buffer> {
    for (const { descriptor, offset, length } of spans) {
      const at = descriptor === this.descriptor ? offset - (this.size - this.#heldBytes) : -Infinity;
      if (at < 0 && at + length > 0) this.flush();
      const held = this.#held.subarray(at, at + length);
      if (at < 0) yield readAt(descriptor, offset, length, scratch);
      // A copy, since the reader may add more while it has these bytes.
      else yield scratch?.join([held]) ?? Buffer.from(held);
    }
  }

  /** Writes what is held. What lies before the offset `from` is not needed again, and need not be written. */
  flush(from = 0): void {
    const start = this.size - this.#heldBytes;
    const skipped = Math.max(0, from - start);
    this.#write(this.#held.subarray(skipped, this.#heldBytes), start + skipped);
    this.#heldBytes = 0;
  }

  #append(bytes: Buffer): void {
    if (this.#heldBytes + bytes.length > this.#held.length) this.flush();
    if (bytes.length > this.#held.length) this.#write(bytes, this.size);
    else this.#heldBytes += bytes.copy(this.#held, this.#heldBytes);
    this.size += bytes.length;
  }

  /** Names the position, because on Windows a read by another thread moves the file's own for a moment. */
  #write(bytes: Buffer, position: number): void {
    for (let done = 0; done < bytes.length; )
      done += writeSync(this.descriptor, bytes, done, bytes.length - done, position + done);
  }

  close(): void {
    closeSync(this.descriptor);
  }
}

/** A tar header and its padding. */
const ENTRY_OVERHEAD = 1024;

export function* inBatches<T extends { length: number }>(spans: Iterable<T>): Generator<T[]> {
  let batch: T[] = [];
  let bytes = 0;
  for (const span of spans) {
    if (batch.length > 0 && bytes + span.length > BATCH_BYTES) {
      yield batch;
      batch = [];
      bytes = 0;
    }
    batch.push(span);
    bytes += span.length + ENTRY_OVERHEAD;
  }
  if (batch.length > 0) yield batch;
}
