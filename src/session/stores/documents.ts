import { readFileSync } from 'node:fs';
import type { Change } from '../../journal/changes.ts';
import { type Stage, stampOf } from '../../journal/stage.ts';
import type { Arrival, ArrivalChanges } from '../adapter.ts';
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

/** Adds the changes that describe each session which has others. `time` is that of its last use, as its log has it. */
export function withDescriptions<A extends Arrival>(
  arrivals: A[],
  landed: ArrivalChanges,
  describe: (arrival: A, time: number) => Change[],
): ArrivalChanges {
  const now = Date.now();
  const sessions = landed.sessions.map(({ changes, ...rest }, index) => {
    const time = Math.round(arrivals[index].date ?? freshTime(index, arrivals.length, now));
    return { ...rest, changes: changes.length > 0 ? [...changes, ...describe(arrivals[index], time)] : [] };
  });
  return { ...landed, sessions };
}
