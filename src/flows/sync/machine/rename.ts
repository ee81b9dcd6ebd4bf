import { randomUUID } from 'node:crypto';
import type { Change } from '../../../journal/changes.ts';
import { stampOf } from '../../../journal/stage.ts';
import { LINE_FEED } from '../../../jsonl/lines.ts';
import { type ChangeContext, TRANSCRIPT } from '../../../session/adapter.ts';
import type { Stored } from '../../select.ts';
import { hasPath } from './look.ts';

/** The changes that give a stored session another title. None if its agent has no way to. */
export function renaming({ adapter, session }: Stored, text: string, { host, stage }: ChangeContext): Change[] {
  if (adapter.upkeep?.rename) return adapter.upkeep.rename(session, text, { host, stage });
  const log = adapter.store.files(host, session).find(({ name }) => name === TRANSCRIPT);
  if (!log || !hasPath(log) || !log.path.endsWith('.jsonl')) return [];
  const before = stampOf(log.path);
  const title = { text, id: randomUUID(), sessionId: session.id, project: session.project, time: Date.now() };
  const [titled] = adapter.format.writeTitle?.([log], title) ?? [];
  // The title is the last record. The agents go by the last that they find.
  let last: Buffer | undefined;
  for (const batch of titled?.name === TRANSCRIPT ? titled.read() : []) if (batch.length > 0) last = batch;
  if (!last) return [];
  const record = last.subarray(last.lastIndexOf(LINE_FEED, -2) + 1);
  return [{ kind: 'append', path: log.path, staged: stage.write(record), before }];
}
