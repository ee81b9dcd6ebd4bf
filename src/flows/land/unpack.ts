import { tmpdir } from 'node:os';
import { Tally } from '../../base/collections.ts';
import { freeBytes, requireSpace } from '../../base/disk.ts';
import { DamagedBundleError } from '../../base/errors.ts';
import type { Controls } from '../../base/progress.ts';
import type { Manifest, ManifestExtra, ManifestSession } from '../../bundle/manifest.ts';
import type { Source } from '../../carriers/source.ts';
import type { Stage } from '../../journal/stage.ts';
import { asBuffer } from '../../jsonl/lines.ts';
import { agentOf } from '../../session/accounts.ts';
import { TRANSCRIPT } from '../../session/adapter.ts';
import { filterContext } from '../../session/filtering.ts';
import type { IncomingSession } from './reconcile.ts';
import { stagedFile } from './staged-file.ts';
import { type Staged, type StagedSession, stagersFor, type Treatment } from './stager.ts';
import { type Audit, localisedText, localisers, UNPACK, type UnpackSetup } from './unpack-task.ts';

/** A session of a bundle, and where it goes. */
export interface BundleSession
  extends Pick<IncomingSession, 'adapter' | 'policy' | 'project' | 'local' | 'isCopy'>,
    Pick<Treatment, 'localLogs' | 'summary'> {
  entry: ManifestSession;
}

export interface UnpackedSession
  extends IncomingSession,
    Pick<StagedSession, 'bytes' | 'wasFiltered' | 'grants' | 'survey'> {
  entry: ManifestSession;
  /** The filter left nothing of its transcript. */
  isEmpty: boolean;
}

export interface UnpackOptions
  extends Controls,
    Pick<UnpackSetup, 'localising' | 'audit' | 'countOnly' | 'readsState'> {
  sessions: BundleSession[];
  stage: Stage;
  onAudit?(audit: Audit): void;
  /** Is told of each session as soon as it is staged, which is before it is verified. */
  onSession?(session: UnpackedSession): void;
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
  const { countOnly, signal, onProgress, onAudit } = options;
  const { plainBytes = 0 } = source;
  const setup = setupOf(source.manifest, options);
  const disk = countOnly ? tmpdir() : setup.prefix;
  const free = freeBytes(disk);
  if (!countOnly) requireSpace(disk, plainBytes, free);

  const gatherer = new Gatherer(source, options);
  const newStager = await stagersFor(setup);
  // For the sessions that come batch by batch.
  let stager = newStager();
  let done = 0;
  try {
    for await (const { bytes, audits, batches, staged } of source.read(UNPACK, setup, signal)) {
      done += bytes;
      if (!countOnly) requireSpace(disk, done, free);
      for (const audit of audits) onAudit?.(audit);
      for (const batch of batches) stager.add({ ...batch, bytes: asBuffer(batch.bytes) });
      if (staged) {
        gatherer.add(stager.finish());
        gatherer.add(staged);
        stager = newStager();
      }
      onProgress?.({ phase: 'unpacking', done, total: Math.max(done, plainBytes) });
    }
    gatherer.add(stager.finish());
  } finally {
    stager.close();
  }
  return gatherer.unpacked;
}

function setupOf({ sessions, extras, roots }: Manifest, options: UnpackOptions): UnpackSetup {
  const { stage, localising, audit, countOnly, readsState } = options;
  const treatments: UnpackSetup['sessions'] = new Map(sessions.map(({ folder }) => [folder, undefined]));
  for (const { entry, policy, localLogs, summary } of options.sessions)
    treatments.set(entry.folder, { agent: agentOf(entry.agent), policy, localLogs, summary });
  return {
    prefix: stage.path(),
    sessions: treatments,
    extras: new Set(extras.map(({ file }) => file)),
    projects: new Set(roots.flatMap(({ role }, index) => (role === 'project' ? index : []))),
    localising,
    audit,
    countOnly,
    readsState,
  };
}

/** Puts together what the stagers of all threads have made. */
class Gatherer {
  readonly unpacked: Unpacked;
  /** What is yet to come, by folder and by file. */
  readonly #sessions: Map<string, UnpackedSession>;
  readonly #extras: Map<string, ManifestExtra>;
  readonly #options: UnpackOptions;

  constructor({ manifest, leftOut = {} }: Source, options: UnpackOptions) {
    this.#options = options;
    const localiserFor = localisers(options.localising);
    const sessions = options.sessions.map(({ entry, adapter, policy, project, local, isCopy }) => ({
      entry,
      adapter,
      policy,
      project,
      local,
      isCopy,
      id: entry.id,
      updatedAt: entry.updatedAt,
      title: localisedText(entry.title, localiserFor(entry.folder)),
      files: [],
      counts: filterContext(policy),
      isEmpty: true,
      bytes: 0,
      hasMoved: false,
      wasFiltered: false,
      grants: undefined,
    }));
    this.#sessions = new Map(sessions.map((session) => [session.entry.folder, session]));
    this.#extras = new Map(manifest.extras.map((entry) => [entry.file, entry]));
    this.unpacked = { sessions, extras: [], work: new Map(), leftOut: new Tally(), binaryFiles: 0 };
    this.unpacked.leftOut.addAll(leftOut);
  }

  add({ sessions, others, unlistedFiles, binaryFiles }: Staged): void {
    this.unpacked.leftOut.add('unlisted entries', unlistedFiles);
    this.unpacked.binaryFiles += binaryFiles;
    for (const { folder, files, kept, leftOut, ...found } of sessions) {
      const session = Object.assign(taken(this.#sessions, folder), found);
      session.counts.kept.addAll(kept);
      session.counts.leftOut.addAll(leftOut);
      files.sort((a, b) => Number(b.name === TRANSCRIPT) - Number(a.name === TRANSCRIPT));
      session.files = files.map((file) => stagedFile(file, this.#options.stage));
      session.isEmpty = files[0]?.name !== TRANSCRIPT || files[0].bytes === 0;
      this.#options.onSession?.(session);
    }
    const { extras, work } = this.unpacked;
    for (const { file, path, code } of others) {
      if (!code) extras.push({ entry: taken(this.#extras, file), path });
      else if (work.get(code.project)?.has(code.name)) throw outOfOrder(file);
      else work.set(code.project, (work.get(code.project) ?? new Map()).set(code.name, path));
    }
  }
}

/** A filter must see all of a session, so one that a bundle's `starts` cut in two is refused. */
function taken<T>(awaited: Map<string, T>, name: string): T {
  const item = awaited.get(name);
  if (!item) throw outOfOrder(name);
  awaited.delete(name);
  return item;
}

const outOfOrder = (name: string): Error => new DamagedBundleError(`${name} is repeated or out of order`);
