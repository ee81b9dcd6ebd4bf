import type { Edits } from './edits.ts';
import { stringify } from './spelling.ts';
import { END, KEY_END, KEY_START, NEXT, OPEN_ARRAY, OPEN_OBJECT, QUOTE, SLOT, START, type Tape } from './tape.ts';

/**
 * A value inside the record being visited, read without parsing the rest and edited in place.
 * It is valid only until the next record. Reads see the record as it was, whatever has been edited.
 * As in `JSON.parse`, the last of a repeated key counts.
 */
export class Json {
  readonly #tape: Tape;
  readonly #edits: Edits;
  readonly #slot: number;

  constructor(tape: Tape, edits: Edits, slot: number) {
    this.#tape = tape;
    this.#edits = edits;
    this.#slot = slot;
  }

  get isObject(): boolean {
    return this.#firstByte === OPEN_OBJECT;
  }

  get isArray(): boolean {
    return this.#firstByte === OPEN_ARRAY;
  }

  get isString(): boolean {
    return this.#firstByte === QUOTE;
  }

  /** The value's JSON text, as it was read. */
  get raw(): Buffer {
    const { bytes, slots } = this.#tape;
    return bytes.subarray(slots[this.#slot + START], slots[this.#slot + END]);
  }

  get(key: string): Json | undefined {
    const slot = this.#find(key);
    return slot < 0 ? undefined : this.#child(slot);
  }

  /** The member's value if it is a string. */
  text(key: string): string | undefined {
    const slot = this.#find(key);
    return slot < 0 ? undefined : this.#stringAt(slot);
  }

  /** The member's value, parsed. */
  value(key: string): unknown {
    return this.get(key)?.parse();
  }

  /** This value if it is a string. */
  string(): string | undefined {
    return this.#stringAt(this.#slot);
  }

  parse(): unknown {
    const { bytes, slots } = this.#tape;
    const start = slots[this.#slot + START];
    const end = slots[this.#slot + END];
    // The tape has checked the spelling, so `t` and `f` can start nothing else.
    if (bytes[start] === 0x74 || bytes[start] === 0x66) return bytes[start] === 0x74;
    return wholeNumber(bytes, start, end) ?? JSON.parse(bytes.toString('utf8', start, end));
  }

  /** The elements of an array. Anything else has none. */
  items(): Json[] {
    return this.isArray ? this.#children().map((slot) => this.#child(slot)) : [];
  }

  /** Replaces or adds a member of an object. */
  set(key: string, value: unknown): void {
    if (!this.isObject) return;
    const slot = this.#find(key);
    if (typeof value === 'number' && slot >= 0 && this.#numberAt(slot) === value) return;
    const json = stringify(value);
    if (slot < 0) this.#edits.add(this.#slot, key, json);
    else if (!this.#child(slot).raw.equals(Buffer.from(json))) this.#edits.replace(slot, json);
  }

  /** Removes a member, with any repeats of it. True if there was one. */
  delete(key: string): boolean {
    if (this.#find(key) < 0) return false;
    for (const slot of this.#children()) if (this.#keyIs(slot, key)) this.#edits.remove(this.#slot, slot);
    return true;
  }

  /** Removes the members of an object that are not listed. */
  keepKeys(keys: ReadonlySet<string>): void {
    if (!this.isObject) return;
    const { slots } = this.#tape;
    for (let slot = this.#slot + SLOT; slot < slots[this.#slot + NEXT]; slot = slots[slot + NEXT])
      if (!keys.has(this.#keyAt(slot))) this.#edits.remove(this.#slot, slot);
  }

  /** Removes the elements of an array that fail the test, and returns how many stay. */
  keepItems(keep: (item: Json, index: number) => boolean): number {
    if (!this.isArray) return 0;
    let kept = 0;
    this.#children().forEach((slot, index) => {
      if (keep(this.#child(slot), index)) kept++;
      else this.#edits.remove(this.#slot, slot);
    });
    return kept;
  }

  /**
   * Visits each outermost value of this record that has been replaced or removed, with the keys that lead to it and
   * the JSON text that takes its place. An element of an array adds no key.
   */
  forEachChange(visit: (keys: readonly string[], value: Json, replacement?: string) => void): void {
    if (this.#edits.isEmpty) return;
    const { slots } = this.#tape;
    const pending = this.#edits.changed();
    const isPendingBefore = (slot: number): boolean => pending.length > 0 && pending[pending.length - 1][0] < slot;
    const descend = (holder: number, above: string[]): void => {
      for (let slot = holder + SLOT; isPendingBefore(slots[holder + NEXT]); slot = slots[slot + NEXT]) {
        if (!isPendingBefore(slots[slot + NEXT])) continue;
        const keys = slots[slot + KEY_START] < 0 ? above : [...above, this.#keyAt(slot)];
        const [changed, replacement] = pending[pending.length - 1];
        if (changed === slot) visit(keys, this.#child(slot), replacement);
        else descend(slot, keys);
        while (isPendingBefore(slots[slot + NEXT])) pending.pop();
      }
    };
    descend(this.#slot, []);
  }

  get #firstByte(): number {
    return this.#tape.bytes[this.#tape.slots[this.#slot + START]];
  }

  #child(slot: number): Json {
    return new Json(this.#tape, this.#edits, slot);
  }

  #children(): number[] {
    const { slots } = this.#tape;
    const children: number[] = [];
    for (let slot = this.#slot + SLOT; slot < slots[this.#slot + NEXT]; slot = slots[slot + NEXT]) children.push(slot);
    return children;
  }

  #find(key: string): number {
    if (!this.isObject) return -1;
    const { bytes, slots, hasOddKey } = this.#tape;
    const stop = slots[this.#slot + NEXT];
    const quotedLength = key.length + 2;
    const first = key.length > 0 ? key.charCodeAt(0) : QUOTE;
    let found = -1;
    for (let slot = this.#slot + SLOT; slot < stop; slot = slots[slot + NEXT]) {
      const start = slots[slot + KEY_START];
      const mayFit = hasOddKey || (slots[slot + KEY_END] - start === quotedLength && bytes[start + 1] === first);
      if (mayFit && this.#keyIs(slot, key)) found = slot;
    }
    return found;
  }

  #keyIs(slot: number, key: string): boolean {
    const { bytes, slots, hasOddKey } = this.#tape;
    if (hasOddKey) return this.#keyAt(slot) === key;
    return spells(bytes, slots[slot + KEY_START] + 1, slots[slot + KEY_END] - 1, key);
  }

  #keyAt(slot: number): string {
    const { bytes, slots } = this.#tape;
    return decode(bytes, slots[slot + KEY_START], slots[slot + KEY_END]);
  }

  #numberAt(slot: number): number | undefined {
    const { bytes, slots } = this.#tape;
    return wholeNumber(bytes, slots[slot + START], slots[slot + END]);
  }

  #stringAt(slot: number): string | undefined {
    const { bytes, slots } = this.#tape;
    return bytes[slots[slot + START]] === QUOTE ? decode(bytes, slots[slot + START], slots[slot + END]) : undefined;
  }
}

/** Fifteen digits are exact in a double. */
function wholeNumber(bytes: Buffer, start: number, end: number): number | undefined {
  if (end - start > 15) return undefined;
  let value = 0;
  for (let at = start; at < end; at++) {
    const digit = bytes[at] - 0x30;
    if (digit < 0 || digit > 9) return undefined;
    value = value * 10 + digit;
  }
  return value;
}

function spells(bytes: Buffer, start: number, end: number, word: string): boolean {
  if (end - start !== word.length) return false;
  for (let at = start; at < end; at++) if (bytes[at] !== word.charCodeAt(at - start)) return false;
  return true;
}

/** Keys and type names come up in every record, and finding one again is cheaper than making a string. */
const SHORT_WORD = 28;
const LONG_TEXT = 256;
const recentWords: string[] = new Array(4096).fill('');

function decode(bytes: Buffer, open: number, end: number): string {
  const start = open + 1;
  const close = end - 1;
  const length = close - start;
  if (length > LONG_TEXT) {
    // Adding the quotes afterwards would copy it once more.
    const quoted = bytes.toString('utf8', open, end);
    return quoted.includes('\\') ? JSON.parse(quoted) : quoted.slice(1, -1);
  }
  let hash = -1;
  if (length <= SHORT_WORD) {
    const sample = bytes[start] | (bytes[start + (length >> 1)] << 8) | (bytes[close - 1] << 16) | (length << 24);
    hash = Math.imul(sample, -0x61c8864f) >>> 20;
    if (spells(bytes, start, close, recentWords[hash])) return recentWords[hash];
  }
  const text = bytes.toString('utf8', start, close);
  if (text.includes('\\')) return JSON.parse(`"${text}"`);
  // Only a word with one character for each byte can be compared with bytes.
  if (hash >= 0 && text.length === length) recentWords[hash] = text;
  return text;
}
