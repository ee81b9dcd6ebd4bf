// A token is `{{baton#ID}}` for a root as it is written, or `{{baton#ID:PATTERN}}` for any other spelling.
// The pattern is that spelling with a wildcard for each of the root's names, such as `file:///*/*/*`.
import { toBytes } from '../base/byte-strings.ts';
import { escapeLiteral, execAt, matchesAt } from './escapes.ts';
import { encodeUrlSegment } from './paths.ts';
import type { Place } from './places.ts';

export const MARKER = '{{baton#';

/** Stands for the marker itself, where the original text holds one. */
export const ESCAPED_MARKER = `${MARKER}}}`;

/** No quote, backslash or white space, so a token never spans or ends a string. */
const TOKEN = /\{\{baton#(?:(\d{1,7})(?:\.(\d{1,4}))?(?::([\w!$%*+./:=?@^|~-]+))?)?\}\}/y;

/** The offset of the next match of a sticky pattern that starts with the marker, or the text's length. */
function nextMarked(pattern: RegExp, text: string, from: number): number {
  // Searching for its one rare byte is many times faster than searching for the marker.
  const lead = MARKER.length - 1;
  let at = text.indexOf('#', from + lead);
  while (at >= 0 && !(text.charCodeAt(at - lead) === 0x7b && matchesAt(pattern, text, at - lead))) {
    at = text.indexOf('#', at + 1);
  }
  return at < 0 ? text.length : at - lead;
}

const ANY_MARKER = /\{\{baton#/y;

export function nextMarker(text: string, from: number): number {
  return nextMarked(ANY_MARKER, text, from);
}

export function nextToken(text: string, from: number): number {
  return nextMarked(TOKEN, text, from);
}

/** The token at an offset that `nextToken` gave. */
export function tokenAt(text: string, at: number): string {
  let end = at + MARKER.length;
  while (text.charCodeAt(end) !== 0x7d) end++;
  return text.slice(at, end + 2);
}

/** The id is undefined for an escaped marker. */
export function parseToken(token: string): { id: string | undefined; alias: number; pattern: string | undefined } {
  const [, id, alias = 0, pattern] = execAt(TOKEN, token, 0) as RegExpExecArray;
  return { id, alias: +alias, pattern };
}

const WILDCARDS: Record<string, (name: string) => string> = {
  '*': (name) => name,
  _: (name) => name.toLowerCase(),
  '^': (name) => name.toUpperCase(),
  '@': encodeUrlSegment,
  '=': (name) => name.normalize(name === name.normalize('NFC') ? 'NFD' : 'NFC'),
  '+': (name) => name.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`),
  // The name is spelled in some other way, and stands in the pattern.
  '!': () => '',
};

function inSyntax(text: string, json: boolean): string {
  return toBytes(json ? escapeLiteral(text, '"') : text);
}

function namesOf(place: Place): string[] {
  return place.body.split(/[/ &'"\\]+/).filter(Boolean);
}

/** A bar is one backslash of the text, and `~` starts a byte in hex. */
function protect(literal: string, json: boolean): string {
  return literal.replace(json ? /\\\\|[^a-z0-9$%./:?-]/gi : /[^a-z0-9$%./:?-]/gi, (found) =>
    found === inSyntax('\\', json) ? '|' : `~${found.charCodeAt(0).toString(16).padStart(2, '0')}`,
  );
}

export function tokenFor(place: Place, spelling: string, json: boolean): string {
  if (spelling === inSyntax(place.written, json)) return `${MARKER}${place.id}}}`;
  let pattern = '';
  let done = 0;
  for (const name of namesOf(place)) {
    let best = { wildcard: '!', at: spelling.length, length: 0 };
    for (const [wildcard, spell] of Object.entries(WILDCARDS)) {
      const form = inSyntax(spell(name), json);
      const at = spelling.indexOf(form, done);
      if (form && at >= 0 && at < best.at) best = { wildcard, at, length: form.length };
    }
    if (best.length > 0) {
      pattern += protect(spelling.slice(done, best.at), json);
      done = best.at + best.length;
    }
    pattern += best.wildcard;
  }
  return `${MARKER}${place.id}:${pattern}${protect(spelling.slice(done), json)}}}`;
}

/** The bytes that a token replaced. Each name is used once, so they are never much longer than pattern and root. */
export function spellingOf(place: Place, pattern: string | undefined, json: boolean): string {
  if (pattern === undefined) return inSyntax(place.written, json);
  const names = namesOf(place).values();
  return pattern.replace(/~[0-9a-f]{2}|[!*+=@^_|]/g, (found) => {
    if (found.length > 1) return String.fromCharCode(Number.parseInt(found.slice(1), 16));
    return inSyntax(found === '|' ? '\\' : WILDCARDS[found](names.next().value ?? ''), json);
  });
}
