import { groupBy } from '../../../base/collections.ts';
import { BatonError, BusyError } from '../../../base/errors.ts';
import { plural } from '../../../base/text.ts';
import { readPushes } from '../../../carriers/git/catalogue.ts';
import { type Push, sessionKey, type Version } from '../../../carriers/git/history.ts';
import { placeKey, type Whereabouts } from '../../../carriers/git/seen.ts';
import { toBatches } from '../../../jsonl/lines.ts';
import type { ExtraFile } from '../../../session/extras/read.ts';
import { type LandOptions, type LandResult, land } from '../../land/index.ts';
import { commitPlanned, planOnStage, withPlan } from '../../land/operation.ts';
import { readOnlyReason } from '../../land/reconcile.ts';
import type { LandedSession } from '../../land/sessions.ts';
import type { StoredSession } from '../../select.ts';
import { Assembler } from '../assemble.ts';
import { DIFFERENCES, type Lander, landVersions, type VersionLanding } from '../landing.ts';
import type { SyncDifference } from '../status.ts';
import type { Survey } from '../survey.ts';
import { MEMORY } from './documents.ts';
import { documentsOf, sessionsWith, titleDigest } from './look.ts';
import { isNews, Revising, UNSTORED, withDocuments } from './revise.ts';
import { type Current, currentDocuments, ownerOf, readContents } from './revisions.ts';

/** Something that is stored, but cannot land yet. */
export interface Wait {
  key: string;
  /** The project that is not here yet. Without one, it is tried again by the next sync. */
  project?: Whereabouts;
  reason?: string;
}

/** Lands what the machine's sync store has for some sessions, and for memory. */
export class Receiving {
  readonly received: SyncDifference[] = [];
  /** Sessions that were deleted here, and have gone on elsewhere. */
  readonly deleted: SyncDifference[] = [];
  readonly waits: Wait[] = [];
  /** Whether edits were merged into something that the sync store lacks. */
  hasMerged = false;
  readonly #survey: Survey;
  readonly #options: LandOptions;
  #documents: Current[] = [];
  /** The keys of the documents whose files were here before anything landed. */
  readonly #present = new Set<string>();
  #operation?: string;

  constructor(survey: Survey, options: LandOptions) {
    this.#survey = survey;
    this.#options = options;
  }

  async readDocuments(pushes: Push[], keys: ReadonlySet<string>): Promise<void> {
    const { store, assembler, seen, problems, own } = this.#survey;
    const current = currentDocuments(store.host, assembler, pushes, ({ kind, agent, session }) =>
      session === undefined ? kind === 'memory' && keys.has(MEMORY) : keys.has(sessionKey({ agent, id: session })),
    );
    const wanted = current.filter((document) => {
      const project = document.place?.waitsFor;
      if (project) this.waits.push({ key: MEMORY, project });
      return document.kind !== 'memory' || (!project && isNews(seen, document));
    });
    this.#documents = await readContents(store, assembler, wanted, problems);
    const owners = new Set(this.#documents.map(ownerOf));
    for (const item of own.filter(({ session }) => owners.has(sessionKey(session))))
      for (const { name } of documentsOf(store.host, item)) this.#present.add(`${sessionKey(item.session)} ${name}`);
  }

  get overlay(): ReturnType<typeof withDocuments> {
    return withDocuments(this.#documents);
  }

  /** Lands the versions that this machine lacks, where it has their projects and has not deleted them. */
  async landSessions(keys: ReadonlySet<string>): Promise<LandedSession[]> {
    const survey = this.#survey;
    const tips = survey.versions.filter(({ isTip, session }) => isTip && keys.has(sessionKey(session)));
    for (const version of tips) {
      const mark = survey.lastMarkOf(version);
      if (survey.isDeletedHere(version) && mark && mark.records < version.transcript.records)
        this.deleted.push(this.#describe(version, 'grown'));
    }
    const incoming = (await survey.incoming(tips)).filter(({ version }) => this.#canLand(version));
    if (this.#options.dryRun) {
      this.received.push(...incoming.map(({ version, difference }) => this.#describe(version, difference)));
      return [];
    }
    // Only a landing knows where a session's new file belongs.
    const lacking = new Set(this.#documents.filter((document) => this.#isLacking(document)).map(ownerOf));
    const completing = tips.filter((version) => lacking.has(sessionKey(version.session)) && survey.holderOf(version));
    const versions = [...incoming.map(({ version }) => version), ...completing];
    let landed: LandedSession[] = [];
    for (const group of groupBy(versions, ({ session }) => session.agent).values())
      landed = landed.concat(await this.#landForAgent(group));
    return landed;
  }

  /** Brings memory, and the titles, plans and tasks of the sessions here, up to date. */
  async reviseDocuments(landed: LandedSession[], continues = this.#operation): Promise<void> {
    const { store, seen, problems } = this.#survey;
    const { host } = store;
    const { dryRun, operation = 'restore' } = this.#options;
    const ids = new Set([...this.#documents.flatMap(({ session }) => session ?? []), ...landed.map(({ id }) => id)]);
    if (ids.size + this.#documents.length === 0) return;
    const makePlan = () =>
      planOnStage(host, { dryRun }, async (stage) => {
        const here = ids.size > 0 ? await sessionsWith(host, seen, ids) : [];
        return { here, revising: this.#plan(new Revising(host, seen, stage), here), discard: () => stage.discard() };
      });
    await withPlan(makePlan, async ({ here, revising }) => {
      const revised = [...revising.revised];
      for (const { adapter, session, name, kind, key } of revised)
        this.received.push({
          id: session ?? name,
          agent: adapter.name,
          title: kind === 'title' ? 'title' : name,
          status: 'revised',
          path: revising.noting.get(key)?.path,
        });
      if (dryRun) return;
      const sessions = revised.flatMap(({ adapter, session }) => (session ? { agent: adapter.name, id: session } : []));
      const request = { kind: operation, summary: plural(revised.length, 'revision'), sessions, continues };
      await commitPlanned(host, request, { changes: revising.changes }, this.#options);
      for (const [key, note] of revising.noting) seen.noteDocument(key, note);
      this.hasMerged = [...revising.noting.values()].some(({ digest }) => digest === UNSTORED);
      problems.push(...revising.notes);
      const touched = new Set(
        [...landed.filter(({ status }) => status !== 'pending'), ...sessions].map(({ id }) => id),
      );
      const now = revised.some(({ session }) => session) ? await sessionsWith(host, seen, touched) : here;
      // A title that has come from elsewhere is not this machine's edit.
      for (const { session } of now)
        if (touched.has(session.id)) seen.amend(placeKey(session), { title: titleDigest(session) });
    });
  }

  #plan(revising: Revising, here: StoredSession[]): Revising {
    const { host } = this.#survey.store;
    const locals = new Map(here.map((item) => [sessionKey(item.session), item]));
    const waiting = new Set(this.waits.map(({ key }) => key));
    for (const document of this.#documents) {
      const key = ownerOf(document);
      const item = locals.get(key);
      if (document.kind === 'memory') revising.memory(document);
      if (!item || waiting.has(key)) continue;
      if (item.adapter.upkeep?.isOpen(host, item.session)) {
        if (isNews(this.#survey.seen, document)) this.waits.push({ key, reason: `${item.adapter.label} has it open.` });
      } else if (document.kind === 'title') revising.title(document, item);
      else if (this.#options.dryRun && this.#isLacking(document)) revising.revised.add(document);
      else revising.side(document, item, !this.#present.has(document.key));
    }
    return revising;
  }

  #isLacking(document: Current): boolean {
    const { kind, key, contents } = document;
    return kind === 'side' && contents.length > 0 && !this.#present.has(key) && isNews(this.#survey.seen, document);
  }

  #canLand(version: Version): boolean {
    const survey = this.#survey;
    const key = sessionKey(version.session);
    const adapter = survey.assembler.adapterOf(version);
    const { waitsFor } = survey.assembler.places.of(version.push, version.session.project);
    if (!adapter) this.waits.push({ key, reason: 'This baton does not know its agent.' });
    else if (!adapter.landing) {
      // It does not wait, since no later sync could land it.
      const note = readOnlyReason(survey.store.host, adapter, 'Run: baton sync restore --machine --all');
      if (!survey.problems.includes(note)) survey.problems.push(note);
    } else if (survey.isUnreadableHere(version)) this.waits.push({ key, reason: 'It cannot be read here.' });
    else if (waitsFor && survey.localsOf(version).length === 0) this.waits.push({ key, project: waitsFor });
    else return true;
    return false;
  }

  /** One agent that cannot take its sessions costs no other. */
  async #landForAgent(versions: Version[]): Promise<LandedSession[]> {
    const options = { ...this.#options, overlay: this.overlay, isUnnamed: true, notes: this.#survey.problems };
    try {
      const { sessions, operation } = await landVersions(this.#survey, versions, options, land);
      this.#operation = operation ?? this.#operation;
      for (const { id, agent, title, project, status, forkedFrom = id, detail } of sessions) {
        if (status === 'pending') this.waits.push({ key: sessionKey({ agent, id: forkedFrom }), reason: detail });
        else if (status !== 'unchanged') this.received.push({ id, agent, title, project, status: DIFFERENCES[status] });
      }
      return sessions;
    } catch (error) {
      if (!(error instanceof BatonError)) throw error;
      if (!(error instanceof BusyError)) this.#survey.problems.push(error.message);
      for (const { session } of versions) this.waits.push({ key: sessionKey(session), reason: error.message });
      return [];
    }
  }

  #describe(version: Version, status: SyncDifference['status']): SyncDifference {
    const { id, agent } = version.session;
    const { assembler } = this.#survey;
    return { id, agent, title: assembler.titleOf(version), project: assembler.projectOf(version), status };
  }
}

/** The stored settings, hooks and skills: of each file, the newest that another machine has stored, or else this one. */
export async function storedSetup({ store, seen, problems }: Survey, agent?: string): Promise<ExtraFile[]> {
  const pushes = await readPushes(store, ['"kind":"setup"']);
  const assembler = await Assembler.for(store, pushes);
  const documents = currentDocuments(
    store.host,
    assembler,
    pushes,
    (stored) => stored.kind === 'setup' && stored.agent === (agent ?? stored.agent),
  ).filter(({ place }) => !place?.waitsFor);
  for (const document of documents) {
    const own = seen.documents.get(document.key)?.revisions ?? [];
    document.heads = [document.heads.find(({ stored }) => !own.includes(stored.revision)) ?? document.heads[0]];
  }
  return (await readContents(store, assembler, documents, problems)).map(
    ({ adapter, name, place, heads: [{ stored }], contents }) => {
      const { executable } = stored;
      // Landing asks the adapter what kind of file it is.
      return {
        kind: 'commands',
        adapter,
        name,
        project: place?.path,
        executable,
        read: () => toBatches(contents, name),
      };
    },
  );
}

/** Lands versions with their plans, tasks and titles as they are now. `withMemory` also lands all memory. */
export async function landWithDocuments(
  survey: Survey,
  versions: Version[],
  options: VersionLanding & { withMemory?: boolean },
  lander: Lander,
): Promise<LandResult> {
  const keys = new Set([
    ...versions.map(({ session }) => sessionKey(session)),
    ...(options.withMemory ? [MEMORY] : []),
  ]);
  const receiving = new Receiving(survey, options);
  await receiving.readDocuments(await readPushes(survey.store), keys);
  const result = await landVersions(survey, versions, { ...options, overlay: receiving.overlay }, lander);
  if (options.dryRun) return result;
  await receiving.reviseDocuments(result.sessions, result.operation);
  survey.seen.save();
  return result;
}
