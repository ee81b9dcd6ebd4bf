// A terminal drops colour codes and control bytes, and an editor decodes UTF-16. Either shows a secret whole that no
// search of the bytes would find, so both passes also read the text as a person would see it.

import { toBytes } from '../base/byte-strings.ts';
import type { Syntax } from '../jsonl/formats.ts';
import { anyOf, matchEnd, tableOf } from './patterns.ts';
import type { Span } from './types.ts';

/** A text that was made from another, and the way back. */
export interface Rewritten {
  text: string;
  /** Where the character at an offset starts in the source. */
  startOf(offset: number): number;
  /** Where the character before an offset ends in the source. */
  endOf(offset: number): number;
}

export interface Reading extends Rewritten {
  /** The bytes that say `mask` in the place of a span of the source. */
  encode(mask: string, span: Span): Buffer;
}

/** Replaces each match of a global pattern. `origin` is added to every offset in the source. */
export function rewrite(
  source: string,
  pattern: RegExp,
  replace: (match: RegExpExecArray) => string,
  origin = 0,
): Rewritten {
  // The offset in the new text after each replacement, the same place in the source, and the replacement's length.
  const shifts = [{ at: 0, source: 0, length: 0 }];
  let text = '';
  let read = 0;
  for (const match of source.matchAll(pattern)) {
    const replacement = replace(match);
    text += source.slice(read, match.index) + replacement;
    read = match.index + match[0].length;
    shifts.push({ at: text.length, source: read, length: replacement.length });
  }
  const place = (offset: number, isEnd: boolean): number => {
    let low = 0;
    for (let step = 1 << Math.log2(shifts.length); step > 0; step >>= 1) {
      const shift = shifts[low + step];
      // What was removed just after a span is no part of it.
      if (shift && shift.at + Number(isEnd && shift.length === 0) <= offset) low += step;
    }
    return origin + shifts[low].source + offset - shifts[low].at;
  };
  return {
    text: text + source.slice(read),
    startOf: (offset) => place(offset, false),
    endOf: (offset) => place(offset, true),
  };
}

const UNIT = String.raw`\\{1,64}u`;
const ESC = String.raw`(?:\x1b|${UNIT}001[bB]|\\{1,64}(?:x1[bB]|033)(?=\[))`;
const CONTROL_SEQUENCE = String.raw`(?:${ESC}\[|\xc2\x9b|${UNIT}009[bB])[\d;:?<=>]{0,64}[A-Za-z@~]`;
const TITLE_OR_LINK = String.raw`${ESC}\][ !#-[\]-~\x80-\xff]{0,2048}(?:\x07|${UNIT}0007|${ESC}\\(?:\\(?![u"]))?)`;
const CHARACTER_SET = String.raw`${ESC}[()#][A-Z\d]`;
const SHORT_SEQUENCE = String.raw`${ESC}[\dA-Za-z=><~]`;
const RAW_CONTROL = String.raw`[\0-\x08\x0b\x0c\x0e-\x1f\x7f]|\r(?!\n)`;
/** C1 controls, the soft hyphen, and the marks of zero width and of direction, in UTF-8. */
const INVISIBLE = String.raw`\xc2[\x80-\x9f\xad]|\xe2\x80[\x8b-\x8f\xaa-\xae]|\xe2\x81[\xa0\xa6-\xa9]|\xef\xbb\xbf`;
const HIDDEN_UNIT =
  '(?:00(?:0[0-8bcefBCEF]|[189][\\da-fA-F]|7[fF]|[aA][dD])|20(?:0[b-fB-F]|2[a-eA-E]|6[06-9])|feff|FEFF)';
/** After more backslashes, these letters start the parts of a Windows path. */
const LETTER_ESCAPE = String.raw`\\(?<!\\\\)(?:[bf]|r(?!\\n))`;
/** What is left of UTF-16's byte order mark when a tool has read it as UTF-8. */
const LOST_MARK = String.raw`(?:\xef\xbf\xbd|${UNIT}fffd){2}`;
/** A process's environment has a NUL between variables, which ends a value. */
const BEFORE_VARIABLE = String.raw`(?<separator>\0|${UNIT}0000)(?=[A-Z_]{2}[A-Z\d_]{0,62}=[^=])`;

/** Spares every other byte a try of each pattern. */
const MAY_START_HIDDEN = String.raw`(?=[\0-\x1f\\\x7f\xc2\xe2\xef])`;

function hiddenPattern(syntax: Syntax, ...more: string[]): RegExp {
  const sequences = [BEFORE_VARIABLE, CONTROL_SEQUENCE, TITLE_OR_LINK, CHARACTER_SET, ...more];
  const characters = [RAW_CONTROL, INVISIBLE, UNIT + HIDDEN_UNIT, LOST_MARK];
  const hidden = anyOf(...sequences, ...characters, ...(syntax === 'json' ? [LETTER_ESCAPE] : []));
  return new RegExp(MAY_START_HIDDEN + hidden, 'g');
}

const HIDDEN = { json: hiddenPattern('json'), text: hiddenPattern('text') };
const HIDDEN_OR_SHORT = { json: hiddenPattern('json', SHORT_SEQUENCE), text: hiddenPattern('text', SHORT_SEQUENCE) };
const HAS_SHORT_SEQUENCE = new RegExp(SHORT_SEQUENCE);
const SIGN = new RegExp(
  String.raw`${RAW_CONTROL}|${INVISIBLE}|\\(?:u${HIDDEN_UNIT}|x1[bB]\[|033\[)|${LETTER_ESCAPE}`,
  'y',
);
const ANY_SIGN = new RegExp(SIGN.source);
/** In JSON, a sign starts with one of these. Searching for each is several times faster than a pattern over every byte. */
const SIGN_STARTS = Object.entries({
  '\\': tableOf(/[ux0bfr]/),
  '\x7f': tableOf(/./s),
  '\xc2': tableOf(/[\x80-\x9f\xad]/),
  '\xe2': tableOf(/[\x80\x81]/),
  '\xef': tableOf(/\xbb/),
});

/** The spans that hold something hidden: single records of JSON, or else all the text. */
function spansWithHidden(text: string, syntax: Syntax): Span[] {
  // A `.json` file need not be JSON, and then holds raw control bytes too.
  if (syntax === 'text' || text.includes('\0') || text.includes('\x1b'))
    return ANY_SIGN.test(text) ? [{ start: 0, end: text.length }] : [];
  const records = new Map<number, Span>();
  for (const [first, canFollow] of SIGN_STARTS) {
    for (let at = text.indexOf(first); at >= 0; at = text.indexOf(first, at + 1)) {
      if (canFollow[text.charCodeAt(at + 1)] === 0 || matchEnd(SIGN, text, at) < 0) continue;
      const end = text.indexOf('\n', at) + 1 || text.length;
      records.set(end, { start: text.lastIndexOf('\n', at) + 1, end });
      at = end - 1;
    }
  }
  return [...records.values()];
}

function* withoutHidden(text: string, syntax: Syntax): Generator<Rewritten> {
  const lineBreak = syntax === 'json' ? '\\n' : '\n';
  for (const { start, end } of spansWithHidden(text, syntax)) {
    const source = text.slice(start, end);
    // The letter after a lone escape byte may end a sequence, or be the secret's next one.
    for (const patterns of HAS_SHORT_SEQUENCE.test(source) ? [HIDDEN, HIDDEN_OR_SHORT] : [HIDDEN]) {
      yield rewrite(source, patterns[syntax], (match) => (match.groups?.separator ? lineBreak : ''), start);
    }
  }
}

const WIDE_LETTERS = /(?:[\t-~]\0){4,4096}/g;

/** Returns undefined unless the text is UTF-16 throughout, which shows in the NUL beside each ASCII character. */
function byteOrderOf(text: string): 'little' | 'big' | undefined {
  if (!text.includes('\0')) return undefined;
  const wideBytes = [0, 0];
  for (const run of text.matchAll(WIDE_LETTERS)) wideBytes[run.index % 2] += run[0].length;
  const [little, big] = wideBytes;
  if (little > 0 && big > 0) return undefined;
  if (text.startsWith('\xff\xfe') || little > text.length / 4) return 'little';
  return text.startsWith('\xfe\xff') || big > text.length / 4 ? 'big' : undefined;
}

function* utf16Readings(source: string, syntax: Syntax, order: 'little' | 'big'): Generator<Reading> {
  const inOrder = (bytes: Buffer): Buffer => (order === 'big' ? bytes.swap16() : bytes);
  const encode = (mask: string): Buffer => inOrder(Buffer.from(mask, 'utf16le'));
  // A batch is cut after the line feed's own byte, which can be half of a unit.
  const units = inOrder(Buffer.from(source.slice(0, source.length & ~1), 'latin1')).toString('utf16le');
  const decoded = rewrite(units, /\P{ASCII}/gu, ([char]) => (char === '\ufeff' ? '' : toBytes(char)));
  const startOf = (offset: number): number => 2 * decoded.startOf(offset);
  const endOf = (offset: number): number => 2 * decoded.endOf(offset);
  yield { text: decoded.text, startOf, endOf, encode };
  for (const plain of withoutHidden(decoded.text, syntax)) {
    yield { ...plain, encode, startOf: (at) => startOf(plain.startOf(at)), endOf: (at) => endOf(plain.endOf(at)) };
  }
}

/** The other ways to read some bytes, each in UTF-8 with one character for each byte. Most text has none. */
export function* readingsOf(text: string, syntax: Syntax): Generator<Reading> {
  const order = byteOrderOf(text);
  if (order) return yield* utf16Readings(text, syntax, order);
  // UTF-16 that was appended to other text stays in step if its mask has the NULs too.
  const encode = (mask: string, { start, end }: Span): Buffer =>
    Buffer.from(/^(?:[^\0]\0){2}/.test(text.slice(start, end)) ? [...mask].join('\0') : mask);
  for (const plain of withoutHidden(text, syntax)) yield { ...plain, encode };
}
