// Text that is encoded: some is skipped, and some is decoded and scanned again.

import { backslashesBefore, fromBytes } from '../../base/byte-strings.ts';
import { MASK_PATTERN, MASK_START } from '../masks.ts';
import {
  anyOf,
  ESCAPE,
  MEDIA,
  matchAt,
  matchEnd,
  QUOTE,
  resolveEscapes,
  SLASH,
  sticky,
  tableOf,
  WORD_START,
} from '../patterns.ts';
import { rewrite } from '../readings.ts';
import { isUnmistakable } from '../values.ts';
import { joinLines, readLines, runEnd } from './private-keys.ts';
import { LONGEST, type Page, type Rule, type SecretSpan } from './rule.ts';

const MASK = sticky(MASK_PATTERN.source);

const earlierMasks: Rule = {
  triggers: [MASK_START],
  check(page, at): number {
    const match = matchAt(MASK, page.text, at);
    if (match) {
      page.highestMask = Math.max(page.highestMask, Number(match[2]));
      page.skipTo = at + match[0].length;
    }
    return at + 1;
  },
};

/** On random text, a table is several times faster than a pattern's range checks. */
function endOfRun(bytes: Buffer, start: number, chars: Uint8Array): number {
  let at = start;
  while (at < bytes.length && chars[bytes[at]] === 1) at++;
  return at;
}

/** Skips from a match of `opening` over the characters of `body`. */
function skipping(triggers: string[], opening: string, body: RegExp): Rule {
  const inBody = tableOf(body);
  const pattern = sticky(opening);
  return {
    triggers,
    check(page, at): number {
      const start = matchEnd(pattern, page.text, at);
      if (start > 0) page.skipTo = endOfRun(page.bytes, start, inBody);
      return at + 1;
    },
  };
}

const BASE64 = /[A-Za-z\d+/]/;

/** Text that no rule should read: earlier masks, images, and what a vendor has signed or encrypted. */
export const opaqueRules: Rule[] = [
  earlierMasks,
  skipping(MEDIA, `(?<=[",])(?=[\\w+/]{64})(?:${MEDIA.join('|')})`, BASE64),
  skipping([';base64,'], `(?<=data:(?:image|audio|video|font)${SLASH}[\\w.+-]{1,40});base64,`, BASE64),
  skipping(
    ['ignature"', 'ncrypted_content', 'ncryptedContent'],
    `(?:ignature|ncrypted_?[cC]ontent)${QUOTE}: ?${QUOTE}(?!eyJ)(?=[\\w+/-]{128})`,
    /[\w+/-]/,
  ),
];

const ENTITIES: Record<string, string> = { quot: '"', apos: "'", lt: '<', gt: '>', amp: '&' };
const ENTITY = /&#x([2-7][\da-fA-F]);|&#0?(\d\d);|&(quot|apos|lt|gt|amp);/;
const ENCODED_CHAR = anyOf(/%([\da-fA-F]{2})/, String.raw`${ESCAPE}u00([2-7][\da-fA-F])`, ENTITY);
const ONE_ENCODED = sticky(ENCODED_CHAR);
const ALL_ENCODED = new RegExp(ENCODED_CHAR, 'g');
const LOOK_BACK = 512;
/** Decoding takes many times the memory of its input, so a longer line is read in chunks that overlap. */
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
    const placed = (span: SecretSpan): SecretSpan => ({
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

const TELLING_STARTS = [
  ...[0, 1, 2].map((offset) => inBase64('-----BEGIN ', offset)),
  ...'{"a,{\n ,{\r\n,apiVersion,postgres,mysql:,mongodb,redis:,amqp,https://,ghp_,github_pat_,glpat-,sk-,sk_,xox,AKIA,AIza,npm_'
    .split(',')
    .map((text) => inBase64(text).replace(/^eyJ./, 'eyJ')),
];
const RUN_START = /(?<=(?:^|\\[nrt]|[^A-Za-z\d+/\\])([A-Za-z\d+/]{0,4096}?))/y;
const PART_OF_JWT = /[._-]/;
/** A PEM block may start anywhere in the base64. */
const PEM_DASHES = /0tLS|tLS0|LS0t/y;

/** Base64 that starts like a key, a token or a settings file. All of it goes if it holds a secret. */
const base64Secrets: Rule = {
  triggers: TELLING_STARTS,
  check(page, at): number {
    const { text } = page;
    if (!TELLING_STARTS.some((mark) => text.startsWith(mark, at))) return at + 1;
    const end = runEnd(text, at);
    const lead = matchAt(RUN_START, text, at)?.[1];
    if (lead === undefined || (lead && matchEnd(PEM_DASHES, text, at) < 0)) return end;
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
const USER_AND_PASSWORD = /^[!-9;-~]*:([ -~]*)\n?$/;

/** `Basic` and the base64 of `user:password`, with or without the header's name. The password goes elsewhere too. */
const basicCredentials: Rule = {
  triggers: ['Basic '],
  check({ text, sightings }, at): number {
    const start = matchEnd(BASIC, text, at);
    if (start < 0) return at + 1;
    const end = runEnd(text, start);
    const password = USER_AND_PASSWORD.exec(Buffer.from(text.slice(start, end), 'base64').toString('latin1'))?.[1];
    if (password === undefined) return end;
    sightings.push({ kind: 'basic-auth', start, end });
    if (isUnmistakable(password)) sightings.push({ kind: 'password', start, end: start, value: password, lines: [] });
    return end;
  },
};

export const encodedRules: Rule[] = [escapedLines, base64Secrets, basicCredentials];
