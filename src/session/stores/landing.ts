import type { Change, FileStamp } from '../../journal/changes.ts';
import { type Stage, stampOf } from '../../journal/stage.ts';
import { formatOf } from '../../jsonl/formats.ts';
import type { Json } from '../../jsonl/json.ts';
import { readBatches } from '../../jsonl/lines.ts';
import { editRecords, filterRecords, firstRecord, mapRecords } from '../../jsonl/records.ts';
import type { Adapter, Arrival, ArrivalChanges, Session, SessionFile, StagedFile } from '../adapter.ts';
import { fileAt, readHead } from '../files.ts';
import { filtered } from '../filtering.ts';
import { withIds } from '../ids.ts';
import { compareLogs, digestOf, recordsAfter, startsWith } from '../lineage.ts';

export interface FileLanding {
  adapter: Adapter;
  arrival: Arrival;
  stage: Stage;
  mtimeMs?: number;
  /** The id of a record that stands beside the conversation, such as a title. One that is already here is not added. */
  asideId?(record: Json): string | undefined;
  /** Lines to write after turns that are appended to a log. */
  afterAppend?(log: SessionFile): Iterable<Buffer>;
}

/** Lands one file of a session at `path`: a missing file is made, a log that has grown is extended, the rest stay. */
export function landFile(file: StagedFile, path: string, landing: FileLanding): Change[] {
  const { adapter, arrival, stage, mtimeMs } = landing;
  const isRenamed = arrival.id !== arrival.sourceId && formatOf(file.name) !== 'binary';
  const incoming = isRenamed ? withIds(file, new Map([[arrival.sourceId, arrival.id]])) : file;
  const before = stampOf(path);
  if (!before) return [{ kind: 'create', path, staged: isRenamed ? stage.write(incoming.read()) : file.path, mtimeMs }];
  if (formatOf(file.name) !== 'log') return [];

  const completed = arrival.policy.state && complete(incoming, path, before, landing);
  if (completed) return [{ kind: 'replace', path, staged: stage.write(completed), before, mtimeMs }];

  const { shared, nextIncoming, localWentOn } = compareLogs(adapter, fileAt(file.name, path), incoming);
  if (nextIncoming === undefined || localWentOn) return [];
  const added = withoutHeld(recordsAfter(adapter, incoming, shared), path, landing);
  const tail = chain(added, landing.afterAppend?.(incoming) ?? []);
  return [{ kind: 'append', path, staged: stage.write(tail), before }];
}

function* withoutHeld(batches: Iterable<Buffer>, path: string, { asideId }: FileLanding): Generator<Buffer> {
  if (!asideId) return yield* batches;
  const held = new Set<string | undefined>(mapRecords(readBatches(path), asideId));
  for (const batch of batches) yield filterRecords(batch, (record) => !held.has(asideId(record)));
}

/**
 * The local log with what an earlier, untrusted import left out of it. Only a start that is byte for byte the inert
 * form of the trusted log is replaced, so nothing can be lost.
 */
export function complete(
  trusted: SessionFile,
  path: string,
  before: FileStamp,
  { adapter }: Pick<FileLanding, 'adapter'>,
): Iterable<Buffer> | undefined {
  const local = fileAt(trusted.name, path);
  if (startsWith(local, digestOf(trusted))) return undefined;
  const inertStart = digestOf(filtered(adapter, trusted), before.size);
  if (inertStart.bytes === 0 || !startsWith(local, inertStart)) return undefined;
  return chain(trusted.read(), readBatches(path, { start: inertStart.bytes, end: before.size }));
}

export function* chain<T>(...sequences: Iterable<T>[]): Generator<T> {
  for (const sequence of sequences) yield* sequence;
}

/** Recent times in the arrivals' own order: an agent deletes old files, and continues the newest. */
export function freshTime(index: number, count: number, now: number): number {
  return now - (count - 1 - index) * 10;
}

export interface LogLanding<S extends Session> extends Pick<FileLanding, 'adapter' | 'stage' | 'asideId'> {
  /** Where a file belongs, or nothing to leave it out. */
  place(arrival: Arrival<S>, file: StagedFile): string | undefined;
  /** Lines to write after turns that are appended to a log. */
  afterAppend?(arrival: Arrival<S>, log: SessionFile): Iterable<Buffer>;
}

/** Lands the files of each session, dated just now and in the arrivals' order. */
export function landLogs<S extends Session>(
  arrivals: Arrival<S>[],
  landing: LogLanding<S>,
): ArrivalChanges['sessions'] {
  const { adapter, stage, place, asideId } = landing;
  const now = Date.now();
  // Sessions that were forked from one another may share a file.
  const taken = new Set<string>();
  return arrivals.map((arrival, index) => {
    const mtimeMs = freshTime(index, arrivals.length, now);
    const afterAppend = (log: SessionFile): Iterable<Buffer> => landing.afterAppend?.(arrival, log) ?? [];
    const changes = arrival.files.flatMap((file) => {
      const path = place(arrival, file);
      if (path === undefined || taken.has(path)) return [];
      taken.add(path);
      return landFile(file, path, { adapter, arrival, stage, mtimeMs, afterAppend, asideId });
    });
    return { changes };
  });
}

/** The log with its first record edited. */
export function* withFirstRecord(batches: Iterable<Buffer>, edit: (record: Json) => void): Generator<Buffer> {
  let records = 0;
  for (const batch of batches) {
    yield records > 0 ? batch : editRecords(batch, (record) => void (records++ === 0 && edit(record)));
  }
}

/** The arrival with these fields in its transcript's first record and `ending` after its last. Copied only if need be. */
export function withHeader<S extends Session>(
  arrival: Arrival<S>,
  fields: Record<string, string>,
  stage: Stage,
  ending: Buffer[] = [],
): Arrival<S> {
  const [transcript, ...others] = arrival.files;
  const entries = Object.entries(fields);
  const isRight = firstRecord(readHead(transcript.path), (first) =>
    entries.every(([key, value]) => first.text(key) === value),
  );
  if (isRight && ending.length === 0) return arrival;
  const edited = withFirstRecord(transcript.read(), (first) => {
    for (const [key, value] of entries) first.set(key, value);
  });
  return { ...arrival, files: [fileAt(transcript.name, stage.write(chain(edited, ending))), ...others] };
}
