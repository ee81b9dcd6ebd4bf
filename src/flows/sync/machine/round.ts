import { groupBy } from '../../../base/collections.ts';
import { forgottenIn, pushesSince, readPushes } from '../../../carriers/git/catalogue.ts';
import { hasUnsent, shownRemote, tryPull, UnreachableError, upload } from '../../../carriers/git/exchange.ts';
import { link, type Push, sessionKey } from '../../../carriers/git/history.ts';
import { isMachine } from '../../../carriers/git/project.ts';
import { pruneForgotten } from '../../../carriers/git/rebase.ts';
import { placeKey, Seen } from '../../../carriers/git/seen.ts';
import type { SyncStore } from '../../../carriers/git/store.ts';
import { recover } from '../../../journal/index.ts';
import type { LandOptions } from '../../land/index.ts';
import { Assembler } from '../assemble.ts';
import { MachinePlaces } from '../places.ts';
import type { SyncResult, SyncWait } from '../run.ts';
import { Survey } from '../survey.ts';
import { EditFinder, MEMORY, storeDocuments } from './documents.ts';
import { type Changed, idIn, lookAround, settle } from './look.ts';
import type { Wait } from './receive.ts';

export interface RoundOptions extends Pick<LandOptions, 'dryRun' | 'settings' | 'signal' | 'onProgress'> {
  /** @internal */
  operation?: LandOptions['operation'];
  offline?: boolean;
  /** Lands nothing. */
  onlySends?: boolean;
}

/**
 * Fetches, stores what has changed here, lands what has changed elsewhere, and sends. Storing comes before landing, so
 * that nothing here is replaced before the sync store has it. It must run under the sync store's lock.
 */
export class Round {
  readonly #store: SyncStore;
  readonly #options: RoundOptions;
  readonly #seen: Seen;
  readonly #result: SyncResult;
  #hasMerged = false;

  constructor(store: SyncStore, options: RoundOptions) {
    this.#store = store;
    this.#options = options;
    this.#seen = new Seen(store);
    this.#result = emptyResult(store);
  }

  /** How many sessions this machine has stored or landed. */
  get known(): number {
    return this.#seen.sightings.size;
  }

  async run(): Promise<SyncResult> {
    const [store, result] = [this.#store, this.#result];
    const { dryRun, offline } = this.#options;
    if (!offline) Object.assign(result, await tryPull(store));
    await pruneForgotten(store);
    if (!dryRun) await recover(store.host);
    try {
      await this.#exchange();
      // A merge that waited for the next round would meet the other machines' merges, and so on for ever.
      if (this.#hasMerged) await this.#exchange();
    } finally {
      if (!dryRun) this.#seen.save();
    }
    result.unsent = await hasUnsent(store);
    if (result.unsent && !dryRun && !offline && !result.offline) await this.#upload();
    return result;
  }

  async #exchange(): Promise<void> {
    const [store, seen] = [this.#store, this.#seen];
    const { dryRun, onlySends } = this.#options;
    const { head = '' } = await store.repository.tips();
    const { keys, waits } = onlySends ? { keys: new Set<string>(), waits: [] } : await this.#due(head);
    const arrived = new Set([...keys].map(idIn));
    const look = await lookAround(store.host, seen, new Set([...arrived, ...seen.forksOf(arrived)]));
    this.#result.notes = look.problems = this.#result.notes.concat(look.problems);
    const forgotten = look.changed.length > 0 ? await forgottenIn(store) : new Set<string>();
    const isKept = ({ session }: Changed): boolean =>
      [session.id, seen.forkedFrom(session) ?? ''].every((id) => !forgotten.has(sessionKey({ ...session, id })));
    const changed = look.changed.filter(isKept);
    for (const { session, settling } of look.changed.filter((item) => !isKept(item))) settle(seen, session, settling);

    const origins = changed.flatMap(({ session }) => seen.forkedFrom(session) ?? []);
    const ids = new Set([...arrived, ...origins, ...changed.map(({ session }) => session.id)]);
    const words = [...ids].map((id) => JSON.stringify(id));
    const pushes = ids.size > 0 ? await readPushes(store, words) : [];
    const versions = link(pushes, ({ id }) => ids.has(id));
    const assembler = await Assembler.for(store, pushes);
    const survey = new Survey(store, { versions, workTrees: [], assembler, seen }, look);

    const hasStored = await this.#send(survey, changed);
    if (keys.size > 0)
      waits.push(...(await this.#receive(survey, keys, hasStored ? await readPushes(store, words) : pushes)));
    this.#result.waiting = summarise(waits);
    if (dryRun || onlySends) return;
    const commit = hasStored ? (await store.repository.tips()).head : head;
    const distinct = new Map(waits.map(({ key, project }) => [JSON.stringify([key, project]), { key, project }]));
    seen.standing = { commit, waiting: [...distinct.values()] };
  }

  /** What has arrived since the last round or has stopped waiting, and what goes on waiting for its project. */
  async #due(head: string): Promise<{ keys: Set<string>; waits: Wait[] }> {
    const { commit, waiting } = this.#seen.standing;
    const places = new MachinePlaces(this.#store.host);
    const pushes = await pushesSince(this.#store, commit, head);
    const keys = new Set(pushes.flatMap(keysIn));
    for (const { key, project } of waiting) if (!project || places.find(project)) keys.add(key);
    return { keys, waits: waiting.filter(({ key }) => !keys.has(key)) };
  }

  /** Returns whether anything was stored. */
  async #send(survey: Survey, changed: Changed[]): Promise<boolean> {
    const [store, seen, result] = [this.#store, this.#seen, this.#result];
    const isChanged = new Set(changed.map(({ session }) => session));
    const outgoing = await survey.outgoing(({ session }) => isChanged.has(session));
    const finder = new EditFinder(store.host, seen, result.notes);
    finder.inSessions(changed);
    await finder.besideSessions(changed);
    const { edited } = finder;
    let stored = new Set(outgoing.map(({ session }) => placeKey(session)));
    if (!this.#options.dryRun) {
      // Documents go first, so that no machine lands a session without them.
      result.bytes += await storeDocuments(store, seen, edited, result.notes);
      const unstored = new Set(stored);
      if (outgoing.length > 0) {
        const done = await (await import('../growth.ts')).storeSessions(survey, outgoing, this.#options);
        stored = done.stored;
        result.bytes += done.bytes;
      }
      for (const item of changed) {
        const key = placeKey(item.session);
        if (!survey.isUnreadable(item) && (stored.has(key) || !unstored.has(key)))
          settle(seen, item.session, item.settling);
      }
    }
    for (const { session, difference: status } of outgoing.filter((each) => stored.has(placeKey(each.session))))
      result.sent.push({
        id: session.id,
        agent: session.agent,
        title: session.title,
        project: session.project,
        status,
      });
    const whole = new Set(result.sent.flatMap(({ id, status }) => (status === 'new' ? id : [])));
    for (const { adapter, session, name, path } of edited.filter(({ session = '' }) => !whole.has(session)))
      result.sent.push({ id: session ?? name, agent: adapter.name, title: name, status: 'revised', path });
    return edited.length + stored.size > 0;
  }

  async #receive(survey: Survey, keys: Set<string>, pushes: Push[]): Promise<Wait[]> {
    const { Receiving } = await import('./receive.ts');
    const receiving = new Receiving(survey, this.#options);
    await receiving.readDocuments(pushes, keys);
    await receiving.reviseDocuments(await receiving.landSessions(keys));
    this.#result.received = this.#result.received.concat(receiving.received);
    this.#result.deleted.push(...receiving.deleted);
    this.#hasMerged = receiving.hasMerged;
    return receiving.waits;
  }

  async #upload(): Promise<void> {
    try {
      await upload(this.#store);
      this.#result.unsent = false;
    } catch (error) {
      if (!(error instanceof UnreachableError)) throw error;
      this.#result.offline = error.message;
    }
    await pruneForgotten(this.#store);
  }
}

export function emptyResult(store: SyncStore): SyncResult {
  const news = { received: [], sent: [], waiting: [], deleted: [], bytes: 0, fetched: 0, unsent: false, notes: [] };
  return { form: isMachine(store) ? 'machine' : 'project', remote: shownRemote(store), ...news };
}

function keysIn({ sessions, documents = [] }: Push): string[] {
  const owners = documents.flatMap(({ kind, agent, session }) =>
    session === undefined ? (kind === 'memory' ? MEMORY : []) : sessionKey({ agent, id: session }),
  );
  return [...sessions.flatMap((session) => (session.isForgotten ? [] : sessionKey(session))), ...owners];
}

function summarise(waits: Wait[]): SyncWait[] {
  const groups = groupBy(waits, ({ project, reason }) => (project ? (project.remote ?? project.path) : `${reason}`));
  return [...groups].map(([cause, group]) => ({
    ...(group[0].project ? { project: cause } : { reason: cause }),
    sessions: [...new Set(group.flatMap(({ key }) => (key === MEMORY ? [] : idIn(key))))],
  }));
}
