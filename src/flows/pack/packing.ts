import { adaptersOn } from '../../agents/index.ts';
import { BatonError, errorCode, errorMessage } from '../../base/errors.ts';
import { describeCheckout, workTreeOf } from '../../base/git.ts';
import type { Host } from '../../base/host.ts';
import type { Controls } from '../../base/progress.ts';
import { Scratch } from '../../base/scratch.ts';
import { isRootPath, type ManifestExtra, type ManifestRoot } from '../../bundle/manifest.ts';
import { entryName, isSafeName, parseEntryName, splitSessionFile } from '../../bundle/names.ts';
import { type Part, PROBE, SCAN } from '../../bundle/workers/pack-tasks.ts';
import { Pool } from '../../bundle/workers/pool.ts';
import { inBatches, Spool } from '../../bundle/workers/spool.ts';
import { type Contents, findRoots, type Roots, rootPaths } from '../../carriers/contents.ts';
import { formatOf, syntaxOf } from '../../jsonl/formats.ts';
import {
  type Adapter,
  type FilterContext,
  INERT,
  type Session,
  type SessionFile,
  TRANSCRIPT,
} from '../../session/adapter.ts';
import { Drift } from '../../session/drift.ts';
import type { ExtraFile, ExtraKind } from '../../session/extras/read.ts';
import { filterContext, sieveFor, sift } from '../../session/filtering.ts';
import { liveSession } from '../../session/pruning.ts';
import { Scan } from '../../session/stores/scan.ts';
import { markSeconds } from '../land/checkouts.ts';
import { type Masking, type MaskOptions, prepareFullMasking } from '../masking.ts';

export interface SpooledFile {
  /** In the bundle. */
  name: string;
  parts: Part[];
}

export interface Revision {
  keep?: number[];
  mask?: string[];
}

export interface Spooled {
  adapter: Adapter;
  session: Session;
  folder: string;
  project: number;
  files: SpooledFile[];
  counts: FilterContext;
  excerpt?: Contents['sessions'][number]['excerpt'];
}

/** A bundle after the first pass: read, filtered and scanned, but not yet masked. It must be closed. */
export class Packing {
  readonly host: Host;
  readonly kind: Contents['kind'];
  readonly os: Host['os'];
  readonly roots: ManifestRoot[];
  readonly masking: Masking;
  /** The texts that the user named for this bundle. */
  readonly chosen: string[] = [];
  readonly notes: string[];
  readonly message?: string;
  readonly sessions: Spooled[] = [];
  extras: { entry: ManifestExtra; kind: ExtraKind; file: SpooledFile }[] = [];
  /** The names of the parts in which the scan found something. */
  readonly withFindings = new Set<string>();
  readonly spool: Spool;
  readonly pool: Pool;
  readonly #indexOf: Roots['indexOf'];
  readonly #drifts = new Map<Adapter, Drift>();
  readonly #extraPaths = new Set<string>();
  readonly #scratch = { read: new Scratch(), filtered: new Scratch() };

  private constructor(host: Host, contents: Contents, roots: Roots, masking: Masking, options: Controls) {
    this.host = host;
    this.kind = contents.kind;
    this.message = contents.message;
    this.os = contents.origin?.os ?? host.os;
    // Shared, because reading an extra can add one.
    this.notes = contents.notes;
    ({ roots: this.roots, indexOf: this.#indexOf } = roots);
    this.masking = masking;
    this.spool = new Spool();
    this.pool = new Pool(sizeOf(contents), options.signal);
  }

  /** `remembered` are texts to mask that were named earlier, and need not stand in these contents. */
  static async read(
    host: Host,
    given: Contents,
    options: MaskOptions & Controls,
    remembered: string[] = [],
  ): Promise<Packing> {
    const contents = withoutMisfits(given);
    const { mask = [] } = options;
    const found = findRoots(host, contents, await adaptersOn(host));
    const projects = found.roots.flatMap((root) => (root.role === 'project' ? root.path : []));
    const adapters = [...contents.sessions, ...contents.extras].flatMap(({ adapter }) => adapter ?? []);
    const masking = await prepareFullMasking(
      host,
      { adapters, projects, protect: rootPaths(found.roots) },
      { ...options, mask: [...remembered, ...mask] },
    );
    const packing = new Packing(host, contents, found, masking, options);
    packing.chosen.push(...mask);
    try {
      await Promise.all([contents.origin ? undefined : packing.#describeCheckouts(), packing.#scan(contents, options)]);
      await packing.#leaveOutBinarySecrets();
      return packing;
    } catch (error) {
      await packing.close();
      throw error;
    }
  }

  get files(): SpooledFile[] {
    return [...this.sessions.flatMap(({ files }) => files), ...this.extras.map(({ file }) => file)];
  }

  /** A session's files as the filter left them. */
  filesOf({ files }: Spooled): SessionFile[] {
    return files.map(({ name, parts }) => ({
      name: splitSessionFile(name).name,
      read: (scratch) => this.spool.read(parts, scratch),
    }));
  }

  /** Leaves the values with the numbers in `keep` unmasked, and masks the texts in `mask`. */
  revise({ keep = [], mask = [] }: Revision): void {
    const { secrets } = this.masking;
    for (const { n, value } of secrets.describe()) if (keep.includes(n)) secrets.keep(value);
    for (const text of mask) secrets.addValue(text, 'custom');
    this.chosen.push(...mask);
  }

  async close(): Promise<void> {
    await this.pool.close();
    this.spool.close();
  }

  /** Spools the files that the adapter's filter lets through. */
  *addSession(item: Spooled, files: SessionFile[]): Generator<Part> {
    const decide = item.adapter.format.filter(item.counts);
    const names = new Set<string>();
    const drift = this.#drifts.get(item.adapter) ?? new Drift(item.adapter);
    this.#drifts.set(item.adapter, drift);
    for (const { name, read } of files) {
      const others = item.counts.leftOut.of('other files');
      const verdict = !names.has(name) && decide(name);
      if (this.kind === 'export' && item.counts.leftOut.of('other files') > others)
        this.notes.push(`Left out ${name} of ${labelOf(item)}: baton does not know what it is.`);
      const keep = typeof verdict === 'function' && formatOf(name) === 'log' ? drift.watching(verdict) : verdict;
      if (!keep) continue;
      names.add(name);
      try {
        const file = yield* this.addFile(
          `${item.folder}/${name}`,
          sift(read(this.#scratch.read), sieveFor(name, keep, item.counts.leftOut, this.#scratch.filtered)),
        );
        if (file) item.files.push(file);
      } catch (error) {
        if (name === TRANSCRIPT) throw error;
        // An agent's clean-up may take a side file at any moment.
        if (errorCode(error) !== 'ENOENT') this.#leaveOut(`${name} of ${labelOf(item)}`, error);
      }
    }
    if (!item.files.some(({ name }) => name === `${item.folder}/${TRANSCRIPT}`))
      throw new BatonError('it has no transcript that a bundle can hold.');
  }

  async #scan(contents: Contents, { onProgress }: Controls): Promise<void> {
    const { rules, secrets } = this.masking;
    const total = sizeOf(contents);
    let done = 0;
    const setup = { spool: this.spool.descriptor, rules };
    for await (const [parts, scans] of this.pool.map(SCAN, setup, inBatches(this.#addAll(contents)))) {
      scans.forEach((scan, index) => {
        if (scan) secrets.add(scan);
        if (scan?.findings.length) this.withFindings.add(parts[index].name);
        done += parts[index].length;
      });
      onProgress?.({ phase: 'scanning', done, total: Math.max(done, total) });
    }
  }

  *#addAll({ sessions, extras }: Contents): Generator<Part> {
    const folders = new Set<string>();
    const scan = new Scan();
    for (const { adapter, session, files, excerpt, leftOut } of sessions) {
      let folder = `sessions/${adapter.name}/${session.id.replace(/[^\w-]/g, '_')}`;
      while (folders.has(folder)) folder += '+';
      folders.add(folder);
      const counts = filterContext(this.kind === 'export' ? { state: true, reasoning: true } : INERT);
      counts.leftOut.addAll(leftOut?.toJSON() ?? {});
      const item: Spooled = {
        adapter,
        session,
        folder,
        project: this.#indexOf(session.project),
        files: [],
        counts,
        excerpt,
      };
      try {
        const stored = { title: session.title, files: files(scan) };
        const going = this.kind === 'export' ? stored : liveSession(adapter.format, stored, counts.leftOut);
        item.session = { ...session, title: going.title };
        yield* this.addSession(item, going.files);
        this.sessions.push(item);
      } catch (error) {
        this.#leaveOut(labelOf(item), error);
      }
    }
    this.notes.push(...scan.problems(), ...[...this.#drifts.values()].flatMap((drift) => drift.notes()));
    for (const extra of extras) yield* this.#addExtra(extra);
  }

  *#addExtra({ kind, name, adapter, project, executable, read }: ExtraFile): Generator<Part> {
    const index = project === undefined ? undefined : this.#indexOf(project);
    const path = [index === undefined ? 'setup' : `projects/${index}`, adapter?.name ?? [], name].flat().join('/');
    if (this.#extraPaths.has(path)) return void this.notes.push(`Left out a second file named ${path}.`);
    this.#extraPaths.add(path);
    try {
      const file = yield* this.addFile(path, read());
      if (file)
        this.extras.push({ entry: { file: path, name, agent: adapter?.name, project: index, executable }, kind, file });
    } catch (error) {
      this.#leaveOut(path, error);
    }
  }

  *addFile(name: string, batches: Iterable<Buffer>): Generator<Part, SpooledFile | undefined> {
    if (!isSafeName(entryName(name, 0, false)) || !isSafeName(name)) {
      this.notes.push(`Left out ${name}: some systems cannot hold a file of that name.`);
      return undefined;
    }
    const file: SpooledFile = { name, parts: [] };
    for (const { isLast, ...extent } of this.spool.add(batches)) {
      const part = { ...extent, name: entryName(name, file.parts.length, isLast), syntax: syntaxOf(name) };
      file.parts.push(part);
      yield part;
    }
    return file;
  }

  /** One unreadable session must not cost someone all the others. A full disk is another matter. */
  #leaveOut(what: string, error: unknown): void {
    if (OUT_OF_RESOURCES.has(errorCode(error) ?? '')) throw error;
    this.notes.push(`Left out ${what}: ${errorMessage(error)}`);
  }

  /** A binary file cannot take a mask, so one in which a value stands does not travel. */
  async #leaveOutBinarySecrets(): Promise<void> {
    const parts = this.files.flatMap((file) => (syntaxOf(file.name) ? [] : file.parts));
    if (parts.length === 0) return;
    const setup = { spool: this.spool.descriptor, table: this.masking.secrets.table() };
    const holding = new Set<string>();
    for await (const [batch, hits] of this.pool.map(PROBE, setup, inBatches(parts))) {
      for (const { name } of batch.filter((_, index) => hits[index] === 'secret'))
        holding.add(parseEntryName(name).file);
    }
    for (const name of holding)
      this.notes.push(`Left out ${name}: a binary file cannot be masked, and it holds a secret.`);
    for (const item of this.sessions) item.files = item.files.filter(({ name }) => !holding.has(name));
    this.extras = this.extras.filter(({ file }) => !holding.has(file.name));
  }

  async #describeCheckouts(): Promise<void> {
    const pending = this.roots.flatMap((root) =>
      root.role === 'project' && workTreeOf(root.path) === root.path ? root : [],
    );
    const work = async (): Promise<void> => {
      for (let root = pending.pop(); root; root = pending.pop())
        root.git = await describeCheckout(this.host, root.path);
    };
    await Promise.all(Array.from({ length: CONCURRENT_CHECKOUTS }, work));
    if (this.kind === 'export')
      markSeconds(
        this.host,
        this.roots.filter((root) => root.role === 'project'),
      );
  }
}

const CONCURRENT_CHECKOUTS = 4;
const OUT_OF_RESOURCES = new Set(['ENOSPC', 'EDQUOT', 'EFBIG', 'EMFILE', 'ENFILE', 'ENOMEM']);

function labelOf({ adapter, session }: Pick<Spooled, 'adapter' | 'session'>): string {
  return `${adapter.label} session ${session.id}`;
}

/** Leaves out, and names, what an import would refuse the whole bundle for. */
function withoutMisfits(contents: Contents): Contents {
  const fits = (what: string, fault: string | false): boolean => {
    if (fault) contents.notes.push(`Left out ${what}: ${fault}.`);
    return !fault;
  };
  const projectFault = (project: string): string | false =>
    !isRootPath(project) && `its directory ${JSON.stringify(project.slice(0, 200))} is not an absolute path`;
  const sessions = contents.sessions.filter((item) => {
    const { id, project } = item.session;
    const idFault = item.adapter.landing?.isId(id) === false && 'its id is not one that the agent makes';
    return fits(labelOf(item), idFault || projectFault(project));
  });
  const extras = contents.extras.filter(
    ({ name, project }) => project === undefined || fits(name, projectFault(project)),
  );
  return { ...contents, sessions, extras };
}

function sizeOf({ sessions }: Contents): number {
  return sessions.reduce((sum, { session }) => sum + session.bytes, 0);
}
