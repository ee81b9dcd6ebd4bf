import { toBytes } from '../../base/byte-strings.ts';
import { matchAt, WRAP, WRAP_IN_DIFF } from '../patterns.ts';
import { rewrite } from '../readings.ts';
import type { Span } from '../types.ts';
import { isRandom } from '../values.ts';
import type { Needle } from './needles.ts';

/** A chunk of a value that can be searched for, and the way from a hit to the whole value. */
export interface Spelling extends Needle {
  locate(text: string, at: number): Span | undefined;
  /** For a value that is spread over lines, each of which gets a mask. */
  lines?(text: string, at: number): Span[];
}

/** No encoder in common use changes these characters. */
const STABLE_RUN = /[\w.-]+/g;
const SHORTEST_ANCHOR = 7;
/** Longer values would make patterns too large to compile. */
const LONGEST_PATTERN = 1024;
const FRAGMENT = 20;
/** A token that was cut short counts if this much of it is left. */
const SHORTEST_CUT = 28;
const ESCAPE = String.raw`\\{1,256}`;
const OTHER_SPELLINGS: Record<string, string[]> = {
  '\n': [`(?:\r|${ESCAPE}r)?(?:\n|${ESCAPE}n)`],
  '\r': [`${ESCAPE}r`],
  '\t': [`${ESCAPE}t`],
  ' ': ['\\+'],
  '&': ['&amp;'],
  '<': ['&lt;'],
  '>': ['&gt;'],
  '"': ['&quot;'],
  "'": ['&apos;'],
};

const hex = (code: number, digits: number): string => code.toString(16).padStart(digits, '0');
const eitherCase = (digits: string): string => digits.replace(/[a-f]/g, (d) => `[${d}${d.toUpperCase()}]`);

function patternOf(text: string): string {
  return text.replace(/\\+|[^\w-]/gu, (found) => {
    if (found === '.') return '\\.';
    if (found[0] === '\\') return `(?:${ESCAPE}|(?:%5[cC]){${found.length}})`;
    const bytes = [...Buffer.from(found)];
    const code = found.codePointAt(0) ?? 0;
    return `(?:${[
      ...(OTHER_SPELLINGS[found] ?? []),
      bytes.map((byte) => `%(?:25)?${eitherCase(hex(byte, 2))}`).join(''),
      found.replace(/./gs, (unit) => `${ESCAPE}u${eitherCase(hex(unit.charCodeAt(0), 4))}`),
      `&#(?:0?${code}|x${eitherCase(hex(code, 2))});`,
      `(?:${ESCAPE})?${bytes.map((byte) => `\\x${hex(byte, 2)}`).join('')}`,
    ].join('|')})`;
  });
}

/** The chunks that already stand for a value. If many values shared one, each hit would have to try them all. */
export type UsedChunks = Set<string>;

/** Returns false if another value has the chunk already. */
const claim = (used: UsedChunks, chunk: string): boolean => !used.has(chunk) && !!used.add(chunk);

/** One function serves them all, since a password with punctuation has dozens of spellings. */
function locateWhole(this: Needle, _: string, at: number): Span {
  return { start: at, end: at + this.bytes.length };
}

export function exactly(text: string, before = ''): Spelling {
  if (!before) return { bytes: text, locate: locateWhole };
  const bytes = before + text;
  return { bytes, locate: (_, at) => ({ start: at + before.length, end: at + bytes.length }) };
}

/** Searches for a chunk that every encoding leaves alone, then reads outwards in whatever encoding is there. */
function anchored(value: string, anchor: string, index: number): Spelling {
  let pattern: RegExp | undefined;
  const plain = /["\\\P{ASCII}]/u.test(value) || !/^[\w.-]/.test(value) ? undefined : value;
  return {
    bytes: anchor,
    locate(text, at): Span | undefined {
      if (plain && at >= index && text.startsWith(plain, at - index))
        return { start: at - index, end: at - index + plain.length };
      pattern ??= new RegExp(`(?<=(${patternOf(value.slice(0, index))}))${patternOf(value.slice(index))}`, 'y');
      const match = matchAt(pattern, text, at);
      return match ? { start: at - match[1].length, end: at + match[0].length } : undefined;
    },
  };
}

/**
 * Titles and long outputs are cut anywhere, so either end of a long token counts, for as far as it agrees.
 * Where another value starts or ends alike, a chunk further in stands for this one.
 */
export function fragmentsOf(value: string, used: UsedChunks): Spelling[] {
  if (value.length < SHORTEST_CUT || /[^!-~]|["\\]/.test(value)) return [];
  const tail = value.length - FRAGMENT;
  const inwards = [0, 8, 16, 32, 64, 128].filter((depth) => depth <= tail);
  const isOwn = (offset: number): boolean => {
    const fragment = value.slice(offset, offset + FRAGMENT);
    return isRandom(fragment, 0) && claim(used, fragment);
  };
  // All JSON Web Tokens start alike.
  return [value.startsWith('eyJ') ? [] : inwards, inwards.map((depth) => tail - depth)]
    .flatMap((offsets) => offsets.find(isOwn) ?? [])
    .map((offset) => ({
      bytes: value.slice(offset, offset + FRAGMENT),
      locate(text, at): Span {
        const origin = at - offset;
        let [first, last] = [offset, offset + FRAGMENT];
        while (first > 0 && text[origin + first - 1] === value[first - 1]) first--;
        while (last < value.length && text[origin + last] === value[last]) last++;
        return { start: origin + first, end: origin + last };
      },
    }));
}

const SHORTEST_START = 8;
/** Such as `sk-ant-api03-`, which is no secret. */
const VENDOR_PREFIX = /^(?:[a-z]{1,10}\d{0,2}[-_]){0,3}/;
const ORDINARY_START = /^(?:[A-Z]?[a-z]+|[A-Z_]+|\d+|eyJ.*)$/;
const CUT = /\\*"|\.{3}|\xe2\x80\xa6|$/y;

/** An agent's title or preview may end inside a token. There, much less of its start counts than `fragmentsOf` needs. */
export function cutStartOf(value: string, used: UsedChunks): Spelling[] {
  const offset = VENDOR_PREFIX.exec(value)?.[0].length ?? 0;
  const bytes = value.slice(offset, offset + SHORTEST_START);
  if (!isRandom(value.slice(offset), SHORTEST_START + 4) || /[^!-~]|["\\]|:\/\//.test(value)) return [];
  if (ORDINARY_START.test(bytes) || !claim(used, `…${bytes}`)) return [];
  function locate(text: string, at: number): Span | undefined {
    const origin = at - offset;
    let length = 0;
    while (length < value.length && text[origin + length] === value[length]) length++;
    const isCut = length > offset && length < value.length && matchAt(CUT, text, origin + length);
    return isCut ? { start: origin, end: origin + length } : undefined;
  }
  return [{ bytes, locate }];
}

const escapeJson = (text: string): string => JSON.stringify(text).slice(1, -1);
const escapeUnits = (text: string, which: RegExp, upper = false): string =>
  text.replace(which, (unit) => {
    const digits = hex(unit.charCodeAt(0), 4);
    return `\\u${upper ? digits.toUpperCase() : digits}`;
  });

/** For a value with no chunk to search for: what the common encoders make of it, under up to five layers of JSON. */
function encodings(value: string): string[] {
  const json = escapeJson(value);
  const url = toBytes(value).replace(/[^\w.~-]/g, (byte) => `%${hex(byte.charCodeAt(0), 2).toUpperCase()}`);
  let layer = [
    value,
    url,
    url.replace(/%../g, (code) => code.toLowerCase()),
    url.replace(/%2[1789A]/g, decodeURIComponent),
    new URLSearchParams({ '': value }).toString().slice(1),
    value.replace(/[&<>"]/g, (char) => OTHER_SPELLINGS[char][0]),
    value.replace(/[!$&#*?;()]/g, '\\$&'),
    json.replaceAll('/', '\\/'),
    escapeUnits(json, /[^\0-~]/g),
    escapeUnits(json, /[&<>]/g),
    escapeUnits(json, /[&<>=']/g),
    escapeUnits(json, /[&<>+']|[^\0-~]/g, true),
  ];
  const all = new Set(layer);
  for (let depth = 0; depth < 5; depth++) {
    layer = [...new Set(layer)].map(escapeJson).filter((spelling) => !all.has(spelling));
    for (const spelling of layer) all.add(spelling);
  }
  return [...all];
}

/** What to search for so as to find a value in every spelling. */
export function spellingsOf(value: string, used: UsedChunks = new Set()): Spelling[] {
  let longest = { anchor: '', index: 0 };
  for (const { 0: anchor, index } of value.matchAll(STABLE_RUN)) {
    if (anchor.length >= longest.anchor.length) longest = { anchor, index };
  }
  if (longest.anchor === value) return [exactly(value)];
  if (longest.anchor.length >= SHORTEST_ANCHOR && value.length <= LONGEST_PATTERN && claim(used, longest.anchor)) {
    return [anchored(value, longest.anchor, longest.index)];
  }
  return encodings(value).map((spelling) => exactly(toBytes(spelling)));
}

const SHORTEST_TOKEN = 16;
const LONGEST_ANCHOR = 16;
const WRAPS = [new RegExp(WRAP, 'g'), new RegExp(WRAP_IN_DIFF, 'g')];
const MARGINS = 256;

/** Joins the lines around a hit at `at` for the value's character `index`, and returns the spans that agree with it. */
function linesAround(text: string, at: number, value: string, index: number, wrap: RegExp): Span[] {
  const from = Math.max(0, at - 3 * index - MARGINS);
  const before = rewrite(text.slice(from, at), wrap, () => '', from);
  const after = rewrite(text.slice(at, at + 3 * (value.length - index) + MARGINS), wrap, () => '', at);
  const places: number[] = [];
  for (let back = 1; back <= index && before.text.at(-back) === value[index - back]; back++) {
    places.push(before.startOf(before.text.length - back));
  }
  places.reverse();
  for (let on = 0; index + on < value.length && after.text[on] === value[index + on]; on++)
    places.push(after.startOf(on));
  if (places.length < Math.min(value.length, SHORTEST_CUT)) return [];
  const lines: Span[] = [];
  for (const place of places) {
    const last = lines.at(-1);
    if (last?.end === place) last.end++;
    else lines.push({ start: place, end: place + 1 });
  }
  return lines;
}

/** Finds a token that is wrapped over lines. Of two chunks side by side, a line break leaves one whole. */
export function wrappedSpellings(value: string, used: UsedChunks): Spelling[] {
  if (value.length < SHORTEST_TOKEN || /[^!-~]|["\\]/.test(value) || !isRandom(value, 0)) return [];
  const width = Math.min(LONGEST_ANCHOR, value.length >> 1);
  return [0, width, value.length - 2 * width, value.length - width].flatMap((index): Spelling[] => {
    const bytes = value.slice(index, index + width);
    if (!claim(used, `\n${bytes}`)) return [];
    const lines = (text: string, at: number): Span[] => {
      if (at >= index && text.startsWith(value, at - index)) return [];
      return WRAPS.map((wrap) => linesAround(text, at, value, index, wrap)).find(({ length }) => length > 1) ?? [];
    };
    return [{ bytes, locate: () => undefined, lines }];
  });
}

/** A copy with the ASCII letters in lower case, and every offset as it was. */
export function foldCase(bytes: Buffer): Buffer {
  const folded = Buffer.allocUnsafe(bytes.length);
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at];
    folded[at] = byte >= 0x41 && byte <= 0x5a ? byte | 0x20 : byte;
  }
  return folded;
}

/** A text after `foldCase`, in each way of writing its other letters: as given, lower, upper, and with capitals first. */
export function caseVariants(value: string): string[] {
  const lower = value.toLowerCase();
  const capitals = [/^\p{L}/u, /(?<![\p{L}\p{M}])\p{L}/gu].map((first) => lower.replace(first, (c) => c.toUpperCase()));
  const forms = [value, lower, value.toUpperCase(), ...capitals].flatMap((form) => [form, form.normalize('NFD')]);
  return [...new Set(forms.map((form) => foldCase(Buffer.from(form)).toString()))];
}
