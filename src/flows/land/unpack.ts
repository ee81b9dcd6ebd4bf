import { closeSync, openSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { freeBytes, requireSpace } from '../../base/disk.ts';
import type { Controls } from '../../base/progress.ts';
import { Scratch } from '../../base/scratch.ts';
import { Tally } from '../../base/tally.ts';
import type { ManifestExtra, ManifestRoot, ManifestSession } from '../../bundle/manifest.ts';
import { INVENTORY, MANIFEST, splitSessionFile, splitWorkFile } from '../../bundle/names.ts';
import type { Audit, Localising } from '../../bundle/workers/open-task.ts';
import { localisers } from '../../bundle/workers/open-task.ts';
import type { Source } from '../../carriers/source.ts';
import type { Stage } from '../../journal/stage.ts';
import { formatOf } from '../../jsonl/formats.ts';
import { fromTextLines, toTextLines } from '../../jsonl/lines.ts';
import type { ScannerOptions } from '../../redact/index.ts';
import {
  type Adapter,
  type FileFilter,
  type FilterContext,
  type Policy,
  type StagedFile,
  TRANSCRIPT,
} from '../../session/adapter.ts';
import { fileAt } from '../../session/files.ts';
import { filterContext, OPEN_SIEVE, type Sieve, sieveFor } from '../../session/filtering.ts';
import type { FileSink } from '../../session/state.ts';

export interface Wanted {
  entry: ManifestSession;
  adapter: Adapter;
  policy: Policy;
  /** Is given each of its files too, before any filter. */
  tap?(name: string): FileSink | undefined;
}

export interface UnpackOptions extends Controls {
  localising: Localising;
  sessions: Wanted[];
  stage: Stage;
  /** Only count what the sessions hold, and stage none of it. */
  countOnly?: boolean;
  audit?: { rules: ScannerOptions; report(file: string, audit: Audit): void };
}

export interface UnpackedSession extends Wanted {
  title: string;
  files: StagedFile[];
  counts: FilterContext;
  bytes: number;
  /** Whether some path in it is not what the sender had. Known only where its reasoning could land. */
  hasMoved: boolean;
  /** False if the filter is known to have passed all of it as it was. */
  wasFiltered: boolean;
}

export interface Unpacked {
  sessions: UnpackedSession[];
  extras: { entry: ManifestExtra; path: string }[];
  /** By the index of a checkout, where each entry of its code is staged. */
  work: Map<number, Map<string, string>>;
  leftOut: Tally;
  binaryFiles: number;
}

/** Stages a source in the receiver's paths and through the receiver's filters. It returns only if all is verified. */
export async function unpack(source: Source, options: UnpackOptions): Promise<Unpacked> {
  const { localising, stage, countOnly, signal, onProgress } = options;
  const { plainBytes = 0 } = source;
  const disk = countOnly ? tmpdir() : stage.path();
  const free = freeBytes(disk);
  if (!countOnly) requireSpace(disk, plainBytes, free);

  const router = new Router(source, options);
  const watched = new Set(options.sessions.flatMap(({ entry, policy }) => (policy.reasoning ? entry.folder : [])));
  let done = 0;
  try {
    const pieces = source.read({ localising, watched, audit: options.audit?.rules }, signal);
    for await (const { name, bytes, audit, hasMoved } of pieces) {
      done += bytes.length;
      if (!countOnly) requireSpace(disk, done, free);
      if (audit) options.audit?.report(name, audit);
      router.write(name, bytes, hasMoved === true);
      onProgress?.({ phase: 'unpacking', done, total: Math.max(done, plainBytes) });
    }
    router.finishFile();
  } finally {
    router.release();
  }
  return router.result;
}

/** Where the pieces of one file go. */
interface Sink {
  file: string;
  sieve?: Sieve;
  tap?: FileSink;
  descriptor?: number;
  session?: UnpackedSession;
}

/** Sends each file to the stage, through the filter of the session that the manifest gives it to. */
class Router {
  readonly result: Unpacked;
  readonly #options: UnpackOptions;
  readonly #roots: ManifestRoot[];
  readonly #listed: Set<string>;
  readonly #sessions = new Map<string, { session: UnpackedSession; decide?: FileFilter }>();
  readonly #extras: Map<string, ManifestExtra>;
  readonly #scratch = new Scratch();
  #sink?: Sink;

  constructor({ manifest, leftOut }: Source, options: UnpackOptions) {
    this.#options = options;
    this.#listed = new Set(manifest.sessions.map(({ folder }) => folder));
    this.#extras = new Map(manifest.extras.map((entry) => [entry.file, entry]));
    const localiserFor = localisers(options.localising);
    const sessions = options.sessions.map((wanted): UnpackedSession => {
      const [title] = fromTextLines(localiserFor(wanted.entry.folder)(toTextLines([wanted.entry.title]), 'json'));
      return {
        ...wanted,
        title,
        files: [],
        counts: filterContext(wanted.policy),
        bytes: 0,
        hasMoved: false,
        wasFiltered: false,
      };
    });
    for (const session of sessions) this.#sessions.set(session.entry.folder, { session });
    this.#roots = manifest.roots;
    this.result = { sessions, work: new Map(), extras: [], leftOut: new Tally(), binaryFiles: 0 };
    this.result.leftOut.addAll(leftOut ?? {});
  }

  write(file: string, bytes: Buffer, hasMoved: boolean): void {
    if (this.#sink?.file !== file) {
      this.finishFile();
      this.#sink = this.#sinkFor(file);
    }
    const { sieve, tap, session } = this.#sink;
    tap?.add(bytes);
    const kept = sieve?.add(bytes);
    if (session) session.hasMoved ||= hasMoved;
    if (session) session.wasFiltered ||= kept !== bytes;
    if (kept) this.#store(kept);
  }

  finishFile(): void {
    this.#sink?.tap?.finish();
    if (this.#sink?.sieve) this.#store(this.#sink.sieve.finish());
    this.release();
  }

  release(): void {
    if (this.#sink?.descriptor !== undefined) closeSync(this.#sink.descriptor);
    this.#sink = undefined;
  }

  #store(bytes: Buffer): void {
    if (this.#sink?.session) this.#sink.session.bytes += bytes.length;
    if (this.#sink?.descriptor !== undefined) writeFileSync(this.#sink.descriptor, bytes);
  }

  #sinkFor(file: string): Sink {
    const { stage, countOnly } = this.#options;
    if (formatOf(file) === 'binary') this.result.binaryFiles++;
    const code = splitWorkFile(file);
    if (code && this.#roots[code.project]?.role === 'project') {
      const [{ work }, path] = [this.result, stage.path()];
      work.set(code.project, (work.get(code.project) ?? new Map()).set(code.name, path));
      if (file.endsWith('.bin')) this.result.binaryFiles++;
      return { file, sieve: OPEN_SIEVE, descriptor: openSync(path, 'wx', 0o600) };
    }
    const entry = this.#extras.get(file);
    if (entry) {
      const path = stage.path();
      this.result.extras.push({ entry, path });
      return { file, sieve: OPEN_SIEVE, descriptor: openSync(path, 'wx', 0o600) };
    }
    const { folder, name } = splitSessionFile(file);
    const owner = this.#sessions.get(folder);
    if (!owner) {
      if (!this.#listed.has(folder) && file !== MANIFEST && file !== INVENTORY)
        this.result.leftOut.add('unlisted entries');
      return { file };
    }
    const { session } = owner;
    owner.decide ??= session.adapter.format.filter(session.counts);
    const keep = owner.decide(name);
    const tap = session.tap?.(name);
    if (!keep) return { file, session, tap };
    const sink = { file, session, tap, sieve: sieveFor(name, keep, session.counts.leftOut, this.#scratch) };
    if (countOnly) return sink;
    const path = stage.path();
    // A list that is added to sets aside room for many, and most sessions have one file.
    if (name === TRANSCRIPT) session.files = [fileAt(TRANSCRIPT, path)].concat(session.files);
    else session.files.push(fileAt(name, path));
    return { ...sink, descriptor: openSync(path, 'wx', 0o600) };
  }
}
