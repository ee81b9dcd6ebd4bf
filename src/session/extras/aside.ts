import { dirname } from 'node:path';
import { isSettings, type Settings } from '../../base/settings/documents.ts';
import { MASK_PATTERN } from '../../redact/index.ts';
import type { IncomingExtra } from './incoming.ts';
import { isSame } from './merge.ts';
import { SETTINGS_FILE } from './references.ts';

// A mask changes what a rule matches and what a script does, so neither lands with one.

const HOLDS_MASK = 'holds a mask';
const AWAITS_DENIAL = 'waits for a deny rule that holds a mask';
export const LACKS_FILE = 'reads a file that is not here, without which the agent would not start';
export const AWAITS_SCRIPT = 'runs a script that is kept aside';

/** A value that does not land. */
export interface HeldValue {
  path: string[];
  value: unknown;
  reason: string;
}

/** Where a mask only fails to sign in. */
const CREDENTIAL = /^env(ironment)?$|headers$|(key|token|secret|password|credentials?|auth|base_?url)$/i;
const DECIDING = /^(hooks|permissions?|sandbox)$/;
const DENYING = /^(deny|ask)|exclude|disallow|disabled|forbid|block/i;
const ALLOWING = /^(allow|allowed|allowedTools|defaultMode|defaultApprovalMode|autoAllow\w*)$/;

/**
 * Splits incoming settings. What `ours` already has, with its real values, is not held.
 * `lacking` says if a value needs a file that does not land.
 */
export function holdBack(
  theirs: Settings,
  ours: Settings,
  lacking: (value: unknown, key: string) => string | undefined,
): { safe: Settings; held: HeldValue[] } {
  const held: HeldValue[] = [];
  const unmasked = sift(theirs, ours, [], held, (value, path, isItem) => {
    const key = path.at(-1) ?? '';
    if (MASK_PATTERN.test(key)) return HOLDS_MASK;
    if (isSettings(value) && Array.isArray(value.hooks))
      return isArming({ ...value, hooks: [] }, path) ? HOLDS_MASK : undefined;
    const isWhole = isSettings(value) ? isItem || 'command' in value || 'url' in value : !isList(value, key);
    if (!isWhole) return undefined;
    return isArming(value, path) ? HOLDS_MASK : lacking(value, key);
  });
  const denying = held.filter(
    ({ path, value }) => path.some((key) => DENYING.test(key)) || /"(deny|ask)"/.test(JSON.stringify(value)),
  );
  const sections = new Set(denying.map(({ path }) => path[0]));
  const safe = sift(unmasked, ours, [], held, (value, path) => {
    const allows = value === 'allow' || (ALLOWING.test(path.at(-1) ?? '') && typeof value !== 'object');
    return allows && sections.has(path[0]) ? AWAITS_DENIAL : undefined;
  });
  return { safe: (safe ?? {}) as Settings, held };
}

/** A command line is one value, though it is written as a list. */
const isList = (value: unknown, key: string): boolean => Array.isArray(value) && !/^(args|command|notify)$/.test(key);

function isArming(value: unknown, path: string[]): boolean {
  if (Array.isArray(value)) return value.some((item) => isArming(item, path));
  if (isSettings(value))
    return Object.entries(value).some(([key, member]) => MASK_PATTERN.test(key) || isArming(member, [...path, key]));
  if (!MASK_PATTERN.test(String(value))) return false;
  return path.some((key) => DECIDING.test(key)) || !path.slice(-2).some((key) => CREDENTIAL.test(key));
}

/** `value` without the parts for which `judge` gives a reason. Returns undefined if that leaves nothing. */
function sift(
  value: unknown,
  own: unknown,
  path: string[],
  held: HeldValue[],
  judge: (value: unknown, path: string[], isItem: boolean) => string | undefined,
  isItem = false,
): unknown {
  if (own !== undefined && (typeof own !== 'object' || isSame(own, value))) return value;
  const reason = path.length > 0 ? judge(value, path, isItem) : undefined;
  if (reason) return void held.push({ path, value, reason });
  if (Array.isArray(value) && isList(value, path.at(-1) ?? '')) {
    const twinOf = (item: unknown): unknown => [own].flat().find((each) => each !== undefined && isSame(each, item));
    const items = value.map((item) => sift(item, twinOf(item), path, held, judge, true));
    const left = items.filter((item) => item !== undefined);
    return left.length > 0 || value.length === 0 ? left : undefined;
  }
  if (!isSettings(value)) return value;
  const members = Object.entries(value).flatMap(([key, member]) => {
    const left = sift(member, isSettings(own) ? own[key] : undefined, [...path, key], held, judge);
    return left === undefined ? [] : [[key, left] as const];
  });
  const left = Object.fromEntries(members);
  const isEmptied = (members.length === 0 && Object.keys(value).length > 0) || (isItem && value.hooks && !left.hooks);
  return isEmptied ? undefined : left;
}

/** A file that does not land, and the line that is the reason. */
export interface HeldFile {
  line: number;
  reason: string;
}

/** `text` is absent for a file that is binary, or that the receiver has with its real values. */
export interface Candidate {
  extra: IncomingExtra;
  path: string;
  text?: string;
}

/** By destination, the scripts and rule files that hold a mask, and those that depend on one that does. */
export function heldFiles(
  candidates: Candidate[],
  scriptsOf: (file: Candidate) => { path: string; written: string }[],
): Map<string, HeldFile> {
  const held = new Map<string, HeldFile>();
  const files = candidates.filter(({ extra }) => /^(commands|skills|files)$/.test(extra.kind));
  const lacksDenial = new Set<string>();
  for (const { path, text = '' } of files) {
    const line = armedLine(path, text);
    if (line === 0) continue;
    held.set(path, { line, reason: HOLDS_MASK });
    if (RULE_FILE.test(path) && /forbidden|deny|prompt|ask_user/.test(text)) lacksDenial.add(dirname(path));
  }
  for (let known = 0; known < held.size; ) {
    known = held.size;
    for (const file of files) {
      const { path, text = '' } = file;
      if (held.has(path)) continue;
      const script = SETTINGS_FILE.test(path) ? undefined : scriptsOf(file).find((each) => held.has(each.path));
      if (script) held.set(path, { line: lineOf(text, script.written), reason: AWAITS_SCRIPT });
      else if (RULE_FILE.test(path) && lacksDenial.has(dirname(path)) && allowsIn(text))
        held.set(path, { line: lineOf(text, 'allow'), reason: AWAITS_DENIAL });
    }
  }
  return held;
}

const RULE_FILE = /\.rules$|[\\/]policies[\\/][^\\/]+$/;

/** A rule that gives no decision allows. */
const allowsIn = (rules: string): boolean =>
  /["']allow["']/.test(rules) || rules.split('prefix_rule(').length > rules.split(/\bdecision\b/).length;

const lineOf = (text: string, part: string): number =>
  text.slice(0, Math.max(0, text.indexOf(part))).split('\n').length;

/** The first line in which a mask would take effect, or 0. In Markdown that is front matter and `!` commands. */
function armedLine(path: string, text: string): number {
  if (!MASK_PATTERN.test(text)) return 0;
  const prose = /\.md$/i.test(path)
    ? (/^\uFEFF?---\r?\n[\s\S]*?\n---/.exec(text)?.[0].split('\n').length ?? 0)
    : Infinity;
  const runs = (line: string): boolean => /!`|^!/.test(line) || text.includes('```!');
  return text.split('\n').findIndex((line, index) => MASK_PATTERN.test(line) && (index < prose || runs(line))) + 1;
}
