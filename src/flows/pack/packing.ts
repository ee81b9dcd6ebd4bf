import { adaptersOn } from '../../agents/index.ts';
import { totalLength } from '../../base/collections.ts';
import { describeCheckout, workTreeOf } from '../../base/git.ts';
import type { Host } from '../../base/host.ts';
import { BATCH_BYTES, MIB } from '../../base/limits.ts';
import type { Controls } from '../../base/progress.ts';
import { isRootPath, type ManifestExtra, type ManifestRoot } from '../../bundle/manifest.ts';
import { parseEntryName, splitSessionFile } from '../../bundle/names.ts';
import { type Part, PROBE } from '../../bundle/workers/pack-tasks.ts';
import { Pool } from '../../bundle/workers/pool.ts';
import { inBatches, Spool } from '../../bundle/workers/spool.ts';
import { loadZstd } from '../../bundle/zstd.ts';
import { type Contents, findRoots, type Roots, rootPaths } from '../../carriers/contents.ts';
import { syntaxOf } from '../../jsonl/formats.ts';
import { agentOf } from '../../session/accounts.ts';
import type { Session, SessionFile } from '../../session/adapter.ts';
import type { ExtraFile, ExtraKind } from '../../session/extras/read.ts';
import { toPortable } from '../../session/files.ts';
import { Scan } from '../../session/stores/scan.ts';
import { markSeconds } from '../land/checkouts.ts';
import { type Masking, type MaskOptions, prepareFullMasking } from '../masking.ts';
import { READ, type SessionRead, type WholeSession } from './read-task.ts';
import { countsFor, labelOf, type SpooledFile, type SpooledSession, Spooler } from './spooler.ts';

export interface Revision {
  keep?: number[];
  mask?: string[];
}

export interface PackedSession extends SpooledSession {
  session: Session;
  project: number;
  excerpt?: Contents['sessions'][number]['excerpt'];
}

export type { SpooledFile };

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
  sessions: PackedSession[] = [];
  extras: { entry: ManifestExtra; kind: ExtraKind; file: SpooledFile }[] = [];
  /** The folders of the sessions in which the scan found something. */
  readonly withFindings = new Set<string>();
  /** For what this thread adds. It reads the other threads' too. */
  readonly spool = new Spool();
  readonly spooler: Spooler;
  readonly pool: Pool;
  readonly #indexOf: Roots['indexOf'];
  readonly #threadSpools: Spool[];
  readonly #extraPaths = new Set<string>();

  private constructor(host: Host, contents: Contents, roots: Roots, masking: Masking, options: Controls) {
    this.host = host;
    this.kind = contents.kind;
    this.message = contents.message;
    this.os = contents.origin?.os ?? host.os;
    // Shared, because reading an extra can add one.
    this.notes = contents.notes;
    ({ roots: this.roots, indexOf: this.#indexOf } = roots);
    this.masking = masking;
    this.spooler = new Spooler(this.kind, this.spool, this.notes);
    this.pool = new Pool(sizeOf(contents), options.signal);
    this.#threadSpools = Array.from({ length: this.pool.size }, () => new Spool());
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
      // git runs, and zstd compiles, while the sessions are scanned.
      const described = contents.origin ? undefined : packing.#describeCheckouts();
      await Promise.all([described, loadZstd(), packing.#scan(contents, options)]);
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

  filesOf(item: PackedSession): SessionFile[] {
    return this.spooler.filesOf(item);
  }

  addFile(name: string, batches: Iterable<Buffer>): Generator<Part> {
    return this.spooler.addFile(name, batches);
  }

  /** Leaves the values with the numbers in `keep` unmasked, and masks the texts in `mask`. */
  revise({ keep = [], mask = [] }: Revision): void {
    const { secrets } = this.masking;
    for (const { n, value } of secrets.describe()) if (keep.includes(n)) secrets.keep(value);
    for (const text of mask) secrets.addValue(text, 'custom');
    this.chosen.push(...mask);
  }

  /** Leaves out the sessions and extras that hold these files. False if that is none of them, or every session. */
  leaveOut(files: string[], reason: string): boolean {
    const [names, folders] = [new Set(files), new Set(files.map((file) => splitSessionFile(file).folder))];
    const sessions = this.sessions.filter(({ folder }) => folders.has(folder));
    const extras = this.extras.filter(({ file }) => names.has(file.name));
    if (sessions.length + extras.length === 0 || (sessions.length > 0 && sessions.length === this.sessions.length))
      return false;
    for (const what of [...sessions.map(labelOf), ...extras.map(({ file }) => file.name)])
      this.notes.push(`Left out ${what}: ${reason}.`);
    this.sessions = this.sessions.filter(({ folder }) => !folders.has(folder));
    this.extras = this.extras.filter(({ file }) => !names.has(file.name));
    return true;
  }

  async close(): Promise<void> {
    await this.pool.close();
    for (const spool of [this.spool, ...this.#threadSpools]) spool.close();
  }

  async #scan(contents: Contents, { onProgress }: Controls): Promise<void> {
    const { rules, secrets } = this.masking;
    const total = sizeOf(contents);
    const setup = { kind: this.kind, rules, spools: this.#threadSpools.map(({ descriptor }) => descriptor) };
    const byFolder = new Map<string, PackedSession>();
    let done = 0;
    for await (const [inputs, results] of this.pool.map(READ, setup, inBatches(this.#addAll(contents, byFolder)))) {
      for (const [index, { scans, session }] of results.entries()) {
        const input = inputs[index];
        const folder = 'folder' in input ? input.folder : splitSessionFile(input.name).folder;
        for (const scan of scans) secrets.add(scan);
        if (scans.some(({ findings }) => findings.length > 0)) this.withFindings.add(folder);
        if (session) this.#takeIn(byFolder.get(folder) as PackedSession, session);
        done += input.length;
      }
      onProgress?.({ phase: 'scanning', done, total: Math.max(done, total) });
    }
    this.sessions = [...byFolder.values()].filter(({ files }) => files.length > 0);
    this.notes.push(...this.spooler.drifts.flatMap((drift) => drift.notes()));
  }

  /** Most sessions go to a thread whole. A large one is filtered here, while other threads scan its parts. */
  *#addAll(contents: Contents, byFolder: Map<string, PackedSession>): Generator<WholeSession | Part> {
    const scan = new Scan();
    const fairShare = Math.min(sizeOf(contents) / (2 * this.pool.size), MOST_WHOLE_BYTES);
    for (const { adapter, session, files, excerpt, leftOut } of contents.sessions) {
      let folder = `sessions/${adapter.name}/${session.id.replace(/[^\w-]/g, '_')}`;
      while (byFolder.has(folder)) folder += '+';
      const counts = countsFor(this.kind);
      counts.leftOut.addAll(leftOut?.toJSON() ?? {});
      const project = this.#indexOf(session.project);
      const item: PackedSession = { adapter, session: { ...session }, folder, project, files: [], counts, excerpt };
      byFolder.set(folder, item);
      const whole = session.bytes <= Math.max(fairShare, BATCH_BYTES) ? asWhole(item, () => files(scan)) : undefined;
      if (whole) yield whole;
      else yield* this.spooler.addSession(item, () => files(scan));
    }
    this.notes.push(...scan.problems());
    for (const extra of contents.extras) yield* this.#addExtra(extra);
  }

  #takeIn(item: PackedSession, { title, files, kept, leftOut, notes, novelties }: SessionRead): void {
    item.session.title = title;
    item.files = files;
    item.counts.kept.addAll(kept);
    item.counts.leftOut.addAll(leftOut);
    this.notes.push(...notes);
    this.spooler.driftOf(item.adapter).addAll(novelties);
  }

  *#addExtra({ kind, name, adapter, project, executable, read }: ExtraFile): Generator<Part> {
    const index = project === undefined ? undefined : this.#indexOf(project);
    const path = [index === undefined ? 'setup' : `projects/${index}`, adapter?.name ?? [], name].flat().join('/');
    if (this.#extraPaths.has(path)) return void this.notes.push(`Left out a second file named ${path}.`);
    this.#extraPaths.add(path);
    try {
      const file = yield* this.spooler.addFile(path, read());
      if (file)
        this.extras.push({ entry: { file: path, name, agent: adapter?.name, project: index, executable }, kind, file });
    } catch (error) {
      this.spooler.leaveOut(path, error);
    }
  }

  /** A binary file cannot take a mask, so one in which a value stands does not travel. */
  async #leaveOutBinarySecrets(): Promise<void> {
    const parts = this.files.flatMap((file) => (syntaxOf(file.name) ? [] : file.parts));
    if (parts.length === 0) return;
    const table = this.masking.secrets.table();
    const holding = new Set<string>();
    for await (const [batch, hits] of this.pool.map(PROBE, table, inBatches(parts))) {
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
/** A job cannot be interrupted, and shows no progress. */
const MOST_WHOLE_BYTES = 64 * MIB;
/** A file that is made as it is read goes to a thread as bytes, and waits in memory for its turn. */
const MOST_PORTABLE_BYTES = 8 * MIB;

/** Returns undefined for a session that has to be read on this thread. */
function asWhole({ adapter, session, folder }: PackedSession, read: () => SessionFile[]): WholeSession | undefined {
  try {
    const files = toPortable(read(), session.bytes <= MOST_PORTABLE_BYTES ? 2 * MOST_PORTABLE_BYTES : 0);
    const { id, title, bytes } = session;
    // A store may only have estimated its size.
    const length = Math.max(
      bytes,
      totalLength(files?.flatMap((file) => ('batches' in file ? file.batches : [])) ?? []),
    );
    return (
      files && { agent: agentOf(adapter.name), label: adapter.label, session: { id, title }, folder, files, length }
    );
  } catch {
    // Spooling it here meets the same fault, and knows what that costs.
    return undefined;
  }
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
