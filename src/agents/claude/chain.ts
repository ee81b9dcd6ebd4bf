import type { Json } from '../../jsonl/json.ts';
import type { Chain } from '../../session/chain.ts';

/** Re-links a compaction around dropped records. One missing id among the messages that it preserves loses them all. */
export function mendCompaction(record: Json, chain: Chain): void {
  const metadata = record.get('compactMetadata');
  if (!metadata) return;
  chain.repoint(record, 'logicalParentUuid');
  const stays = (uuid: Json): boolean => !chain.gapAt(uuid.string());
  const preserved = metadata.get('preservedMessages');
  preserved?.get('allUuids')?.keepItems(stays);
  const uuids = preserved?.get('uuids');
  const isEmptied = uuids !== undefined && uuids.items().length > 0 && uuids.keepItems(stays) === 0;
  const segment = metadata.get('preservedSegment');
  const head = chain.gapAt(segment?.text('headUuid'));
  if (isEmptied || (head && head === chain.gapAt(segment?.text('tailUuid')))) {
    metadata.delete('preservedMessages');
    metadata.delete('preservedSegment');
  } else if (segment) {
    if (head) segment.set('headUuid', head.next);
    chain.repoint(segment, 'tailUuid');
  }
}
