import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { BatonError } from '../base/errors.ts';
import { BATCH_BYTES, MAX_RECORD_BYTES, MIB } from '../base/limits.ts';
import { allocate, type Scratch } from '../base/scratch.ts';
import { withPlainLineEnds } from './spelling.ts';

export const LINE_FEED = 0x0a;

function recordTooLarge(source: string): BatonError {
  return new BatonError(`${source} holds a record over ${MAX_RECORD_BYTES / MIB} MiB, which is past baton's limit.`);
}

export function readAt(descriptor: number, position: number, length: number, scratch?: Scratch): Buffer {
  return readInto(scratch?.take(length) ?? allocate(length), descriptor, position);
}

/** Fills `bytes`, and returns as much of it as the file had. */
export function readInto(bytes: Buffer, descriptor: number, position: number): Buffer {
  const { length } = bytes;
  let filled = 0;
  while (filled < length) {
    const count = readSync(descriptor, bytes, filled, length - filled, position + filled);
    if (count === 0) break;
    filled += count;
  }
  return bytes.subarray(0, filled);
}

/** An open file from its start, in chunks. */
export function* readChunks(descriptor: number): Generator<Buffer> {
  for (let position = 0; ; position += MIB) {
    const chunk = readAt(descriptor, position, MIB);
    if (chunk.length === 0) return;
    yield chunk;
  }
}

export interface ReadRange {
  start?: number;
  end?: number;
  /** A small size suits a reader that will stop early. */
  batchBytes?: number;
  /** Serves every batch, so that each is valid only until the next. */
  scratch?: Scratch;
}

/** A file in batches of whole lines. What is appended after the first batch is not read. */
export function* readBatches(path: string, range: ReadRange = {}): Generator<Buffer> {
  const { start = 0, batchBytes = BATCH_BYTES, scratch } = range;
  const descriptor = openSync(path, 'r');
  try {
    const end = Math.min(range.end ?? Infinity, fstatSync(descriptor).size);
    for (let position = start; position < end; ) {
      let batch = readAt(descriptor, position, Math.min(batchBytes, end - position), scratch);
      if (batch.length === 0) return;
      if (position + batch.length < end) {
        const cut = batch.lastIndexOf(LINE_FEED) + 1;
        batch = cut > 0 ? batch.subarray(0, cut) : readLongLine(descriptor, position, end, batchBytes, path);
      }
      position += batch.length;
      yield batch;
    }
  } finally {
    closeSync(descriptor);
  }
}

/** Measures the line first, so that it is held only once, and not at all if it is too long. */
function readLongLine(descriptor: number, start: number, end: number, step: number, path: string): Buffer {
  const window = Buffer.allocUnsafe(Math.max(step, 64 * 1024));
  let length = step;
  for (let lineFeed = -1; lineFeed < 0; ) {
    const count = readSync(descriptor, window, 0, Math.min(window.length, end - start - length), start + length);
    if (count === 0) break;
    lineFeed = window.subarray(0, count).indexOf(LINE_FEED);
    length += lineFeed < 0 ? count : lineFeed + 1;
    if (length > MAX_RECORD_BYTES + 1) throw recordTooLarge(path);
  }
  return readAt(descriptor, start, length);
}

/** Regroups chunks into batches of whole lines. */
export class LineBatcher {
  readonly #source: string;
  #held: Buffer[] = [];
  #heldBytes = 0;
  #unfinishedBytes = 0;

  /** `source` names the input in an error. */
  constructor(source: string) {
    this.#source = source;
  }

  add(chunk: Buffer): Buffer | undefined {
    const cut = chunk.lastIndexOf(LINE_FEED) + 1;
    const lineBytes = this.#unfinishedBytes + (cut > 0 ? chunk.indexOf(LINE_FEED) : chunk.length);
    if (lineBytes > MAX_RECORD_BYTES) throw recordTooLarge(this.#source);
    this.#unfinishedBytes = cut > 0 ? chunk.length - cut : lineBytes;
    const isFull = cut > 0 && this.#heldBytes + cut >= BATCH_BYTES;
    if (isFull) this.#held.push(chunk.subarray(0, cut));
    const batch = isFull ? this.finish() : undefined;
    const rest = isFull ? chunk.subarray(cut) : chunk;
    if (rest.length > 0) this.#held.push(rest);
    this.#heldBytes += rest.length;
    return batch;
  }

  finish(): Buffer {
    const batch = this.#held.length === 1 ? this.#held[0] : Buffer.concat(this.#held);
    this.#held = [];
    this.#heldBytes = 0;
    return batch;
  }
}

export function* toBatches(chunks: Iterable<Uint8Array | string>, source: string): Generator<Buffer> {
  const batcher = new LineBatcher(source);
  for (const chunk of chunks) {
    const batch = batcher.add(typeof chunk === 'string' ? Buffer.from(chunk) : asBuffer(chunk));
    if (batch) yield batch;
  }
  const last = batcher.finish();
  if (last.length > 0) yield last;
}

/** Values as JSON Lines, in batches. Each line is encoded straight into its batch, which saves a copy. */
export function* toJsonLines(
  values: Iterable<unknown>,
  source: string,
  spell: (value: unknown) => string = JSON.stringify,
): Generator<Buffer> {
  let lines: string[] = [];
  let length = 0;
  function take(): Buffer {
    const batch = allocate(length);
    let end = 0;
    for (const line of lines) {
      end += batch.write(line, end);
      batch[end++] = LINE_FEED;
    }
    lines = [];
    length = 0;
    return withPlainLineEnds(batch);
  }
  for (const value of values) {
    const line = spell(value);
    const bytes = Buffer.byteLength(line);
    if (bytes > MAX_RECORD_BYTES) throw recordTooLarge(source);
    if (length > 0 && length + bytes >= BATCH_BYTES) yield take();
    lines.push(line);
    length += bytes + 1;
  }
  if (length > 0) yield take();
}

export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** Texts as records, so that what rewrites or masks a log serves for them too. */
export function toTextLines(texts: string[]): Buffer {
  return Buffer.from(texts.map((text) => `${JSON.stringify({ text })}\n`).join(''));
}

const TEXTS_AT_A_TIME = 500;

/** What `edit` makes of texts as records. A text that it leaves alone is not copied, since there may be very many. */
export function editTexts(texts: string[], edit: (lines: Buffer, syntax: 'json') => Buffer): string[] {
  const edited = [...texts];
  for (let start = 0; start < texts.length; start += TEXTS_AT_A_TIME) {
    const before = toTextLines(texts.slice(start, start + TEXTS_AT_A_TIME));
    const after = edit(before, 'json');
    for (const [index, line] of (after === before ? [] : after.toString().split('\n').slice(0, -1)).entries()) {
      const { text } = JSON.parse(line);
      if (text !== texts[start + index]) edited[start + index] = text;
    }
  }
  return edited;
}
