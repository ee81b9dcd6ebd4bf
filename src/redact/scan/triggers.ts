import type { Page, Rule } from './rule.ts';

/** Makes letters equal in either case, and leaves 64 values for a byte. */
const FOLD = 0x5f5f5f5f;
const MIX = 0x9e3779b1 | 0;
const BITS = 17;
const SHIFT = 32 - BITS;
const BLOCK = 8192;

interface Trigger {
  folded: Uint8Array;
  rule: number;
}

const hits = new Int32Array(BLOCK + 4);

function collect(view: DataView, from: number, to: number, table: Uint8Array): number {
  let count = 0;
  let at = from;
  for (; at + 4 <= to; at += 4) {
    if (table[Math.imul(view.getInt32(at, true) & FOLD, MIX) >>> SHIFT]) hits[count++] = at;
    if (table[Math.imul(view.getInt32(at + 1, true) & FOLD, MIX) >>> SHIFT]) hits[count++] = at + 1;
    if (table[Math.imul(view.getInt32(at + 2, true) & FOLD, MIX) >>> SHIFT]) hits[count++] = at + 2;
    if (table[Math.imul(view.getInt32(at + 3, true) & FOLD, MIX) >>> SHIFT]) hits[count++] = at + 3;
  }
  for (; at < to; at++) hits[count++] = at;
  return count;
}

function startsAt(bytes: Buffer, at: number, folded: Uint8Array): boolean {
  for (let i = 3; i < folded.length; i++) if ((bytes[at + i] & 0x5f) !== folded[i]) return false;
  return true;
}

/** Hashes the four bytes at every offset into a table of trigger starts, and asks a rule only where one stands. */
export function createRuleRunner(rules: Rule[]): (page: Page, bytes: Buffer) => void {
  const table = new Uint8Array(1 << BITS);
  const byStart = new Map<number, Trigger[]>();
  rules.forEach(({ triggers }, rule) => {
    for (const trigger of triggers) {
      const folded = Buffer.from(trigger).map((byte) => byte & 0x5f);
      const start = folded[0] | (folded[1] << 8) | (folded[2] << 16);
      byStart.set(start, [...(byStart.get(start) ?? []), { folded, rule }]);
      const [first, last] = folded.length > 3 ? [folded[3], folded[3]] : [0, 0x5f];
      for (let byte = first; byte <= last; byte++) table[Math.imul((start | (byte << 24)) & FOLD, MIX) >>> SHIFT] = 1;
    }
  });

  return (page, bytes) => {
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    const resumeAt = new Int32Array(rules.length);
    const end = bytes.length - 3;
    for (let from = 0; from < end; from = Math.max(from + BLOCK, page.skipTo)) {
      // A copy, because a rule may scan decoded text before this block is done.
      for (const at of hits.slice(0, collect(view, from, Math.min(from + BLOCK, end), table))) {
        const triggers = byStart.get(view.getInt32(at, true) & FOLD & 0xffffff);
        if (!triggers) continue;
        for (const { folded, rule } of triggers) {
          if (at >= page.skipTo && at >= resumeAt[rule] && startsAt(bytes, at, folded)) {
            resumeAt[rule] = rules[rule].check(page, at);
          }
        }
      }
    }
  };
}
