import { WRAP, WRAP_IN_DIFF } from '../line-wraps.ts';
import { rewrite } from '../readings.ts';
import { isRandom } from '../values.ts';
import type { Range, Spelling, Taken } from './spellings.ts';

const SHORTEST_TOKEN = 16;
const LONGEST_ANCHOR = 16;
/** A token that was also cut short counts if this much of it is left. */
const SHORTEST_PART = 28;
const WRAPS = [new RegExp(WRAP, 'g'), new RegExp(WRAP_IN_DIFF, 'g')];
const MARGINS = 256;

/** Joins the lines around a hit at `at` for the value's character `index`, and returns the pieces that agree with it. */
function piecesAround(text: string, at: number, value: string, index: number, wrap: RegExp): Range[] {
  const from = Math.max(0, at - 3 * index - MARGINS);
  const before = rewrite(text.slice(from, at), wrap, () => '', from);
  const after = rewrite(text.slice(at, at + 3 * (value.length - index) + MARGINS), wrap, () => '', at);
  const places: number[] = [];
  for (let back = 1; back <= index && before.text.at(-back) === value[index - back]; back++) {
    places.push(before.startOf(before.text.length - back));
  }
  places.reverse();
  for (let on = 0; index + on < value.length && after.text[on] === value[index + on]; on++)
    places.push(after.startOf(on));
  if (places.length < Math.min(value.length, SHORTEST_PART)) return [];
  const pieces: Range[] = [];
  for (const place of places) {
    const last = pieces.at(-1);
    if (last?.[1] === place) last[1]++;
    else pieces.push([place, place + 1]);
  }
  return pieces;
}

/** Finds a token that is wrapped over lines. Of two stretches side by side, a line break leaves one whole. */
export function wrappedSpellings(value: string, taken: Taken): Spelling[] {
  if (value.length < SHORTEST_TOKEN || /[^!-~]|["\\]/.test(value) || !isRandom(value, 0)) return [];
  const width = Math.min(LONGEST_ANCHOR, value.length >> 1);
  return [0, width, value.length - 2 * width, value.length - width].flatMap((index): Spelling[] => {
    const bytes = value.slice(index, index + width);
    if (taken.has(`\n${bytes}`)) return [];
    taken.add(`\n${bytes}`);
    const pieces = (text: string, at: number): Range[] => {
      if (at >= index && text.startsWith(value, at - index)) return [];
      return WRAPS.map((wrap) => piecesAround(text, at, value, index, wrap)).find(({ length }) => length > 1) ?? [];
    };
    return [{ bytes, locate: () => undefined, pieces }];
  });
}
