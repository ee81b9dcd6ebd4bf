import { join } from 'node:path';
import * as v from 'valibot';
import { unlessMissing } from '../../base/disk.ts';
import { formatOf } from '../../jsonl/formats.ts';
import type { Adapter, Session } from '../../session/adapter.ts';
import { digestOf } from '../../session/lineage.ts';
import type { LogMark } from './format.ts';
import { sessionKey } from './history.ts';
import { readPrivate, type SyncStore, writePrivate } from './store.ts';

const sightingSchema = v.object({
  /** The session's size and time when its transcript had this mark. */
  stamp: v.string(),
  transcript: v.optional(v.object({ records: v.number(), mark: v.string() })),
  /** Hashes of its files other than logs, as of the last push or restore. Being of unmasked text, they stay here. */
  sides: v.optional(v.array(v.string())),
});

const notesSchema = v.object({
  sightings: v.array(v.tuple([v.string(), sightingSchema])),
  forks: v.array(v.tuple([v.string(), v.string()])),
});

type Sighting = v.InferOutput<typeof sightingSchema>;

/** One id can be in two projects. */
export const placeKey = (session: Session): string => `${sessionKey(session)} ${session.project}`;
const stampOf = ({ bytes, updatedAt }: Session): string => `${bytes} ${updatedAt}`;

/** What this machine remembers of its sessions, so that an unchanged one is not read again. Losing it loses no data. */
export class Seen {
  readonly #path: string;
  readonly #sightings: Map<string, Sighting>;
  /** The id of the stored session that a restore forked each from. It holds wherever the project moves. */
  readonly #forks: Map<string, string>;
  #isChanged = false;

  constructor({ repository }: SyncStore) {
    this.#path = join(repository.path, 'baton-seen.json');
    const notes = readPrivate(this.#path, notesSchema);
    [this.#sightings, this.#forks] = [new Map(notes?.sightings), new Map(notes?.forks)];
  }

  get(session: Session): Sighting | undefined {
    return this.#sightings.get(placeKey(session));
  }

  /** Nothing if the session has changed since. */
  markOf(session: Session): LogMark | undefined {
    const sighting = this.get(session);
    return sighting?.stamp === stampOf(session) ? sighting.transcript : undefined;
  }

  note(session: Session, news: Omit<Sighting, 'stamp'>): void {
    this.#sightings.set(placeKey(session), { ...this.get(session), ...news, stamp: stampOf(session) });
    this.#isChanged = true;
  }

  forkedFrom(session: Session): string | undefined {
    return this.#forks.get(sessionKey(session));
  }

  noteFork(session: Session, origin: string): void {
    this.#forks.set(sessionKey(session), origin);
    this.#isChanged = true;
  }

  save(): void {
    if (this.#isChanged) writePrivate(this.#path, { sightings: [...this.#sightings], forks: [...this.#forks] });
    this.#isChanged = false;
  }
}

/** By name, a value that changes with the name or content of each file that is not a log. */
export function sideFiles({ host }: SyncStore, adapter: Adapter, session: Session): Map<string, string> {
  const files = adapter.store.files(host, session).filter(({ name }) => formatOf(name) !== 'log');
  return new Map(
    files.map((file) => [file.name, `${unlessMissing(() => digestOf(file).sha256.slice(0, 16))} ${file.name}`]),
  );
}
