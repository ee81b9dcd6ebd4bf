import { join } from 'node:path';
import * as v from 'valibot';
import type { Adapter, Session } from '../agents/adapter.ts';
import { digestOf } from '../agents/shared/lineage.ts';
import { unlessMissing } from '../disk.ts';
import { formatOf } from '../formats.ts';
import type { LogMark } from './format.ts';
import { sessionKey } from './history.ts';
import { readPrivate, type SyncStore, writePrivate } from './store.ts';

const sightingSchema = v.object({
  /** The session's size and time when its transcript had this mark. */
  stamp: v.string(),
  transcript: v.optional(v.object({ records: v.number(), mark: v.string() })),
  /** Hashes of its files other than logs, as of the last push or restore. Being of unmasked text, they stay here. */
  sides: v.optional(v.array(v.string())),
  /** The stored session that a restore forked it from. */
  forkedFrom: v.optional(v.string()),
});

type Sighting = v.InferOutput<typeof sightingSchema>;

const keyOf = (session: Session): string => `${sessionKey(session)} ${session.project}`;
const stampOf = ({ bytes, updatedAt }: Session): string => `${bytes} ${updatedAt}`;

/** What this machine remembers of its sessions, so that an unchanged one is not read again. Losing it loses no data. */
export class Seen {
  private readonly path: string;
  private readonly sightings: Map<string, Sighting>;
  private isChanged = false;

  constructor({ repository }: SyncStore) {
    this.path = join(repository.path, 'baton-seen.json');
    this.sightings = new Map(readPrivate(this.path, v.array(v.tuple([v.string(), sightingSchema]))));
  }

  get(session: Session): Sighting | undefined {
    return this.sightings.get(keyOf(session));
  }

  /** Nothing if the session has changed since. */
  markOf(session: Session): LogMark | undefined {
    const sighting = this.get(session);
    return sighting?.stamp === stampOf(session) ? sighting.transcript : undefined;
  }

  note(session: Session, news: Omit<Sighting, 'stamp'>): void {
    const known = this.get(session);
    // A fork stays one when it is later restored under its own id.
    const forkedFrom = news.forkedFrom ?? known?.forkedFrom;
    this.sightings.set(keyOf(session), { ...known, ...news, forkedFrom, stamp: stampOf(session) });
    this.isChanged = true;
  }

  save(): void {
    if (this.isChanged) writePrivate(this.path, [...this.sightings]);
    this.isChanged = false;
  }
}

/** By name, a value that changes with the name or content of each file that is not a log. */
export function sideFiles({ host }: SyncStore, adapter: Adapter, session: Session): Map<string, string> {
  const files = adapter.files(host, session).filter(({ name }) => formatOf(name) !== 'log');
  return new Map(
    files.map((file) => [file.name, `${unlessMissing(() => digestOf(file).sha256.slice(0, 16))} ${file.name}`]),
  );
}
