import { closeSync } from 'node:fs';
import { Tally } from '../base/collections.ts';
import { loadConfig } from '../base/config.ts';
import { openTemporary, writeAll } from '../base/disk.ts';
import type { Host } from '../base/host.ts';
import { MIB } from '../base/limits.ts';
import { readBundle } from '../bundle/archive.ts';
import { type Manifest, type ManifestRoot, projectAt } from '../bundle/manifest.ts';
import { MANIFEST, workFolder } from '../bundle/names.ts';
import { type Contents, plainRoots, rootPaths } from '../carriers/contents.ts';
import { type Source, sourceOfBundle } from '../carriers/source.ts';
import { Stage } from '../journal/stage.ts';
import { toBatches, toTextLines } from '../jsonl/lines.ts';
import { createScanner, type ScannerOptions, Secrets } from '../redact/index.ts';
import { EXPOSED } from '../redact/masks.ts';
import { INERT, type SessionFile } from '../session/adapter.ts';
import type { Grant } from '../session/extras/grants.ts';
import { classifyExtra, type IncomingExtra } from '../session/extras/incoming.ts';
import { fileAt } from '../session/files.ts';
import type { Readable, ReadableSession } from '../session/readable.ts';
import { type SessionState, statesOf } from '../session/state.ts';
import { type EditedFile, type MaskedSecret, Survey } from '../view/survey.ts';
import { entryOfBlob } from '../work/format.ts';
import { grantsOf, namesOfBlobs, newLinesOf, summariseWork } from '../work/summary.ts';
import type { WorkSummary } from '../work/types.ts';
import { adaptersOf, messageIn, requireFewEnough } from './land/arrangement.ts';
import { type BundleSession, type Unpacked, type UnpackOptions, unpack } from './land/unpack.ts';
import type { Audit } from './land/unpack-task.ts';
import { maskShownWork, parcelsOf } from './land/work.ts';
import { type MaskOptions, maskTexts } from './masking.ts';
import { type BundleSource, type OpenOptions, withSource } from './open.ts';
import { hostOf } from './options.ts';
import { type ContentOptions, gatherContents } from './pack/contents.ts';
import { placeOf } from './pack/summary.ts';
import { maskerFor, maskShownText } from './shown-files.ts';

export type { Readable, ReadableSession };

/** What a bundle really holds, counted from its entries after every hash has been checked. */
export interface Inspection {
  kind: 'share' | 'export';
  createdAt: string;
  /** The sender's system. */
  os: string;
  /** Of the file. */
  bytes: number;
  roots: Exclude<ManifestRoot, { role: 'folder' }>[];
  /** From the sender. */
  message?: string;
  sessions: ReadableSession['summary'][];
  /** The files that the sessions' tool calls changed. Absent if the bundle was too large to read for a summary. */
  edited?: EditedFile[];
  /** Each secret once. One that is still in the bundle has a kind that starts with `exposed-`. */
  masked: MaskedSecret[];
  /** How many masks stand in it, copies included, by kind. */
  masks: Record<string, number>;
  /** Secrets that are still in it. */
  secrets: { kind: string; place: string; count: number }[];
  unscanned: Record<string, number>;
  /** What its sessions hold besides the conversation, and any stray entries. None of it lands without `--trust`. */
  notConversation: Record<string, number>;
  extras: {
    kind: IncomingExtra['kind'];
    agent?: string;
    name: string;
    /** What the receiver must give for it to land: nothing, `--with-context` or `--trust`, `--trust`, or it never does. */
    needs: IncomingExtra['needs'];
    grants: Grant[];
  }[];
  /** The code that it carries, for each checkout. */
  work: (WorkSummary & { grants: Grant[] })[];
  /** What `--trust` would land in its sessions besides the conversation. */
  state: SessionState[];
  notes: string[];
  /** Only for sessions of this machine: what packing leaves out of them. */
  leftOut?: Record<string, number>;
}

export interface InspectOptions extends OpenOptions {
  /** @internal Is given the content to read. Its files are gone once this has finished. */
  read?(inspection: Inspection, content: Readable): void | Promise<void>;
}

/** The conversations of a larger bundle are read only to be shown. */
const MOST_SURVEYED_BYTES = 64 * MIB;

/** Touches no agent's store. */
export function inspect(source: BundleSource, options: InspectOptions = {}): Promise<Inspection> {
  return withSource(source, options, (bundle) => withStage(bundle, options, { notes: [] }));
}

/** What sharing these sessions would send: they are really packed, and that bundle is inspected. */
export async function inspectSessions(options: InspectOptions & ContentOptions & MaskOptions): Promise<Inspection> {
  const host = hostOf(options);
  const contents = await gatherContents(host, options);
  const { leftOut, notes, ...bundle } = await packed(host, contents, options);
  return withStage(bundle, options, { notes, leftOut }).finally(bundle.close);
}

/** Packs contents into a temporary bundle. */
async function packed(host: Host, contents: Contents, options: InspectOptions & MaskOptions): Promise<Source & Packed> {
  const [{ Packing }, { seal }] = await Promise.all([import('./pack/packing.ts'), import('./pack/seal.ts')]);
  const packing = await Packing.read(host, contents, options);
  const descriptor = openTemporary();
  try {
    const { summary } = await seal(packing, (bytes) => writeAll(descriptor, bytes), options, contents.work);
    return { ...sourceOfBundle(await readBundle(descriptor)), leftOut: summary.leftOut, notes: summary.notes };
  } catch (error) {
    closeSync(descriptor);
    throw error;
  } finally {
    await packing.close();
  }
}

type Packed = Pick<Inspection, 'notes' | 'leftOut'>;

function withStage(bundle: Source, options: InspectOptions, packing: Packed): Promise<Inspection> {
  const host = hostOf(options);
  const stage = new Stage(host, { dryRun: true });
  return examine(host, bundle, stage, options, packing).finally(() => stage.discard());
}

async function examine(
  host: Host,
  bundle: Source,
  stage: Stage,
  { read, signal, onProgress }: InspectOptions,
  { notes, leftOut }: Packed,
): Promise<Inspection> {
  const { manifest } = bundle;
  requireFewEnough(host, manifest.sessions);
  const adapters = await adaptersOf(manifest, notes);
  const isRead = read !== undefined || (bundle.plainBytes ?? bundle.bytes) <= MOST_SURVEYED_BYTES;
  const wanted = manifest.sessions.flatMap((entry) => {
    const [adapter, project] = [adapters.get(entry.agent), projectAt(manifest, entry.project).path];
    return adapter
      ? { entry, adapter, policy: INERT, project, summary: isRead ? { id: entry.id, project } : undefined }
      : [];
  });
  const roots = plainRoots(manifest.roots);
  const localising = { roots, destinations: [{ targets: roots }], exceptions: new Map() };
  const masks = new Tally();
  const secrets = new Map<string, Inspection['secrets'][number]>();
  const firstFiles = new Map<string, string>();
  function onAudit({ file, ...audit }: Audit): void {
    for (const [mask, { kind, count }] of audit.masks) {
      if (!firstFiles.has(mask)) firstFiles.set(mask, file);
      masks.add(kind, count);
    }
    for (const kind of audit.secrets) {
      const finding = secrets.get(`${kind} ${file}`) ?? { kind, place: placeOf(file), count: 0 };
      secrets.set(`${kind} ${file}`, finding);
      finding.count++;
    }
  }
  // The rules that packing goes by, over the texts that it masks outside the entries too.
  const rules = { ...loadConfig(host).secrets, protect: rootPaths(manifest.roots) };
  const outside = toTextLines([
    manifest.message ?? '',
    ...manifest.sessions.map(({ title }) => title),
    ...manifest.extras.map(({ name }) => name),
    ...manifest.roots.flatMap((root) => (root.role === 'project' && root.git?.remote) || []),
  ]);
  onAudit({
    file: MANIFEST,
    masks: new Map(),
    secrets: createScanner(rules)(outside, 'json').findings.map(({ kind }) => kind),
  });
  const unpacked = await unpackWithState(bundle, {
    localising,
    sessions: wanted,
    stage,
    countOnly: !isRead,
    audit: rules,
    onAudit,
    signal,
    onProgress,
  });

  const code = unpacked.work.size > 0 ? inspectWork(host, manifest, unpacked) : undefined;
  const unscanned = new Tally();
  for (const { counts } of unpacked.sessions) {
    unpacked.leftOut.addAll(counts.leftOut.toJSON());
    unscanned.add('images', counts.kept.of('images'));
    unscanned.add('signed reasoning blocks', counts.leftOut.of('reasoning blocks'));
  }
  unscanned.add('binary files', unpacked.binaryFiles);
  const inspection: Inspection = {
    kind: manifest.kind,
    message: manifest.message && maskTexts(host, [messageIn(manifest, localising) ?? ''])[0],
    createdAt: manifest.createdAt,
    os: manifest.os,
    bytes: bundle.bytes,
    roots: manifest.roots.filter((root) => root.role !== 'folder'),
    sessions: unpacked.sessions.map(({ entry: { id, agent, updatedAt }, project, title, counts, bytes }) => ({
      id,
      agent,
      project,
      title,
      updatedAt: new Date(updatedAt).toISOString(),
      turns: counts.kept.of('turns'),
      bytes,
    })),
    masked: [],
    masks: masks.toJSON(),
    secrets: [...secrets.values()].map((found) => ({ ...found, place: code?.paths.get(found.place) ?? found.place })),
    unscanned: unscanned.toJSON(),
    notConversation: unpacked.leftOut.toJSON(),
    extras: unpacked.extras.map(({ entry, path }) => {
      const { kind, needs, grants } = classifyExtra(entry, path, adapters);
      return { kind, agent: entry.agent, name: entry.name, needs, grants };
    }),
    work: code?.work ?? [],
    state: unpacked.state,
    notes,
    leftOut,
  };
  maskShownText(host, inspection);
  const content = { ...readable(inspection, unpacked, rules, code?.files), roots: manifest.roots };
  const survey = surveyOf(isRead ? content : { ...content, sessions: [] }, unpacked, manifest, secrets.size > 0);
  for (const [mask, file] of firstFiles) survey.addUnplaced(mask, `the records of ${placeOf(file)}`);
  inspection.masked = survey.secrets;
  if (isRead) inspection.edited = survey.edited;
  await read?.(inspection, content);
  return inspection;
}

/**
 * As `unpack`, with what `--trust` would land besides. Nearly every export holds state, so that is read on the way.
 * Nearly no share does, so one is read again only where the filter took something out.
 */
async function unpackWithState(bundle: Source, options: UnpackOptions): Promise<Unpacked & { state: SessionState[] }> {
  const readingState = (sessions: BundleSession[]): Partial<UnpackOptions> => ({
    readsState: true,
    sessions: sessions.map((session) => ({ ...session, policy: { state: false, reasoning: true } })),
  });
  if (bundle.manifest.kind === 'export') {
    const unpacked = await unpack(bundle, { ...options, ...readingState(options.sessions) });
    for (const { counts } of unpacked.sessions) counts.leftOut.add('reasoning blocks', counts.kept.of('reasoning'));
    return { ...unpacked, state: statesOf(unpacked.sessions) };
  }
  const unpacked = await unpack(bundle, options);
  const filtered = unpacked.sessions.filter(({ wasFiltered }) => wasFiltered);
  const onlyState = { ...options, ...readingState(filtered), countOnly: true, audit: undefined };
  return { ...unpacked, state: filtered.length > 0 ? statesOf((await unpack(bundle, onlyState)).sessions) : [] };
}

function surveyOf({ sessions, extras }: Readable, unpacked: Unpacked, manifest: Manifest, hasExposed: boolean): Survey {
  const survey = new Survey();
  for (const [index, session] of sessions.entries())
    survey.add((!hasExposed && unpacked.sessions[index].survey) || Survey.of(session));
  for (const file of extras) survey.addFile(file, file.name.replace(/^code\/\d+\//, ''));
  survey.addText(manifest.message ?? '', 'the message');
  for (const { title } of manifest.sessions) survey.addText(title, 'a title');
  // An exposed secret has a mask only in what is shown, so the audit of the entries cannot know it.
  for (const { summary, files } of hasExposed ? sessions : []) {
    for (const { name, read } of files)
      for (const batch of read())
        survey.addUnplaced(batch.toString(), `the records of ${summary.id.slice(0, 13)} ${name}`);
  }
  return survey;
}

function readable(
  { sessions: summaries, secrets }: Inspection,
  unpacked: Unpacked,
  rules: ScannerOptions,
  code: SessionFile[] = [],
): Omit<Readable, 'roots'> {
  const extras = unpacked.extras.map(({ entry, path }) =>
    fileAt([entry.agent ?? [], entry.name].flat().join('/'), path),
  );
  const everyFile = [...unpacked.sessions.flatMap(({ files }) => files), ...extras, ...code];
  const shown =
    secrets.length > 0
      ? maskerFor(everyFile, { rules, secrets: new Secrets(rules) }, EXPOSED)
      : (file: SessionFile) => file;
  return {
    sessions: unpacked.sessions.map(({ adapter, files }, index) => ({
      summary: summaries[index],
      adapter,
      files: files.map(shown),
    })),
    extras: [...extras, ...code].map(shown),
  };
}

interface InspectedWork {
  work: (WorkSummary & { grants: Grant[] })[];
  /** The new lines of every version of every file, and the commits' authors and messages. */
  files: SessionFile[];
  /** For an entry of the bundle, the file that it belongs to. */
  paths: Map<string, string>;
}

function inspectWork(host: Host, manifest: Manifest, unpacked: Unpacked): InspectedWork {
  const inspected: InspectedWork = { work: [], files: [], paths: new Map() };
  for (const [project, parcel] of parcelsOf(unpacked)) {
    inspected.work.push({ ...summariseWork(projectAt(manifest, project).path, parcel), grants: grantsOf(parcel) });
    for (const [blob, path] of namesOfBlobs(parcel)) {
      const name = `code/${blob + 1}/${path}`;
      inspected.paths.set(`${workFolder(project)}/${entryOfBlob(blob, false)}`, `./${path}`);
      inspected.files.push({ name, read: () => toBatches([newLinesOf(parcel, blob)], name) });
    }
  }
  maskShownWork(host, inspected.work);
  return inspected;
}
