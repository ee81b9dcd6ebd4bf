import { lstatSync } from 'node:fs';
import { BatonError } from '../../errors.ts';
import type { Json } from '../../jsonl/json.ts';
import { readBatches } from '../../jsonl/lines.ts';
import { editRecords } from '../../jsonl/records.ts';
import { movePath } from '../../rewrite/index.ts';
import type { Change } from '../../store/changes.ts';
import { type Stage, stampOf } from '../../store/stage.ts';
import type { ProjectMove } from '../adapter.ts';

/** Re-roots the members that each hold one path or file URL. */
export function moveFields(holder: Json | undefined, keys: string[], { from, to }: ProjectMove): void {
  for (const key of keys) {
    const path = holder?.text(key);
    const moved = path && movePath(path, from, to);
    if (moved) holder?.set(key, moved);
  }
}

/** Edits a log where it lies, keeping its time and every other byte. No change if no record needs one. */
export function editLog(path: string, edit: (record: Json) => void, stage: Stage): Change[] {
  const before = stampOf(path);
  if (!before) return [];
  let isChanged = false;
  function* batches(): Generator<Buffer> {
    for (const batch of readBatches(path)) {
      const edited = editRecords(batch, edit);
      isChanged ||= edited !== batch;
      yield edited;
    }
  }
  const staged = stage.write(batches());
  return isChanged ? [{ kind: 'replace', path, staged, before, mtimeMs: before.mtimeMs }] : [];
}

/** Renames a file or folder if it exists, and refuses to displace another. */
export function refile(from: string, to: string): Change[] {
  if (from === to || !lstatSync(from, { throwIfNoEntry: false })) return [];
  if (lstatSync(to, { throwIfNoEntry: false })) {
    throw new BatonError(`${from} would move to ${to}, which already exists. Remove or rename one of the two first.`);
  }
  return [{ kind: 'move', from, to }];
}

export function removeFiles(paths: string[]): Change[] {
  return paths.flatMap((path) => {
    const before = stampOf(path);
    return before ? [{ kind: 'remove', path, before }] : [];
  });
}
