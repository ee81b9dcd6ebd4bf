import type { Json } from '../../jsonl/json.ts';
import { forEachRecord } from '../../jsonl/records.ts';
import type { DeadBranches, SessionFile } from '../../session/adapter.ts';
import { mentions } from '../../session/files.ts';
import { COMPACTION, isInjection, opensTurn, originOf } from './records.ts';

/** `/undo` leaves the turns in the log, and adds a record that takes back the last `count` of them. */
export function findDeadBranches(log: SessionFile): DeadBranches | undefined {
  if (!mentions(log, '"context.undo"')) return undefined;
  // By the positions of records. An undo cannot reach past a compaction.
  const stretches: { first: number; last: number }[] = [];
  let starts: number[] = [];
  let turns = 0;
  let position = -1;
  forEachRecord(log.read(), (record) => {
    position++;
    const type = record.text('type');
    if (opensTurn(record)) starts.push(position);
    if (type === COMPACTION || type === 'context.clear') starts = [];
    if (type !== 'context.undo') return;
    const count = Number(record.value('count'));
    const undone = count >= 1 && count <= starts.length ? starts.splice(-count) : [];
    const [first = position] = undone;
    turns += undone.length;
    while ((stretches.at(-1)?.first ?? -1) >= first) stretches.pop();
    stretches.push({ first, last: position });
  });
  if (stretches.length === 0) return undefined;

  function prune(): (record: Json) => boolean {
    let position = -1;
    let next = 0;
    return (record) => {
      position++;
      if (position > stretches[next]?.last) next++;
      const isDead = position >= stretches[next]?.first;
      // A reminder that belongs to no prompt outlives the undo, and a later compaction counts it.
      return !isDead || (isInjection(record) && !originOf(record)?.get('ownerPromptId'));
    };
  }
  return { turns, prune };
}
