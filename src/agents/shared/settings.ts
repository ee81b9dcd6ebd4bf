import { readFileSync } from 'node:fs';
import { isSettings, readSettings, renameSettingKeys } from '../../extras/documents.ts';
import { movePath } from '../../rewrite/index.ts';
import type { Change } from '../../store/changes.ts';
import { type Stage, stampOf } from '../../store/stage.ts';
import type { ProjectMove } from '../adapter.ts';

/** Re-keys the per-project entries under `parent` in a JSON or TOML file. An entry that is already there wins. */
export function moveSettingKeys(path: string, parent: string[], { from, to }: ProjectMove, stage: Stage): Change[] {
  const before = stampOf(path);
  const entries = parent.reduce<unknown>((holder, key) => isSettings(holder) && holder[key], readSettings(path));
  if (!before || !isSettings(entries)) return [];
  const text = readFileSync(path, 'utf8');
  const edited = renameSettingKeys(text, path, parent, (key) => {
    const moved = movePath(key, from, to);
    return moved === undefined || Object.hasOwn(entries, moved) ? undefined : moved;
  });
  return edited === text ? [] : [{ kind: 'replace', path, staged: stage.write(edited), before }];
}
