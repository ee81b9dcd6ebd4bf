import { readFileSync } from 'node:fs';
import type { Change } from '../../journal/changes.ts';
import { type Stage, stampOf } from '../../journal/stage.ts';
import type { ArrivalChanges } from '../adapter.ts';
import { freshTime } from './landing.ts';

// For the small files that an agent keeps beside its logs, such as one that describes a session.

/** Edits a file as text, keeping its time. No change if it is missing or needs none. */
export function editText(path: string, edit: (text: string) => string, stage: Stage): Change[] {
  const before = stampOf(path);
  if (!before) return [];
  const text = readFileSync(path, 'utf8');
  const edited = edit(text);
  return edited === text
    ? []
    : [{ kind: 'replace', path, staged: stage.write(edited), before, mtimeMs: before.mtimeMs }];
}

/** Makes a file, or replaces the one that is there. */
export function putText(path: string, text: string, stage: Stage): Change[] {
  const before = stampOf(path);
  if (before && readFileSync(path, 'utf8') === text) return [];
  const staged = stage.write(text);
  return [before ? { kind: 'replace', path, staged, before } : { kind: 'create', path, staged }];
}

/** Adds the changes that describe each session which has others. `time` is recent, and in the arrivals' order. */
export function withDescriptions(
  landed: ArrivalChanges,
  describe: (index: number, time: number) => Change[],
): ArrivalChanges {
  const now = Date.now();
  const sessions = landed.sessions.map(({ changes, ...rest }, index, { length }) => ({
    ...rest,
    changes: changes.length > 0 ? [...changes, ...describe(index, freshTime(index, length, now))] : [],
  }));
  return { ...landed, sessions };
}
