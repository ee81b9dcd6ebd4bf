import { appendFileSync, fstatSync } from 'node:fs';
import { Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import * as v from 'valibot';
import { loadAdapter } from '../agents/index.ts';
import { groupBy } from '../base/collections.ts';
import { freeBytes, requireSpace } from '../base/disk.ts';
import { BatonError, DamagedBundleError } from '../base/errors.ts';
import type { Host } from '../base/host.ts';
import type { Controls } from '../base/progress.ts';
import { parseDocument, validate } from '../bundle/manifest.ts';
import { MANIFEST } from '../bundle/names.ts';
import { fromTar } from '../bundle/tar.ts';
import { Stage } from '../journal/stage.ts';
import type { Json } from '../jsonl/json.ts';
import { readBatches, readChunks } from '../jsonl/lines.ts';
import { mapRecords } from '../jsonl/records.ts';
import { isAbsolutePath } from '../rewrite/index.ts';
import { type Adapter, type Session, type SessionFile, TRANSCRIPT, UNKNOWN_PROJECT } from '../session/adapter.ts';
import type { ExtraFile } from '../session/extras/read.ts';
import { fileAt } from '../session/files.ts';
import type { Contents } from './contents.ts';
import { sourceOfContents } from './loose.ts';
import type { Source } from './source.ts';

// entangle's bundles (schema versions 1 and 2) are read as loose files, to which the same rules apply as to baton's.

const NEWEST_SCHEMA = 2;

const manifestSchema = v.object({
  tool: v.string(),
  schemaVersion: v.optional(v.number(), 1),
  createdAt: v.fallback(v.optional(v.pipe(v.string(), v.isoTimestamp())), undefined),
  kind: v.optional(v.string()),
  agent: v.optional(v.string()),
  projectPath: v.optional(v.string()),
  source: v.object({ os: v.picklist(['linux', 'darwin', 'windows']), home: v.optional(v.string()) }),
  projects: v.nullish(v.array(v.object({ originalPath: v.optional(v.string()), encodedFolder: v.string() })), []),
});

type EntangleManifest = v.InferOutput<typeof manifestSchema>;

/** The archive's files that have not been placed yet, from their names to where they were unpacked. */
type Unpacked = Map<string, string>;

export async function openEntangleBundle(host: Host, descriptor: number, controls: Controls): Promise<Source> {
  const stage = new Stage(host, { dryRun: true });
  try {
    const files = await unpack(descriptor, stage, controls);
    const manifest = readManifest(files);
    const { os, home } = manifest.source;
    const kind = manifest.kind === 'session' ? 'share' : 'export';
    const contents: Contents = {
      kind,
      sessions: [],
      extras: [],
      notes: [],
      origin: { os, home: absolute(home), aliases: new Map() },
    };
    const adapter = await loadAdapter(manifest.agent || 'claude');
    if (adapter.name === 'claude') addClaude(contents, adapter, manifest, files);
    else addSingleFile(host, contents, adapter, manifest, files);
    const source = sourceOfContents(host, contents, () => stage.discard());
    return {
      ...source,
      manifest: { ...source.manifest, createdAt: manifest.createdAt ?? source.manifest.createdAt },
      // Unlike baton, entangle leaves a session's stored state in a share.
      isInert: kind === 'share',
      bytes: fstatSync(descriptor).size,
      leftOut: { ...source.leftOut, 'other files': files.size },
    };
  } catch (error) {
    stage.discard();
    throw error;
  }
}

/** The gzip trailer is the only check that such a bundle has, so all of it is read before any is used. */
async function unpack(descriptor: number, stage: Stage, { signal }: Controls): Promise<Unpacked> {
  const files: Unpacked = new Map();
  const free = freeBytes(stage.path());
  let written = 0;
  let path: string | undefined;
  for await (const { name, bytes, digest } of fromTar(
    Readable.from(readChunks(descriptor)).pipe(createGunzip({ chunkSize: 1 << 18 })),
  )) {
    signal?.throwIfAborted();
    if (files.size === 0 && name !== MANIFEST)
      throw new BatonError(`That file is not a bundle: its first entry is not ${MANIFEST}.`);
    if (!path && files.has(name)) throw new DamagedBundleError(`${name} is repeated`);
    path ??= stage.write('');
    files.set(name, path);
    written += bytes.length;
    requireSpace(path, written, free);
    appendFileSync(path, bytes);
    if (digest) path = undefined;
  }
  return files;
}

function readManifest(files: Unpacked): EntangleManifest {
  const [file] = take(files, MANIFEST);
  if (!file) throw new BatonError('That file is not a bundle: it is empty.');
  const manifest = validate(
    manifestSchema,
    parseDocument(Buffer.concat([...readBatches(file[1])]), 'manifest'),
    'manifest',
  );
  if (manifest.schemaVersion <= NEWEST_SCHEMA) return manifest;
  throw new BatonError(
    `The bundle is in entangle's newer format version ${manifest.schemaVersion}, which this baton cannot read.`,
  );
}

/** Removes the files whose names start with `prefix`, and returns them by the rest of their names. */
function take(files: Unpacked, prefix: string): [name: string, path: string][] {
  const taken = [...files].filter(([name]) => (prefix.endsWith('/') ? name.startsWith(prefix) : name === prefix));
  for (const [name] of taken) files.delete(name);
  return taken.map(([name, path]) => [name.slice(prefix.length), path]);
}

function absolute(path: string | undefined): string | undefined {
  return path && isAbsolutePath(path) ? path : undefined;
}

/** entangle's masking can damage the directory inside a session, but not the one in its manifest. */
function placed({ origin }: Contents, session: Session, project: string): Session {
  if (session.project.includes('[REDACTED]')) origin?.aliases?.set(project, session.project);
  return { ...session, project };
}

/** A Codex rollout or an opencode export. */
function addSingleFile(
  host: Host,
  contents: Contents,
  adapter: Adapter,
  manifest: EntangleManifest,
  files: Unpacked,
): void {
  const [file] = take(files, `agents/${adapter.name}/`);
  const found = file && adapter.store.openTranscript?.(file[1]);
  if (!found) throw new DamagedBundleError(`it holds no ${adapter.label} session that can be read`);
  const session = placed(contents, found, absolute(manifest.projectPath) ?? found.project);
  contents.sessions.push({ adapter, session, files: () => adapter.store.files(host, found) });
}

const CLAUDE_CONFIG = ['claude.json', 'settings.json', 'settings.local.json', 'history.jsonl'];

const slugOf = (plan: string): string => plan.replace(/^.*[\\/]|(-agent-\w+)?(\.md)?$/gs, '');

/** All plans lie in one folder, and each lands only with the session whose records name it. */
function slugsIn(transcript: string): Set<string> {
  const named = (record: Json) => record.get('attachment')?.text('planFilePath') ?? record.text('slug');
  return new Set([...new Set(mapRecords(readBatches(transcript), named))].map(slugOf));
}

function addClaude(contents: Contents, adapter: Adapter, manifest: EntangleManifest, files: Unpacked): void {
  const isExport = contents.kind === 'export';
  const plans = groupBy(isExport ? [...files.keys()].filter((name) => name.startsWith('plans/')) : [], slugOf);
  for (const { encodedFolder, originalPath } of manifest.projects) {
    const folder: Unpacked = new Map(take(files, `projects/${encodedFolder}/`));
    let project = absolute(originalPath);
    for (const [name, path] of [...folder]) {
      const id = name.slice(0, -'.jsonl'.length);
      const found =
        name.endsWith('.jsonl') && adapter.landing?.isId(id) ? adapter.store.openTranscript?.(path) : undefined;
      if (!found) continue;
      folder.delete(name);
      project ??= found.project;
      // A folder can hold several projects.
      const isOwn = adapter.store.folderName?.(found.project) === encodedFolder;
      const session = placed(contents, { ...found, id }, isOwn ? found.project : project);
      const planNames = plans.size > 0 ? [...slugsIn(path)].flatMap((slug) => plans.get(slug) ?? []) : [];
      const own: SessionFile[] = [
        fileAt(TRANSCRIPT, path),
        ...take(folder, `${id}/`).map((file) => fileAt(...file)),
        ...planNames.flatMap((plan) => take(files, plan).map(([, path]) => fileAt(plan, path))),
      ];
      contents.sessions.push({ adapter, session, files: () => own });
    }
    for (const [name, path] of take(folder, 'memory/')) {
      contents.extras.push({
        ...fileAt(`memory/${name}`, path),
        kind: 'memory',
        adapter,
        project: project ?? UNKNOWN_PROJECT,
      });
    }
    for (const [name, path] of folder) files.set(`projects/${encodedFolder}/${name}`, path);
  }
  for (const name of isExport ? CLAUDE_CONFIG : []) {
    const kind: ExtraFile['kind'] = name.endsWith('.jsonl') ? 'history' : 'settings';
    for (const [, path] of take(files, `config/${name}`))
      contents.extras.push({ ...fileAt(name, path), kind, adapter });
  }
}
