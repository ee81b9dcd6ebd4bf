import { basename } from 'node:path';
import type { Host } from '../../base/host.ts';
import { loadZstd, type Zstd } from '../../bundle/zstd.ts';
import type { Change } from '../../journal/changes.ts';
import { stampOf } from '../../journal/stage.ts';
import type { Json } from '../../jsonl/json.ts';
import { LINE_FEED, readBatches } from '../../jsonl/lines.ts';
import { editRecords, filterRecords, firstRecord, forEachRecord } from '../../jsonl/records.ts';
import {
  type Append,
  type Arrival,
  type ArrivalChanges,
  type LandContext,
  type SessionFile,
  TRANSCRIPT,
  UNKNOWN_PROJECT,
} from '../../session/adapter.ts';
import { withBatches } from '../../session/filtering.ts';
import { chain, createOrMend, withHeader } from '../../session/stores/landing.ts';
import { dropImages, storeImages } from './attachments.ts';
import { faultIn } from './check.ts';
import { clientFormat, requireClosed, takesImages } from './client.ts';
import { nameOf, Renumbering, Surface, seqOf } from './events.ts';
import { inOldShapes, isInFormatZero, reshaped, stateFormatOf, toFormatZero } from './format-zero.ts';
import { framesIn, packFrame, readLog } from './frames.ts';
import {
  dataDir,
  escapeName,
  FORMAT,
  type Generation,
  generationsIn,
  isKnownFormat,
  newGeneration,
  OLD_FORMAT,
  sessionFolder,
  sessionFolders,
} from './layout.ts';
import { type DshSession, listSessions } from './list.ts';

interface Writing extends LandContext {
  /** Absent in a store of plain logs. One log of the other kind makes DSH reject them all. */
  zstd?: Zstd;
  /** The folder names in use, in any project. DSH fails if two projects hold one id. */
  taken: Set<string>;
  images: Map<string, Change>;
  /** That of new logs. */
  format: number;
  notes: Set<string>;
}

const NO_IMAGES =
  "DSH 0.1's own models refuse a session that holds an image, so a line of text stands for each. To keep them, first give a model the image modality in DSH's settings.yaml.";
const NO_STATE =
  'Stored state and subagents from a DSH of another format are left out, since the one here would refuse them.';

type Outcome = ArrivalChanges['sessions'][number];

export async function land(arrivals: Arrival<DshSession>[], context: LandContext): Promise<ArrivalChanges> {
  const { host } = context;
  const folders = sessionFolders(host);
  const logs = folders.flatMap(generationsIn);
  const format = formatHere(host, logs);
  if (format === undefined || !isKnownFormat(format))
    return { sessions: arrivals.map(() => ({ changes: [], pending: whyNotWritable(host, format) })) };

  const zstd = logs.every(({ isCompressed }) => isCompressed) ? await loadZstd() : undefined;
  const taken = new Set(folders.map((folder) => basename(folder)));
  const images = new Map<string, Change>();
  const notes = new Set<string>();
  const sessions = arrivals.map((arrival) => {
    const writing: Writing = { ...context, zstd, taken, images: new Map(), format, notes };
    const outcome = arrival.local ? extend(arrival, arrival.local, writing) : create(arrival, writing);
    if (outcome.pending) return outcome;
    for (const [path, change] of writing.images) images.set(path, change);
    return outcome;
  });
  const ids = new Set(arrivals.map(({ id }) => id));
  const readBack = (): string[] => listSessions(host, (id) => ids.has(id)).map(({ id }) => id);
  const changed = arrivals.flatMap(({ local }, index) =>
    local && sessions[index].changes.length > 0 ? local.log : [],
  );
  return {
    sessions,
    changes: [...images.values()],
    notes: [...notes],
    readBack,
    requireClosed: () => requireClosed(host, changed),
  };
}

/** A client lists no log of a later format than its own, so the format is never guessed. */
function formatHere(host: Host, logs: Generation[]): number | undefined {
  const newest = logs.length > 0 ? logs.reduce((most, { version }) => Math.max(most, version), 0) : undefined;
  return newest !== undefined && newest > FORMAT ? newest : (clientFormat(host) ?? newest);
}

function whyNotWritable(host: Host, format: number | undefined): string {
  if (format === undefined)
    return `Nothing in ${dataDir(host)} shows which format your DSH reads. Start it once, send a prompt and stop it first.`;
  const remedy = format < FORMAT ? 'Upgrade DSH and open a session in it' : 'Upgrade baton';
  return `The DSH here writes format ${format}, and baton writes formats ${OLD_FORMAT} and ${FORMAT}. ${remedy} first.`;
}

export const isId = (id: string): boolean => /^(?!\.*$).{1,255}$/.test(escapeName(id));

function create({ id, sourceId, project, policy, files: [transcript, ...others] }: Arrival, writing: Writing): Outcome {
  // Stored state names its own session and its subagents, so a fork goes without.
  const suits = stateFormatOf(transcript) === writing.format;
  if (policy.state && !suits) writing.notes.add(NO_STATE);
  const isInert = id !== sourceId || !suits;
  const own = createLog(isInert ? transcript.inert : transcript, id, project, writing);
  if (own.pending || isInert) return own;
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
  const log = newGeneration(sessionFolder(writing.host, project, id), writing.format, writing.zstd !== undefined);
  const placed = withHeader(file, (header) => {
    header.set('id', id);
    if (project === UNKNOWN_PROJECT) header.delete('cwd');
    else header.set('cwd', project);
    if (!family && header.text('origin') === 'subagent') header.delete('origin');
    if (family && !family.includes(header.text('parentSession') ?? '')) header.set('parentSession', family[0]);
  });
  const events = withoutImageData(placed, log, writing);
  const staged = writing.stage.write(
    framed(log.version === OLD_FORMAT ? toFormatZero(events) : events.read(), writing),
  );
  const [change] = createOrMend(log.path, staged);
  if (!change || (change.kind === 'create' && writing.taken.has(escapeName(id)))) {
    return { changes: [], pending: 'DSH has a log of this id that baton cannot read. "baton doctor" names it.' };
  }
  writing.taken.add(escapeName(id));
  return unlessRefused({ ...log, path: staged }, change);
}

function extend(arrival: Arrival, local: DshSession, writing: Writing): Outcome {
  const { log } = local;
  const before = stampOf(log.path);
  const [{ lineage }] = arrival.files;
  if (!before || lineage.action !== 'append') return { changes: [] };
  if (isTorn(log, before.size)) {
    const mended = create(arrival, { ...writing, format: log.version });
    if (!mended.pending) return mended;
    return { changes: [], pending: 'Its log here ends in a torn write. Open it once in DSH first.' };
  }
  const added = withoutImageData({ name: TRANSCRIPT, read: () => newEvents(log, lineage) }, log, writing).read();
  const tail = framed(log.version === OLD_FORMAT ? inOldShapes(added) : added, writing);
  // An append would start with a line feed, which has no place between frames.
  const staged = writing.stage.write(chain(readBatches(log.path, { end: before.size }), tail));
  return unlessRefused({ ...log, path: staged }, { kind: 'replace', path: log.path, staged, before });
}

function isTorn({ path, isCompressed }: Generation, size: number): boolean {
  let whole = 0;
  for (const chunk of isCompressed ? framesIn(path) : readBatches(path)) {
    whole += isCompressed ? chunk.length : chunk.lastIndexOf(LINE_FEED) + 1;
  }
  return whole < size;
}

/** The added events in the local log's numbering, which differs if it has events that were not sent. */
function* newEvents(local: Generation, { incoming, added }: Append): Generator<Buffer> {
  const isOld = local.version === OLD_FORMAT;
  const surface = new Surface();
  /** Added events refer to shared ones by number. */
  const numbers = new Map<string | undefined, number>();
  let [length, extraTurns] = [0, 0];
  forEachRecord(isOld ? reshaped(readLog(local)) : readLog(local), (event) => {
    if (nameOf(event) !== undefined) numbers.set(nameOf(event), seqOf(event));
    if (event.get('seq')) length = Math.max(length, seqOf(event) + 1);
    if (event.text('type') === 'turn/start') extraTurns++;
    surface.add(event);
  });

  const renumbering = new Renumbering(surface, length);
  const firstAdded = Number(firstRecord(added.read(), seqOf));
  for (const batch of incoming.read()) {
    yield filterRecords(batch, (event) => {
      const [type, data, name] = [event.text('type'), event.get('data'), nameOf(event)];
      if (seqOf(event) < firstAdded || type === 'session' || (isOld && !isInFormatZero(event))) {
        if (type === 'turn/start') extraTurns--;
        renumbering.skip(event, numbers.get(name));
        return false;
      }
      renumbering.carry(event);
      const turn = data?.value('turn');
      if (typeof turn === 'number') data?.set('turn', turn + extraTurns);
      return true;
    });
  }
}

function withoutImageData(events: SessionFile, { version }: Generation, writing: Writing): SessionFile {
  const keepsImages = version !== OLD_FORMAT || takesImages(writing.host);
  const edit = (event: Json): void => {
    if (keepsImages) storeImages(event, writing.images, writing);
    else if (dropImages(event)) writing.notes.add(NO_IMAGES);
  };
  return withBatches(events, (batch) => editRecords(batch, edit));
}

/** The header has a frame to itself. */
function* framed(batches: Iterable<Buffer>, { zstd }: Writing): Generator<Buffer> {
  let isFirst = true;
  for (const batch of batches) {
    const cut: number = isFirst ? batch.indexOf(LINE_FEED) + 1 : 0;
    isFirst &&= cut === 0;
    for (const lines of [batch.subarray(0, cut), batch.subarray(cut)])
      if (lines.length > 0) yield zstd ? packFrame(lines, zstd) : lines;
  }
}

/** Reads a staged log back, as DSH would. */
function unlessRefused(staged: Generation, change: Change): Outcome {
  const fault = faultIn(staged);
  return fault
    ? { changes: [], pending: `DSH would refuse this log: ${fault}. Convert it with --to instead.` }
    : { changes: [change] };
}
