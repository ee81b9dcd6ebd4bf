import { setImmediate } from 'node:timers/promises';
import { loadAdapter } from '../../agents/index.ts';
import { isFolder, realPath } from '../../base/disk.ts';
import { BusyError, errorMessage, UsageError } from '../../base/errors.ts';
import type { Host, StoreChoice } from '../../base/host.ts';
import { Tally } from '../../base/tally.ts';
import type { Stage } from '../../journal/stage.ts';
import { type Adapter, type LandContext, landingOf, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import type { Item } from '../../session/conversation.ts';
import { commitPlanned, type PlannedChanges, planOnStage, summaryOf } from '../land/operation.ts';
import { landArrivals } from '../land/sessions.ts';
import { maskTexts, shortTitle } from '../masking.ts';
import { hostOf, typedFolder, typedPath } from '../options.ts';
import { withPlan } from '../plan.ts';
import { addsNothing, conversationIn } from './compare.ts';
import { Converter, earlierIn, type Lookup } from './converter.ts';
import { OutFolder } from './out.ts';
import { originIn } from './portable.ts';
import { keepSource, readBack, removalRounds, stateOf } from './removal.ts';
import { findSources, type SourceSession } from './sources.ts';
import type { Conversion, ConvertOptions, ConvertPlan, ConvertReport, ConvertResult, Job } from './types.ts';

export type { Conversion, ConvertOptions, ConvertPlan, ConvertReport, ConvertResult };

/** Continues conversations in another agent. An item that fails is reported, and does not stop the others. */
export function convert(options: ConvertOptions): Promise<ConvertResult> {
  return withPlan(
    () => planConversion(options),
    (plan) => (options.dryRun ? plan.report : plan.commit()),
  );
}

export async function planConversion(options: ConvertOptions): Promise<ConvertPlan> {
  if (options.out !== undefined && (options.move || options.target)) {
    throw new UsageError('--out only writes files, so it goes with neither --move nor --target-root.');
  }
  const target = await loadAdapter(options.to);
  return planOnStage(hostOf(options), options, async (stage, notes) => {
    const conversions = new Conversions(target, stage, options);
    conversions.report.notes.push(...notes);
    await conversions.plan();
    const { report, changesNothing } = conversions;
    return { report, changesNothing, commit: () => conversions.commit(), discard: () => stage.discard() };
  });
}

const STRETCH_MS = 100;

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
    const { dryRun = false, settings = {}, out, withTools } = options;
    this.#target = target;
    this.#options = options;
    this.#host = hostOf(options);
    this.#sourceHost = withStore(this.#host, options.source);
    this.#context = {
      host: withStore(this.#host, options.target),
      stage,
      dryRun,
      settings,
    };
    this.#out = out === undefined ? undefined : new OutFolder(typedPath(this.#host, out), target, this.#context);
    this.#stored = earlierIn(this.#context, target);
    this.#converter = new Converter(target, this.#context, withTools, this.#out?.find ?? this.#stored);
  }

  get changesNothing(): boolean {
    return this.#planned.changes.length === 0 && !this.#jobs.some(({ entry }) => entry.source.removed);
  }

  async plan(): Promise<void> {
    const report = this.report;
    const options = this.#options;
    const target = this.#target;
    const { sources, unread, problems } = await findSources(this.#sourceHost, options, target.name);
    this.#sources = new Map(sources.toReversed().map((each) => [`${each.adapter.label} ${each.session.id}`, each]));
    const titles = maskTexts(
      this.#host,
      sources.map(({ session }) => session.title),
    );
    const total = sources.reduce((sum, { session }) => sum + session.bytes, 0);
    let [done, nextPause] = [0, 0];
    for (const [index, source] of sources.entries()) {
      report.sessions.push(this.#add(source, shortTitle(titles[index])));
      done += source.session.bytes;
      options.onProgress?.({ phase: 'scanning', done, total });
      if (performance.now() > nextPause) {
        // Lets a Ctrl-C through.
        await setImmediate();
        nextPause = performance.now() + STRETCH_MS;
      }
      options.signal?.throwIfAborted();
    }
    for (const { file, detail } of unread) {
      report.sessions.push({ ...this.#blank({ path: file }, ''), status: 'skipped', detail });
    }
    report.notes.push(...problems);
    if (this.#out) this.#planFiles(this.#out);
    else await this.#planLanding();
    const leftOut = new Tally();
    for (const { entry } of this.#jobs) leftOut.addAll(entry.leftOut);
    report.leftOut = leftOut.toJSON();
  }

  #blank(source: Conversion['source'], title: string): Omit<Conversion, 'status'> {
    return { agent: this.#target.name, title, resume: [], source, leftOut: {} };
  }

  #add(source: SourceSession, title: string): Conversion {
    const { adapter, session, file } = source;
    const { dir, move } = this.#options;
    const blank = this.#blank({ id: session.id, agent: adapter.name, path: file }, title);
    try {
      const detail = this.#reasonToSkip(source);
      if (detail) return { ...blank, status: source.isImplied ? 'skipped' : 'failed', detail };
      const state = move ? stateOf(this.#sourceHost, source) : undefined;
      const isPlaced = dir === undefined && session.project !== UNKNOWN_PROJECT;
      const project = isPlaced ? session.project : typedFolder(this.#host, dir ?? '.');
      const files = adapter.store.files(this.#sourceHost, session);
      const converted = this.#converter.convert(
        { ...session, adapter, project, files },
        project === session.project ? '' : project,
      );
      if (!converted)
        return { ...blank, status: source.isImplied ? 'skipped' : 'failed', detail: 'It holds no message.' };
      const { status, arrival, forkedFrom, leftOut } = converted;
      const entry = {
        ...blank,
        status,
        id: arrival.id,
        project: arrival.project,
        forkedFrom,
        leftOut: leftOut.toJSON(),
      };
      if (move) entry.source.removed = true;
      this.#jobs.push({ entry, converted, source, state });
      return entry;
    } catch (error) {
      if (error instanceof BusyError && this.#sources.size === 1) throw error;
      return { ...blank, status: 'failed', detail: errorMessage(error) };
    }
  }

  #reasonToSkip({ adapter, session, file, isImplied }: SourceSession): string | undefined {
    const target = this.#target;
    const sourceHost = this.#sourceHost;
    const context = this.#context;
    if (this.#out) return undefined;
    const [from, to] = [adapter.store.dataDir(sourceHost), target.store.dataDir(context.host)].map(realPath);
    if (adapter === target && !file && from === to) return `It is in ${target.label} already.`;
    if (!isImplied) return undefined;
    // Otherwise each conversion of a whole project would multiply the copies that earlier ones made.
    const read = (): Iterable<Item> => conversationIn(adapter, adapter.store.files(sourceHost, session));
    const [first] = read();
    const named = first?.kind === 'message' ? originIn(first.text) : undefined;
    const origin = named && this.#conversationOf(named.label, named.id);
    if (!origin || !addsNothing(read(), origin)) return undefined;
    return `It is a copy of ${named.label} session ${named.id}, with nothing new.`;
  }

  /** Of a session that is in the target, or on its way there. */
  #conversationOf(label: string, id: string): Iterable<Item> | undefined {
    const source = this.#sources.get(`${label} ${id}`);
    if (source) return conversationIn(source.adapter, source.adapter.store.files(this.#sourceHost, source.session));
    const stored = label === this.#target.label ? this.#stored(id) : undefined;
    return stored && conversationIn(this.#target, stored.files);
  }

  #planFiles(out: OutFolder): void {
    for (const { entry, converted } of this.#jobs) {
      const { arrival, status } = converted;
      if (status !== 'unchanged') this.#planned.changes.push(out.write(arrival));
      entry.path = out.pathOf(arrival.id);
    }
  }

  async #planLanding(): Promise<void> {
    const target = this.#target;
    const context = this.#context;
    const report = this.report;
    const landing = this.#jobs.filter(({ converted }) => converted.status !== 'unchanged');
    const { changes, notes, outcomes, check, precondition } = await landArrivals(
      target,
      landing.map(({ converted }) => converted.arrival),
      context,
    );
    this.#planned = { changes, precondition, checks: check && [check] };
    report.notes.push(...notes);
    landing.forEach(({ entry }, index) => {
      const { pending: detail, error } = outcomes[index];
      if (error && this.#sources.size === 1) throw error;
      if (detail) Object.assign(entry, { status: error ? 'failed' : 'pending', detail });
      if (detail && entry.source.removed) entry.source.removed = false;
    });
    for (const { entry, converted } of this.#jobs) entry.resume = landingOf(target).resumeCommand(converted.arrival.id);
    for (const project of new Set(landing.map(({ converted }) => converted.arrival.project))) {
      if (!isFolder(project))
        report.notes.push(`${project} is not on this machine. --dir attaches to another directory.`);
    }
    if (context.host.store?.root)
      report.notes.push(`${target.label} must be pointed at ${target.store.dataDir(context.host)} to resume.`);
  }

  async commit(): Promise<ConvertResult> {
    const written = this.#jobs.filter(({ entry }) => ['new', 'updated', 'forked'].includes(entry.status));
    const sessions = this.#out
      ? []
      : written.map(({ converted }) => ({ id: converted.arrival.id, agent: this.#target.name }));
    const summary = `${summaryOf(written.map(({ entry }) => entry))} to ${this.#target.label}`;
    let operation = await commitPlanned(
      this.#host,
      { kind: 'convert', summary, sessions },
      this.#planned,
      this.#options,
    );

    const find = earlierIn(this.#context, this.#target);
    const moving = this.#jobs.filter((job) => job.entry.source.removed && readBack(job, this.#target, find));
    for (const { jobs, changes } of removalRounds(moving, { host: this.#sourceHost, stage: this.#context.stage })) {
      const summary = `removed the source of ${summaryOf(jobs.map(({ entry }) => entry))}`;
      const request = { kind: 'convert' as const, summary, sessions: [], continues: operation };
      try {
        operation = (await commitPlanned(this.#host, request, { changes }, this.#options)) ?? operation;
      } catch (error) {
        for (const job of jobs) keepSource(job, error);
      }
    }
    return { ...this.report, operation };
  }
}
