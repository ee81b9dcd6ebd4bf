import { readFileSync } from 'node:fs';
import type { JSONPath } from 'jsonc-parser';
import {
  editSettings,
  isSettings,
  parseSettings,
  readSettings,
  removeSetting,
  renameSettingKeys,
  replaceStrings,
  type Settings,
} from '../../base/settings/documents.ts';
import type { Change } from '../../journal/changes.ts';
import { type Stage, stampOf } from '../../journal/stage.ts';
import { movePath } from '../../rewrite/index.ts';
import type { ProjectMove, Retention, SettingsReader } from '../adapter.ts';
import { mergeSettings } from '../extras/merge.ts';

/**
 * Re-keys the per-project entries under `parent` in a JSON or TOML file. An entry that is already there gains what it lacks.
 * In JSON, the paths in the values that `holdsPath` picks by their place move too.
 */
export function moveSettingKeys(
  path: string,
  parent: string[],
  { from, to }: ProjectMove,
  stage: Stage,
  holdsPath?: (place: JSONPath) => boolean,
  notes: string[] = [],
): Change[] {
  const before = stampOf(path);
  const settings = readSettings(path);
  if (!before || !settings) return [];
  const text = readFileSync(path, 'utf8');
  const values = holdsPath
    ? replaceStrings(text, path, (value, place) => (holdsPath(place) ? movePath(value, from, to) : undefined))
    : text;
  const entries = entriesUnder(holdsPath ? parseSettings(values, path) : settings, parent);
  let edited = renameSettingKeys(values, path, parent, (key) => {
    const moved = movePath(key, from, to);
    return moved === undefined || Object.hasOwn(entries, moved) ? undefined : moved;
  });
  for (const [key, old] of Object.entries(entries)) {
    const moved = movePath(key, from, to);
    const present = moved === undefined || moved === key ? undefined : entries[moved];
    if (moved === undefined || !isSettings(old) || !isSettings(present)) continue;
    const { edits, kept } = mergeSettings(present, old);
    const below = edits.map((edit) => ({ ...edit, path: [...parent, moved, ...edit.path] }));
    edited = editSettings(edited, path, below);
    // Plain values and the last session's statistics give way. A definition, such as a server's, must not be lost.
    const clashes = kept.filter((place) => !Object.hasOwn(old, place) && !place.startsWith('last'));
    if (clashes.length === 0) edited = removeSetting(edited, path, [...parent, key]);
    else notes.push(`In ${path}, ${moved} keeps its own ${clashes.join(', ')}. The other stays under ${key}.`);
  }
  return edited === text ? [] : [{ kind: 'replace', path, staged: stage.write(edited), before }];
}

const DEFAULT_DAYS = 30;
const TEN_YEARS = 3650;

/** Claude Code, and agents modelled on it, delete a session's files once they have not been written for this long. */
export function cleanupPeriod(file: string, read: SettingsReader = readSettings): Retention {
  const days = read(file)?.cleanupPeriodDays;
  return {
    days: typeof days === 'number' ? days : DEFAULT_DAYS,
    file,
    setting: ['cleanupPeriodDays'],
    keep: TEN_YEARS,
  };
}

function entriesUnder(settings: Settings, parent: string[]): Settings {
  const entries = parent.reduce<unknown>((holder, key) => isSettings(holder) && holder[key], settings);
  return isSettings(entries) ? entries : {};
}
