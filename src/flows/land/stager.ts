import { threadId } from 'node:worker_threads';
import { loadAdapter } from '../../agents/index.ts';
import { Scratch } from '../../base/scratch.ts';
import { splitSessionFile, splitWorkFile } from '../../bundle/names.ts';
import type { FileBatch } from '../../bundle/workers/open-task.ts';
import { formatOf } from '../../jsonl/formats.ts';
import { countDamage } from '../../jsonl/records.ts';
import type { Adapter, FileFilter, FilterContext, Policy, SessionFile } from '../../session/adapter.ts';
import type { Grant } from '../../session/extras/grants.ts';
import { fileAt } from '../../session/files.ts';
import { filterContext, OPEN_SIEVE, type Sieve, sieveFor } from '../../session/filtering.ts';
import { isCovered } from '../../session/lineage.ts';
import { type FileSink, StateReader, stateIn } from '../../session/state.ts';
import type { Surveyed } from '../../view/survey.ts';
import { FileWriter, type WrittenFile } from './staged-file.ts';

// A stager runs on any thread, so what it is given and what it gives back are plain data.

export interface Staging {
  /** The start of the path of each staged file. */
  prefix: string;
  /** By folder. One that is listed and not wanted has `undefined`. */
  sessions: Map<string, Treatment | undefined>;
  extras: Set<string>;
  /** The indexes of the roots that can have code. */
  projects: Set<number>;
  /** Only count what the sessions hold, and stage none of it. */
  countOnly?: boolean;
  /** Read what `--trust` would land besides, which is not staged. Each policy must keep reasoning, and no state. */
  readsState?: boolean;
}

export interface Treatment {
  agent: string;
  policy: Policy;
  /** By name, the logs that the session has here already, with their paths if they are plain files. */
  localLogs?: Map<string, string | undefined>;
  /** Set if its conversation is to be read for a summary. Damage that only a reader meets is then counted too. */
  summary?: { id: string; project: string };
}

export interface LocalBatch extends FileBatch {
  /** Whether some path in its session is not what the sender had. Known only where its reasoning could land. */
  hasMoved: boolean;
}

export interface Staged {
  sessions: StagedSession[];
  /** Extras and code. */
  others: { file: string; path: string; code?: { project: number; name: string } }[];
  unlistedFiles: number;
  binaryFiles: number;
}

export interface StagedSession {
  folder: string;
  files: WrittenFile[];
  kept: Record<string, number>;
  leftOut: Record<string, number>;
  bytes: number;
  hasMoved: boolean;
  /** False if the filter is known to have passed all of it as it was. */
  wasFiltered: boolean;
  /** What it holds besides the conversation, if that has been read. */
  grants?: Grant[];
  survey?: Surveyed;
}

interface OpenSession extends Omit<StagedSession, 'kept' | 'leftOut'> {
  treatment: Treatment;
  adapter: Adapter;
  counts: FilterContext;
  decide: FileFilter;
  state?: StateReader;
}

/** Where the batches of one file go. */
interface Sink {
  file: string;
  session?: OpenSession;
  /** Is given a file that the filter rejects. */
  tap?: FileSink;
  sieve?: Sieve;
  writer?: FileWriter;
}

const scratch = new Scratch();
let filesMade = 0;

/** Loads the adapters that it takes, and returns a function that makes stagers. */
export async function stagersFor(staging: Staging): Promise<() => Stager> {
  const adapters = new Map<string, Adapter>();
  for (const treatment of staging.sessions.values())
    if (treatment && !adapters.has(treatment.agent)) adapters.set(treatment.agent, await loadAdapter(treatment.agent));
  return () => new Stager(staging, adapters);
}

/** Sends each file to the stage, through the filter of the session that the manifest gives it to. It must be closed. */
class Stager {
  readonly #staging: Staging;
  readonly #adapters: Map<string, Adapter>;
  readonly #sessions = new Map<string, OpenSession>();
  readonly #staged: Omit<Staged, 'sessions'> = { others: [], unlistedFiles: 0, binaryFiles: 0 };
  #sink?: Sink;

  constructor(staging: Staging, adapters: Map<string, Adapter>) {
    this.#staging = staging;
    this.#adapters = adapters;
  }

  add({ file, bytes, hasMoved }: LocalBatch): void {
    if (this.#sink?.file !== file) {
      this.#finishFile();
      this.#sink = this.#sinkFor(file);
    }
    const { sieve, tap, session } = this.#sink;
    tap?.add(bytes);
    const kept = sieve?.add(bytes);
    if (session) session.hasMoved ||= hasMoved;
    if (session) session.wasFiltered ||= kept !== bytes;
    if (kept) this.#store(this.#sink, kept);
  }

  /** Ends the last file, and does for the sessions what the caller would otherwise do for them one after another. */
  async readAhead(): Promise<void> {
    this.#finishFile();
    for (const session of this.#sessions.values()) {
      markCovered(session);
      const {
        adapter,
        treatment: { summary },
      } = session;
      if (summary)
        session.survey = (await import('../../view/survey.ts')).Survey.of({
          adapter,
          summary,
          files: filesOf(session),
        });
    }
  }

  finish(): Staged {
    this.#finishFile();
    return { ...this.#staged, sessions: [...this.#sessions.values()].map(finishSession) };
  }

  close(): void {
    this.#sink?.writer?.close();
    this.#sink = undefined;
  }

  #finishFile(): void {
    this.#sink?.tap?.finish();
    if (this.#sink?.sieve) this.#store(this.#sink, this.#sink.sieve.finish());
    this.close();
  }

  #store({ file, session, writer }: Sink, bytes: Buffer): void {
    writer?.write(bytes);
    if (!session) return;
    session.bytes += bytes.length;
    if (session.treatment.summary && formatOf(file) === 'log')
      session.counts.leftOut.add('damaged lines', countDamage([bytes]));
  }

  #sinkFor(file: string): Sink {
    const { sessions, extras, projects, countOnly } = this.#staging;
    const code = splitWorkFile(file);
    const isCode = code && projects.has(code.project);
    if (formatOf(file) === 'binary' || (isCode && file.endsWith('.bin'))) this.#staged.binaryFiles++;
    if (isCode || extras.has(file)) {
      const writer = this.#writerFor(file);
      this.#staged.others.push({ file, path: writer.file.path, code: isCode ? code : undefined });
      return { file, sieve: OPEN_SIEVE, writer };
    }
    const { folder, name } = splitSessionFile(file);
    if (!sessions.has(folder)) this.#staged.unlistedFiles++;
    const session = this.#sessions.get(folder) ?? this.#open(folder);
    const keep = session?.decide(name);
    const sink = { file, session, tap: keep ? undefined : session?.state?.sinkForRejected(name) };
    if (!session || !keep) return sink;
    const filter = keep !== true && session.state ? session.state.watching(keep) : keep;
    const sieve = sieveFor(name, filter, session.counts.leftOut, scratch);
    if (countOnly) return { ...sink, sieve };
    const writer = this.#writerFor(name, session.treatment.localLogs?.get(name));
    session.files.push(writer.file);
    return { ...sink, sieve, writer };
  }

  #open(folder: string): OpenSession | undefined {
    const treatment = this.#staging.sessions.get(folder);
    if (!treatment) return undefined;
    const adapter = this.#adapters.get(treatment.agent) as Adapter;
    const counts = filterContext(treatment.policy);
    const state = this.#staging.readsState ? new StateReader(adapter.format) : undefined;
    const decide = adapter.format.filter(counts);
    const empty = { files: [], bytes: 0, hasMoved: false, wasFiltered: false };
    this.#sessions.set(folder, { folder, treatment, adapter, counts, decide, state, ...empty });
    return this.#sessions.get(folder);
  }

  #writerFor(name: string, local?: string): FileWriter {
    return new FileWriter(name, `${this.#staging.prefix}-${threadId}-${filesMade++}`, local);
  }
}

const filesOf = ({ files }: Pick<StagedSession, 'files'>): SessionFile[] =>
  files.map(({ name, path }) => fileAt(name, path));

function markCovered({ adapter, files, treatment: { policy, localLogs } }: OpenSession): void {
  for (const file of files) {
    const { name, path, isHeld } = file;
    const local = isHeld ? undefined : localLogs?.get(name);
    try {
      if (local && isCovered(adapter, fileAt(name, path), policy, fileAt(name, local))) file.coveredBy = local;
    } catch {
      // It fails again when it is reconciled, where it costs only its own session.
    }
  }
}

/** State is read here so that this thread does it. That of a session which is here already is seldom needed. */
function finishSession({ treatment, adapter, counts, decide: _, state, ...session }: OpenSession): StagedSession {
  const mayLandState = treatment.policy.state && !session.files.some(({ isHeld }) => isHeld);
  const grants = mayLandState ? stateIn(adapter.format, filesOf(session)) : state?.grants;
  return { ...session, grants, kept: counts.kept.toJSON(), leftOut: counts.leftOut.toJSON() };
}
