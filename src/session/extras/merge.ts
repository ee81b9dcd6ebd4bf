import { isSettings, type SettingEdit, type Settings } from '../../base/settings/documents.ts';
import { MASK_PATTERN } from '../../redact/index.ts';

// Merging only ever adds: what the receiver has stays as it is, except that a real value takes a mask's place.

const MASKS = new RegExp(MASK_PATTERN.source.replace(/\(\?<\w+>/g, '(?:'), 'g');

/** Whether `ours` is `theirs`, or could be with its secrets filled in. */
export function isSameUnmasked(ours: string, theirs: string): boolean {
  const [first, ...rest] = theirs.split(MASKS);
  const last = rest.pop();
  if (last === undefined) return ours === theirs;
  let at = ours.startsWith(first) ? first.length : -1;
  for (const between of rest)
    at = at < 0 || !ours.includes(between, at) ? -1 : ours.indexOf(between, at) + between.length;
  return at >= 0 && ours.length - last.length >= at && ours.endsWith(last);
}

export interface SettingsMerge {
  edits: SettingEdit[];
  /** Where the receiver's own, different value stays. */
  kept: string[];
  /** Where a mask lands, which the user has to replace. */
  toFill: string[];
}

/** `homes` are spellings of the home: a command that differs only in which it names is one command. */
export function mergeSettings(ours: Settings, theirs: Settings, homes: string[] = []): SettingsMerge {
  const merge: SettingsMerge = { edits: [], kept: [], toFill: [] };
  const spellings = [...homes.map((home) => JSON.stringify(home).slice(1, -1)), '$HOME', `\${HOME}`];
  const plain = (value: unknown): string =>
    spellings.reduce(
      (text, home) => text.replaceAll(`${home}/`, '~/').replaceAll(`${home}\\`, '~\\'),
      canonical(value),
    );
  const has = (own: unknown, value: unknown): boolean =>
    value !== undefined && isSameUnmasked(plain(own), plain(value));
  const fills = (own: unknown, value: unknown): boolean => value !== undefined && fillsMasks(plain(own), plain(value));

  function mergeLists(own: unknown[], items: unknown[], path: string[]): void {
    const filled = own.map((item) => items.find((each) => fills(item, each)) ?? item);
    const append = items.flatMap((item) => {
      if (filled.some((each) => has(each, item))) return [];
      if (!isHookGroup(item)) return [item];
      const groups = filled.filter(isHookGroup).filter(({ matcher }) => (matcher ?? '') === (item.matcher ?? ''));
      const hooks = item.hooks.filter((hook) => !groups.some((group) => group.hooks.some((each) => has(each, hook))));
      return hooks.length > 0 ? [{ ...item, hooks }] : [];
    });
    if (filled.some((item, index) => item !== own[index])) merge.edits.push({ path, value: [...filled, ...append] });
    else if (append.length > 0) merge.edits.push({ path, append });
    merge.toFill.push(...maskedPlaces(append, path));
  }

  function mergeBelow(holder: Settings, incoming: Settings, above: string[]): void {
    for (const [key, value] of Object.entries(incoming)) {
      const path = [...above, key];
      const own = Object.hasOwn(holder, key) ? holder[key] : undefined;
      if (own === undefined) {
        merge.edits.push({ path, value });
        merge.toFill.push(...maskedPlaces(value, path));
      } else if (isSettings(own) && isSettings(value)) {
        // Half of one server's definition and half of another's would be neither.
        const differs = (name: string): boolean => !has(own[name], value[name]) && !fills(own[name], value[name]);
        const rules = mergedRules(own, value);
        if (['command', 'url'].some((name) => name in own && differs(name))) merge.kept.push(path.join('.'));
        else if (rules) merge.edits.push({ path, value: rules });
        else mergeBelow(own, value, path);
      } else if (Array.isArray(own) && Array.isArray(value) && !ORDERED_LISTS.has(key)) {
        mergeLists(own, value, path);
      } else if (fills(own, value)) {
        merge.edits.push({ path, value });
      } else if (!has(own, value)) {
        merge.kept.push(path.join('.'));
      }
    }
  }
  mergeBelow(ours, theirs, []);
  return merge;
}

/** Command lines, which are not sets. */
const ORDERED_LISTS = new Set(['args', 'command', 'notify']);

function isHookGroup(item: unknown): item is { matcher?: unknown; hooks: unknown[] } {
  return isSettings(item) && Array.isArray(item.hooks);
}

/**
 * In a table of patterns and decisions the last match wins, so an `allow` added at the end would undo each `deny`.
 * Returns undefined for any other table, and where adding at the end is right.
 */
function mergedRules(ours: Settings, theirs: Settings): Settings | undefined {
  const [own, other] = [Object.entries(ours), Object.entries(theirs)];
  if (![...own, ...other].every(([, decision]) => /^(allow|ask|deny)$/.test(String(decision)))) return undefined;
  const isPart = own.every(([pattern, decision]) =>
    other.some(([each, same]) => same === decision && isSameUnmasked(each, pattern)),
  );
  const added = other.filter(([pattern]) => !own.some(([each]) => isSameUnmasked(each, pattern)));
  if (added.length > 0 && isPart) return theirs;
  const allowing = added.filter(([, decision]) => decision === 'allow');
  return allowing.length > 0 ? Object.fromEntries([...allowing, ...own, ...added]) : undefined;
}

export function isSame(ours: unknown, theirs: unknown): boolean {
  return theirs !== undefined && isSameUnmasked(canonical(ours), canonical(theirs));
}

/** Whether `real` is `masked` with values in place of all its masks. */
export function fillsMasks(masked: string, real: string): boolean {
  return MASK_PATTERN.test(masked) && !MASK_PATTERN.test(real) && isSameUnmasked(real, masked);
}

/** `ours` with each masked line replaced by the one line of `theirs` that fills it, and those lines. */
export function withRealLines(ours: string, theirs: string): { text: string; real: string[] } {
  const [candidates, real] = [[...new Set(theirs.split(/\r?\n/))], [] as string[]];
  const text = ours.replace(/.+/g, (line) => {
    const fitting = MASK_PATTERN.test(line) ? candidates.filter((each) => fillsMasks(line, each)) : [];
    if (fitting.length !== 1) return line;
    real.push(fitting[0]);
    return fitting[0];
  });
  return { text, real };
}

export function canonical(value: unknown): string {
  return JSON.stringify(value, (_, member) =>
    isSettings(member) ? Object.fromEntries(Object.entries(member).sort(([a], [b]) => (a < b ? -1 : 1))) : member,
  );
}

function maskedPlaces(value: unknown, path: string[]): string[] {
  if (isSettings(value)) return Object.entries(value).flatMap(([key, member]) => maskedPlaces(member, [...path, key]));
  return MASK_PATTERN.test(JSON.stringify(value)) ? [path.join('.')] : [];
}

/** `ours` followed by the lines and code blocks of `theirs` that it lacks, each below the heading that it had. */
export function mergeMarkdown(ours: string, theirs: string): string {
  const own = headed(blocksOf(ours));
  const sections = new Map<string, string[]>();
  for (const { text, heading } of own) sections.set(text, [...(sections.get(text) ?? []), heading]);
  function isOwn({ text, heading }: Block): boolean {
    const texts = MASK_PATTERN.test(text) ? [...sections.keys()].filter((each) => isSameUnmasked(each, text)) : [text];
    const fits = (ownHeading: string): boolean =>
      isGeneral(heading) || isGeneral(ownHeading) || isSameUnmasked(ownHeading, heading);
    return texts.some((each) => sections.get(each)?.some(fits));
  }
  let current = own.at(-1)?.heading ?? '';
  const missing = headed(blocksOf(theirs)).flatMap((block) => {
    if (isOwn(block)) return [];
    const needsHeading =
      block.heading !== '' && block.heading !== block.text && !isSameUnmasked(current, block.heading);
    current = block.heading || current;
    return needsHeading ? `\n${block.heading}\n\n${block.source}` : block.source;
  });
  if (missing.length === 0) return ours;
  const lineEnding = ours.includes('\r\n') ? '\r\n' : '\n';
  const gap = ours === '' || ours.endsWith('\n') ? '' : '\n';
  return ours + `${gap}${missing.join('').trimEnd()}\n`.replaceAll('\n', lineEnding);
}

interface Block {
  source: string;
  text: string;
  /** The nearest one above it, or itself. */
  heading: string;
}

function headed(sources: string[]): Block[] {
  let heading = '';
  return sources.map((source) => {
    const text = source.trim();
    if (/^#{1,6} /.test(source)) heading = text;
    return { source, text, heading };
  });
}

/** What stands below the title, or below no heading, holds for every section. */
const isGeneral = (heading: string): boolean => !heading.startsWith('##');

/** Each with the blank lines that follow it. Front matter describes the file, and is not merged into another. */
function blocksOf(markdown: string): string[] {
  const body = `${markdown.replace(/^\uFEFF/, '').replaceAll('\r\n', '\n')}\n`.replace(/^---\n[\s\S]*?\n---\n/, '');
  return body.match(/^(?:(```|~~~)[\s\S]*?\n\1.*|.*\S.*)\n+/gm) ?? [];
}
