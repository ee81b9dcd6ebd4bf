// The means to read text that has one character for each byte, and lies under any number of JSON escapes.

type Part = string | RegExp;

export const anyOf = (...parts: Part[]): string =>
  `(?:${parts.map((part) => (typeof part === 'string' ? part : part.source)).join('|')})`;
export const either = (...parts: Part[]): RegExp => new RegExp(anyOf(...parts));
export const wordsOf = (list: string): string[] => list.trim().split(/\s+/);
export const anyWord = (list: string): string => anyOf(...wordsOf(list));

/** A pattern that matches only at the offset it is given. V8 compiles it on first use. */
export const sticky = (source: string, flags = ''): RegExp => new RegExp(source, `y${flags}`);

/** Where a sticky pattern that is tried at `at` ends, or -1. */
export function matchEnd(pattern: RegExp, text: string, at: number): number {
  pattern.lastIndex = at;
  return pattern.test(text) ? pattern.lastIndex : -1;
}

export function matchAt(pattern: RegExp, text: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(text);
}

/** For each byte, 1 if the pattern matches it. */
export function tableOf(chars: RegExp): Uint8Array {
  return new Uint8Array(256).map((_, code) => Number(chars.test(String.fromCharCode(code))));
}

// Every repeat has a bound, which keeps the time linear.
export const ESCAPE = String.raw`\\{1,64}`;
export const QUOTE = String.raw`\\{0,63}["'\x60]`;
export const TAB = String.raw`(?:\t|${ESCAPE}t)`;
export const SPACE = String.raw`(?:[ \t]|${ESCAPE}t|\xc2\xa0)`;
export const NEWLINE = String.raw`(?:\r?\n|(?:${ESCAPE}r)?${ESCAPE}n)`;
export const BLANK = `(?:${SPACE}|${NEWLINE}){0,40}`;
export const SLASH = String.raw`\\{0,63}/`;
/** `|`, `│` or `┃` */
export const BAR = String.raw`(?:\||\xe2\x94[\x82\x83])`;
/** As agents print it when they read a file: before a tab or `→`. */
export const LINE_NUMBER = String.raw`\d{1,6}(?:${TAB}|\xe2\x86\x92)`;
export const COLOUR = String.raw`(?:\x1b|${ESCAPE}(?:u001[bB]|x1b|033))\[[\d;?]{0,16}[A-Za-z]`;
/** An escape can end in a letter or digit and still separate words. */
export const WORD_START = String.raw`(?:(?<![A-Za-z\d])|(?<=\\[nrtbf]|\\u[\da-fA-F]{4}|%[\dA-Fa-f]{2}|${COLOUR}))`;
/** Before this, a line holds only indentation, a line number, a list or diff mark, or a comment sign. */
export const LINE_START = String.raw`(?<=(?:^|\n|\\n|")(?:[ \t\d:>#|+\xe2\x86\x92-]|${ESCAPE}t){0,64})`;
export const LINE_END = String.raw`(?=[ \t]{0,40}(?:$|[\r\n]|${ESCAPE}[rn]|\\{0,63}"| #))`;

const RIGHT_MARGIN = String.raw`(?: {0,8}${BAR}| {1,8}|\\)?`;
const LEFT_MARGIN = `(?: {0,8}(?:${LINE_NUMBER}|${BAR}|[>#] ))?(?: |${TAB}){0,40}`;
/** What a terminal, a pager or an editor puts between the chunks of a token that is too long for its line. */
export const WRAP = RIGHT_MARGIN + NEWLINE + LEFT_MARGIN;
/** The same in a diff, whose lines start with a mark, and which agents also store as a list of strings. */
export const WRAP_IN_DIFF = String.raw`(?:${NEWLINE}|\\{0,63}", ?\\{0,63}")[ +-] {0,40}`;

/** How PNG, JPEG, GIF, WebP and PDF files start in base64. */
export const MEDIA = ['iVBORw0KGg', '/9j', 'R0lGOD', 'UklGR', 'JVBERi0'];

const CONTROLS: Record<string, string> = { n: '\n', r: '\r', t: '\t' };

/** Resolves backslash escapes of any depth at once. A run of backslashes that escapes nothing becomes one. */
export function resolveEscapes(text: string): string {
  return text.replace(/\\+(?:u([\da-fA-F]{4})|([nrt"'/]))?/g, (_, code?: string, char?: string) => {
    if (code) return String.fromCharCode(Number.parseInt(code, 16));
    return char ? (CONTROLS[char] ?? char) : '\\';
  });
}
