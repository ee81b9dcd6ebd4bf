import { isSettings, type SettingEdit, type Settings } from '../../base/settings/documents.ts';
import { MASK_PATTERN } from '../../redact/index.ts';

// Merging only ever adds: what the receiver has stays as it is.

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

export function mergeSettings(
  ours: Settings,
  theirs: Settings,
  above: string[] = [],
  merge: SettingsMerge = { edits: [], kept: [], toFill: [] },
): SettingsMerge {
  for (const [key, value] of Object.entries(theirs)) {
    const path = [...above, key];
    const own = Object.hasOwn(ours, key) ? ours[key] : undefined;
    if (own === undefined) {
      merge.edits.push({ path, value });
      merge.toFill.push(...maskedPlaces(value, path));
    } else if (isSettings(own) && isSettings(value)) {
      // Half of one server's definition and half of another's would be neither.
      const isOtherProgram = ['command', 'url'].some((name) => name in own && !isSame(own[name], value[name]));
      if (isOtherProgram) merge.kept.push(path.join('.'));
      else mergeSettings(own, value, path, merge);
    } else if (Array.isArray(own) && Array.isArray(value) && !ORDERED_LISTS.has(key)) {
      const append = value.filter((item) => !own.some((ownItem) => isSame(ownItem, item)));
      if (append.length > 0) merge.edits.push({ path, append });
      merge.toFill.push(...maskedPlaces(append, path));
    } else if (!isSame(own, value)) {
      merge.kept.push(path.join('.'));
    }
  }
  return merge;
}

/** Command lines, which are not sets. */
const ORDERED_LISTS = new Set(['args', 'command', 'notify']);

function isSame(ours: unknown, theirs: unknown): boolean {
  return theirs !== undefined && isSameUnmasked(canonical(ours), canonical(theirs));
}

function canonical(value: unknown): string {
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
