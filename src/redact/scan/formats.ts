import { matchAt, matchEnd } from '../escapes.ts';
import { isPlaceholder, isSlug, isWords } from '../values.ts';
import { type Rule, SLASH, sticky, tableOf, WORD_START } from './rule.ts';
import { FORMATS, type Format } from './vendors.ts';

const TOKEN_RUN = /[\w-]*/y;

/** What follows a marker in `hf_hub_download` or `npm_installPeerDependencies`. */
function isName(body: string): boolean {
  // One in some thousand long tokens passes for words by chance.
  if (/[A-Za-z\d]{32}/.test(body) && /\d/.test(body)) return false;
  return (/[_.-]|^\D*[a-z]\D*$/.test(body) && isWords(body)) || isSlug(body);
}

const SHORTEST_TOKEN = 14;
const ENDS_TOKEN = tableOf(/[ "'(),;]/);

/** Short markers start ordinary words too, as `pat` does `path`. */
function isShortWord(text: string, at: number): boolean {
  let end = at + 1;
  while (end < at + SHORTEST_TOKEN && ENDS_TOKEN[text.charCodeAt(end) & 0xff] === 0) end++;
  return end < at + SHORTEST_TOKEN;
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
      if (!match) return /[A-Za-z\d]/.test(text[at - 1] ?? '') ? at + 1 : matchEnd(TOKEN_RUN, text, at + 1);
      const end = at + match[0].length;
      const body = match[3] ?? match[2] + match[0].slice(match[1].length);
      if (!isPlaceholder(body) && (match[3] !== undefined || !isName(body))) {
        const [start, stop] = match.indices?.[3] ?? [at - match[2].length, end];
        sightings.push({ kind, start, end: stop });
      }
      return end;
    },
  };
}

export function formatRules(): Rule[] {
  return FORMATS.map(formatRule);
}
