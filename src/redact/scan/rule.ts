import type { Syntax } from '../../jsonl/formats.ts';

/** A stretch of a page that holds a secret, or one line of it. */
export interface Span {
  start: number;
  end: number;
  /** Where the words that mark it as a secret begin. Absent if its format does. */
  context?: number;
}

export interface Sighting extends Span {
  kind: string;
  /** Given where it is not simply the stretch with its escapes resolved. */
  value?: string;
  /** For a secret that is spread over lines, each of which is masked by itself. */
  lines?: Span[];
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

/** The most characters that one token or password is taken to have. */
export const LONGEST = 16_384;

// Pieces of patterns for text under any number of JSON escapes. Every repeat has a bound.
export const ESCAPE = String.raw`\\{1,64}`;
export const QUOTE = String.raw`\\{0,63}["'\x60]`;
export const SPACE = String.raw`(?:[ \t]|${ESCAPE}t|\xc2\xa0)`;
export const NEWLINE = String.raw`(?:\r?\n|(?:${ESCAPE}r)?${ESCAPE}n)`;
export const SLASH = String.raw`\\{0,63}/`;
export const COLOUR = String.raw`(?:\x1b|${ESCAPE}(?:u001[bB]|x1b|033))\[[\d;?]{0,16}[A-Za-z]`;
/** An escape can end in a letter or digit and still separate words. */
export const WORD_START = String.raw`(?:(?<![A-Za-z\d])|(?<=\\[nrtbf]|\\u[\da-fA-F]{4}|%[\dA-Fa-f]{2}|${COLOUR}))`;

/** Before this, a line holds only indentation, a line number, a list or diff mark, or a comment sign. */
export const LINE_START = String.raw`(?<=(?:^|\n|\\n|")(?:[ \t\d:>#|+\xe2\x86\x92-]|${ESCAPE}t){0,64})`;
export const LINE_END = String.raw`(?=[ \t]{0,40}(?:$|[\r\n]|${ESCAPE}[rn]|\\{0,63}"| #))`;

/** For each byte, 1 if the pattern matches it. */
export function tableOf(chars: RegExp): Uint8Array {
  return Uint8Array.from({ length: 256 }, (_, code) => Number(chars.test(String.fromCharCode(code))));
}

/** A pattern that matches only at the offset it is given. V8 compiles it on first use. */
export function sticky(source: string, flags = ''): RegExp {
  return new RegExp(source, `y${flags}`);
}
