import type { Json } from '../../jsonl/json.ts';
import { filterRecords, forEachRecord } from '../../jsonl/records.ts';
import type { Adapter, SessionFile } from '../../session/adapter.ts';
import { filtered } from '../../session/filtering.ts';
import { compareLogs, recordsAfter } from '../../session/lineage.ts';
import { idsIn } from './log.ts';

const callsIn = (message: Json): number => message.get('toolCalls')?.items().length ?? 0;

/**
 * What the incoming log adds to the local one, if anything. A resume writes earlier messages again, and those copies
 * are left out: they hold masks where the local ones hold the secrets.
 */
export function newRecords(adapter: Adapter, local: SessionFile, incoming: SessionFile): Iterable<Buffer> | undefined {
  const { shared, nextIncoming, localWentOn } = compareLogs(adapter, local, incoming);
  if (nextIncoming === undefined || localWentOn) return undefined;

  /** How many calls each local message has. */
  const held = new Map<string | undefined, number>();
  function forgetRemoved(record: Json): number {
    const removed = idsIn(record.get('$patch'), 'removeIds');
    for (const id of removed) held.delete(id);
    return removed.length;
  }
  forEachRecord(filtered(adapter, local).read(), (record) => {
    if (record.get('id')) held.set(record.text('id'), callsIn(record));
    forgetRemoved(record);
  });

  function isNew(record: Json): boolean {
    const patch = record.get('$patch');
    // A reply that was handed over while it was being written has gained calls since.
    if (!patch) return callsIn(record) > (held.get(record.text('id')) ?? -1);
    const updates = patch.get('updates')?.keepItems((update) => !held.has(update.text('id')));
    return Boolean(forgetRemoved(record) || updates || idsIn(patch, 'orderIds').length);
  }
  function* batches(): Generator<Buffer> {
    for (const batch of recordsAfter(adapter, incoming, shared)) yield filterRecords(batch, isNew);
  }
  return batches();
}
