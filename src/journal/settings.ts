import { isDeepStrictEqual } from 'node:util';
import { applyEdits, type JSONPath, modify } from 'jsonc-parser';
import { isSettings, parseSettings } from '../base/settings/documents.ts';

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
