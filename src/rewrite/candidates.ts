// Offsets at which a root's body may start. Native searches for a few rare bytes do the reading.
import { backslashesBefore } from '../base/byte-strings.ts';
import { backslashesAt, matchesAt } from './escapes.ts';
import type { Place } from './places.ts';
import { nextMarker } from './tokens.ts';
import { wornForms } from './worn.ts';

/** Returns the first candidate whose needle lies at or after `from`, or the text's length. */
type Search = (text: string, from: number) => number;

const ENCODED_SEPARATOR = /%(?:2F|5C)/iy;
const MAX_NAME_NEEDLES = 3;

/** `locate` turns the offset of a needle into that of a candidate, or -1. */
function searchFor(needle: string, locate: (text: string, at: number) => number): Search {
  return (text, from) => {
    for (let at = text.indexOf(needle, from); at >= 0; at = text.indexOf(needle, at + 1)) {
      const candidate = locate(text, at);
      if (candidate >= from) return candidate;
    }
    return text.length;
  };
}

/** In a table by the byte after a slash: it can open a body, or the name in a rootless `home/NAME`. */
const OPENS_BODY = 1;
const OPENS_USER = 2;

/** It also finds `home/`, whose letters are too common for a search of its own. */
function searchSlashes(opens: Uint8Array, users: string[]): Search {
  const table = opens.slice();
  for (const user of users) table[Buffer.from(user)[0]] |= OPENS_USER;
  return (text, from) => {
    for (let at = text.indexOf('/', from); at >= 0; at = text.indexOf('/', at + 1)) {
      const next = at + 1 < text.length ? table[text.charCodeAt(at + 1)] : OPENS_BODY;
      if (next === 0) continue;
      if (next & OPENS_USER && at - 4 >= from && text.startsWith('home', at - 4)) return at - 4;
      if (next === OPENS_USER) continue;
      const start = at - backslashesBefore(text, at);
      if (start >= from) return start;
    }
    return text.length;
  };
}

function searchBackslashes(opens: Uint8Array, needle: string): Search {
  return (text, from) => {
    for (let at = text.indexOf(needle, from), end = 0; at >= 0; at = text.indexOf(needle, end)) {
      end = at + backslashesAt(text, at);
      const opening = end === text.length || opens[text.charCodeAt(end)] || ((end - at) & (end - at - 1)) !== 0;
      if (opening && text[at - 1] !== '\\') return at;
    }
    return text.length;
  };
}

/** `&#x2F;` and `\u002F`, by their rarest byte. */
function locateEscapedSlash(text: string, at: number): number {
  if (text.charCodeAt(at - 1) !== 0x32) return -1;
  if (text.startsWith('&#x', at - 4)) return at - 4;
  return text.startsWith('\\u00', at - 5) ? at - 4 - backslashesBefore(text, at - 4) : -1;
}

/** An encoded folder name is unmistakable even with no separator before it, as in a listing. */
export function isDistinctName(place: Place): boolean {
  const distinct = place.isPrefix ? /^[a-z]?-+[^-]+-+[^-]/i : /^[a-z]?-[^-]*-+[^-]+-+[^-]/i;
  return place.volume === 'name' && distinct.test(place.written);
}

function searchesForNames(places: Place[]): Search[] {
  const needles = new Set(places.filter(isDistinctName).map(({ written }) => written.substr(written.indexOf('-'), 2)));
  const locate = (text: string, at: number): number =>
    text[at + 1] === '-' && /[a-z]/i.test(text.charAt(at - 1)) && text[at - 2] !== '\\' ? at - 1 : at;
  return [...(needles.size > MAX_NAME_NEEDLES ? ['-'] : needles)].map((needle) => searchFor(needle, locate));
}

/** `opens` tells which bytes can follow a body's first separator. */
export function searchesFor(places: Place[], opens: Uint8Array, json: boolean): Search[] {
  const worn = places.flatMap(wornForms).map(({ body }) => body);
  const users = worn.flatMap((body) => (body.startsWith('home/') ? body.slice('home/'.length) : []));
  const searches = [
    searchSlashes(opens, users),
    nextMarker,
    searchFor('%', (text, at) => (matchesAt(ENCODED_SEPARATOR, text, at) ? at : -1)),
    searchFor('F', locateEscapedSlash),
    ...searchesForNames(places),
  ];
  if (worn.some((body) => body.startsWith('Users'))) {
    searches.push(searchFor('Users', (text, at) => (text[at - 1] === '/' ? -1 : at)));
  }
  // Windows reaches Linux folders too, through \\wsl$.
  if (places.some(({ os, volume }) => os === 'windows' || (os === 'linux' && volume === 'posix'))) {
    searches.push(searchBackslashes(opens, json ? '\\\\' : '\\'));
  }
  return searches;
}
