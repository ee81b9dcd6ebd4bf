import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { totalLength } from './collections.ts';
import { BATCH_BYTES } from './limits.ts';

const CAPACITY = BATCH_BYTES * 1.25;

/** Memory that serves batch after batch. Fresh buffers of that size keep the garbage collector busy. */
export class Scratch {
  #memory?: Buffer;

  /** Valid until the next call. */
  take(length: number): Buffer {
    if (length > CAPACITY) return allocate(length);
    this.#memory ??= Buffer.allocUnsafe(CAPACITY);
    return this.#memory.subarray(0, length);
  }

  /** Valid until the next call. */
  join(chunks: Buffer[]): Buffer {
    const whole = this.take(totalLength(chunks));
    let at = 0;
    for (const chunk of chunks) {
      whole.set(chunk, at);
      at += chunk.length;
    }
    return whole;
  }
}

/** Scratch memory of which each taker gets a part of its own, until all is given back at once. */
export class Arena extends Scratch {
  #memory?: Buffer;
  #used = 0;

  override take(length: number): Buffer {
    this.#memory ??= Buffer.allocUnsafe(2 * CAPACITY);
    if (this.#used + length > this.#memory.length) return allocate(length);
    this.#used += length;
    return this.#memory.subarray(this.#used - length, this.#used);
  }

  clear(): void {
    this.#used = 0;
  }
}

const HUGE_BYTES = 16 * BATCH_BYTES;

/** A program that was started with `--expose-gc` has it already, and keeps its flag. */
let collector = globalThis.gc;

/** Uninitialised memory. */
export function allocate(length: number): Buffer {
  tidyIfHuge(length);
  return Buffer.allocUnsafe(length);
}

/** Frees the dead copies of a huge record. Left to itself, V8 lets ten pile up. */
export function tidyIfHuge(bytes: number): void {
  if (bytes < HUGE_BYTES) return;
  if (!collector) {
    // The collector is a global of each context that is made while the flag is set.
    setFlagsFromString('--expose-gc');
    collector = runInNewContext('globalThis.gc');
    setFlagsFromString('--no-expose-gc');
  }
  // Another thread may have cleared the flag meanwhile.
  collector?.();
}
