import { setImmediate } from 'node:timers/promises';
import { errorMessage } from '../../base/errors.ts';
import { groupBy } from '../../base/groups.ts';
import { Spool } from '../../bundle/workers/spool.ts';
import { isSameMark, type LogMark, markOf, namesStartWith } from '../../carriers/git/format.ts';
import { chainOf, sessionKey, type Version } from '../../carriers/git/history.ts';
import { belongsTo, workTreesOf } from '../../carriers/git/project.ts';
import { Seen, sideFiles } from '../../carriers/git/seen.ts';
import { type SyncStore, versionsOf } from '../../carriers/git/store.ts';
import { mapRecords } from '../../jsonl/records.ts';
import { type Adapter, INERT, LIVE, type Policy, type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import { filtered } from '../../session/filtering.ts';
import { lineageOf } from '../../session/lineage.ts';
import { type Found, findSessions, type Stored } from '../select.ts';
import { Assembler } from './assemble.ts';

/** `diverged`: both sides went on. Each keeps its own turns, and a restore lands the other's as a fork. */
export type Difference = 'new' | 'grown' | 'diverged';

export interface Outgoing extends Stored {
  difference: Difference;
  /** The longest stored version that it continues. */
  base?: Version;
  /** What its side files held before they were read for the push. */
  sides: Map<string, string>;
}

export interface Incoming {
  version: Version;
  difference: Difference;
}

/** A last record that is still being written does not count, so that it is pushed again once it is whole. */
export function namesIn(adapter: Adapter, log: SessionFile): string[] {
  const identify = adapter.format.identify();
  let isUnfinished: boolean | undefined;
  const names = [
    ...mapRecords(log.read(), (record) => {
      const name = identify(record);
      if (name !== undefined) isUnfinished = adapter.format.isUnfinished?.(record);
      return name;
    }),
  ];
  return isUnfinished ? names.slice(0, -1) : names;
}

/** Compares this machine's sessions with the stored ones. A session is read only if it has changed or differs. */
export class Survey {
  readonly store: SyncStore;
  readonly versions: Version[];
  readonly workTrees: string[];
  readonly assembler: Assembler;
  readonly seen: Seen;
  /** The project's sessions on this machine. */
  readonly own: Stored[];
  readonly problems: string[];
  readonly #stored: Map<string, Version[]>;
  /** By the key of a stored session: the same one here, wherever it is, and the forks that restores made of it. */
  readonly #locals: Map<string, Stored[]>;
  readonly #unreadable = new Set<Stored>();
  #lastRead?: { item: Stored; names: string[] };

  private constructor(store: SyncStore, parts: Pick<Survey, 'versions' | 'workTrees' | 'assembler'>, found: Found) {
    this.store = store;
    this.versions = parts.versions;
    this.workTrees = parts.workTrees;
    this.assembler = parts.assembler;
    this.seen = new Seen(store);
    this.problems = found.problems;
    const belongs = belongsTo(store.host, this.workTrees);
    this.own = found.stored.filter(({ session }) => belongs(session.project));
    this.#stored = groupBy(this.versions, ({ session }) => sessionKey(session));
    const keyed = found.stored.flatMap((item) => this.#keysOf(item).map((key) => ({ key, item })));
    this.#locals = new Map(
      [...groupBy(keyed, ({ key }) => key)].map(([key, group]) => [key, group.map(({ item }) => item)]),
    );
  }

  static async of(store: SyncStore, agent?: string): Promise<Survey> {
    const [versions, workTrees, found] = await Promise.all([
      versionsOf(store, agent),
      workTreesOf(store.host, store.project),
      findSessions(store.host, { agent }),
    ]);
    return new Survey(store, { versions, workTrees, assembler: await Assembler.for(store, versions) }, found);
  }

  /** The project's sessions that hold something which the sync store lacks. */
  async outgoing(agent?: string): Promise<Outgoing[]> {
    const outgoing: Outgoing[] = [];
    for (const item of this.own) {
      if (agent !== undefined && item.adapter.name !== agent) continue;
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
  async incoming(versions = this.versions.filter(({ isTip }) => isTip)): Promise<Incoming[]> {
    const incoming: Incoming[] = [];
    for (const version of versions) {
      if (version.transcript.records === 0 || this.holderOf(version)) continue;
      const locals = this.#locals.get(sessionKey(version.session)) ?? [];
      let difference: Difference = locals.length === 0 ? 'new' : 'diverged';
      for (const item of locals) if (await this.#isWithin(item, [version])) difference = 'grown';
      incoming.push({ version, difference });
    }
    return incoming;
  }

  /** The session here that has all of a version's turns, if only on a branch that was rewound. */
  holderOf(version: Version): Stored | undefined {
    const locals = this.#locals.get(sessionKey(version.session));
    const holdsWhole = (item: Stored): boolean =>
      item.adapter.format.findDeadBranches !== undefined &&
      namesStartWith(this.#readNames(item, INERT), version.transcript);
    return locals?.find((item) => this.#holds(item, version)) ?? locals?.find(holdsWhole);
  }

  /** Whether the session here that a version would add to was found to be unreadable. */
  isUnreadableHere(version: Version): boolean {
    return this.#locals.get(sessionKey(version.session))?.some((item) => this.#unreadable.has(item)) === true;
  }

  #keysOf({ session }: Stored): string[] {
    const id = this.seen.forkedFrom(session);
    return [sessionKey(session), ...(id ? [sessionKey({ agent: session.agent, id })] : [])];
  }

  #holds(item: Stored, { transcript }: Version): boolean {
    const ours = this.#markOf(item);
    if (ours.records <= transcript.records) return isSameMark(ours, transcript);
    return namesStartWith(this.#namesOf(item), transcript);
  }

  /** Whether one of the versions has all of a session's turns. */
  async #isWithin(item: Stored, versions: Version[]): Promise<boolean> {
    if (versions.length === 0) return false;
    if (!this.seen.markOf(item.session)) {
      // Ctrl-C arrives only between turns of the event loop.
      await setImmediate();
      this.store.signal?.throwIfAborted();
    }
    const ours = this.#markOf(item);
    const tips = versions.length === 1 ? versions : versions.filter(({ isTip }) => isTip);
    if (tips.flatMap(chainOf).some(({ transcript }) => isSameMark(ours, transcript))) return true;
    // It may have stopped between two pushes, having come here by another way.
    const longer = tips.filter(({ transcript }) => transcript.records > ours.records);
    if (longer.length === 0) return false;
    const spool = new Spool();
    try {
      const { assembled } = await this.assembler.assemble(longer, spool);
      const isHeld = this.#reading(item, () => {
        const local = this.#transcriptOf(item, LIVE);
        return !local || [...assembled.values()].some(([log]) => lineageOf(item.adapter, log, local).action === 'keep');
      });
      return isHeld === true;
    } finally {
      spool.close();
    }
  }

  #markOf(item: Stored): LogMark {
    const known = this.seen.markOf(item.session);
    if (known) return known;
    const transcript = markOf(this.#namesOf(item));
    if (!this.#unreadable.has(item)) this.seen.note(item.session, { transcript });
    return transcript;
  }

  #namesOf(item: Stored): string[] {
    if (this.#lastRead?.item !== item) this.#lastRead = { item, names: this.#readNames(item, LIVE) };
    return this.#lastRead.names;
  }

  #readNames(item: Stored, policy: Policy): string[] {
    const names = this.#reading(item, () => {
      const transcript = this.#transcriptOf(item, policy);
      return transcript && namesIn(item.adapter, transcript);
    });
    return names ?? [];
  }

  #transcriptOf({ adapter, session }: Stored, policy: Policy): SessionFile | undefined {
    const transcript = adapter.store.files(this.store.host, session).find(({ name }) => name === TRANSCRIPT);
    return transcript && filtered(adapter, transcript, policy);
  }

  /** Returns undefined if the session cannot be read. It is then named once, and costs no other. */
  #reading<T>(item: Stored, read: () => T): T | undefined {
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
