import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Host } from '../../base/host.ts';
import { loadZstd, type Zstd } from '../../bundle/zstd.ts';
import type { Change } from '../../journal/changes.ts';
import { stampOf } from '../../journal/stage.ts';
import { LINE_FEED, readBatches } from '../../jsonl/lines.ts';
import { editRecords, filterRecords, firstRecord, forEachRecord, type RecordFilter } from '../../jsonl/records.ts';
import {
  type Append,
  type Arrival,
  type ArrivalChanges,
  INERT,
  type LandContext,
  type SessionFile,
  TRANSCRIPT,
  UNKNOWN_PROJECT,
} from '../../session/adapter.ts';
import { filterContext } from '../../session/filtering.ts';
import { chain, createOrMend, withHeader } from '../../session/stores/landing.ts';
import { storeImages } from './attachments.ts';
import { faultIn } from './check.ts';
import { nameOf, seqOf } from './events.ts';
import { filterSession } from './filter.ts';
import { framesIn, packFrame, readLog } from './frames.ts';
import {
  dataDir,
  escapeName,
  FORMAT,
  type Generation,
  generationsIn,
  newGeneration,
  requireClosed,
  sessionFolder,
  sessionFolders,
} from './layout.ts';
import { type DshSession, listSessions, sessionFiles } from './list.ts';
import { Renumbering, Surface } from './surface.ts';

interface Writing extends LandContext {
  /** Absent in a store of plain logs. One log of the other kind makes DSH reject them all. */
  zstd?: Zstd;
  /** The folder names in use, in any project. DSH fails if two projects hold one id. */
  taken: Set<string>;
  images: Map<string, Change>;
}

type Outcome = ArrivalChanges['sessions'][number];

export async function land(arrivals: Arrival<DshSession>[], context: LandContext): Promise<ArrivalChanges> {
  const { host } = context;
  const folders = sessionFolders(host);
  const logs = folders.flatMap(generationsIn);
  const pending = obstacleIn(host, logs);
  if (pending) return { sessions: arrivals.map(() => ({ changes: [], pending })) };

  const zstd = logs.every(({ isCompressed }) => isCompressed) ? await loadZstd() : undefined;
  const taken = new Set(folders.map((folder) => basename(folder)));
  const images = new Map<string, Change>();
  const sessions = arrivals.map((arrival) => {
    const writing: Writing = { ...context, zstd, taken, images: new Map() };
    const outcome = arrival.local ? extend(arrival, arrival.local, writing) : create(arrival, writing);
    if (outcome.pending) return outcome;
    for (const [path, change] of writing.images) images.set(path, change);
    return outcome;
  });
  const ids = new Set(arrivals.map(({ id }) => id));
  const readBack = (): string[] => listSessions(host, (id) => ids.has(id)).map(({ id }) => id);
  return { sessions, changes: [...images.values()], readBack, requireClosed: () => requireClosed(host) };
}

function obstacleIn(host: Host, logs: Generation[]): string | undefined {
  const home = dataDir(host);
  if (!['sessions', 'storages', 'profiles'].some((name) => existsSync(join(home, name)))) {
    return `DSH has not set up ${home} yet. Start it once and stop it first.`;
  }
  const newest = logs.reduce((most, { version }) => Math.max(most, version), logs.length > 0 ? 0 : FORMAT);
  if (newest === FORMAT) return undefined;
  const remedy = newest < FORMAT ? 'Upgrade DSH and open a session in it' : 'Upgrade baton';
  return `The DSH here writes format ${newest}, and baton writes format ${FORMAT}. ${remedy} first.`;
}

export const isId = (id: string): boolean => /^(?!\.*$).{1,255}$/.test(escapeName(id));

function create({ id, sourceId, project, files: [transcript, ...others] }: Arrival, writing: Writing): Outcome {
  // Stored state names its own session and its subagents, so a fork goes without.
  const isFork = id !== sourceId;
  const own = createLog(isFork ? transcript.inert : transcript, id, project, writing);
  if (own.pending || isFork) return own;
  return { changes: [...own.changes, ...createSubagents(others, id, project, writing)] };
}

function createSubagents(files: SessionFile[], root: string, project: string, writing: Writing): Change[] {
  const family = [root];
  return files.flatMap((file) => {
    const id = firstRecord(file.read(), (header) => header.text('id') ?? '') ?? '';
    if (!isId(id) || family.includes(id)) return [];
    const { changes } = createLog(file, id, project, writing, [...family]);
    if (changes.length > 0) family.push(id);
    return changes;
  });
}

/** A subagent's log names a parent in `family`, and a session's own names none, whatever they claimed. */
function createLog(file: SessionFile, id: string, project: string, writing: Writing, family?: string[]): Outcome {
  const log = newGeneration(sessionFolder(writing.host, project, id), writing.zstd !== undefined);
  const placed = withHeader(file, (header) => {
    header.set('id', id);
    if (project === UNKNOWN_PROJECT) header.delete('cwd');
    else header.set('cwd', project);
    if (!family && header.text('origin') === 'subagent') header.delete('origin');
    if (family && !family.includes(header.text('parentSession') ?? '')) header.set('parentSession', family[0]);
  });
  const staged = writing.stage.write(encode(placed.read(), writing));
  const [change] = createOrMend(log.path, staged);
  if (!change || (change.kind === 'create' && writing.taken.has(escapeName(id)))) {
    return { changes: [], pending: 'DSH has a log of this id that baton cannot read. "baton doctor" names it.' };
  }
  writing.taken.add(escapeName(id));
  return ifValid({ ...log, path: staged }, change);
}

function extend(arrival: Arrival, local: DshSession, writing: Writing): Outcome {
  const { log } = local;
  const before = stampOf(log.path);
  const [{ lineage }] = arrival.files;
  if (!before || lineage.action !== 'append') return { changes: [] };
  if (isTorn(log, before.size)) {
    const mended = create(arrival, writing);
    if (!mended.pending) return mended;
    return { changes: [], pending: 'Its log here ends in a torn write. Open it once in DSH first.' };
  }
  const tail = encode(newEvents(sessionFiles(writing.host, local)[0], lineage), writing);
  // An append would start with a line feed, which has no place between frames.
  const staged = writing.stage.write(chain(readBatches(log.path, { end: before.size }), tail));
  return ifValid({ ...log, path: staged }, { kind: 'replace', path: log.path, staged, before });
}

function isTorn({ path, isCompressed }: Generation, size: number): boolean {
  let whole = 0;
  for (const piece of isCompressed ? framesIn(path) : readBatches(path)) {
    whole += isCompressed ? piece.length : piece.lastIndexOf(LINE_FEED) + 1;
  }
  return whole < size;
}

/** The incoming events past those that the local log has, in its numbering. */
function* newEvents(local: SessionFile, { incoming }: Append): Generator<Buffer> {
  const stays = filterSession(filterContext(INERT))(TRANSCRIPT) as RecordFilter;
  const surface = new Surface();
  const shared: number[] = [];
  let length = 0;
  forEachRecord(local.read(), (event) => {
    if (stays(event) && nameOf(event) !== undefined) shared.push(seqOf(event));
    if (event.get('seq')) length = seqOf(event) + 1;
    surface.add(event);
  });

  const renumbering = new Renumbering(surface, length);
  let passed = 0;
  for (const batch of incoming.read()) {
    yield filterRecords(batch, (event) => {
      const isNew = passed === shared.length && event.text('type') !== 'session';
      if (isNew) renumbering.carry(event);
      else renumbering.skip(event, nameOf(event) === undefined ? undefined : shared[passed++]);
      return isNew;
    });
  }
}

function* encode(batches: Iterable<Buffer>, writing: Writing): Generator<Buffer> {
  const { zstd, images } = writing;
  for (const batch of batches) {
    const lines = editRecords(batch, (event) => storeImages(event, images, writing));
    if (lines.length > 0) yield zstd ? packFrame(lines, zstd) : lines;
  }
}

/** Reads a staged log back, as DSH would. */
function ifValid(staged: Generation, change: Change): Outcome {
  const fault = faultIn(readLog(staged));
  return fault
    ? { changes: [], pending: `DSH would refuse this log: ${fault}. Convert it with --to instead.` }
    : { changes: [change] };
}
