import type { Json } from '../../jsonl/json.ts';
import { DAMAGED_LINE, filterRecords, forEachRecord } from '../../jsonl/records.ts';
import type { Catalog } from './catalog.ts';
import type { Rollout } from './layout.ts';
import { kindOf, promptIn } from './records.ts';
import { readRollout, readStart } from './rollout.ts';

type Reader = (path: string) => Iterable<Buffer>;

/** A thread's live branch as one rollout: with what it inherits from a fork or a revert, and without what was undone. */
export function* flatten(catalog: Catalog, live: Rollout, read: Reader = readRollout): Generator<Buffer> {
  const header = catalog.header(live);
  if (!header?.base) {
    const mayRollBack = header && !header.isPaginated && read === readRollout;
    return yield* mayRollBack ? withoutRollbacks(live.path) : read(live.path);
  }
  const parts = [{ rollout: live, end: Infinity }];
  let base: typeof header.base | undefined = header.base;
  while (base) {
    const rollout: Rollout | undefined = catalog.rollouts.get(base.rollout);
    if (!rollout || parts.some((part) => part.rollout.id === rollout.id)) break;
    parts.unshift({ rollout, end: Math.min(base.endOrdinal, parts[0].end) });
    base = catalog.header(rollout)?.base;
  }

  const opening = (record: Json, index: number): true | undefined => {
    // One that stays tells the filter, and so the user, that a part is missing.
    if (index === 0 && !base) record.get('payload')?.delete('history_base');
    return index === 0 || undefined;
  };
  yield* recordsWhile(readStart(live.path), opening, { marksDamage: false });
  for (const { rollout, end } of parts) {
    // What a fork's parent went on to say was never this thread's.
    const isRevert = rollout.thread === live.thread;
    yield* recordsWhile(read(rollout.path), (record, index) => {
      if (!(Number(record.value('ordinal')) >= end)) return index > 0;
      return isRevert ? markUndone(record) : undefined;
    });
  }
}

/** Leaves nothing of an undone prompt but a mark, for the filter to count. Other undone records go. */
function markUndone(record: Json): boolean {
  if (promptIn(record) === undefined) return false;
  record.keepKeys(new Set(['type']));
  record.set('type', 'undone');
  return true;
}

/** The records that `keep` accepts, up to the first for which it has no answer. */
function* recordsWhile(
  batches: Iterable<Buffer>,
  keep: (record: Json, index: number) => boolean | undefined,
  { marksDamage = true } = {},
): Generator<Buffer> {
  let index = 0;
  let isOver = false;
  let damaged = 0;
  function filter(record: Json): boolean {
    const stays = isOver ? undefined : keep(record, index++);
    isOver = stays === undefined;
    return stays === true;
  }
  filter.onDamage = (): void => {
    if (marksDamage && !isOver) damaged++;
  };
  for (const batch of batches) {
    yield filterRecords(batch, filter);
    if (damaged > 0) yield Buffer.from(DAMAGED_LINE.repeat(damaged));
    damaged = 0;
    if (isOver) return;
  }
}

const ROLLBACK = 'thread_rolled_back';

/** A legacy rollout keeps undone turns, followed by an event that says how many. */
function withoutRollbacks(path: string): Iterable<Buffer> {
  for (const batch of readRollout(path)) {
    if (!batch.includes(`"${ROLLBACK}"`)) continue;
    const undone = undoneRanges(path);
    let next = 0;
    return recordsWhile(readRollout(path), (record, index) => {
      while (next < undone.length && index > undone[next].last) next++;
      return next === undone.length || index < undone[next].first || markUndone(record);
    });
  }
  return readRollout(path);
}

/** In order, by the records' positions. */
function undoneRanges(path: string): { first: number; last: number }[] {
  const ranges: { first: number; last: number }[] = [];
  const turnStarts: number[] = [];
  let opening: number | undefined;
  let index = -1;
  forEachRecord(readRollout(path), (record) => {
    index++;
    const kind = kindOf(record);
    if (kind === 'task_started') opening = index;
    else if (promptIn(record) !== undefined) {
      turnStarts.push(opening ?? index);
      opening = undefined;
    } else if (kind === ROLLBACK) {
      const turns = Number(record.get('payload')?.value('num_turns'));
      const first = (turns > 0 ? turnStarts.splice(-turns)[0] : undefined) ?? index;
      while ((ranges.at(-1)?.first ?? -1) >= first) ranges.pop();
      ranges.push({ first, last: index });
      opening = undefined;
    }
  });
  return ranges;
}
