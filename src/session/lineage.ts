import { createHash } from 'node:crypto';
import { Scratch } from '../base/scratch.ts';
import { formatOf } from '../jsonl/formats.ts';
import { LINE_FEED } from '../jsonl/lines.ts';
import { filterRecords, firstRecord, mapRecords } from '../jsonl/records.ts';
import type { Adapter, ArrivingFile, Lineage, Policy, SessionFile, StagedFile } from './adapter.ts';
import { pathOf } from './files.ts';
import { filtered } from './filtering.ts';
import { deadBranchesOf, pruned } from './pruning.ts';

/** Both sides went on. A fork takes its id from one of `records`, the first that the local log lacks. */
export interface Fork {
  action: 'fork';
  records: string[];
}

export interface ComparedFile extends StagedFile {
  /** The path of a local log that is known to have all of its records. */
  coveredBy?: string;
}

/** A staged file, filtered by `policy`, with how it stands to `local`. Only logs can be continued or forked. */
export function trace(
  adapter: Adapter,
  file: ComparedFile,
  policy: Policy,
  local?: SessionFile,
): ArrivingFile | { lineage: Fork } {
  const inert = inertOf(adapter, file, policy);
  const localPath = local && pathOf(local);
  if (localPath && localPath === file.heldBy)
    return Object.assign(file, { inert, lineage: { action: 'keep' } as const });
  const { name, path, read } = file;
  if (!local) return { name, path, read, inert, lineage: { action: 'create' } };
  if (formatOf(name) !== 'log' || holdsSameLog(adapter, local, file))
    return { name, path, read, inert, lineage: { action: 'keep' } };
  const isKnown = localPath && localPath === file.coveredBy;
  const lineage: Lineage | Fork = isKnown ? { action: 'keep' } : lineageOf(adapter, local, inert);
  return lineage.action === 'fork' ? { lineage } : { name, path, read, inert, lineage, mayComplete: policy.state };
}

function inertOf(adapter: Adapter, file: SessionFile, { state, reasoning }: Policy): SessionFile {
  return formatOf(file.name) === 'log' && (state || reasoning) ? filtered(adapter, file) : file;
}

/** Whether a staged log has nothing new. That stays true while `local` grows, so it can be found out early. */
export function isCovered(adapter: Adapter, file: SessionFile, policy: Policy, local: SessionFile): boolean {
  return align(adapter, filtered(adapter, local), inertOf(adapter, file, policy)).next === undefined;
}

/**
 * Whether `incoming`, which is inert, continues the stored log `local`. It goes by the names of records, never by
 * their text. Either side may lack the other's dead branches, so logs that have some are judged by their live ones.
 */
export function lineageOf(adapter: Adapter, local: SessionFile, incoming: SessionFile): Lineage | Fork {
  const whole = align(adapter, filtered(adapter, local), incoming);
  if (whole.next === undefined) return { action: 'keep' };
  const [ourDead, theirDead] = [local, incoming].map((log) => deadBranchesOf(adapter.format, log));
  if (!ourDead && !theirDead) {
    return whole.localWentOn ? { action: 'fork', records: [whole.next] } : appending(adapter, whole, whole.next);
  }

  const live = align(adapter, filtered(adapter, pruned(local, ourDead)), pruned(incoming, theirDead));
  const held = new Set(namesIn(adapter, whole.local));
  // The other side went on from a turn that has been rewound here.
  const revives = live.next !== undefined && !live.localWentOn && held.has(live.next);
  if (!whole.localWentOn && !revives) return appending(adapter, whole, whole.next);
  const lacking = live.next && [...namesIn(adapter, live.incoming)].slice(live.shared).find((name) => !held.has(name));
  if (!lacking) return { action: 'keep' };
  const continues = live.shared > 0 && !live.localWentOn && !revives;
  return continues ? appending(adapter, live, lacking) : { action: 'fork', records: [lacking, whole.next] };
}

/** Two inert logs, side by side. */
interface Alignment {
  local: SessionFile;
  incoming: SessionFile;
  /** How many named records, from the start, both have. */
  shared: number;
  /** The first incoming record past those. */
  next?: string;
  localWentOn: boolean;
}

function align(adapter: Adapter, local: SessionFile, incoming: SessionFile): Alignment {
  const [ours, theirs] = [namesIn(adapter, local), namesIn(adapter, incoming)];
  try {
    for (let shared = 0; ; shared++) {
      const [our, their] = [ours.next(), theirs.next()];
      if (our.done || their.done || our.value !== their.value) {
        return { local, incoming, shared, next: their.value, localWentOn: !our.done };
      }
    }
  } finally {
    ours.return(undefined);
    theirs.return(undefined);
  }
}

function appending(adapter: Adapter, { local, incoming, shared }: Alignment, next: string): Lineage {
  const added = { name: incoming.name, read: () => skipRecords(adapter, incoming, shared) };
  return { action: 'append', local, incoming, shared, next, added };
}

function namesIn({ format }: Adapter, inert: SessionFile): Generator<string> {
  return mapRecords(inert.read(), format.identify());
}

/** Stands for a log that is not at hand: how many named records it has, and a hash of their names. */
export interface LogMark {
  records: number;
  mark: string;
}

/** The names of an inert log's records, by which it is compared with logs of which only a mark is at hand. */
export class Trail {
  readonly #names: string[];

  /** A last record that is still being written does not count, so that the log grows once it is whole. */
  constructor({ format }: Adapter, inert?: SessionFile) {
    const identify = format.identify();
    let isUnfinished: boolean | undefined;
    const names = mapRecords(inert?.read() ?? [], (record) => {
      const name = identify(record);
      if (name !== undefined) isUnfinished = format.isUnfinished?.(record);
      return name;
    });
    this.#names = [...names];
    if (isUnfinished) this.#names.pop();
  }

  get records(): number {
    return this.#names.length;
  }

  mark(records = this.records): LogMark {
    const names = this.#names.slice(0, records).join('\n');
    return { records, mark: createHash('sha256').update(names).digest('hex').slice(0, 24) };
  }

  /** Whether it starts with all of the marked log. */
  holds(start: LogMark): boolean {
    return this.records >= start.records && isSameLog(this.mark(start.records), start);
  }

  continues(start: LogMark): boolean {
    return this.records > start.records && this.holds(start);
  }
}

export function isSameLog(a: LogMark, b: LogMark): boolean {
  return a.records === b.records && a.mark === b.mark;
}

/** Whether the log `ours` starts with all of `theirs`. Its trail is asked for only if the marks cannot say. */
export function holdsLog(ours: LogMark, theirs: LogMark, trail: () => Trail): boolean {
  return ours.records > theirs.records ? trail().holds(theirs) : isSameLog(ours, theirs);
}

/** The name of a log's first record of conversation, or undefined if it has none. */
export function firstName(adapter: Adapter, log: SessionFile): string | undefined {
  // The filter would go through a whole batch.
  function* lineByLine(): Generator<Buffer> {
    for (const batch of log.read(ourBatches)) {
      for (let start = 0, end = 0; start < batch.length; start = end) {
        end = batch.indexOf(LINE_FEED, start) + 1 || batch.length;
        yield batch.subarray(start, end);
      }
    }
  }
  return firstRecord(filtered(adapter, { name: log.name, read: lineByLine }).read(), adapter.format.identify());
}

const [ourBatches, theirBatches] = [new Scratch(), new Scratch()];

/** Whether `file` starts with all of `start`, going by the same `part` of each. */
export function holdsBytes(file: SessionFile, start: SessionFile, part = (all: Iterable<Buffer>) => all): boolean {
  return startsWith(part(file.read(ourBatches)), part(start.read(theirBatches)));
}

/** The usual case of a repeated import, which needs no parsing. Landing may have edited the first line. */
function holdsSameLog(adapter: Adapter, local: SessionFile, incoming: SessionFile): boolean {
  return holdsBytes(local, incoming, afterHeader) && firstName(adapter, local) === firstName(adapter, incoming);
}

function* skipRecords({ format }: Adapter, inert: SessionFile, count: number): Generator<Buffer> {
  const identify = format.identify();
  let passed = 0;
  for (const batch of inert.read()) {
    if (passed === count) yield batch;
    else
      yield filterRecords(batch, (record) => {
        if (passed === count) return true;
        if (identify(record) !== undefined) passed++;
        return false;
      });
  }
}

type ReadBatches = () => Iterable<Buffer>;

/**
 * For completing a log that landed without trust: what it has gained since, which goes after the trusted log.
 * Returns undefined unless it starts byte for byte with the inert form, so that nothing can be lost.
 */
export function gainedSince(
  local: ReadBatches,
  inert: ReadBatches,
  trusted: ReadBatches,
): Iterable<Buffer> | undefined {
  if (!startsWith(local(), inert()) || startsWith(local(), trusted())) return undefined;
  let length = 0;
  for (const batch of inert()) length += batch.length;
  return length > 0 ? skipBytes(local(), length) : undefined;
}

function* skipBytes(chunks: Iterable<Buffer>, count: number): Generator<Buffer> {
  let left = count;
  for (const chunk of chunks) {
    yield chunk.subarray(left);
    left = Math.max(0, left - chunk.length);
  }
}

export function* afterHeader(batches: Iterable<Buffer>): Generator<Buffer> {
  let isPast = false;
  for (const batch of batches) {
    const start: number = isPast ? 0 : batch.indexOf(LINE_FEED) + 1;
    isPast ||= start > 0;
    if (isPast) yield batch.subarray(start);
  }
}

export function startsWith(chunks: Iterable<Buffer>, start: Iterable<Buffer>): boolean {
  const source = chunks[Symbol.iterator]();
  let held: Buffer = Buffer.alloc(0);
  try {
    for (let wanted of start) {
      while (wanted.length > 0) {
        const next = held.length > 0 ? { value: held, done: false } : source.next();
        if (next.done) return false;
        const length = Math.min(next.value.length, wanted.length);
        if (wanted.compare(next.value, 0, length, 0, length) !== 0) return false;
        held = next.value.subarray(length);
        wanted = wanted.subarray(length);
      }
    }
    return true;
  } finally {
    source.return?.();
  }
}

export function digestOf(file: SessionFile): { bytes: number; sha256: string } {
  const hash = createHash('sha256');
  let bytes = 0;
  for (const batch of file.read()) {
    hash.update(batch);
    bytes += batch.length;
  }
  return { bytes, sha256: hash.digest('hex') };
}
