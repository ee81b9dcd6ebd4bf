import { readFileSync } from 'node:fs';
import type { JSONPath } from 'jsonc-parser';
import { isSettings, readSettings, renameSettingKeys, replaceStrings } from '../../base/settings/documents.ts';
import type { Change } from '../../journal/changes.ts';
import { type Stage, stampOf } from '../../journal/stage.ts';
import { movePath } from '../../rewrite/index.ts';
import type { ProjectMove, Retention, SettingsReader } from '../adapter.ts';

/**
 * Re-keys the per-project entries under `parent` in a JSON or TOML file. An entry that is already there wins.
 * In JSON, the paths in the values that `holdsPath` picks by their place move too.
 */
export function moveSettingKeys(
  path: string,
  parent: string[],
  { from, to }: ProjectMove,
  stage: Stage,
  holdsPath?: (place: JSONPath) => boolean,
): Change[] {
  const before = stampOf(path);
  const settings = readSettings(path);
  if (!before || !settings) return [];
  const entries = parent.reduce<unknown>((holder, key) => isSettings(holder) && holder[key], settings);
  const text = readFileSync(path, 'utf8');
  const values = holdsPath
    ? replaceStrings(text, path, (value, place) => (holdsPath(place) ? movePath(value, from, to) : undefined))
    : text;
  const edited = !isSettings(entries)
    ? values
    : renameSettingKeys(values, path, parent, (key) => {
        const moved = movePath(key, from, to);
        return moved === undefined || Object.hasOwn(entries, moved) ? undefined : moved;
      });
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
