import { matchAt, matchEnd } from '../escapes.ts';
import { isPlaceholder, isRandom, isSlug, isWords } from '../values.ts';
import { type Rule, type Sighting, SLASH, type Span, sticky, tableOf, WORD_START } from './rule.ts';
import { FORMATS, type Format } from './vendors.ts';
import { laterPieces } from './wrapped-tokens.ts';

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
function wrappedToken(text: string, first: Span, format: RegExp): Omit<Sighting, 'kind'> | undefined {
  const later = laterPieces(text, first);
  if (later.length === 0) return undefined;
  const lines = [{ ...first, context: Math.max(0, first.start - 6) }, ...later];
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

export function formatRules(): Rule[] {
  return FORMATS.map(formatRule);
}
