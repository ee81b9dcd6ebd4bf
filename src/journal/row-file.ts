import { closeSync, fstatSync, fsyncSync, openSync, readSync, writeFileSync } from 'node:fs';
import { deserialize, serialize } from 'node:v8';
import { PRIVATE_FILE } from './files.ts';

const BLOCK_BYTES = 256 * 1024;
const LENGTH_BYTES = 4;

/**
 * A file of row changes or of their log, written and read in bounded memory. Each block is a length and an array in
 * V8's serialisation, which copies strings and blobs as they are, where JSON would escape them.
 */
export class RowFileWriter<T extends object> {
  readonly #fd: number;
  #waiting: T[] = [];
  #bytes = 0;

  constructor(path: string) {
    this.#fd = openSync(path, 'wx', PRIVATE_FILE);
  }

  add(value: T): void {
    this.#waiting.push(value);
    this.#bytes += roughSize(value);
    if (this.#bytes >= BLOCK_BYTES) this.flush();
  }

  flush({ durable = false } = {}): void {
    if (this.#waiting.length > 0) {
      const block = serialize(this.#waiting);
      const length = Buffer.alloc(LENGTH_BYTES);
      length.writeUInt32LE(block.length);
      writeFileSync(this.#fd, length);
      writeFileSync(this.#fd, block);
      this.#waiting = [];
      this.#bytes = 0;
    }
    if (durable) fsyncSync(this.#fd);
  }

  close(): void {
    closeSync(this.#fd);
  }
}

export function* readRowFile<T>(path: string, { backwards = false } = {}): Generator<T> {
  const fd = openSync(path, 'r');
  try {
    const blocks = [];
    for (let start = 0, end = fstatSync(fd).size; start < end; ) {
      const length = read(fd, start, LENGTH_BYTES).readUInt32LE();
      blocks.push({ start: start + LENGTH_BYTES, length });
      start += LENGTH_BYTES + length;
    }
    for (const { start, length } of backwards ? blocks.reverse() : blocks) {
      const values: T[] = deserialize(read(fd, start, length));
      yield* backwards ? values.reverse() : values;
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
