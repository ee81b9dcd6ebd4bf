import type { Json } from '../../jsonl/json.ts';

interface Gap {
  /** The nearest ancestor that stays. */
  parent: string | null;
  /** The next record that stays. */
  next?: string;
}

/** Keeps a transcript's parent links whole while records are dropped: one dangling link loses all earlier turns. */
export class Chain {
  private readonly gaps = new Map<string, Gap>();
  private openGaps: Gap[] = [];
  /** Parents other than the record just before, among them any that is written after its child. */
  private readonly distantParents = new Set<string>();
  private previous?: string;

  /** False if the record has to stay as a link, because a child that is already written points at it. */
  drop(record: Json): boolean {
    const uuid = record.text('uuid');
    if (uuid === undefined) return true;
    if (this.distantParents.has(uuid)) return false;
    const parent = this.resolve(record.text('parentUuid'));
    let gap = this.openGaps.at(-1);
    if (gap?.parent !== parent) {
      gap = { parent };
      this.openGaps.push(gap);
    }
    this.gaps.set(uuid, gap);
    return true;
  }

  keep(record: Json): void {
    const uuid = record.text('uuid');
    if (uuid === undefined) return;
    const parent = this.repoint(record, 'parentUuid');
    if (parent && parent !== this.previous) this.distantParents.add(parent);
    this.previous = uuid;
    if (this.openGaps.length > 0) {
      for (const gap of this.openGaps) gap.next = uuid;
      this.openGaps = [];
    }
    const metadata = record.get('compactMetadata');
    if (!metadata) return;
    this.repoint(record, 'logicalParentUuid');
    this.mendPreserved(metadata);
  }

  /** Points a member that names a dropped record at the nearest ancestor that stays, and returns what it names. */
  repoint(holder: Json, key: string): string | null {
    const uuid = holder.text(key);
    const resolved = this.resolve(uuid);
    if (uuid !== undefined && resolved !== uuid) holder.set(key, resolved);
    return resolved;
  }

  private resolve(uuid: string | undefined): string | null {
    if (uuid === undefined || uuid === this.previous) return uuid ?? null;
    const gap = this.gaps.get(uuid);
    return gap ? gap.parent : uuid;
  }

  /** One missing id among the messages that a compaction preserves loses them all. */
  private mendPreserved(metadata: Json): void {
    const stays = (uuid: Json): boolean => !this.gaps.has(uuid.string() ?? '');
    const preserved = metadata.get('preservedMessages');
    preserved?.get('allUuids')?.keepItems(stays);
    const uuids = preserved?.get('uuids');
    const isEmptied = uuids !== undefined && uuids.items().length > 0 && uuids.keepItems(stays) === 0;
    const segment = metadata.get('preservedSegment');
    const head = this.gaps.get(segment?.text('headUuid') ?? '');
    if (isEmptied || (head && head === this.gaps.get(segment?.text('tailUuid') ?? ''))) {
      metadata.delete('preservedMessages');
      metadata.delete('preservedSegment');
    } else if (segment) {
      if (head) segment.set('headUuid', head.next);
      this.repoint(segment, 'tailUuid');
    }
  }
}
