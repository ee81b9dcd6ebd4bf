import { BatonError, errorCode, errorMessage } from '../../base/errors.ts';
import { Scratch } from '../../base/scratch.ts';
import { entryName, isSafeName, splitSessionFile } from '../../bundle/names.ts';
import type { Part } from '../../bundle/workers/pack-tasks.ts';
import type { Spool } from '../../bundle/workers/spool.ts';
import { formatOf, syntaxOf } from '../../jsonl/formats.ts';
import { type Adapter, type FilterContext, INERT, type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import { filterContext } from '../../session/counts.ts';
import { Drift } from '../../session/drift.ts';
import { sieveFor, sift } from '../../session/filtering.ts';
import { liveSession } from '../../session/pruning.ts';

export interface SpooledFile {
  /** In the bundle. */
  name: string;
  parts: Part[];
}

/** What spooling knows of a session. It fills in `files` and `counts`, and may change the title. */
export interface SpooledSession {
  adapter: Adapter;
  session: { id: string; title: string };
  folder: string;
  files: SpooledFile[];
  counts: FilterContext;
}

export type BundleKind = 'share' | 'export';

export const countsFor = (kind: BundleKind): FilterContext =>
  filterContext(kind === 'export' ? { state: true, reasoning: true } : INERT);

export const labelOf = ({ adapter, session }: Pick<SpooledSession, 'adapter' | 'session'>): string =>
  `${adapter.label} session ${session.id}`;

const OUT_OF_RESOURCES = new Set(['ENOSPC', 'EDQUOT', 'EFBIG', 'EMFILE', 'ENFILE', 'ENOMEM']);

/** Filters sessions into a spool, on any thread. Its methods yield each part as soon as it is stored. */
export class Spooler {
  /** What was left out, in sentences. */
  readonly notes: string[];
  readonly #kind: BundleKind;
  readonly #spool: Spool;
  readonly #drifts = new Map<string, Drift>();
  readonly #scratch = { read: new Scratch(), filtered: new Scratch() };

  constructor(kind: BundleKind, spool: Spool, notes: string[]) {
    this.#kind = kind;
    this.#spool = spool;
    this.notes = notes;
  }

  get drifts(): Drift[] {
    return [...this.#drifts.values()];
  }

  driftOf(adapter: Adapter): Drift {
    const drift = this.#drifts.get(adapter.label) ?? new Drift(adapter);
    this.#drifts.set(adapter.label, drift);
    return drift;
  }

  /** A session as it is stored. One that cannot be read is named in the notes, and is left with no files. */
  *addSession(item: SpooledSession, read: () => SessionFile[]): Generator<Part> {
    try {
      const stored = { title: item.session.title, files: read() };
      const going = this.#kind === 'export' ? stored : liveSession(item.adapter.format, stored, item.counts.leftOut);
      item.session.title = going.title;
      yield* this.#addFiltered(item, going.files);
    } catch (error) {
      item.files = [];
      this.leaveOut(labelOf(item), error);
    }
  }

  /** Filters a spooled session again. */
  *dropReasoning(item: SpooledSession): Generator<Part> {
    const files = this.filesOf(item);
    item.files = [];
    item.counts = { ...filterContext({ state: true, reasoning: false }), leftOut: item.counts.leftOut };
    yield* this.#addFiltered(item, files);
  }

  /** A session's files as the filter left them. */
  filesOf({ files }: Pick<SpooledSession, 'files'>): SessionFile[] {
    return files.map(({ name, parts }) => ({
      name: splitSessionFile(name).name,
      read: (scratch) => this.#spool.read(parts, scratch),
    }));
  }

  *addFile(name: string, batches: Iterable<Buffer>): Generator<Part, SpooledFile | undefined> {
    if (!isSafeName(entryName(name, 0, false)) || !isSafeName(name)) {
      this.notes.push(`Left out ${name}: some systems cannot hold a file of that name.`);
      return undefined;
    }
    const file: SpooledFile = { name, parts: [] };
    for (const { isLast, ...span } of this.#spool.add(batches)) {
      const part = { ...span, name: entryName(name, file.parts.length, isLast), syntax: syntaxOf(name) };
      file.parts.push(part);
      yield part;
    }
    return file;
  }

  /** One unreadable session must not cost someone all the others. A full disk is another matter. */
  leaveOut(what: string, error: unknown): void {
    if (OUT_OF_RESOURCES.has(errorCode(error) ?? '')) throw error;
    this.notes.push(`Left out ${what}: ${errorMessage(error)}`);
  }

  /** Spools the files that the adapter's filter lets through. */
  *#addFiltered(item: SpooledSession, files: SessionFile[]): Generator<Part> {
    const { leftOut } = item.counts;
    const decide = item.adapter.format.filter(item.counts);
    const drift = this.driftOf(item.adapter);
    const names = new Set<string>();
    for (const { name, read } of files) {
      const others = leftOut.of('other files');
      const verdict = !names.has(name) && decide(name);
      if (this.#kind === 'export' && leftOut.of('other files') > others)
        this.notes.push(`Left out ${name} of ${labelOf(item)}: baton does not know what it is.`);
      const keep = typeof verdict === 'function' && formatOf(name) === 'log' ? drift.watching(verdict) : verdict;
      if (!keep) continue;
      names.add(name);
      try {
        const sieve = sieveFor(name, keep, leftOut, this.#scratch.filtered);
        const file = yield* this.addFile(`${item.folder}/${name}`, sift(read(this.#scratch.read), sieve));
        if (file) item.files.push(file);
      } catch (error) {
        if (name === TRANSCRIPT) throw error;
        // An agent's clean-up may take a side file at any moment.
        if (errorCode(error) !== 'ENOENT') this.leaveOut(`${name} of ${labelOf(item)}`, error);
      }
    }
    if (!item.files.some(({ name }) => name === `${item.folder}/${TRANSCRIPT}`))
      throw new BatonError('it has no transcript that a bundle can hold.');
  }
}
