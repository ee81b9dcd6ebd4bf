import { join } from 'node:path';
import { UsageError } from '../../base/errors.ts';
import type { Host } from '../../base/host.ts';
import { parseSettings } from '../../base/settings/documents.ts';
import type { Change, RowChange } from '../../journal/changes.ts';
import { type Stage, stampOf } from '../../journal/stage.ts';
import { LINE_FEED } from '../../jsonl/lines.ts';
import type { Address, Arrival, ArrivalChanges, LandContext, SessionFile } from '../../session/adapter.ts';
import { isNewer } from '../../session/drift.ts';
import { Drafts } from '../../session/extras/drafts.ts';
import { chain, createOrReplace, isCutShort, timesOf } from '../../session/stores/landing.ts';
import { changeRows } from '../../session/stores/tables.ts';
import { aboutOf, type Receiver, subagentIdIn, type Thread, threadsOf } from './arrival.ts';
import { Catalog, unlessUnreadable } from './catalog.ts';
import {
  databasesOf,
  deleteThread,
  forgetProjections,
  indexStored,
  insertThread,
  requireKnownIndex,
  SCAN_AGAIN,
  type Schema,
  touchThread,
} from './database.ts';
import { asLegacy, completed, newRecords } from './extend.ts';
import {
  ARCHIVE,
  activePath,
  CONFIG,
  configuredProvider,
  dataDir,
  hasProvider,
  NAMES,
  type Rollout,
  rolloutName,
  subagentOf,
} from './layout.ts';
import { installedVersion, stageFirstIndex } from './program.ts';
import { type Header, isEarly, readHeader, readOpening, readRollout, readStart } from './rollout.ts';

/** Collects what all the sessions change in the files that they share. */
interface Plan extends Receiver {
  stage: Stage;
  /** Absent until Codex first starts, when it indexes every rollout itself. */
  schema?: Schema;
  rows: RowChange[];
  names: string[];
  /** Rollouts that are written from their start, so that a projection of them would be wrong. */
  rewritten: string[];
  /** The version of the Codex here, if that may not read a paginated rollout. */
  oldVersion?: string;
}

/** The oldest that was seen to read them. 0.144.6 cannot resume one, and 0.142.5 shows it empty. */
const READS_PAGINATED = '0.177.0';

export function land(arrivals: Arrival[], context: LandContext): ArrivalChanges {
  const { host, stage, dryRun } = context;
  const databases = databasesOf(host);
  let schema = requireKnownIndex(databases.index);
  const receiver = receiverOf(Catalog.withIndex(host), arrivals, context);
  const isUnchosen = (receiver.provider ?? receiver.model ?? configuredProvider(receiver.config)) === undefined;
  const isUnused = schema?.scanStatus === 'complete' && receiver.catalog.rollouts.size === 0;
  receiver.leavesProvider = isUnchosen && (!schema || schema.scanStatus === 'pending' || isUnused);
  const { catalog, config, provider, model, notes } = receiver;
  if (provider !== undefined && !hasProvider(config, provider)) {
    const path = join(catalog.root, CONFIG);
    throw new UsageError(`Codex has no provider "${provider}". Define it under [model_providers] in ${path} first.`);
  }
  const needsIndex = !schema && !dryRun && arrivals.some((each) => !each.local && (model ?? aboutOf(each).name));
  const rescan = catalog.rollouts.size > 0 || receiver.leavesProvider;
  const firstIndex = needsIndex ? stageFirstIndex(host, databases.index, stage, rescan) : undefined;
  if (firstIndex) schema = requireKnownIndex(firstIndex);
  else if (needsIndex)
    notes.add('Codex has never run here, so it will list threads by their first prompt and not by name.');
  // Its first scan clears the model.
  if (needsIndex && model && (!firstIndex || rescan))
    notes.add(`Codex has no index yet, so resume with "--model ${model}".`);

  const version = installedVersion(context);
  const oldVersion = version && isNewer(READS_PAGINATED, version) ? version : undefined;
  const plan: Plan = { ...receiver, oldVersion, stage, schema, rows: [], names: [], rewritten: [] };
  const times = timesOf(arrivals);
  const sessions = arrivals.map((each, index) => landSession(each, times[index], plan));

  if (receiver.leavesProvider && isUnused && plan.rows.length > 0) plan.rows.push(SCAN_AGAIN);
  const changes: Change[] = [
    ...changeRows(databases.index, plan.rows, stage),
    ...changeRows(databases.projection, forgetProjections(databases, plan.rewritten), stage),
  ];
  if (firstIndex) changes.unshift({ kind: 'create', path: databases.index, staged: firstIndex });
  if (plan.names.length > 0)
    changes.push({ kind: 'append', path: join(catalog.root, NAMES), staged: stage.write(plan.names.join('')) });
  return { sessions, changes, notes: [...notes] };
}

/** Named and headed as Codex would have it, so that it can be dropped into a home. */
export function exportRollout(arrival: Arrival, context: LandContext): SessionFile {
  const receiver = receiverOf(new Catalog(dataDir(context.host), []), [], context);
  const [{ id, file, updatedAt }] = threadsOf(arrival, arrival.updatedAt, receiver);
  return { ...file, name: rolloutName(id, readHeader(file.read())?.createdAt ?? updatedAt) };
}

function receiverOf(catalog: Catalog, arrivals: Arrival[], context: LandContext): Receiver {
  const { settings, drafts = new Drafts() } = context;
  const path = join(catalog.root, CONFIG);
  const config = unlessUnreadable(() => parseSettings(drafts.read(path)?.toString() ?? '', path)) ?? {};
  const { provider, model } = settings;
  return { catalog, config, provider, model, taken: new Set(arrivals.map(({ id }) => id)), notes: new Set() };
}

function landSession(arrival: Arrival, updatedAt: number, plan: Plan): ArrivalChanges['sessions'][number] {
  const { catalog } = plan;
  const twin = catalog.live(arrival.id);
  const isLegacy = plan.oldVersion !== undefined && !(twin && catalog.header(twin)?.isPaginated);
  const threads = threadsOf(arrival, updatedAt, plan).map((thread) =>
    isLegacy ? { ...thread, file: asLegacy(thread.file), inert: thread.inert && asLegacy(thread.inert) } : thread,
  );
  if (isLegacy && !twin)
    plan.notes.add(`Codex ${plan.oldVersion} is older than the one tested, so threads land in its older form.`);
  if (plan.oldVersion && !isLegacy && !isNewer(plan.oldVersion, '0.144.6'))
    return {
      changes: [],
      pending: `Codex ${plan.oldVersion} cannot read its copy of this thread. Upgrade Codex first.`,
    };
  if (twin && !(arrival.local && catalog.header(twin)) && !(threads[0] && isCutShort(twin.path, threads[0].file))) {
    const pending = `${twin.path} has the same id, and is damaged or a subagent's. Move it away first.`;
    return { changes: [], pending };
  }
  const changes = threads.flatMap((thread) => {
    const local = catalog.live(thread.id);
    if (!local) return create(thread, plan);
    return isCutShort(local.path, thread.file) ? create(thread, plan, local.path) : update(thread, local, plan);
  });
  return { changes };
}

/** A subagent that landed under another id is stored under another name. */
export function storedLog(_host: Host, { id }: Address, name: string, stored: SessionFile[]): SessionFile | undefined {
  const subagent = subagentOf(name);
  return subagent ? stored.find((file) => subagentOf(file.name) === subagentIdIn(id, subagent)) : undefined;
}

/** `remains` is what a power cut left of the same rollout. */
function create({ id, file, name, isArchived, isTrusted, updatedAt }: Thread, plan: Plan, remains?: string): Change[] {
  const { catalog, schema, notes, model } = plan;
  const staged = plan.stage.write(file.read());
  const { header, prompt = '' } = readOpening(readStart(staged));
  if (!header) return [];
  const fileName = rolloutName(id, header.createdAt ?? updatedAt);
  const path = remains ?? (isArchived ? join(catalog.root, ARCHIVE, fileName) : activePath(catalog.root, fileName));
  if (schema) {
    // A rollout that was deleted by hand leaves its rows behind.
    if (catalog.rows?.has(id)) plan.rows.push(...deleteThread(id, schema));
    const indexed = { ...header, cwd: catalog.indexed(header.cwd) };
    plan.rows.push(...insertThread({ header: indexed, path, prompt, name, isArchived, updatedAt, model }, schema));
  }
  plan.rewritten.push(id);
  if (name) plan.names.push(`${JSON.stringify({ id, thread_name: name, updated_at: new Date(updatedAt) })}\n`);
  if (isArchived) notes.add('Archived Codex threads stay archived. "codex unarchive ID" brings one back.');
  const provider = header.provider
    ? `the provider "${header.provider}"`
    : 'the provider that is set when it next starts';
  if (!isTrusted) notes.add(`Codex will resume on ${provider}, under your own sandbox and approval settings.`);
  return [createOrReplace(path, staged, remains ? stampOf(remains) : undefined, updatedAt)];
}

function update(thread: Thread, local: Rollout, plan: Plan): Change[] {
  const { catalog, stage, notes } = plan;
  const { id, file, inert, lineage } = thread;
  const [header, before] = [catalog.header(local), stampOf(local.path)];
  if (!header || !before) return [];

  const whole = inert && !header.base ? completed(local.path, inert, file) : undefined;
  if (whole && catalog.dependants([local]).length === 0) {
    const trusted = readHeader(file.read()) ?? header;
    plan.rewritten.push(local.id);
    reindex(thread, local, trusted, plan, trusted.provider);
    return catalog.rewrite(local, before, stage.write(whole));
  }
  if (whole) notes.add(`Codex thread ${id} has been forked here, so it keeps its present settings.`);

  if (lineage.action !== 'append') return [];
  const tail = newRecords({ ...lineage, incoming: thread.rename(lineage.incoming) }, local.path, header);
  reindex(thread, local, header, plan);
  if (catalog.isArchived(local)) notes.add(`Codex thread ${id} is archived. "codex unarchive ${id}" brings it back.`);
  if (catalog.presentPath(local) === local.path && !isEarly(local.path))
    return [{ kind: 'append', path: local.path, staged: stage.write(tail), before }];
  return catalog.rewrite(local, before, stage.write(chain(endingInLineFeed(readRollout(local.path)), tail)));
}

function reindex({ id, updatedAt }: Thread, local: Rollout, header: Header, plan: Plan, provider?: string): void {
  const { catalog, schema, rows } = plan;
  if (!schema) return;
  const changed = { rollout_path: catalog.presentPath(local), model_provider: provider };
  if (catalog.rows?.has(id)) rows.push(touchThread(id, updatedAt, changed, schema));
  else rows.push(...indexStored(catalog, local, header, updatedAt, schema));
}

function* endingInLineFeed(batches: Iterable<Buffer>): Generator<Buffer> {
  let last: number | undefined;
  for (const batch of batches) {
    last = batch.at(-1) ?? last;
    yield batch;
  }
  if (last !== LINE_FEED) yield Buffer.of(LINE_FEED);
}
