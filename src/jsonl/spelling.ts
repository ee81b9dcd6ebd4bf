import type { Edits } from './edits.ts';
import { KEY_END, KEY_START, NEXT, OPEN_OBJECT, SLOT, START, type Tape } from './tape.ts';

// Parsers differ on where a line ends, and on which of two equal keys counts. A filter's verdict holds for an agent
// only if the record gives them nothing to differ on.

/** By their UTF-8 bytes, read as Latin-1. A carriage return can stand in JSON only as white space. */
const RESPELLED: Record<string, string> = {
  '\r\n': '\n',
  '\r': ' ',
  '\xc2\x85': '\\u0085',
  '\xe2\x80\xa8': '\\u2028',
  '\xe2\x80\xa9': '\\u2029',
};
const SEPARATOR = new RegExp(Object.keys(RESPELLED).join('|'), 'g');
const SEPARATORS = ['\r', '\u0085', '\u2028', '\u2029'].map((separator) => Buffer.from(separator));

/** JSON text in which only a line feed can end a line. The same Buffer if that was so already. */
export function withPlainLineEnds(bytes: Buffer): Buffer {
  if (!SEPARATORS.some((separator) => bytes.includes(separator))) return bytes;
  const text = bytes.toString('latin1').replace(SEPARATOR, (separator) => RESPELLED[separator]);
  return Buffer.from(text, 'latin1');
}

/** `JSON.stringify`, with the line separators that it leaves raw escaped. */
export function stringify(value: unknown): string {
  const escaped = (separator: string): string => `\\u${separator.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(value).replace(/[\u0085\u2028\u2029]/g, escaped);
}

/** Removes all but the last of each repeated key, at any depth. Throws a SyntaxError for a key with a bad escape. */
export function dropRepeatedKeys(tape: Tape, edits: Edits): void {
  const { bytes, slots } = tape;
  for (let object = 0; object < slots[NEXT]; object += SLOT) {
    const end = slots[object + NEXT];
    const hasSeveral = end > object + 2 * SLOT && bytes[slots[object + START]] === OPEN_OBJECT;
    if (!hasSeveral || !(tape.hasOddKey || mayRepeat(tape, object))) continue;
    const seen = new Map<string, number>();
    for (let slot = object + SLOT; slot < end; slot = slots[slot + NEXT]) {
      const key = JSON.parse(bytes.toString('utf8', slots[slot + KEY_START], slots[slot + KEY_END]));
      const earlier = seen.get(key);
      if (earlier !== undefined) edits.remove(object, earlier);
      seen.set(key, slot);
    }
  }
}

/** For each hash of a key, the number of the last object that had it. */
const lastSeenIn = new Float64Array(1 << 14);
let objects = 0;

/** Rules out nearly every object without making a string, by a hash of each key. */
function mayRepeat({ bytes, words, slots }: Tape, object: number): boolean {
  objects++;
  for (let slot = object + SLOT; slot < slots[object + NEXT]; slot = slots[slot + NEXT]) {
    const end = slots[slot + KEY_END];
    let mixed = bytes[end - 2];
    for (let at = slots[slot + KEY_START]; at + 4 <= end; at += 4)
      mixed = Math.imul(mixed ^ words.getInt32(at, true), -0x61c8864f) ^ (mixed >>> 15);
    const hash = Math.imul(mixed, -0x61c8864f) >>> 18;
    if (lastSeenIn[hash] === objects) return true;
    lastSeenIn[hash] = objects;
  }
  return false;
}
