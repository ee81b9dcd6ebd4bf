import { join } from 'node:path';
import * as v from 'valibot';
import { unlessMissing } from '../../base/disk.ts';
import { formatOf } from '../../jsonl/formats.ts';
import type { Adapter, Session } from '../../session/adapter.ts';
import { digestOf, type LogMark } from '../../session/lineage.ts';
import { sessionKey } from './history.ts';
import { readPrivate, type SyncStore, writePrivate } from './store.ts';

export interface Sighting {
  /** The session's size and time when its transcript had this mark. */
  stamp: string;
  transcript?: LogMark;
  /** Hashes of its files other than logs, as of the last push or restore. Being of unmasked text, they stay here. */
  sides?: string[];
  /** The operation that first landed it. */
  landedBy?: string;
  /** The rest is for the machine's sync store. A hash of its title when it was last stored or landed. */
  title?: string;
  /** The paths that show whether it has changed, its transcript's first. Absent if its agent has to be asked. */
  paths?: string[];
  /** What those showed when all of it was stored. */
  settled?: string;
}

/** A document as this machine last stored or landed it. */
export interface DocumentNote {
  revisions: string[];
  /** Absent if it was deleted. */
  digest?: string;
  /** Its file's size and time when it had that digest. */
  stamp?: string;
  path?: string;
  /** For memory, so that its deletion can be told. */
  name?: string;
  project?: string;
}

/** How a project is found on another machine. */
export interface Whereabouts {
  /** Its place below the home, or else its own path. */
  path: string;
  remote?: string;
}

/** How far the machine's sync has come. */
export interface Standing {
  /** All of this commit has landed, except what waits. */
  commit?: string;
  /** What has not landed yet, by the key of its session, and the project that it waits for, if any. */
  waiting: { key: string; project?: Whereabouts }[];
}

interface Notes {
  sightings: [string, Sighting][];
  forks: [string, string][];
  documents?: [string, DocumentNote][];
  standing?: Standing;
}

/** Only baton writes the file, and whole, so its many entries are not checked one by one. */
const notesSchema = v.custom<Notes>((notes) => Array.isArray((notes as Notes | null)?.sightings));

/** One id can be in two projects. */
export const placeKey = (session: Pick<Session, 'agent' | 'id' | 'project'>): string =>
  `${sessionKey(session)} ${session.project}`;
const stampOf = ({ bytes, updatedAt }: Session): string => `${bytes} ${updatedAt}`;

/** What this machine remembers of its sessions, so that an unchanged one is not read again. Losing it loses no data. */
export class Seen {
  readonly #path: string;
  readonly #sightings: Map<string, Sighting>;
  /** The id of the stored session that a restore forked each from. It holds wherever the project moves. */
  readonly #forks: Map<string, string>;
  readonly #documents: Map<string, DocumentNote>;
  #standing: Standing;
  #isChanged = false;

  constructor({ repository }: SyncStore) {
    this.#path = join(repository.path, 'baton-seen.json');
    const notes = readPrivate(this.#path, notesSchema);
    [this.#sightings, this.#forks] = [new Map(notes?.sightings), new Map(notes?.forks)];
    this.#documents = new Map(notes?.documents);
    this.#standing = notes?.standing ?? { waiting: [] };
  }

  /** By `placeKey`. It includes the sessions that have since been deleted here. */
  get sightings(): ReadonlyMap<string, Sighting> {
    return this.#sightings;
  }

  get documents(): ReadonlyMap<string, DocumentNote> {
    return this.#documents;
  }

  get standing(): Standing {
    return this.#standing;
  }

  set standing(standing: Standing) {
    this.#isChanged ||= JSON.stringify(standing) !== JSON.stringify(this.#standing);
    this.#standing = standing;
  }

  noteDocument(key: string, note: DocumentNote): void {
    this.#documents.set(key, note);
    this.#isChanged = true;
  }

  /** For what does not depend on the transcript. Does nothing for a session that was never seen. */
  amend(key: string, news: Omit<Sighting, 'stamp' | 'transcript'>): void {
    const sighting = this.#sightings.get(key);
    const entries = Object.entries(news) as [keyof Sighting, unknown][];
    if (!sighting || entries.every(([name, value]) => `${sighting[name]}` === `${value}`)) return;
    Object.assign(sighting, news);
    this.#isChanged = true;
  }

  /** The ids of the forks that were made here of these sessions. */
  forksOf(ids: ReadonlySet<string>): string[] {
    return [...this.#forks].flatMap(([key, origin]) => (ids.has(origin) ? key.slice(key.indexOf(' ') + 1) : []));
  }

  get(session: Session): Sighting | undefined {
    return this.#sightings.get(placeKey(session));
  }

  /** Returns undefined if the session has changed since. */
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
    if (!this.#isChanged) return;
    const [sightings, forks, documents] = [[...this.#sightings], [...this.#forks], [...this.#documents]];
    writePrivate(this.#path, { sightings, forks, documents, standing: this.#standing });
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
