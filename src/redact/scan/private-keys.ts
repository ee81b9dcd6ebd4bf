import { matchEnd } from '../escapes.ts';
import { joinLines, readLines } from './base64-lines.ts';
import { type Page, type Rule, type Span, sticky, WORD_START } from './rule.ts';

const LABEL = '(?:PRIVATE KEY(?: BLOCK)?|Static key V1) ?-{3,5}';
const BEGIN = sticky(`(?<=BEGIN [\\w ]{0,24})${LABEL}|Private-Lines: \\d{1,3}`, 'i');
const END = sticky(`(?<=END [\\w ]{0,24})${LABEL}`);
/** How the DER forms of RSA, PKCS #8, elliptic-curve and OpenSSH keys start in base64. */
const BODY = sticky(
  String.raw`${WORD_START}(?:MII[\w+/]{3}IBA(?:AK|DAN)|MHcCAQEE|MHQCAQEE|MIG[\w+/]AgE(?:AMB|BBD)|MC4CAQAwBQYDK2V|b3BlbnNzaC1rZXktdjE)`,
);
const LONGEST_KEY = 8192;
const NEAR_END = 80;

function report(page: Page, lines: Span[]): number {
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
