import { loadAdapter, targetName } from '../../agents/index.ts';
import { Tally } from '../../base/collections.ts';
import { isFolder, realPath } from '../../base/disk.ts';
import { BusyError, errorMessage, UsageError } from '../../base/errors.ts';
import { type Host, type StoreChoice, typedPath } from '../../base/host.ts';
import type { Stage } from '../../journal/stage.ts';
import { type Adapter, isUnknownProject, type LandContext } from '../../session/adapter.ts';
import { choosesTurns, excerptOf, type SessionWithFiles } from '../excerpt.ts';
import { commitPlanned, type PlannedChanges, planOnStage, summaryOf, withPlan } from '../land/operation.ts';
import { planIncoming } from '../land/sessions.ts';
import { withShownTitles } from '../masking.ts';
import { hostOf, typedFolder } from '../options.ts';
import { shareable } from '../pack/choosing.ts';
import { addsNothing, type Lookup, lookupIn } from './continuation.ts';
import { Converter } from './converter.ts';
import { isNeutral, neutral } from './neutral/index.ts';
import type { Origin } from './notice.ts';
import { OutFolder } from './out.ts';
import { keepSource, readBack, removalRounds, stateOf } from './removal.ts';
import { findSources, type SourceSession } from './sources.ts';
import { type Outline, outlineIn, ownSteps } from './staging.ts';
import type { Conversion, ConvertOptions, ConvertPlan, ConvertReport, ConvertResult, Job } from './types.ts';

export type { Conversion, ConvertOptions, ConvertPlan, ConvertReport, ConvertResult };

/** Continues conversations in another agent. An item that fails is reported, and does not stop the others. */
export function convert(options: ConvertOptions): Promise<ConvertResult> {
  return withPlan(
    () => planConversion(options),
    (plan) => (options.dryRun ? plan.report : plan.commit()),
  );
}

export async function planConversion(given: ConvertOptions): Promise<ConvertPlan> {
  const isToFile = isNeutral(given.to);
  const options = isToFile ? { ...given, out: given.out ?? '.' } : given;
  if (options.out !== undefined && (options.move || options.target)) {
    throw new UsageError(
      `${isToFile ? '--to json' : '--out'} only writes files, so it goes with neither --move nor --target-root.`,
    );
  }
  const target = isToFile ? neutral : await loadAdapter(targetName(options.to));
  return planOnStage(hostOf(options), options, async (stage, notes) => {
    const conversions = new Conversions(target, stage, options);
    conversions.report.notes.push(...notes);
    await conversions.plan();
    const { report, changesNothing } = conversions;
    return { report, changesNothing, commit: () => conversions.commit(), discard: () => stage.discard() };
  });
}

const ONLY_UNMASKED_COPY =
  'It holds secrets, and --move would delete their only unmasked copy. Add --no-redact to keep them, or leave out --move.';

function withStore(host: Host, store: StoreChoice | undefined): Host {
  if (!store) return host;
  const paths = Object.entries(store).flatMap(([key, typed]) => (typed ? [[key, typedPath(host, typed)]] : []));
  return { ...host, store: Object.fromEntries(paths) };
}

/** The sessions of one `convert`, from planning to commit. */
class Conversions {
  readonly report: ConvertReport = { sessions: [], leftOut: {}, notes: [] };
  readonly #target: Adapter;
  readonly #options: ConvertOptions;
  readonly #host: Host;
  readonly #sourceHost: Host;
  readonly #context: LandContext;
  readonly #out?: OutFolder;
  readonly #stored: Lookup;
  readonly #converter: Converter;
  readonly #jobs: Job[] = [];
  /** By their agent's label and their id. */
  #sources = new Map<string, SourceSession>();
  #planned: PlannedChanges = { changes: [] };

  constructor(target: Adapter, stage: Stage, options: ConvertOptions) {
    const { dryRun = false, settings = {}, out } = options;
    this.#target = target;
    this.#options = options;
    this.#host = hostOf(options);
    this.#sourceHost = withStore(this.#host, options.source);
    this.#context = { host: withStore(this.#host, options.target), stage, dryRun, settings };
    this.#out = out === undefined ? undefined : new OutFolder(typedPath(this.#host, out), target);
    this.#stored = lookupIn(this.#context.host, target);
    this.#converter = new Converter(this.#out?.adapter ?? target, this.#context, options, this.#host);
  }

  get changesNothing(): boolean {
    return this.#planned.changes.length === 0 && !this.#jobs.some(({ entry }) => entry.source.removed);
  }

  async plan(): Promise<void> {
    const report = this.report;
    const options = this.#options;
    const target = this.#target;
    const { sources, unread, problems } = await findSources(this.#sourceHost, options, target.name);
    if ((choosesTurns(options, sources.length) || options.this) && options.move)
      throw new UsageError('--move removes a whole session, so it goes with neither chosen turns nor --this.');
    this.#sources = new Map(sources.toReversed().map((each) => [`${each.adapter.label} ${each.session.id}`, each]));
    const shown = await withShownTitles(
      this.#host,
      sources.map(({ session }) => session),
    );
    const total = sources.reduce((sum, { session }) => sum + session.bytes, 0);
    let done = 0;
    for (const [index, source] of sources.entries()) {
      report.sessions.push(await this.#add(source, shown[index].title));
      done += source.session.bytes;
      options.onProgress?.({ phase: 'scanning', done, total });
      options.signal?.throwIfAborted();
    }
    for (const { file, detail } of unread) {
      report.sessions.push({ ...this.#blank({ path: file }, ''), status: 'skipped', detail });
    }
    report.notes.push(...problems);
    await this.#planLanding();
    const leftOut = new Tally();
    for (const { entry } of this.#jobs) leftOut.addAll(entry.leftOut);
    report.leftOut = leftOut.toJSON();
  }

  #blank(source: Conversion['source'], title: string): Omit<Conversion, 'status'> {
    return { agent: this.#target.name, title, resume: [], source, leftOut: {} };
  }

  async #add(source: SourceSession, title: string): Promise<Conversion> {
    const { adapter, session, file } = source;
    const { dir, move } = this.#options;
    const blank = this.#blank({ id: session.id, agent: adapter.name, path: file }, title);
    try {
      const detail = this.#reasonToSkip(source);
      if (detail) return { ...blank, status: source.isImplied ? 'skipped' : 'failed', detail };
      const state = move ? stateOf(this.#sourceHost, source) : undefined;
      const isPlaced = dir === undefined && !isUnknownProject(session.project);
      const project = isPlaced ? session.project : typedFolder(this.#host, dir ?? '.');
      const leftOut = new Tally();
      const { files, excerpt, session: going } = this.#chosenOf(source, leftOut);
      const variant = [project === session.project ? '' : project, excerpt && going.id].join('');
      const converted = await this.#converter.convert(
        { ...session, title: going.title, adapter, project, files, variant },
        leftOut,
        this.#options.signal,
      );
      if (!converted)
        return { ...blank, status: source.isImplied ? 'skipped' : 'failed', detail: 'It holds no message.' };
      if (excerpt) converted.incoming.news = { excerpt };
      const masked = converted.masked.toJSON();
      if (move && Object.keys(masked).length > 0) return { ...blank, status: 'failed', detail: ONLY_UNMASKED_COPY };
      const entry: Conversion = { ...blank, status: 'new', leftOut: leftOut.toJSON(), size: converted.size, masked };
      if (move) entry.source.removed = true;
      this.#jobs.push({ entry, converted, source, state });
      return entry;
    } catch (error) {
      if ((error instanceof BusyError || error instanceof UsageError) && this.#sources.size === 1) throw error;
      return { ...blank, status: 'failed', detail: errorMessage(error) };
    }
  }

  #chosenOf(source: SourceSession, leftOut: Tally): SessionWithFiles {
    const { adapter, session } = source;
    const options = this.#options;
    const isExcerpt = choosesTurns(options);
    if (!isExcerpt && !options.this) return { session, files: adapter.store.files(this.#sourceHost, session) };
    const whole = shareable(this.#sourceHost, source, options, leftOut);
    return isExcerpt ? excerptOf(adapter, whole, options, leftOut) : whole;
  }

  #reasonToSkip({ adapter, session, file, isImplied }: SourceSession): string | undefined {
    if (this.#out) return undefined;
    const target = this.#target;
    const sourceHost = this.#sourceHost;
    const [from, to] = [adapter.store.dataDir(sourceHost), target.store.dataDir(this.#context.host)].map(realPath);
    if (adapter === target && !file && from === to) return `It is in ${target.label} already.`;
    if (!isImplied) return undefined;
    // Otherwise each conversion of a whole project would multiply the copies that earlier ones made.
    const origins: Origin[] = [];
    const files = adapter.store.files(sourceHost, session);
    const [first] = ownSteps(adapter, files, origins);
    const [named] = first ? origins : [];
    const origin = named && this.#outlineOf(named);
    if (!origin || !addsNothing(outlineIn(adapter, files), origin)) return undefined;
    return `It is a copy of ${named.label} session ${named.id}, with nothing new.`;
  }

  /** Of a session that is in the target, or on its way there. */
  #outlineOf({ label, id }: Origin): Outline[] | undefined {
    const source = this.#sources.get(`${label} ${id}`);
    if (source) return outlineIn(source.adapter, source.adapter.store.files(this.#sourceHost, source.session));
    const stored = label === this.#target.label ? this.#stored(id) : undefined;
    return stored && outlineIn(this.#target, stored.files);
  }

  async #planLanding(): Promise<void> {
    const target = this.#target;
    const context = this.#context;
    const out = this.#out;
    const { notes } = this.report;
    const incoming = this.#jobs.map(({ converted }) => converted.incoming);
    const plan = await planIncoming(incoming, context, { isSealed: out !== undefined });
    if (plan.errors.length > 0 && this.#sources.size === 1) throw plan.errors[0];
    this.#planned = plan;
    notes.push(...plan.notes);
    for (const [index, { id, project, status, resume, forkedFrom, detail, cause }] of plan.sessions.entries()) {
      const { entry } = this.#jobs[index];
      Object.assign(entry, { id, project, forkedFrom, detail, status: cause ? 'failed' : status });
      Object.assign(entry, out ? { path: out.pathOf(id) } : { resume });
      if (detail && entry.source.removed) entry.source.removed = false;
    }
    if (out) return;
    const changed = plan.sessions.filter(({ status }) => status !== 'unchanged');
    for (const project of new Set(changed.map(({ project }) => project))) {
      if (!isFolder(project)) notes.push(`${project} is not on this machine. --dir attaches to another directory.`);
    }
    if (context.host.store?.root)
      notes.push(`${target.label} must be pointed at ${target.store.dataDir(context.host)} to resume.`);
  }

  async commit(): Promise<ConvertResult> {
    const written = this.#jobs.filter(({ entry }) => ['new', 'updated', 'forked'].includes(entry.status));
    const sessions = this.#out
      ? []
      : written.map(({ entry }) => ({ id: entry.id as string, agent: this.#target.name }));
    const summary = `${summaryOf(written.map(({ entry }) => entry))} to ${this.#target.label}`;
    const request = { kind: 'convert' as const, summary, sessions };
    let operation = await commitPlanned(this.#host, request, this.#planned, this.#options);

    const find = lookupIn(this.#context.host, this.#target);
    const moving = this.#jobs.filter((job) => job.entry.source.removed && readBack(job, this.#target, find));
    for (const { jobs, changes } of removalRounds(moving, { host: this.#sourceHost, stage: this.#context.stage })) {
      const summary = `removed the source of ${summaryOf(jobs.map(({ entry }) => entry))}`;
      const removal = { ...request, summary, sessions: [], continues: operation };
      try {
        operation = (await commitPlanned(this.#host, removal, { changes }, this.#options)) ?? operation;
      } catch (error) {
        for (const job of jobs) keepSource(job, error);
      }
    }
    return { ...this.report, operation };
  }
}
