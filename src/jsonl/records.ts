import type { Scratch } from '../base/scratch.ts';
import { Edits } from './edits.ts';
import { Json } from './json.ts';
import { LINE_FEED } from './lines.ts';
import { dropRepeatedKeys, withPlainLineEnds } from './spelling.ts';
import { END, START, Tape } from './tape.ts';

/** Edits a record if need be, and says whether it stays. */
export interface RecordFilter {
  (record: Json): boolean;
  /** Is told of each damaged line, at its place among the records. */
  onDamage?(): void;
}

/** What a step that rebuilds a log writes for a line that it could not read, so that a later step can count it. */
export const DAMAGED_LINE = 'damaged\n';

const NEWLINE = Buffer.from('\n');

/** Steps through the lines of a batch. */
class Cursor {
  readonly tape: Tape;
  readonly edits = new Edits();
  readonly record: Json;
  /** Lines that hold something other than a JSON object, such as a torn last line. */
  damaged = 0;
  #at = 0;
  readonly #onDamage?: () => void;

  constructor(bytes: Buffer, onDamage?: () => void) {
    this.#onDamage = onDamage;
    this.tape = new Tape(bytes);
    this.record = new Json(this.tape, this.edits, 0);
  }

  advance(): boolean {
    const { bytes } = this.tape;
    while (this.#at < bytes.length) {
      // A crash can leave zeros where data was never written. The agent's next record follows them on the same line.
      while (bytes[this.#at] === 0) this.#at++;
      const start = bytes[this.#at] === 0xef && bytes[this.#at + 1] === 0xbb ? this.#at + 3 : this.#at;
      const lineFeed = bytes.indexOf(LINE_FEED, this.#at);
      const end = lineFeed < 0 ? bytes.length : lineFeed;
      this.#at = end + 1;
      if (!this.edits.isEmpty) this.edits.clear();
      if (this.tape.load(start, end) && this.record.isObject) return true;
      const line = bytes.subarray(start, end);
      if (line.some((byte) => byte > 0x20)) this.#passDamage();
      const zeros = line.lastIndexOf(0);
      if (zeros >= 0 && line[zeros + 1] === 0x7b) this.#at = start + zeros + 1;
    }
    return false;
  }

  /** A bad escape shows only when its string is read. It is damage like any other. */
  read<T>(reader: (record: Json) => T): T | undefined {
    try {
      return reader(this.record);
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      this.#passDamage();
      return undefined;
    }
  }

  #passDamage(): void {
    this.damaged++;
    this.#onDamage?.();
  }
}

/** What `reader` makes of each record, leaving out `undefined`. Lines that are not records are passed over. */
export function* mapRecords<T>(
  batches: Iterable<Buffer>,
  reader: (record: Json) => T | undefined,
  onDamage?: () => void,
): Generator<T> {
  for (const bytes of batches) {
    const cursor = new Cursor(bytes, onDamage);
    while (cursor.advance()) {
      const result = cursor.read(reader);
      if (result !== undefined) yield result;
    }
  }
}

export function forEachRecord(batches: Iterable<Buffer>, visit: (record: Json) => void): void {
  for (const _ of mapRecords(batches, (record) => void visit(record)));
}

export function firstRecord<T>(batches: Iterable<Buffer>, reader: (record: Json) => T | undefined): T | undefined {
  for (const result of mapRecords(batches, reader)) return result;
  return undefined;
}

/** What a string may not hold, and some that it may: a cheap way to rule out a full parse. */
const SUSPECT = /[^ -\xff]|\\(?!["\\/bfnrt]|u[\da-fA-F]{4})/;

/** How many lines a reader has to pass over. Unlike a filter, this looks inside every string. */
export function countDamage(batches: Iterable<Buffer>): number {
  let lines = 0;
  for (const bytes of batches) {
    const cursor = new Cursor(bytes);
    while (cursor.advance()) cursor.read((record) => SUSPECT.test(record.raw.toString('latin1')) && record.parse());
    lines += cursor.damaged;
  }
  return lines;
}

/**
 * The records that `keep` accepts, with its edits, one to a line, spelled so that all parsers read them alike.
 * An ordinary record keeps its other bytes, and a batch that needs no change is not copied.
 */
export function filterRecords(
  batch: Buffer,
  keep: RecordFilter,
  onDamage?: (lines: number) => void,
  scratch?: Scratch,
): Buffer {
  const bytes = withPlainLineEnds(batch);
  const cursor = new Cursor(bytes, keep.onDamage);
  const output = new Output(bytes);
  function judge(record: Json): boolean {
    dropRepeatedKeys(cursor.tape, cursor.edits);
    return keep(record);
  }
  while (cursor.advance()) if (cursor.read(judge)) copyRecord(cursor, output);
  if (cursor.damaged > 0) onDamage?.(cursor.damaged);
  return output.finish(scratch);
}

/** Like `filterRecords`, but marks each damaged line at its place, for a later filter to count and link across. */
export function dropRecords(bytes: Buffer, keep: RecordFilter): Buffer {
  const output = new Output(bytes);
  const cursor = new Cursor(bytes, () => output.insert(Buffer.from(DAMAGED_LINE)));
  while (cursor.advance()) if (cursor.read(keep)) copyRecord(cursor, output);
  return output.finish();
}

function copyRecord(cursor: Cursor, output: Output): void {
  const { bytes, slots } = cursor.tape;
  const from = copyEdits(cursor, output, slots[START]);
  const endsLine = bytes[slots[END]] === LINE_FEED;
  output.copy(from, slots[END] + Number(endsLine));
  if (!endsLine) output.insert(NEWLINE);
}

/** The batch with `edit`'s changes and no others: line endings and damaged lines stay. The same Buffer if none. */
export function editRecords(bytes: Buffer, edit: (record: Json) => void): Buffer {
  const cursor = new Cursor(bytes);
  const output = new Output(bytes);
  let from = 0;
  while (cursor.advance()) {
    cursor.read(edit);
    from = copyEdits(cursor, output, from);
  }
  output.copy(from, bytes.length);
  return output.finish();
}

/** Writes up to the end of the current record's last edit, and returns where the source goes on. */
function copyEdits({ edits, tape }: Pick<Cursor, 'edits' | 'tape'>, output: Output, position: number): number {
  if (edits.isEmpty) return position;
  let from = position;
  for (const { start, end, text } of edits.splices(tape)) {
    if (start < from) continue;
    output.copy(from, start);
    if (text) output.insert(Buffer.from(text));
    from = end;
  }
  return from;
}

/** Filters a file that is one JSON object, on however many lines. Empty if it is rejected or is not one. */
export function filterDocument(bytes: Buffer, keep: RecordFilter, onDamage?: (lines: number) => void): Buffer {
  const oneLine = Buffer.from(bytes.map((byte) => (byte === LINE_FEED ? 0x20 : byte)));
  return filterRecords(oneLine, keep, onDamage);
}

/**
 * A document, or a batch of a log, that no filter reads, spelled so that all parsers read it alike.
 * It keeps its layout, and whatever in it is not JSON.
 */
export function respell(source: Buffer, format: 'json' | 'log'): Buffer {
  const bytes = withPlainLineEnds(source);
  const [tape, edits, output] = [new Tape(bytes), new Edits(), new Output(bytes)];
  let from = 0;
  for (let start = bytes[0] === 0xef && bytes[1] === 0xbb ? 3 : 0; start < bytes.length; ) {
    const lineFeed = format === 'log' ? bytes.indexOf(LINE_FEED, start) : -1;
    const end = lineFeed < 0 ? bytes.length : lineFeed;
    try {
      if (tape.load(start, end)) dropRepeatedKeys(tape, edits);
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
    }
    from = copyEdits({ tape, edits }, output, from);
    edits.clear();
    start = end + 1;
  }
  output.copy(from, bytes.length);
  return output.finish();
}

/** Joins neighbouring spans of the source, so that they are copied in one go. */
class Output {
  readonly #source: Buffer;
  readonly #chunks: Buffer[] = [];
  #start = 0;
  #end = 0;

  constructor(source: Buffer) {
    this.#source = source;
  }

  copy(start: number, end: number): void {
    if (start !== this.#end) {
      this.#flush();
      this.#start = start;
    }
    this.#end = end;
  }

  insert(bytes: Buffer): void {
    this.#flush();
    this.#chunks.push(bytes);
  }

  finish(scratch?: Scratch): Buffer {
    if (this.#chunks.length === 0 && this.#start === 0 && this.#end === this.#source.length) return this.#source;
    this.#flush();
    return this.#chunks.length === 1 ? this.#chunks[0] : (scratch?.join(this.#chunks) ?? Buffer.concat(this.#chunks));
  }

  #flush(): void {
    if (this.#end > this.#start) this.#chunks.push(this.#source.subarray(this.#start, this.#end));
    this.#start = this.#end;
  }
}
