import type { Host } from '../base/host.ts';
import { MIB } from '../base/limits.ts';
import { plural } from '../base/text.ts';
import type { Json } from '../jsonl/json.ts';
import { forEachRecord, type RecordFilter } from '../jsonl/records.ts';
import type { Adapter, Session } from './adapter.ts';
import { Scan } from './stores/scan.ts';

// What a store holds that baton does not understand: new kinds of record, and stray files.

export interface Vocabulary {
  kindOf(record: Json): string | undefined;
  known: ReadonlySet<string>;
  /** The agent's version, if the record says. Absent if none does: then every unknown kind is named. */
  versionOf?(record: Json): string | undefined;
}

/** Compares the first three numbers. */
export function isNewer(version: string, than: string): boolean {
  const [ours, theirs] = [version, than].map((each) => (each.match(/\d+/g) ?? []).map(Number));
  return ([0, 1, 2].map((at) => (ours[at] ?? 0) - (theirs[at] ?? 0)).find(Boolean) ?? 0) > 0;
}

/** The unknown kinds of record that were met, and the newest version that wrote one. */
export interface Novelties {
  kinds: string[];
  version?: string;
}

const MOST_KINDS = 20;
const KIND = /^[\w$:./-]{1,80}$/;

/** Collects the kinds of record that an agent has gained since the version that baton was tested with. */
export class Drift {
  readonly #label: string;
  readonly #tested: string;
  readonly #vocabulary?: Vocabulary;
  readonly #kinds = new Set<string>();
  #newest?: string;

  constructor(agent: { label: string; support: { version: string }; format: { vocabulary?: Vocabulary } }) {
    this.#label = agent.label;
    this.#tested = agent.support.version;
    this.#vocabulary = agent.format.vocabulary;
  }

  /** The filter of one log, made to look at each record first. */
  watching(keep: RecordFilter): RecordFilter {
    if (!this.#vocabulary) return keep;
    const { kindOf, known, versionOf } = this.#vocabulary;
    let first: string | undefined;
    const filter = (record: Json): boolean => {
      first ??= versionOf?.(record);
      const kind = kindOf(record);
      if (kind !== undefined && !known.has(kind)) this.#add(kind, versionOf && (versionOf(record) ?? first ?? '0'));
      return keep(record);
    };
    return Object.assign(filter, { onDamage: keep.onDamage });
  }

  get novelties(): Novelties {
    return { kinds: [...this.#kinds], version: this.#newest };
  }

  /** Takes in what another thread met. */
  addAll({ kinds, version }: Novelties): void {
    for (const kind of kinds) this.#add(kind, version);
  }

  /** A sentence, or none. */
  notes(): string[] {
    if (this.#kinds.size === 0) return [];
    const writer = this.#newest ? `${this.#label} ${this.#newest}` : this.#label;
    return [
      `${writer} wrote records that baton does not know: ${[...this.#kinds].join(', ')}. baton was tested with ` +
        `${this.#tested}, and leaves them out of a shared session, which may then resume differently.`,
    ];
  }

  #add(kind: string, version: string | undefined): void {
    if (!KIND.test(kind) || (version !== undefined && !isNewer(version, this.#tested))) return;
    if (this.#kinds.size < MOST_KINDS) this.#kinds.add(kind);
    if (version && isNewer(version, this.#newest ?? '0')) this.#newest = /^[\d.]*/.exec(version)?.[0];
  }
}

const STRAYS_SHOWN = 10;

/** A sentence, or none. */
export function strayNotes(host: Host, adapter: Adapter, listed: Session[]): string[] {
  const strays = new Scan().read(adapter.name, () => adapter.store.strays?.(host, listed)) ?? [];
  if (strays.length === 0) return [];
  const more = strays.length > STRAYS_SHOWN ? ` and ${strays.length - STRAYS_SHOWN} more` : '';
  return [
    `Left out ${plural(strays.length, 'file')} among ${adapter.label}'s sessions that baton does not understand: ` +
      `${strays.slice(0, STRAYS_SHOWN).join(', ')}${more}.`,
  ];
}

const SESSIONS_READ = 10;
const MOST_BYTES = 16 * MIB;

/** A new version shows in the newest sessions, so only those are read. */
export function driftNotes(host: Host, adapter: Adapter, sessions: Session[]): string[] {
  const drift = new Drift(adapter);
  const newest = adapter.format.vocabulary ? sessions.toSorted((a, b) => b.updatedAt - a.updatedAt) : [];
  for (const session of newest.slice(0, SESSIONS_READ)) {
    new Scan().read(session.id, () => {
      const watch = drift.watching(Boolean);
      let bytes = 0;
      for (const batch of adapter.store.files(host, session)[0].read()) {
        forEachRecord([batch], watch);
        bytes += batch.length;
        if (bytes > MOST_BYTES) return;
      }
    });
  }
  return drift.notes();
}
