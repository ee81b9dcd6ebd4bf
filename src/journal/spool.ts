import { closeSync, fstatSync, fsyncSync, openSync, readSync, writeFileSync } from 'node:fs';
import { deserialize, serialize } from 'node:v8';
import { PRIVATE_FILE } from './files.ts';

const FRAME_BYTES = 256 * 1024;
const LENGTH_BYTES = 4;

/**
 * A file of values, written and read in bounded memory. Each frame is a length and a batch in V8's serialisation,
 * which copies strings and blobs as they are, where JSON would escape them.
 */
export class SpoolWriter<T extends object> {
  readonly #fd: number;
  #batch: T[] = [];
  #bytes = 0;

  constructor(path: string) {
    this.#fd = openSync(path, 'wx', PRIVATE_FILE);
  }

  add(value: T): void {
    this.#batch.push(value);
    this.#bytes += roughSize(value);
    if (this.#bytes >= FRAME_BYTES) this.flush();
  }

  flush({ durable = false } = {}): void {
    if (this.#batch.length > 0) {
      const frame = serialize(this.#batch);
      const length = Buffer.alloc(LENGTH_BYTES);
      length.writeUInt32LE(frame.length);
      writeFileSync(this.#fd, length);
      writeFileSync(this.#fd, frame);
      this.#batch = [];
      this.#bytes = 0;
    }
    if (durable) fsyncSync(this.#fd);
  }

  close(): void {
    closeSync(this.#fd);
  }
}

export function* readSpool<T>(path: string, { backwards = false } = {}): Generator<T> {
  const fd = openSync(path, 'r');
  try {
    const frames = [];
    for (let start = 0, end = fstatSync(fd).size; start < end; ) {
      const length = read(fd, start, LENGTH_BYTES).readUInt32LE();
      frames.push({ start: start + LENGTH_BYTES, length });
      start += LENGTH_BYTES + length;
    }
    for (const { start, length } of backwards ? frames.reverse() : frames) {
      const batch: T[] = deserialize(read(fd, start, length));
      yield* backwards ? batch.reverse() : batch;
    }
  } finally {
    closeSync(fd);
  }
}

function read(fd: number, position: number, length: number): Buffer {
  const buffer = Buffer.allocUnsafe(length);
  return buffer.subarray(0, readSync(fd, buffer, 0, length, position));
}

function roughSize(value: unknown): number {
  if (typeof value === 'string') return 8 + value.length;
  if (typeof value !== 'object') return 8;
  if (value instanceof Uint8Array) return 8 + value.length;
  let size = 8;
  for (const name in value) size += roughSize(value[name as keyof object]);
  return size;
}
