import { BatonError } from '../base/errors.ts';
import { MAX_NESTING, MAX_RECORD_VALUES } from '../base/limits.ts';

/** A value takes `SLOT` integers: where its key and itself lie, and the slot that follows all it contains. */
export const KEY_START = 0;
export const KEY_END = 1;
export const START = 2;
export const END = 3;
export const NEXT = 4;
export const SLOT = 5;

export const QUOTE = 0x22;
const BACKSLASH = 0x5c;
export const OPEN_OBJECT = 0x7b;
export const OPEN_ARRAY = 0x5b;
const COMMA = 0x2c;
const COLON = 0x3a;
const INVALID = -1;

/** Past this many bytes without a quote, the cost of a native search pays off. */
const LONG_STRING = 256;
const SCALAR = /^(?:true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?)$/;

/**
 * The positions of every value in one JSON text, found in a single pass that decodes nothing.
 * It accepts what `JSON.parse` accepts, but does not look inside strings.
 */
export class Tape {
  slots = new Int32Array(64 * SLOT);
  /** Whether some key has an escape or is not ASCII, so that comparing bytes is not enough. */
  hasOddKey = false;
  readonly bytes: Buffer;
  readonly words: DataView;
  #used = 0;
  #end = 0;

  constructor(bytes: Buffer) {
    this.bytes = bytes;
    this.words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  /** Indexes the text between two offsets, whose top value is then at slot 0. False if it is not JSON. */
  load(start: number, end: number): boolean {
    this.#used = 0;
    this.#end = end;
    this.hasOddKey = false;
    const after = this.#value(this.#skipSpace(start), INVALID, INVALID, 0);
    return after !== INVALID && this.#skipSpace(after) === end;
  }

  #value(start: number, keyStart: number, keyEnd: number, depth: number): number {
    if (start >= this.#end) return INVALID;
    const slot = this.#used;
    if (slot === this.slots.length) this.#grow();
    this.#used += SLOT;
    const first = this.bytes[start];
    const end =
      first === QUOTE
        ? this.#string(start + 1)
        : first === OPEN_OBJECT || first === OPEN_ARRAY
          ? this.#container(start, depth + 1)
          : this.#scalar(start);
    const { slots } = this;
    slots[slot + KEY_START] = keyStart;
    slots[slot + KEY_END] = keyEnd;
    slots[slot + START] = start;
    slots[slot + END] = end;
    slots[slot + NEXT] = this.#used;
    return end;
  }

  #container(start: number, depth: number): number {
    if (depth > MAX_NESTING) {
      throw new BatonError(`A record is nested more than ${MAX_NESTING} levels deep, which is past baton's limit.`);
    }
    const bytes = this.bytes;
    const end = this.#end;
    const keyed = bytes[start] === OPEN_OBJECT;
    const close = bytes[start] + 2;
    let at = this.#skipSpace(start + 1);
    if (at < end && bytes[at] === close) return at + 1;
    for (;;) {
      let keyStart = INVALID;
      let keyEnd = INVALID;
      if (keyed) {
        if (bytes[at] !== QUOTE) return INVALID;
        keyStart = at;
        keyEnd = this.#key(at + 1);
        if (keyEnd === INVALID) return INVALID;
        at = this.#skipSpace(keyEnd);
        if (bytes[at] !== COLON) return INVALID;
        at = this.#skipSpace(at + 1);
      }
      at = this.#value(at, keyStart, keyEnd, depth);
      if (at === INVALID) return INVALID;
      at = this.#skipSpace(at);
      if (at >= end) return INVALID;
      if (bytes[at] === close) return at + 1;
      if (bytes[at] !== COMMA) return INVALID;
      at = this.#skipSpace(at + 1);
    }
  }

  #key(from: number): number {
    const bytes = this.bytes;
    const end = this.#end;
    for (let at = from; at < end; at++) {
      const byte = bytes[at];
      if (byte === QUOTE) return at + 1;
      if (byte === BACKSLASH || byte > 0x7f) {
        this.hasOddKey = true;
        if (byte === BACKSLASH) at++;
      }
    }
    return INVALID;
  }

  #string(from: number): number {
    const { bytes } = this;
    for (let quote = this.#nextQuote(from); quote !== INVALID; quote = this.#nextQuote(quote + 1)) {
      let before = quote - 1;
      while (bytes[before] === BACKSLASH) before--;
      if ((quote - before) & 1) return quote + 1;
    }
    return INVALID;
  }

  #nextQuote(from: number): number {
    const bytes = this.bytes;
    const words = this.words;
    const end = this.#end;
    const stop = Math.min(end - 3, from + LONG_STRING);
    let at = from;
    // Four bytes at a time: the lowest flag marks the first byte that the exclusive or made zero.
    for (; at < stop; at += 4) {
      const word = words.getInt32(at, true) ^ 0x22222222;
      const flags = ((word - 0x01010101) | 0) & ~word & (0x80808080 | 0);
      if (flags !== 0) return at + ((31 - Math.clz32(flags & -flags)) >> 3);
    }
    if (end - at > 3) at = bytes.indexOf(QUOTE, at);
    else while (at < end && bytes[at] !== QUOTE) at++;
    return at < end ? at : INVALID;
  }

  #scalar(start: number): number {
    const bytes = this.bytes;
    const words = this.words;
    const end = this.#end;
    // The first four letters of true, null and false, and then plain integers, are nearly all that occurs.
    const word = start + 4 <= end ? words.getInt32(start, true) : 0;
    if (word === 0x65757274 || word === 0x6c6c756e) return start + 4;
    if (word === 0x736c6166 && start + 4 < end && bytes[start + 4] === 0x65) return start + 5;
    let at = start;
    while (at < end && bytes[at] >= 0x30 && bytes[at] <= 0x39) at++;
    const digitsEnd = at;
    while (at < end && bytes[at] > 0x20 && bytes[at] !== COMMA && (bytes[at] | 0x20) !== OPEN_OBJECT + 2) at++;
    if (at === digitsEnd && (at === start + 1 || (at > start && bytes[start] !== 0x30))) return at;
    return SCALAR.test(bytes.toString('latin1', start, at)) ? at : INVALID;
  }

  #skipSpace(from: number): number {
    const bytes = this.bytes;
    const end = this.#end;
    let at = from;
    for (; at < end; at++) {
      const byte = bytes[at];
      if (byte > 0x20 || (byte !== 0x20 && byte !== 0x0a && byte !== 0x0d && byte !== 0x09)) break;
    }
    return at;
  }

  #grow(): void {
    if (this.slots.length === MAX_RECORD_VALUES * SLOT) {
      const limit = MAX_RECORD_VALUES.toLocaleString('en');
      throw new BatonError(`A record holds more than ${limit} values, which is past baton's limit.`);
    }
    const larger = new Int32Array(Math.min(this.slots.length * 2, MAX_RECORD_VALUES * SLOT));
    larger.set(this.slots);
    this.slots = larger;
  }
}
