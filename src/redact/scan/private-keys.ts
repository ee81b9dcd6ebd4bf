// Private keys, and the blocks of base64 in which they are written.

import { ESCAPE, matchAt, matchEnd, sticky, WORD_START } from '../patterns.ts';
import { isWords } from '../values.ts';
import type { Page, Rule, SecretSpan } from './rule.ts';

const CHAR = String.raw`(?:[A-Za-z\d+/]|${ESCAPE}/)`;
/** What can stand between two lines of a block: line numbers, file names, diff marks, quotes and PEM headers. */
const LONGEST_GAP = 200;
const SHORTEST_LINE = 20;
const LINE_BREAK = String.raw`${ESCAPE}(?:[nrt]|u[\da-f]{4})|%0[AD]`;
const PEM_HEADER = String.raw`DEK-Info: [\w-]{1,24},\w{16,32}`;
const OTHER_FILLER = `(?!-----|DEK-Info|${ESCAPE}[nrtu])[^{}]`;
const STARTS_RUN = String.raw`(?![+\\])(?:(?<![A-Za-z\d/\\])|(?<=\\[nrt]|\\u[\da-f]{4}|%0[AD]))`;
const NUMBER_IN_MARGIN = String.raw`\d{1,6}(?=[ \t:|\xe2]|${ESCAPE}t)`;
const ENDS_BLOCK = String.raw`(?=[ ]?(?:$|[\r\n"']|${ESCAPE}[rn"]|-----|\.\.\.|\xe2\x80\xa6))`;

const NEXT_LINE = sticky(
  String.raw`(?:${LINE_BREAK}|${PEM_HEADER}|${OTHER_FILLER}){0,${LONGEST_GAP}}?${STARTS_RUN}(?=(${CHAR}{${SHORTEST_LINE},65536}={0,2}))\1(?![._-]\w)`,
);
const LAST_LINE = sticky(
  String.raw`(?:[^\w{}/\\]|${ESCAPE}[nrt"]|${NUMBER_IN_MARGIN}){1,40}(?<!-----)(${CHAR}{2,64}={0,2})${ENDS_BLOCK}`,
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
function lineStart(text: string, start: number, first?: SecretSpan): number {
  if (!first || '+- '.includes(text[first.start - 1])) return start;
  let at = start;
  while (text[at - 1] === '+') at--;
  return at;
}

/** The lines of base64 that follow an offset, however they are numbered, quoted or indented. */
export function readLines(text: string, from: number, accepts = isEncoded): SecretSpan[] {
  const lines: SecretSpan[] = [];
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

export function joinLines(text: string, lines: SecretSpan[]): string {
  return lines.map(({ start, end }) => text.slice(start, end).replaceAll('\\', '')).join('');
}

const LABEL = '(?:PRIVATE KEY(?: BLOCK)?|Static key V1) ?-{3,5}';
const BEGIN = sticky(`(?<=BEGIN [\\w ]{0,24})${LABEL}|Private-Lines: \\d{1,3}`, 'i');
const END = sticky(`(?<=END [\\w ]{0,24})${LABEL}`);
/** How the DER forms of RSA, PKCS #8, elliptic-curve and OpenSSH keys start in base64. */
const BODY = sticky(
  String.raw`${WORD_START}(?:MII[\w+/]{3}IBA(?:AK|DAN)|MHcCAQEE|MHQCAQEE|MIG[\w+/]AgE(?:AMB|BBD)|MC4CAQAwBQYDK2V|b3BlbnNzaC1rZXktdjE)`,
);
const LONGEST_KEY = 8192;
const NEAR_END = 80;

function report(page: Page, lines: SecretSpan[]): number {
  const last = lines.at(-1);
  if (!last) return 0;
  const value = joinLines(page.text, lines);
  page.sightings.push({ kind: 'private-key', start: lines[0].start, end: last.end, value, lines });
  page.skipTo = last.end;
  return last.end;
}

const fromBeginning: Rule = {
  triggers: ['PRIVATE KEY', 'Static key V1', 'Private-Lines'],
  check(page, at): number {
    const start = matchEnd(BEGIN, page.text, at);
    if (start < 0) return at + 1;
    // OpenVPN's keys are in hexadecimal.
    return report(page, readLines(page.text, start, page.text[at] === 'S' ? (): boolean => true : undefined));
  },
};

const withoutMarkers: Rule = {
  triggers: ['MII', 'MHcCAQEE', 'MHQCAQEE', 'MIGH', 'MIGT', 'MIGk', 'MC4CAQAw', 'b3BlbnNzaC1'],
  check: (page, at) => (matchEnd(BODY, page.text, at) < 0 ? at + 1 : report(page, readLines(page.text, at))),
};

/** The output of `tail`, or a diff, shows a key's end without its beginning. */
const fromEnd: Rule = {
  triggers: ['PRIVATE KEY'],
  check(page, at): number {
    if (matchEnd(END, page.text, at) < 0) return at + 1;
    const from = Math.max(page.skipTo, at - LONGEST_KEY);
    const before = page.text.slice(from, at);
    const fullLine = /(?<=\\n|[^A-Za-z\d/\\])[A-Za-z\d/][A-Za-z\d+/]{59}|^[A-Za-z\d+/]{60}/g;
    for (let match = fullLine.exec(before); match; match = fullLine.exec(before)) {
      const lines = readLines(before, match.index);
      const end = lines.at(-1)?.end ?? 0;
      if (end > 0 && before.length - end <= NEAR_END) {
        report(page, readLines(page.text, from + match.index));
        break;
      }
      fullLine.lastIndex = Math.max(fullLine.lastIndex, end);
    }
    page.skipTo = at;
    return at + 1;
  },
};

export const privateKeyRules: Rule[] = [fromBeginning, withoutMarkers, fromEnd];
