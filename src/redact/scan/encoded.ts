import { backslashesBefore, fromBytes } from '../../base/byte-strings.ts';
import { ESCAPE, matchAt, matchEnd, resolveEscapes, sticky, WORD_START } from '../patterns.ts';
import { rewrite } from '../readings.ts';
import { isUnmistakable } from '../values.ts';
import { joinLines, readLines, runEnd } from './private-keys.ts';
import { LONGEST, type Page, type Rule, type Span } from './rule.ts';

const ENTITIES: Record<string, string> = { quot: '"', apos: "'", lt: '<', gt: '>', amp: '&' };
const ENCODED_CHAR = String.raw`%([\da-fA-F]{2})|${ESCAPE}u00([2-7][\da-fA-F])|&#x([2-7][\da-fA-F]);|&#0?(\d\d);|&(quot|apos|lt|gt|amp);`;
const ONE_ENCODED = sticky(ENCODED_CHAR);
const ALL_ENCODED = new RegExp(ENCODED_CHAR, 'g');
const LOOK_BACK = 512;
/** Decoding takes many times the memory of its input, so a longer line is read in stretches that overlap. */
const LONGEST_LINE = 1 << 20;

function decodeChar([, percent, unit, hex, decimal, entity]: RegExpExecArray): string {
  if (entity) return ENTITIES[entity];
  return String.fromCharCode(decimal ? Number(decimal) : Number.parseInt(percent ?? unit ?? hex, 16));
}

function endsLine({ text, syntax }: Page, at: number): boolean {
  const char = text[at];
  if (char === '"') return syntax === 'json' && backslashesBefore(text, at) % 2 === 0;
  return char === '\n' || (char === 'n' && text[at - 1] === '\\');
}

/** Decodes a line whose punctuation is written as `%3D`, `\u003d` or `&quot;`, and scans it again. */
const escapedLines: Rule = {
  triggers: ['%3D', '%3A', '%22', '%20', '%2B', '%2F', '%25', '\\u00', '&quot;', '&#3', '&#x2', '&gt;'],
  check(page, at): number {
    const { text } = page;
    if (matchEnd(ONE_ENCODED, text, at) < 0) return at + 1;
    let start = at;
    let end = at;
    while (start > Math.max(0, at - LOOK_BACK, page.skipTo) && !endsLine(page, start - 1)) start--;
    while (end < Math.min(text.length, at + LONGEST_LINE) && !endsLine(page, end)) end++;

    const { text: decoded, startOf: place } = rewrite(text.slice(start, end), ALL_ENCODED, decodeChar, start);
    const placed = (span: Span): Span => ({
      start: place(span.start),
      end: place(span.end),
      context: span.context === undefined ? undefined : place(span.context),
    });
    for (const found of page.scanDecoded(Buffer.from(decoded, 'latin1'))) {
      const value = found.value ?? resolveEscapes(fromBytes(decoded.slice(found.start, found.end)));
      page.sightings.push({ ...found, ...placed(found), value, lines: found.lines?.map(placed) });
    }
    return end - at < LONGEST_LINE ? end : end - LONGEST;
  },
};

/** The base64 characters that stand for a text whatever surrounds it, if `offset` bytes come first. */
function inBase64(text: string, offset = 0): string {
  const encoded = Buffer.from(' '.repeat(offset) + text).toString('base64');
  return encoded.slice(Math.ceil((offset * 4) / 3), Math.floor(((offset + text.length) * 4) / 3));
}

const WRAPPED = [
  ...[0, 1, 2].map((offset) => inBase64('-----BEGIN ', offset)),
  ...'{"a,{\n ,{\r\n,apiVersion,postgres,mysql:,mongodb,redis:,amqp,https://,ghp_,github_pat_,glpat-,sk-,sk_,xox,AKIA,AIza,npm_'
    .split(',')
    .map((text) => inBase64(text).replace(/^eyJ./, 'eyJ')),
];
const RUN_START = /(?<=(?:^|\\[nrt]|[^A-Za-z\d+/\\])([A-Za-z\d+/]{0,4096}?))/y;
const PART_OF_JWT = /^[.-]|^_/;

/** Base64 that starts like a key, a token or a settings file. All of it goes if it holds a secret. */
const wrapped: Rule = {
  triggers: WRAPPED,
  check(page, at): number {
    const { text } = page;
    if (!WRAPPED.some((mark) => text.startsWith(mark, at))) return at + 1;
    const end = runEnd(text, at);
    const lead = matchAt(RUN_START, text, at)?.[1];
    if (
      lead === undefined ||
      (lead && !text.startsWith('0tLS', at) && !text.startsWith('tLS0', at) && !text.startsWith('LS0t', at))
    )
      return end;
    if (PART_OF_JWT.test(text.slice(end, end + 1)) && text.startsWith('eyJ', at)) return end;
    const start = at - lead.length;
    // The `base64` command and PEM tools wrap their output.
    const lines = [64, 76].includes(end - start) ? readLines(text, start) : [{ start, end }];
    const value = joinLines(text, lines);
    const [inner] = page.scanDecoded(Buffer.from(value, 'base64'));
    const last = lines.at(-1)?.end ?? end;
    if (inner) page.sightings.push({ kind: inner.kind, start, end: last, value, lines });
    return last;
  },
};

const BASIC = sticky(`${WORD_START}[Bb]asic (?=[A-Za-z\\d+/]{8})`);

/** `Basic` and the base64 of `user:password`, with or without the header's name. The password goes elsewhere too. */
const basicCredentials: Rule = {
  triggers: ['Basic '],
  check({ text, sightings }, at): number {
    const start = matchEnd(BASIC, text, at);
    if (start < 0) return at + 1;
    const end = runEnd(text, start);
    const password = /^[!-9;-~]*:([ -~]*)\n?$/.exec(
      Buffer.from(text.slice(start, end), 'base64').toString('latin1'),
    )?.[1];
    if (password === undefined) return end;
    sightings.push({ kind: 'basic-auth', start, end });
    if (isUnmistakable(password)) sightings.push({ kind: 'password', start, end: start, value: password, lines: [] });
    return end;
  },
};

export const encodedRules: Rule[] = [escapedLines, wrapped, basicCredentials];
