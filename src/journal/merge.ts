import { isDeepStrictEqual } from 'node:util';
import { applyEdits, type JSONPath, modify } from 'jsonc-parser';
import { isSettings, parseSettings } from '../base/settings/documents.ts';
import { splitLines } from './lines.ts';

/**
 * Takes our edit of a shared file back and keeps the edits that others have made since, line by line.
 * Gives undefined where the two touch the same lines.
 */
export function withoutEdit(original: string, edited: string, current: string): string | undefined {
  const [base, ours, theirs] = [edited, original, current].map(splitLines);
  const [inOurs, inTheirs] = [align(base, ours), align(base, theirs)];
  let merged = '';
  let from = [0, 0, 0];
  for (let line = 0; line <= base.length; line++) {
    const to = [line, inOurs[line], inTheirs[line]];
    if (to.includes(-1)) continue;
    const [was, back, now] = [base, ours, theirs].map((lines, side) => lines.slice(from[side], to[side]).join(''));
    if (back === was || back === now) merged += now;
    else if (now === was) merged += back;
    else if (line === base.length && isAppended(was, now, back)) merged += back + now.slice(was.length);
    else return undefined;
    merged += base[line] ?? '';
    from = to.map((index) => index + 1);
  }
  return merged;
}

/** Whether records of a log, or TOML tables, were added after ours. Other lines could depend on ours. */
function isAppended(was: string, now: string, back: string): boolean {
  return (
    now.startsWith(was) && /^\s*[{[]/.test(now.slice(was.length)) && was.endsWith('\n') && !/[^\n]/.test(back.slice(-1))
  );
}

/** For each line of `a`, and for its end, the matching place in `b` or -1. Lines unique on both sides lead the way. */
function align(a: string[], b: string[]): Int32Array {
  const places = new Int32Array(a.length + 1).fill(-1);
  places[a.length] = b.length;
  const ranges = [[0, a.length, 0, b.length]];
  for (let range = ranges.pop(); range; range = ranges.pop()) {
    let [aStart, aEnd, bStart, bEnd] = range;
    while (aStart < aEnd && bStart < bEnd && a[aStart] === b[bStart]) places[aStart++] = bStart++;
    while (aStart < aEnd && bStart < bEnd && a[aEnd - 1] === b[bEnd - 1]) places[--aEnd] = --bEnd;
    const inB = uniqueLines(b, bStart, bEnd);
    const first = aStart;
    for (const [line, aIndex] of uniqueLines(a, aStart, aEnd)) {
      const bIndex = inB.get(line) ?? -1;
      if (aIndex < 0 || bIndex < bStart) continue;
      places[aIndex] = bIndex;
      ranges.push([aStart, aIndex, bStart, bIndex]);
      [aStart, bStart] = [aIndex + 1, bIndex + 1];
    }
    if (aStart > first) ranges.push([aStart, aEnd, bStart, bEnd]);
  }
  return places;
}

/** Each line's index, or -1 if it repeats. */
function uniqueLines(lines: string[], start: number, end: number): Map<string, number> {
  const found = new Map<string, number>();
  for (let index = start; index < end; index++) found.set(lines[index], found.has(lines[index]) ? -1 : index);
  return found;
}

/**
 * Takes back the keys and list items that we set in a JSON file which its agent has since written anew. A value that
 * has been changed since stays. Returns undefined if one of the texts cannot be read.
 */
export function withoutSettings(original: string, edited: string, current: string, path: string): string | undefined {
  try {
    const [was, wrote, now] = [original, edited, current].map((text) => parseSettings(text, path));
    const indent = /^[ \t]+(?=")/m.exec(current)?.[0];
    const formattingOptions = indent ? { insertSpaces: indent[0] === ' ', tabSize: indent.length } : undefined;
    let text = current;
    for (const [place, value] of reversals(was, wrote, now, []))
      text = applyEdits(text, modify(text, place, value, { formattingOptions }));
    parseSettings(text, path);
    return text;
  } catch {
    return undefined;
  }
}

/** Each place to change with its value, which is undefined for one to remove. */
function reversals(was: unknown, wrote: unknown, now: unknown, place: JSONPath): [JSONPath, unknown][] {
  if (isDeepStrictEqual(was, wrote) || now === undefined) return [];
  if (place.length > 0 && isDeepStrictEqual(wrote, now)) return [[place, was]];
  if (Array.isArray(wrote) && Array.isArray(now)) {
    const holds = (list: unknown, item: unknown): boolean =>
      [list].flat().some((each) => isDeepStrictEqual(each, item));
    const left = now.filter((item) => holds(was, item) || !holds(wrote, item));
    const replaced = Array.isArray(was) ? was.filter((item) => !holds(wrote, item)) : [];
    return left.length < now.length ? [[place, [...replaced, ...left]]] : [];
  }
  if (!isSettings(wrote) || !isSettings(now)) return [];
  return Object.keys({ ...(isSettings(was) && was), ...wrote }).flatMap((key): [JSONPath, unknown][] => {
    const before = isSettings(was) ? was[key] : undefined;
    if (wrote[key] === undefined) return now[key] === undefined ? [[[...place, key], before]] : [];
    return reversals(before, wrote[key], now[key], [...place, key]);
  });
}
