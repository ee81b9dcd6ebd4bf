import type { Syntax } from '../../jsonl/formats.ts';
import type { Span } from '../types.ts';

/** A span that holds a secret, or one line of it. */
export interface SecretSpan extends Span {
  /** Where the words that mark it as a secret begin. Absent if its format does. */
  context?: number;
}

export interface Sighting extends SecretSpan {
  kind: string;
  /** Given where it is not simply the span with its escapes resolved. */
  value?: string;
  /** For a secret that is spread over lines, each of which is masked by itself. */
  lines?: SecretSpan[];
  /** Set where the evidence is too weak to mask the value in other places too. */
  isDoubtful?: boolean;
}

/** The input of one scan, and what the rules have made of it so far. */
export interface Page {
  readonly bytes: Buffer;
  /** One character for each byte, still escaped. */
  readonly text: string;
  readonly syntax: Syntax;
  readonly sightings: Sighting[];
  /** No rule is asked about the text before this offset. */
  skipTo: number;
  highestMask: number;
  /** Scans text that a rule has decoded. Finds nothing past a few layers of encoding. */
  scanDecoded(bytes: Buffer): Sighting[];
}

export interface Rule {
  /** The rule is asked wherever one of these starts, in either case. Each has three bytes or more. */
  triggers: string[];
  /** Returns the offset up to which this rule need not be asked again, which is what keeps the time linear. */
  check(page: Page, at: number): number;
}

/** The context of a value whose name is far from it, or comes after it. */
export const justBefore = ({ start }: Span): number => Math.max(0, start - 6);

/** The most characters that one token or password is taken to have. */
export const LONGEST = 16_384;

/** Not a multiple of eight: V8 throws a compiled function away when a loop that never ran before is reached. */
const BLOCK = 8194;
const SLOTS = 1 << 15;
const THREE_FOLDED = 0x5f5f5f;
const MIXER = -0x61c8864f;

interface Trigger {
  folded: number[];
  rule: number;
  /** The next trigger in the same slot. */
  next: Trigger | undefined;
}

/** Makes a letter equal in either case, and leaves 64 values for a byte. */
const fold = (byte: number): number => byte & 0x5f;

/** The slot of a word's three low bytes. */
function slotOf(word: number): number {
  return Math.imul(word & THREE_FOLDED, MIXER) >>> 17;
}

/** A set of four-byte words: a slot stands for three bytes, and its bits for the fourth. */
function addWord(table: Int32Array, [a, b, c, d]: number[]): void {
  table[slotOf(a | (b << 8) | (c << 16))] |= d === undefined ? -1 : 1 << d;
}

/** Writes down the even offsets at which, or next to which, a trigger may start. Every byte passes through here. */
function collect(view: DataView, from: number, to: number, table: Int32Array, hits: Int32Array): number {
  let count = 0;
  let at = from;
  for (; at < to - 6; at = (at + 8) | 0) {
    const a = view.getInt32(at, true);
    const b = view.getInt32((at + 2) | 0, true);
    const c = view.getInt32((at + 4) | 0, true);
    const d = view.getInt32((at + 6) | 0, true);
    if ((table[Math.imul(a & THREE_FOLDED, MIXER) >>> 17] >> (a >> 24)) & 1) hits[count++] = at;
    if ((table[Math.imul(b & THREE_FOLDED, MIXER) >>> 17] >> (b >> 24)) & 1) hits[count++] = at + 2;
    if ((table[Math.imul(c & THREE_FOLDED, MIXER) >>> 17] >> (c >> 24)) & 1) hits[count++] = at + 4;
    if ((table[Math.imul(d & THREE_FOLDED, MIXER) >>> 17] >> (d >> 24)) & 1) hits[count++] = at + 6;
  }
  for (; at < to; at += 2) hits[count++] = at;
  return count;
}

function startsAt(bytes: Buffer, at: number, folded: number[]): boolean {
  if (at + folded.length > bytes.length) return false;
  for (let i = folded.length - 1; i >= 0; i--) if ((bytes[at + i] & 0x5f) !== folded[i]) return false;
  return true;
}

/** Looks up every second offset in a table, and asks a rule only where one of its triggers stands. */
export function createRuleRunner(rules: Rule[]): (page: Page) => void {
  const starts = new Int32Array(SLOTS);
  const nearStarts = new Int32Array(SLOTS);
  const slots = new Array<Trigger | undefined>(SLOTS).fill(undefined);
  for (let rule = rules.length - 1; rule >= 0; rule--) {
    for (const trigger of rules[rule].triggers) {
      const folded = [...Buffer.from(trigger)].map(fold);
      const [a, b, c] = folded;
      const slot = slotOf(a | (b << 8) | (c << 16));
      slots[slot] = { folded, rule, next: slots[slot] };
      addWord(starts, folded);
      addWord(nearStarts, folded);
      // At an odd offset, a trigger shows in the word after its start, or if it is short, in the word before.
      if (folded.length > 3) addWord(nearStarts, folded.slice(1));
      else for (let byte = 0; byte < 0x60; byte++) nearStarts[slotOf(byte | (a << 8) | (b << 16))] |= 1 << c;
    }
  }
  // A rule may scan decoded text in the middle of a block, so each scan under way has its own list.
  const spareLists: Int32Array[] = [];

  return (page) => {
    const { bytes } = page;
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    const hits = spareLists.pop() ?? new Int32Array(BLOCK / 2 + 1);
    const resumeAt = new Int32Array(rules.length);
    const end = bytes.length - 3;
    let at = 0;
    for (let from = 0; from < end; from = Math.max(from + BLOCK, page.skipTo & ~1)) {
      const count = collect(view, from, Math.min(from + BLOCK, end), nearStarts, hits);
      for (let i = 0; i < count; i++) {
        const stop = Math.min(hits[i] + 2, end);
        for (at = Math.max(at, hits[i] - 1); at < stop; at++) {
          const word = view.getInt32(at, true);
          const slot = slotOf(word);
          if (((starts[slot] >> (word >> 24)) & 1) === 0) continue;
          for (let trigger = slots[slot]; trigger; trigger = trigger.next) {
            const { folded, rule } = trigger;
            if (startsAt(bytes, at, folded) && at >= page.skipTo && at >= resumeAt[rule]) {
              resumeAt[rule] = rules[rule].check(page, at);
            }
          }
        }
      }
    }
    spareLists.push(hits);
  };
}
