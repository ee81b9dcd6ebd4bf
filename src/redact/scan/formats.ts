// Finds the tokens of the formats in `vendors.ts`, and the rest of any token that a terminal wrapped.

import { ESCAPE, matchAt, matchEnd, NEWLINE, SLASH, sticky, tableOf, WORD_START, WRAP } from '../patterns.ts';
import { isHarmless, isPlaceholder, isRandom, isSlug, isWords } from '../values.ts';
import { justBefore, LONGEST, type Rule, type SecretSpan, type Sighting } from './rule.ts';
import { FORMATS, type Format } from './vendors.ts';

const NARROWEST_TERMINAL = 40;
const WIDEST_TERMINAL = 400;
const SHORTEST_ALONE = 16;
const CONTEXT = 8;
/** A name before `=` or `:` starts a setting of its own. */
const NEXT_CHUNK = sticky(
  String.raw`${WRAP}(?<chunk>[\w+/-](?:[\w+/.-]{0,${WIDEST_TERMINAL}}[\w+/-])?={0,2})(?=$|[\s"'\x60,;)}&]|\.\s|${ESCAPE}[nr"])(?! ?[=:])`,
);
const LINE_BEFORE = sticky(`(?<=(?:^|${NEWLINE})(?<line>(?:(?!${NEWLINE})[^]){0,${WIDEST_TERMINAL}}))`);
const CLOSING_QUOTE = sticky(`(?:${ESCAPE})?["']`);

/** The width of the line up to an offset, which its escapes make a little too large. */
function widthAt(text: string, at: number): number {
  return matchAt(LINE_BEFORE, text, at)?.groups?.line.length ?? WIDEST_TERMINAL;
}

/** Whether a chunk is written as the token so far is. A commit hash below a key is the next command's output. */
function continues(token: string, chunk: string): boolean {
  const isHex = (text: string): boolean => /^[\da-f-]+$/i.test(text);
  if (isHex(token.slice(-12)) || (isHex(chunk) && chunk.length > 6)) return isHex(token.slice(-12)) && isHex(chunk);
  return !/^[A-Z]?[a-z]+$|^[A-Z_]+$|^[\d.-]+$/.test(chunk) && !isWords(chunk) && !isHarmless(chunk);
}

/** The chunks that a terminal put on the lines below the start of a token. */
function laterChunks(text: string, first: SecretSpan, limit = text.length): SecretSpan[] {
  const chunks: SecretSpan[] = [];
  let match = matchAt(NEXT_CHUNK, text, first.end);
  const width = match ? widthAt(text, first.end) : 0;
  const token = text.slice(first.start, first.end);
  if (width < NARROWEST_TERMINAL || token.endsWith('=')) return chunks;
  for (let last = first; match?.groups && last.end - first.start < LONGEST; ) {
    const { chunk } = match.groups;
    const end = last.end + match[0].length;
    // In a list of keys, each line starts as the one before.
    const isNextKey = chunk.length >= token.length - 2 && chunk.startsWith(token.slice(0, 3));
    const endsString = /["']/.test(text[first.start - 1] ?? '') && matchEnd(CLOSING_QUOTE, text, end) > 0;
    const belongs = endsString || (chunk.length > 3 && continues(token, chunk));
    if (!belongs || isNextKey || end > limit || chunk.length > width) break;
    const context = chunk.length < SHORTEST_ALONE ? last.end - Math.min(CONTEXT, last.end - last.start) : undefined;
    last = { start: end - chunk.length, end, context };
    chunks.push(last);
    match = chunk.endsWith('=') ? null : matchAt(NEXT_CHUNK, text, end);
  }
  return chunks;
}

/** Extends the sighting of a generated token that stops at the end of a line over the chunks below, up to the next one. */
export function withLaterChunks(text: string, sighting: Sighting, next: Sighting | undefined): Sighting {
  const { start, end } = sighting;
  if (sighting.lines || end - start < 12) return sighting;
  const later = laterChunks(text, sighting, next?.start);
  const first = text.slice(start, end);
  if (later.length === 0 || !/^[\w+/.-]+$/.test(first) || isWords(first.slice(-24))) return sighting;
  const lines = [{ start, end }, ...later];
  const value = lines.map((line) => text.slice(line.start, line.end)).join('');
  return { ...sighting, end: lines[lines.length - 1].end, value, lines };
}

const TOKEN_RUN = /[\w-]*/y;

/** What follows a marker in `hf_hub_download` or `npm_installPeerDependencies`. */
function isName(body: string): boolean {
  // OpenSSH's algorithms for security keys start with `sk-`.
  if (/^(?:ssh-ed25519|ecdsa-sha2)-/.test(body)) return true;
  // One in some thousand long tokens passes for words by chance.
  if (/[A-Za-z\d]{32}/.test(body) && /\d/.test(body)) return false;
  return (/[_.-]|^\D*[a-z]\D*$/.test(body) && isWords(body)) || isSlug(body);
}

const AFTER_SIGN = /[-_+.~][\w+.~-]{8,512}(?<![.-])={0,2}(?![\w=])/y;

/** Vendors lengthen their tokens and add signs to them, so random text that a sign joins to a token is part of it. */
function wholeTokenEnd(text: string, end: number): number {
  const rest = matchAt(AFTER_SIGN, text, end)?.[0];
  return rest && /[A-Za-z]\d|[a-z][A-Z]/.test(rest) && isRandom(rest, 9) ? end + rest.length : end;
}

const SHORTEST_TOKEN = 14;
const ENDS_TOKEN = tableOf(/[ "'(),;]/);

/** Short markers start ordinary words too, as `pat` does `path`. */
function isShortWord(text: string, at: number): boolean {
  let end = at + 1;
  while (end < at + SHORTEST_TOKEN && ENDS_TOKEN[text.charCodeAt(end) & 0xff] === 0) end++;
  return end < at + SHORTEST_TOKEN;
}

/** A token whose first line holds too little of it to show its format. */
function wrappedToken(text: string, first: SecretSpan, format: RegExp): Omit<Sighting, 'kind'> | undefined {
  const later = laterChunks(text, first);
  if (later.length === 0) return undefined;
  const lines = [{ ...first, context: justBefore(first) }, ...later];
  const value = lines.map(({ start, end }) => text.slice(start, end)).join('');
  if (matchEnd(format, value, 0) !== value.length || isName(value)) return undefined;
  return { start: first.start, end: lines[lines.length - 1].end, value, lines };
}

function formatRule([kind, markers, tail, head = '']: Format): Rule {
  const triggers = markers.split(' ');
  let pattern: RegExp | undefined;
  const compile = (): RegExp => {
    const marker = triggers.map((text) => text.replace(/[.$|+?]/g, '\\$&').replaceAll('/', SLASH)).join('|');
    // A marker of letters alone turns up by chance in long base64.
    const start = /^[A-Za-z\d ]+$/.test(markers) ? `(?<![A-Za-z\\d+/]{40}[+/])${WORD_START}` : WORD_START;
    return sticky(`(?=(${marker}))(?<=(?:${start}|(?<=/bot))(${head}))\\1${tail}(?![A-Za-z\\d])`, 'd');
  };
  return {
    // What follows a slash may be spelled with backslashes before it.
    triggers: triggers.map((text) => text.replace(/(?<=...)\/.*/, '')),
    check({ text, sightings }, at): number {
      if (!head && isShortWord(text, at)) return at + 1;
      pattern ??= compile();
      const match = matchAt(pattern, text, at);
      if (!match) {
        if (/[A-Za-z\d]/.test(text[at - 1] ?? '')) return at + 1;
        const first = { start: at, end: matchEnd(TOKEN_RUN, text, at + 1) };
        const wrapped = head ? undefined : wrappedToken(text, first, pattern);
        if (wrapped) sightings.push({ ...wrapped, kind });
        return first.end;
      }
      const end = at + match[0].length;
      const body = match[3] ?? match[2] + match[0].slice(match[1].length);
      if (!isPlaceholder(body) && (match[3] !== undefined || !isName(body))) {
        const [start, stop] = match.indices?.[3] ?? [at - match[2].length, end];
        sightings.push({ kind, start, end: stop === end ? wholeTokenEnd(text, end) : stop });
      }
      return end;
    },
  };
}

export const formatRules = FORMATS.map(formatRule);
