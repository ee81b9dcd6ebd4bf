import type { Json } from '../jsonl/json.ts';
import type { RecordFilter } from '../jsonl/records.ts';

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
  /** The newest record that stays and hung from the run. Where the log branches, it is not `next`. */
  child?: string;
}

/** How many records after a damaged line may turn out to hang from it. Results of parallel tool calls come late. */
const DAMAGE_REACH = 32;

/** Thirty bits, which V8 stores without an object. */
function hashOf(id: string): number {
  let hash = 0;
  for (let at = 0; at < id.length; at++) hash = Math.imul(hash ^ id.charCodeAt(at), 0x01000193);
  return (hash ^ (hash >>> 15)) & 0x3fffffff;
}

/** Keeps a log's parent links whole while records are dropped: one dangling link loses all earlier turns. */
export class Chain {
  readonly #links: Links;
  readonly #gaps = new Map<string, Gap>();
  #openGaps: Gap[] = [];
  /** Parents other than the record just before, among them any that is written after its child. */
  readonly #distantParents = new Set<string>();
  #previous?: string;
  /** Hashes of the ids that stayed, which take far less memory. A clash only leaves a damaged link as it was. */
  readonly #kept = new Set<number>();
  /** The latest run of damaged lines, whose ids are known only once a record names a parent that never came. */
  #damage?: { gap: Gap; lines: number; keptBefore: number };

  constructor(links: Links) {
    this.#links = links;
  }

  /** The filter that uses this chain, made to link across damaged lines as well. */
  mending(filter: RecordFilter): RecordFilter {
    filter.onDamage = () => {
      if (this.#damage?.keptBefore !== this.#kept.size) {
        this.#damage = { gap: { parent: this.#previous ?? null }, lines: 0, keptBefore: this.#kept.size };
        this.#openGaps.push(this.#damage.gap);
      }
      this.#damage.lines++;
    };
    return filter;
  }

  /** False if the record has to stay as a link, because a child that is already written points at it. */
  drop(record: Json): boolean {
    const id = record.text(this.#links.id);
    if (id === undefined) return true;
    if (this.#distantParents.has(id)) return false;
    const parent = this.#resolve(this.#parentOf(record));
    let gap = this.#openGaps.at(-1);
    if (gap?.parent !== parent) {
      gap = { parent };
      this.#openGaps.push(gap);
    }
    this.#gaps.set(id, gap);
    return true;
  }

  keep(record: Json): void {
    const id = record.text(this.#links.id);
    if (id === undefined) return;
    const written = this.#parentOf(record);
    const above = this.gapAt(written);
    if (above) above.child = id;
    const parent = this.repoint(record, this.#links.parent, written);
    if (parent && parent !== this.#previous) this.#distantParents.add(parent);
    this.#previous = id;
    this.#kept.add(hashOf(id));
    if (this.#openGaps.length > 0) {
      for (const gap of this.#openGaps) gap.next = id;
      this.#openGaps = [];
    }
  }

  /**
   * Whether a record leaves the branch of the last one that stayed. Where an agent resumes from the last line,
   * it has to stay as a link, or the abandoned branch would come back.
   */
  branches(record: Json): boolean {
    if (this.#previous === undefined || record.text(this.#links.id) === undefined) return false;
    return this.#resolve(this.#parentOf(record)) !== this.#previous;
  }

  /** Drops a record from a log that is resumed from its last line. False if it has been kept, to serve as a link. */
  dropOrLink(record: Json): boolean {
    // Another piece of the record that just stayed.
    if (this.#previous !== undefined && record.text(this.#links.id) === this.#previous) return true;
    if (!this.branches(record) && this.drop(record)) return true;
    this.keep(record);
    return false;
  }

  /**
   * Keeps a record, such as a title, that no later one will hang from. One side may then have it and the other not,
   * without that being a difference between them: see `identifyLinked`.
   */
  keepAside(record: Json): void {
    if (this.dropOrLink(record)) this.repoint(record, this.#links.parent);
  }

  /** Points a member that names a dropped record at the nearest ancestor that stays, and returns what it names. */
  repoint(holder: Json, key: string, id = holder.text(key)): string | null {
    const resolved = this.#resolve(id);
    if (id !== undefined && resolved !== id) holder.set(key, resolved);
    return resolved;
  }

  /** Returns undefined for a record that was not dropped. */
  gapAt(id: string | undefined): Gap | undefined {
    return id === undefined || this.#gaps.size === 0 ? undefined : this.#gaps.get(id);
  }

  /** The parent as written. One that is unknown soon after damage was in it, and counts as dropped from here on. */
  #parentOf(record: Json): string | undefined {
    const parent = record.text(this.#links.parent);
    const damage = this.#damage;
    const kept = this.#kept;
    const gaps = this.#gaps;
    const isNear = damage && damage.lines > 0 && kept.size - damage.keptBefore < DAMAGE_REACH;
    if (isNear && parent !== undefined && !kept.has(hashOf(parent)) && !gaps.has(parent)) {
      gaps.set(parent, damage.gap);
      damage.lines--;
    }
    return parent;
  }

  #resolve(id: string | undefined): string | null {
    if (id === undefined || id === this.#previous) return id ?? null;
    const gap = this.#gaps.get(id);
    return gap ? gap.parent : id;
  }
}

/** Names records by their ids, except those that `Chain.keepAside` kept off the chain. */
export function identifyLinked(links: Links, isAside: (record: Json) => boolean): (record: Json) => string | undefined {
  let previous: string | undefined;
  return (record) => {
    if (isAside(record) && record.text(links.parent) === previous) return undefined;
    previous = record.text(links.id);
    return previous;
  };
}
