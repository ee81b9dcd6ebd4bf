import { setImmediate } from 'node:timers/promises';
import { groupBy } from '../../base/collections.ts';
import { errorMessage } from '../../base/errors.ts';
import { Spool } from '../../bundle/workers/spool.ts';
import { chainOf, pushesOf, sessionKey, type Version } from '../../carriers/git/history.ts';
import { belongsTo, isMachine, workTreesOf } from '../../carriers/git/project.ts';
import { Seen, type Sighting, sideFiles } from '../../carriers/git/seen.ts';
import { type SyncStore, versionsOf } from '../../carriers/git/store.ts';
import { history } from '../../journal/journal.ts';
import { INERT, LIVE, type Policy, type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import { filtered } from '../../session/filtering.ts';
import { holdsLog, isSameLog, type LogMark, lineageOf, Trail } from '../../session/lineage.ts';
import { type Found, findSessions, type StoredSession } from '../select.ts';
import { Assembler } from './assemble.ts';
import { listSessions } from './machine/look.ts';

/** `diverged`: both sides went on. Each keeps its own turns, and a restore lands the other's as a fork. */
export type Difference = 'new' | 'grown' | 'diverged';

export interface OutgoingSession extends StoredSession {
  difference: Difference;
  /** The longest stored version that it continues. */
  base?: Version;
  /** What its side files held before they were read for the push. */
  sides: Map<string, string>;
}

export interface IncomingVersion {
  version: Version;
  difference: Difference;
}

/** Compares this machine's sessions with the stored ones. A session is read only if it has changed or differs. */
export class Survey {
  readonly store: SyncStore;
  readonly versions: Version[];
  readonly workTrees: string[];
  readonly assembler: Assembler;
  readonly seen: Seen;
  /** The project's sessions on this machine. */
  readonly own: StoredSession[];
  readonly problems: string[];
  readonly #stored: Map<string, Version[]>;
  /** By the key of a stored session: the same one here, wherever it is, and the forks that restores made of it. */
  readonly #locals: Map<string, StoredSession[]>;
  readonly #unreadable = new Set<StoredSession>();
  /** Rewound turns go only to oneself. */
  readonly #policy: Policy;
  #once?: Map<string, Sighting>;
  #lastRead?: { item: StoredSession; trail: Trail };

  constructor(store: SyncStore, parts: Pick<Survey, 'versions' | 'workTrees' | 'assembler' | 'seen'>, found: Found) {
    this.store = store;
    this.versions = parts.versions;
    this.workTrees = parts.workTrees;
    this.assembler = parts.assembler;
    this.seen = parts.seen;
    this.#policy = isMachine(store) ? INERT : LIVE;
    this.problems = found.problems;
    const belongs = belongsTo(store.host, this.workTrees);
    this.own = found.stored.filter(({ session }) => isMachine(store) || belongs(session.project));
    this.#stored = groupBy(this.versions, ({ session }) => sessionKey(session));
    const keyed = found.stored.flatMap((item) => this.#keysOf(item).map((key) => ({ key, item })));
    this.#locals = new Map(
      [...groupBy(keyed, ({ key }) => key)].map(([key, group]) => [key, group.map(({ item }) => item)]),
    );
  }

  static async of(store: SyncStore, agent?: string): Promise<Survey> {
    const [versions, workTrees, found] = await Promise.all([
      versionsOf(store, agent),
      isMachine(store) ? [] : workTreesOf(store.host, store.project),
      isMachine(store) ? listSessions(store.host, () => true) : findSessions(store.host, { agent }),
    ]);
    const assembler = await Assembler.for(store, pushesOf(versions));
    return new Survey(store, { versions, workTrees, assembler, seen: new Seen(store) }, found);
  }

  /** The project's sessions that hold something which the sync store lacks. */
  async outgoing(isWanted = (_item: StoredSession): boolean => true): Promise<OutgoingSession[]> {
    const outgoing: OutgoingSession[] = [];
    for (const item of this.own) {
      if (!isWanted(item)) continue;
      const [versions, relatives = []] = this.#keysOf(item).map((key) => this.#stored.get(key) ?? []);
      if ((await this.#isWithin(item, [...versions, ...relatives])) || this.#unreadable.has(item)) continue;
      const base = versions.toSorted(longestFirst).find((version) => this.#holds(item, version));
      const difference = versions.length === 0 ? 'new' : base?.isTip ? 'grown' : 'diverged';
      const sides = this.#reading(item, () => sideFiles(this.store, item.adapter, item.session));
      if (sides && !this.#unreadable.has(item)) outgoing.push({ ...item, base, difference, sides });
    }
    return outgoing;
  }

  /** Those of the versions that hold something which this machine lacks. */
  async incoming(versions = this.versions.filter(({ isTip }) => isTip)): Promise<IncomingVersion[]> {
    const incoming: IncomingVersion[] = [];
    for (const version of versions) {
      if (version.transcript.records === 0 || this.holderOf(version) || this.isDeletedHere(version)) continue;
      const locals = this.localsOf(version);
      let difference: Difference = locals.length === 0 ? 'new' : 'diverged';
      for (const item of locals) if (await this.#isWithin(item, [version])) difference = 'grown';
      incoming.push({ version, difference });
    }
    return incoming;
  }

  /** The session here that has all of a version's turns, if only on a branch that was rewound. */
  holderOf(version: Version): StoredSession | undefined {
    const locals = this.#locals.get(sessionKey(version.session));
    const holdsWhole = (item: StoredSession): boolean =>
      item.adapter.format.findDeadBranches !== undefined && this.#readTrail(item, INERT).holds(version.transcript);
    return locals?.find((item) => this.#holds(item, version)) ?? locals?.find(holdsWhole);
  }

  /** Whether the session here that a version would add to was found to be unreadable. */
  isUnreadableHere(version: Version): boolean {
    return this.#locals.get(sessionKey(version.session))?.some((item) => this.#unreadable.has(item)) === true;
  }

  localsOf({ session }: Version): StoredSession[] {
    return this.#locals.get(sessionKey(session)) ?? [];
  }

  isUnreadable(item: StoredSession): boolean {
    return this.#unreadable.has(item);
  }

  /** Whether its session was here once, and is gone by the doing of the user or of the agent's clean-up. */
  isDeletedHere(version: Version): boolean {
    return this.localsOf(version).length === 0 && this.#sightingOf(version) !== undefined;
  }

  /** How far its session had come when it was last seen here. */
  lastMarkOf(version: Version): LogMark | undefined {
    return this.#sightingOf(version)?.transcript;
  }

  #sightingOf({ session }: Version): Sighting | undefined {
    if (!this.#once) {
      // `restore --all` repeats a restore that was undone. The machine's sync would do so unasked.
      const operations = isMachine(this.store) ? [] : history(this.store.host);
      const undone = new Set(operations.flatMap(({ id, status }) => (status === 'undone' ? id : [])));
      const kept = [...this.seen.sightings].filter(([, { landedBy = '' }]) => !undone.has(landedBy));
      this.#once = new Map(kept.map(([key, sighting]) => [key.split(' ', 2).join(' '), sighting]));
    }
    return this.#once.get(sessionKey(session));
  }

  #keysOf({ session }: StoredSession): string[] {
    const id = this.seen.forkedFrom(session);
    return [sessionKey(session), ...(id ? [sessionKey({ agent: session.agent, id })] : [])];
  }

  #holds(item: StoredSession, { transcript }: Version): boolean {
    return holdsLog(this.#markOf(item), transcript, () => this.#trailOf(item));
  }

  /** Whether one of the versions has all of a session's turns. */
  async #isWithin(item: StoredSession, versions: Version[]): Promise<boolean> {
    if (versions.length === 0) return false;
    if (!this.seen.markOf(item.session)) {
      // Ctrl-C arrives only between turns of the event loop.
      await setImmediate();
      this.store.signal?.throwIfAborted();
    }
    const ours = this.#markOf(item);
    const tips = versions.length === 1 ? versions : versions.filter(({ isTip }) => isTip);
    if (tips.flatMap(chainOf).some(({ transcript }) => isSameLog(ours, transcript))) return true;
    // It may have stopped between two pushes, having come here by another way.
    const longer = tips.filter(({ transcript }) => transcript.records > ours.records);
    if (longer.length === 0) return false;
    const spool = new Spool();
    try {
      const { assembled } = await this.assembler.assemble(longer, spool);
      const isHeld = this.#reading(item, () => {
        const local = this.#transcriptOf(item, this.#policy);
        return !local || [...assembled.values()].some(([log]) => lineageOf(item.adapter, log, local).action === 'keep');
      });
      return isHeld === true;
    } finally {
      spool.close();
    }
  }

  #markOf(item: StoredSession): LogMark {
    const known = this.seen.markOf(item.session);
    if (known) return known;
    const transcript = this.#trailOf(item).mark();
    if (!this.#unreadable.has(item)) this.seen.note(item.session, { transcript });
    return transcript;
  }

  #trailOf(item: StoredSession): Trail {
    if (this.#lastRead?.item !== item) this.#lastRead = { item, trail: this.#readTrail(item, this.#policy) };
    return this.#lastRead.trail;
  }

  #readTrail(item: StoredSession, policy: Policy): Trail {
    return (
      this.#reading(item, () => new Trail(item.adapter, this.#transcriptOf(item, policy))) ?? new Trail(item.adapter)
    );
  }

  #transcriptOf({ adapter, session }: StoredSession, policy: Policy): SessionFile | undefined {
    const transcript = adapter.store.files(this.store.host, session).find(({ name }) => name === TRANSCRIPT);
    return transcript && filtered(adapter, transcript, policy);
  }

  /** Returns undefined if the session cannot be read. It is then named once, and costs no other. */
  #reading<T>(item: StoredSession, read: () => T): T | undefined {
    if (this.#unreadable.has(item)) return undefined;
    try {
      return read();
    } catch (error) {
      this.#unreadable.add(item);
      this.problems.push(`Left out ${item.adapter.label} session ${item.session.id}: ${errorMessage(error)}`);
      return undefined;
    }
  }
}

export function longestFirst(a: Version, b: Version): number {
  return b.transcript.records - a.transcript.records;
}
