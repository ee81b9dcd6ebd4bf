import type { Json } from '../../jsonl/json.ts';

/** The keys by which an agent's records name themselves and their parent. */
export interface Links {
  id: string;
  parent: string;
}

/** A run of dropped records. */
export interface Gap {
  /** The nearest ancestor that stays. */
  parent: string | null;
  /** The next record that stays. */
  next?: string;
}

/** Keeps a log's parent links whole while records are dropped: one dangling link loses all earlier turns. */
export class Chain {
  private readonly links: Links;
  private readonly gaps = new Map<string, Gap>();
  private openGaps: Gap[] = [];
  /** Parents other than the record just before, among them any that is written after its child. */
  private readonly distantParents = new Set<string>();
  private previous?: string;

  constructor(links: Links) {
    this.links = links;
  }

  /** False if the record has to stay as a link, because a child that is already written points at it. */
  drop(record: Json): boolean {
    const id = record.text(this.links.id);
    if (id === undefined) return true;
    if (this.distantParents.has(id)) return false;
    const parent = this.resolve(record.text(this.links.parent));
    let gap = this.openGaps.at(-1);
    if (gap?.parent !== parent) {
      gap = { parent };
      this.openGaps.push(gap);
    }
    this.gaps.set(id, gap);
    return true;
  }

  keep(record: Json): void {
    const id = record.text(this.links.id);
    if (id === undefined) return;
    const parent = this.repoint(record, this.links.parent);
    if (parent && parent !== this.previous) this.distantParents.add(parent);
    this.previous = id;
    if (this.openGaps.length > 0) {
      for (const gap of this.openGaps) gap.next = id;
      this.openGaps = [];
    }
  }

  /**
   * Whether a record leaves the branch of the last one that stayed. Where an agent resumes from the last line,
   * it has to stay as a link, or the abandoned branch would come back.
   */
  branches(record: Json): boolean {
    if (this.previous === undefined || record.text(this.links.id) === undefined) return false;
    return this.resolve(record.text(this.links.parent)) !== this.previous;
  }

  /** Points a member that names a dropped record at the nearest ancestor that stays, and returns what it names. */
  repoint(holder: Json, key: string): string | null {
    const id = holder.text(key);
    const resolved = this.resolve(id);
    if (id !== undefined && resolved !== id) holder.set(key, resolved);
    return resolved;
  }

  /** Nothing for a record that was not dropped. */
  gapAt(id: string | undefined): Gap | undefined {
    return id === undefined ? undefined : this.gaps.get(id);
  }

  private resolve(id: string | undefined): string | null {
    if (id === undefined || id === this.previous) return id ?? null;
    const gap = this.gaps.get(id);
    return gap ? gap.parent : id;
  }
}
