import { matchAt, matchEnd } from '../escapes.ts';
import { isWords } from '../values.ts';
import { ESCAPE, type Span, sticky } from './rule.ts';

const CHAR = String.raw`(?:[A-Za-z\d+/]|${ESCAPE}/)`;
/** What can stand between two lines of a block: line numbers, file names, diff marks, quotes and PEM headers. */
const LONGEST_GAP = 200;
const SHORTEST_LINE = 20;
const LINE_BREAK = String.raw`${ESCAPE}(?:[nrt]|u[\da-f]{4})|%0[AD]`;
const PEM_HEADER = String.raw`DEK-Info: [\w-]{1,24},\w{16,32}`;
const OTHER_FILLER = `(?!-----|DEK-Info|${ESCAPE}[nrtu])[^{}]`;
const STARTS_RUN = String.raw`(?![+\\])(?:(?<![A-Za-z\d/\\])|(?<=\\[nrt]|\\u[\da-f]{4}|%0[AD]))`;
const LINE_NUMBER = String.raw`\d{1,6}(?=[ \t:|\xe2]|${ESCAPE}t)`;
const ENDS_BLOCK = String.raw`(?=[ ]?(?:$|[\r\n"']|${ESCAPE}[rn"]|-----|\.\.\.|\xe2\x80\xa6))`;

const NEXT_LINE = sticky(
  String.raw`(?:${LINE_BREAK}|${PEM_HEADER}|${OTHER_FILLER}){0,${LONGEST_GAP}}?${STARTS_RUN}(?=(${CHAR}{${SHORTEST_LINE},65536}={0,2}))\1(?![._-]\w)`,
);
const LAST_LINE = sticky(
  String.raw`(?:[^\w{}/\\]|${ESCAPE}[nrt"]|${LINE_NUMBER}){1,40}(?<!-----)(${CHAR}{2,64}={0,2})${ENDS_BLOCK}`,
);
const BEFORE_END = sticky(`[^{}]{0,${SHORTEST_LINE}}?-----END`);
const RUN = sticky(`${CHAR}{0,65536}={0,2}`);

function isEncoded(line: string): boolean {
  return !/^[\da-f]+$/.test(line) && (line.length >= 60 || !isWords(line));
}

export function runEnd(text: string, start: number): number {
  return matchEnd(RUN, text, start);
}

/** A leading `+` belongs to the data, unless the first line shows that this is a diff. */
function lineStart(text: string, start: number, first?: Span): number {
  if (!first || '+- '.includes(text[first.start - 1])) return start;
  let at = start;
  while (text[at - 1] === '+') at--;
  return at;
}

/** The lines of base64 that follow an offset, however they are numbered, quoted or indented. */
export function readLines(text: string, from: number, accepts = isEncoded): Span[] {
  const lines: Span[] = [];
  let at = from;
  for (let match = matchAt(NEXT_LINE, text, at); match && accepts(match[1]); match = matchAt(NEXT_LINE, text, at)) {
    at += match[0].length;
    lines.push({ start: lineStart(text, at - match[1].length, lines[0]), end: at });
    if (match[1].endsWith('=')) return lines;
  }
  const previous = lines.at(-1);
  const last = previous && matchAt(LAST_LINE, text, at);
  if (!previous || !last) return lines;
  const end = at + last[0].length;
  const isNumber = /^\d+$/.test(last[1]);
  if (last[1].endsWith('=') || (!isNumber && (!isWords(last[1]) || matchEnd(BEFORE_END, text, end) > 0))) {
    // It is too short to be told from other text without the end of the line before it.
    lines.push({ start: lineStart(text, end - last[1].length, lines[0]), end, context: previous.end - SHORTEST_LINE });
  }
  return lines;
}

export function joinLines(text: string, lines: Span[]): string {
  return lines.map(({ start, end }) => text.slice(start, end).replaceAll('\\', '')).join('');
}
