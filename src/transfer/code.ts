import { randomInt } from 'node:crypto';
import { distance } from 'fastest-levenshtein';
import { UsageError } from '../base/errors.ts';
import { wordsAt } from './words.ts';

export const DEFAULT_CODE_WORDS = 2;
const MAX_CODE_WORDS = 16;
const MAX_CODE_LENGTH = 256;

/** The secret part of a new code. Each word is worth eight bits. */
export function chooseWords(count: number): string {
  if (!Number.isInteger(count) || count < DEFAULT_CODE_WORDS || count > MAX_CODE_WORDS) {
    throw new UsageError(`The code length must be a whole number from ${DEFAULT_CODE_WORDS} to ${MAX_CODE_WORDS}.`);
  }
  return Array.from({ length: count }, (_, place) => wordsAt(place)[randomInt(256)]).join('-');
}

/**
 * A code as it was meant, from how it was typed or pasted: in any case, with spaces or typographic dashes, in quotes,
 * or as a whole command line. `exact` only trims, for a code that another program took letter for letter.
 */
export function parseCode(typed: string, exact = false): string {
  const code = exact ? typed.trim() : tidy(typed);
  if (code.length > MAX_CODE_LENGTH || !/^\d+-\P{Cc}+$/u.test(code)) {
    throw new UsageError('That is not a code. A code is a number and some words, such as 7-october-stormy.');
  }
  return code;
}

function tidy(typed: string): string {
  return typed
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[\p{Cf}"'`‘’“”]/gu, '')
    .replace(/^(?!\s*\d).*?\breceive\s|\s--[a-z].*/gs, '')
    .split(/[\s\p{Pd}−.,]+/u)
    .filter(Boolean)
    .join('-');
}

/** The number that the server knows a code by. The words never leave the machine. */
export function nameplateOf(code: string): string {
  return code.slice(0, code.indexOf('-'));
}

/**
 * The code that was probably meant, when this one looks like a generated code with a slip in it.
 * A code with any word that is far from the list was made up by its sender, and is left alone.
 */
export function suggestCode(code: string): string | undefined {
  const [nameplate, ...words] = code.split('-');
  const meant = words.map((word, place) => nearestWord(word, wordsAt(place)));
  if (meant.includes(undefined)) return undefined;
  const suggestion = [nameplate, ...meant].join('-');
  return suggestion === code ? undefined : suggestion;
}

function nearestWord(word: string, list: readonly string[]): string | undefined {
  if (wordsAt(0).includes(word) || wordsAt(1).includes(word)) return word;
  const allowed = word.length >= 7 ? 2 : 1;
  const near = list.map((listed) => ({ listed, slips: slips(word, listed) })).filter((each) => each.slips <= allowed);
  return near.sort((a, b) => a.slips - b.slips)[0]?.listed;
}

/** Edit distance, where two neighbouring letters that changed places count as one slip. */
function slips(word: string, listed: string): number {
  const at = [...word].findIndex((letter, index) => letter !== listed[index]);
  const swapped = word.slice(0, at) + word.charAt(at + 1) + word.charAt(at) + word.slice(at + 2);
  return swapped === listed ? 1 : distance(word, listed);
}

/** Every way to finish the word that is being typed, each as the whole line. */
export function completeCode(typed: string): string[] {
  const parts = typed.trimStart().split(/[\s-]+/);
  if (parts.length < 2) return [];
  const partial = parts.at(-1) ?? '';
  const place = parts.length - 2;
  const before = typed.slice(0, typed.length - partial.length);
  const after = place + 1 < DEFAULT_CODE_WORDS ? '-' : '';
  return wordsAt(place)
    .filter((word) => word.startsWith(partial.toLowerCase()))
    .map((word) => before + word + after);
}
