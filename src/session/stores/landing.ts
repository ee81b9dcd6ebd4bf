import { readFileSync } from 'node:fs';
import type { Host } from '../../base/host.ts';
import type { Change, FileStamp } from '../../journal/changes.ts';
import { type Stage, stampOf } from '../../journal/stage.ts';
import { formatOf } from '../../jsonl/formats.ts';
import type { Json } from '../../jsonl/json.ts';
import { LINE_FEED, readBatches } from '../../jsonl/lines.ts';
import { editRecords, filterRecords, firstRecord, mapRecords } from '../../jsonl/records.ts';
import type { Address, Arrival, ArrivalChanges, ArrivingFile, LandContext, Session, SessionFile } from '../adapter.ts';
import { fileAt, mentions } from '../files.ts';
import { withBatches } from '../filtering.ts';
import { withIds } from '../ids.ts';
import { gainedSince, startsWith } from '../lineage.ts';

export type LandedLogs = Required<Pick<ArrivalChanges, 'sessions' | 'notes'>>;
export type EditsOf<S extends Session> = (name: string, arrival: Arrival<S>) => FileEdits;

/** How a file differs here from what arrived. */
export interface FileEdits {
  /** Applied to all that lands. By default, a fork's id is replaced wherever it stands. */
  rewrite?(file: SessionFile): SessionFile;
  /** Fields of the first record. */
  header?: Record<string, string>;
  /** Lines to write after a whole log. */
  ending?(): Buffer[];
  /** Lines to write after appended turns. `incoming` is the log that those end. */
  afterAppend?(incoming: SessionFile): Iterable<Buffer>;
  /** The id of a record that stands beside the conversation, such as a title. One that is already here is not added. */
  asideId?(record: Json): string | undefined;
}

const MASKED_CHECKPOINTS =
  'Checkpoints that hold a masked secret are left out, so that /rewind cannot put a mask in your files.';

/** Lands the files of each session, dated just now and in the arrivals' order. */
export function landLogs<S extends Session>(
  arrivals: Arrival<S>[],
  context: LandContext,
  placeOf: (host: Host, session: Address<S>, name: string) => string,
  edits?: EditsOf<S>,
): LandedLogs {
  const times = timesOf(arrivals);
  const notes = new Set<string>();
  // Sessions that were forked from one another may share a file.
  const taken = new Set<string>();
  const sessions = arrivals.map((arrival, index) => {
    const { id, sourceId } = arrival;
    const rewrite = (file: SessionFile): SessionFile =>
      id === sourceId || formatOf(file.name) === 'binary' ? file : withIds(file, new Map([[sourceId, id]]));
    const changes = arrival.files.flatMap((file) => {
      if (file.name.startsWith('checkpoints/') && mentions(file, '[REDACTED:')) {
        notes.add(MASKED_CHECKPOINTS);
        return [];
      }
      const path = placeOf(context.host, arrival, file.name);
      if (taken.has(path)) return [];
      taken.add(path);
      return landFile(file, path, context.stage, { rewrite, ...edits?.(file.name, arrival) }, times[index]);
    });
    return { changes };
  });
  return { sessions, notes: [...notes] };
}

/** Adds the changes that describe each session which has others. `time` is that of its last use, as its log has it. */
export function withDescriptions<A extends Arrival>(
  arrivals: A[],
  landed: ArrivalChanges,
  describe: (arrival: A, time: number) => Change[],
): ArrivalChanges {
  const times = timesOf(arrivals);
  const sessions = landed.sessions.map(({ changes, ...rest }, index) => {
    const time = Math.round(times[index]);
    return { ...rest, changes: changes.length > 0 ? [...changes, ...describe(arrivals[index], time)] : [] };
  });
  return { ...landed, sessions };
}

/** Lands one file at `path`, as its lineage says. */
export function landFile(
  file: ArrivingFile,
  path: string,
  stage: Stage,
  edits: FileEdits = {},
  mtimeMs?: number,
): Change[] {
  const { rewrite = (same) => same, ending, afterAppend, asideId } = edits;
  const whole = edited(file, edits);
  const before = stampOf(path);
  if (!before || isCutShort(path, whole)) {
    const last = ending?.() ?? [];
    const staged = whole === file && last.length === 0 ? file.path : stage.write(chain(whole.read(), last));
    return [createOrReplace(path, staged, before, mtimeMs)];
  }

  const { lineage, mayComplete, inert } = file;
  const local = (): Iterable<Buffer> => readBatches(path, { end: before.size });
  const gained = mayComplete && gainedSince(local, edited(inert, edits).read, whole.read);
  if (gained) return [{ kind: 'replace', path, staged: stage.write(chain(whole.read(), gained)), before, mtimeMs }];
  if (lineage.action !== 'append') return [];

  const added = withoutHeld(rewrite(lineage.added).read(), path, asideId);
  return [{ kind: 'append', path, staged: stage.write(chain(added, afterAppend?.(lineage.incoming) ?? [])), before }];
}

function* withoutHeld(batches: Iterable<Buffer>, path: string, asideId: FileEdits['asideId']): Generator<Buffer> {
  if (!asideId) return yield* batches;
  const held = new Set<string | undefined>(mapRecords(readBatches(path), asideId));
  for (const batch of batches) yield filterRecords(batch, (record) => !held.has(asideId(record)));
}

/**
 * Whether the file at `path` is what a power cut left of `whole`: a start of it, perhaps with zeros after that.
 * A log that ends with a whole line is appended to instead.
 */
export function isCutShort(path: string, whole: SessionFile): boolean {
  const size = stampOf(path)?.size;
  if (size === undefined) return false;
  if (formatOf(whole.name) === 'log' && endsLine(path, size)) return false;
  return startsWith(whole.read(), withoutLastZeros(readBatches(path))) && !startsWith(readBatches(path), whole.read());
}

function endsLine(path: string, size: number): boolean {
  const [last] = readBatches(path, { start: Math.max(0, size - 1) });
  return last?.[0] === LINE_FEED;
}

function* withoutLastZeros(chunks: Iterable<Buffer>): Generator<Buffer> {
  let last: Buffer = Buffer.alloc(0);
  for (const chunk of chunks) {
    yield last;
    last = chunk;
  }
  yield last.subarray(0, last.findLastIndex((byte) => byte !== 0) + 1);
}

/** `before` is what is at `path`, if anything. */
export function createOrReplace(path: string, staged: string, before?: FileStamp, mtimeMs?: number): Change {
  return before ? { kind: 'replace', path, staged, before, mtimeMs } : { kind: 'create', path, staged, mtimeMs };
}

/** Makes a file, or replaces the one that is there. */
export function putText(path: string, text: string, stage: Stage): Change[] {
  const before = stampOf(path);
  if (before && readFileSync(path, 'utf8') === text) return [];
  return [createOrReplace(path, stage.write(text), before)];
}

/** Puts a staged file at `path`, unless more than the remains of a power cut is there. */
export function createOrMend(path: string, staged: string): Change[] {
  const before = stampOf(path);
  return !before || isCutShort(path, fileAt(path, staged)) ? [createOrReplace(path, staged, before)] : [];
}

/** An arriving file staged again, with `edit` made to each batch of it and of what it adds. */
export function restaged(file: ArrivingFile, edit: (batch: Buffer) => Buffer, stage: Stage): ArrivingFile {
  const { name, inert, lineage } = file;
  const through = (log: SessionFile): SessionFile => withBatches(log, edit);
  return {
    ...file,
    ...fileAt(name, stage.write(through(file).read())),
    inert: through(inert),
    lineage:
      lineage.action === 'append'
        ? { ...lineage, incoming: through(lineage.incoming), added: through(lineage.added) }
        : lineage,
  };
}

/** The log with its first record edited. */
export function withHeader(log: SessionFile, edit: (record: Json) => void): SessionFile {
  function* read(): Generator<Buffer> {
    let isEdited = false;
    for (const batch of log.read()) {
      const end: number = isEdited ? 0 : batch.indexOf(LINE_FEED) + 1;
      if (end > 0) yield editRecords(batch.subarray(0, end), edit);
      isEdited ||= end > 0;
      yield batch.subarray(end);
    }
  }
  return { name: log.name, read };
}

/** Returns the same file if it needs no edit, so that it is not copied. */
export function edited(file: SessionFile, { rewrite, header = {} }: FileEdits): SessionFile {
  const log = rewrite?.(file) ?? file;
  const entries = Object.entries(header);
  const hasAll = (first: Json): boolean => entries.every(([key, value]) => first.text(key) === value);
  if (entries.length === 0 || firstRecord(log.read(), hasAll)) return log;
  return withHeader(log, (first) => {
    for (const [key, value] of entries) first.set(key, value);
  });
}

export function* chain<T>(...sequences: Iterable<T>[]): Generator<T> {
  for (const sequence of sequences) yield* sequence;
}

/** Each one's date, or else a recent time in their own order: an agent deletes old files, and continues the newest. */
export function timesOf(arrivals: Arrival[]): number[] {
  const now = Date.now();
  return arrivals.map(({ date }, index) => date ?? now - (arrivals.length - 1 - index) * 10);
}
