import { type Adapter, INERT, type SessionFile } from '../agents/adapter.ts';
import type { Bundle } from '../bundle/archive.ts';
import { type ManifestRoot, projectAt } from '../bundle/manifest.ts';
import type { Grant } from '../extras/grants.ts';
import { CONSENT, classifyExtra, type IncomingExtra } from '../extras/incoming.ts';
import type { Host } from '../host.ts';
import type { Audit } from '../pipeline/open-task.ts';
import { Stage } from '../store/stage.ts';
import { Tally } from '../tally.ts';
import { maskShownText } from './land/index.ts';
import { adaptersOf } from './land/layout.ts';
import { unpack } from './land/unpack.ts';
import { type BundleSource, type OpenOptions, withBundle } from './open.ts';
import { hostOf } from './options.ts';
import { plainRoots } from './pack/roots.ts';
import { placeOf } from './pack/summary.ts';

/** What a bundle really holds, counted from its entries after every hash has been checked. */
export interface Inspection {
  kind: 'share' | 'export';
  createdAt: string;
  /** The sender's system. */
  os: string;
  /** Of the file. */
  bytes: number;
  roots: Exclude<ManifestRoot, { role: 'folder' }>[];
  sessions: {
    id: string;
    agent: string;
    project: string;
    title: string;
    updatedAt: string;
    turns: number;
    bytes: number;
  }[];
  /** By kind. */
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
    needs: 'none' | 'context' | 'trust' | 'never';
    grants: Grant[];
  }[];
  notes: string[];
}

/** A session of an inspected bundle, as it would land without `--trust` but in the sender's paths. */
export interface ReadableSession {
  summary: Inspection['sessions'][number];
  adapter: Adapter;
  files: SessionFile[];
}

export interface InspectOptions extends OpenOptions {
  /** Is given the sessions to read. Their files are gone once it has finished. */
  read?(inspection: Inspection, sessions: ReadableSession[]): void | Promise<void>;
}

/** Touches no agent's store. */
export async function inspect(source: BundleSource, options: InspectOptions = {}): Promise<Inspection> {
  const host = hostOf(options);
  const stage = new Stage(host, { dryRun: true });
  return withBundle(source, options, (bundle) => examine(host, bundle, stage, options)).finally(() => stage.discard());
}

async function examine(
  host: Host,
  bundle: Bundle,
  stage: Stage,
  { read, signal, onProgress }: InspectOptions,
): Promise<Inspection> {
  const { manifest } = bundle;
  const notes: string[] = [];
  const adapters = await adaptersOf(manifest, notes);
  const wanted = manifest.sessions.flatMap((entry) => {
    const adapter = adapters.get(entry.agent);
    return adapter ? { entry, adapter, policy: INERT } : [];
  });
  const roots = plainRoots(manifest.roots);
  const localising = { roots, destinations: [{ targets: roots }], exceptions: new Map() };
  const masks = new Tally();
  const secrets = new Map<string, Inspection['secrets'][number]>();
  function onAudit(file: string, audit: Audit): void {
    masks.addAll(audit.masks);
    for (const kind of audit.secrets) {
      const finding = secrets.get(`${kind} ${file}`) ?? { kind, place: placeOf(file), count: 0 };
      secrets.set(`${kind} ${file}`, finding);
      finding.count++;
    }
  }
  const unpacked = await unpack(bundle, {
    localising,
    sessions: wanted,
    stage,
    countOnly: !read,
    onAudit,
    signal,
    onProgress,
  });

  const unscanned = new Tally();
  for (const { counts } of unpacked.sessions) {
    unpacked.leftOut.addAll(counts.leftOut.toJSON());
    unscanned.add('images', counts.kept.of('images'));
    unscanned.add('signed reasoning blocks', counts.leftOut.of('reasoning blocks'));
  }
  unscanned.add('binary files', unpacked.binaryFiles);
  const inspection: Inspection = {
    kind: manifest.kind,
    createdAt: manifest.createdAt,
    os: manifest.os,
    bytes: bundle.bytes,
    roots: manifest.roots.filter((root) => root.role !== 'folder'),
    sessions: unpacked.sessions.map(({ entry: { id, agent, project, updatedAt }, title, counts, bytes }) => ({
      id,
      agent,
      project: projectAt(manifest, project).path,
      title,
      updatedAt: new Date(updatedAt).toISOString(),
      turns: counts.kept.of('turns'),
      bytes,
    })),
    masks: masks.toJSON(),
    secrets: [...secrets.values()],
    unscanned: unscanned.toJSON(),
    notConversation: unpacked.leftOut.toJSON(),
    extras: unpacked.extras.map(({ entry, path }) => {
      const { kind, grants } = classifyExtra(entry, path, adapters);
      return { kind, agent: entry.agent, name: entry.name, needs: CONSENT[kind], grants };
    }),
    notes,
  };
  maskShownText(host, inspection);
  await read?.(
    inspection,
    unpacked.sessions.map(({ adapter, files }, index) => ({ summary: inspection.sessions[index], adapter, files })),
  );
  return inspection;
}
