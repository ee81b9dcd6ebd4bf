import { BatonError } from '../../base/errors.ts';
import { MAX_MANIFEST_BYTES } from '../../base/limits.ts';
import type { Controls } from '../../base/progress.ts';
import { totalLength } from '../../base/tally.ts';
import { VERSION } from '../../base/version.ts';
import { encodeFrame, OPENING } from '../../bundle/frames.ts';
import { inventoryOf } from '../../bundle/inventory.ts';
import { FORMAT, FORMAT_VERSION, type Manifest, type ManifestRoot } from '../../bundle/manifest.ts';
import { MANIFEST } from '../../bundle/names.ts';
import { digestEntry, type Entry, toTar } from '../../bundle/tar.ts';
import type { Part, Sealed } from '../../bundle/workers/pack-tasks.ts';
import { inBatches } from '../../bundle/workers/spool.ts';
import { loadZstd } from '../../bundle/zstd.ts';
import { plainRoots } from '../../carriers/contents.ts';
import { fromTextLines, toTextLines } from '../../jsonl/lines.ts';
import { createMasker, createScanner, type MaskTable } from '../../redact/index.ts';
import { createNeutraliser } from '../../rewrite/index.ts';
import type { Packing } from './packing.ts';
import { checkReasoning, withoutReasoning } from './reasoning.ts';
import { MaskLog, type PackSummary, summarise } from './summary.ts';

export interface Sealing {
  summary: PackSummary;
  contexts: ReadonlyMap<number, string>;
}

/** The second pass: masks, neutralises and compresses what was spooled, and hands the bundle's bytes to `write`. */
export async function seal(
  packing: Packing,
  write: (bytes: AsyncIterable<Uint8Array>) => Promise<number>,
  controls: Controls,
): Promise<Sealing> {
  const context = beginSeal(packing);
  const { losing, clean } = await checkReasoning(packing, context.table);
  const manifest = manifestOf(packing, context);

  function* parts(): Generator<Part> {
    for (const item of packing.sessions) {
      if (losing.has(item)) yield* withoutReasoning(packing, item);
      else for (const part of item.files.flatMap(({ parts }) => parts)) yield { ...part, isClean: clean.has(part) };
    }
    for (const { file } of packing.extras) yield* file.parts;
  }

  async function* frames(): AsyncGenerator<Uint8Array> {
    const zstd = await loadZstd();
    yield Buffer.concat([OPENING, encodeFrame(zstd, await toTar([manifest], context.now))]);
    const digests = [digestEntry(manifest)];
    for await (const { frame, entries } of sealBatches(packing, context, inBatches(parts()), controls)) {
      for (const { digest } of entries) digests.push(digest);
      yield frame;
    }
    yield encodeFrame(zstd, await toTar([inventoryOf(digests)], context.now, { isLast: true }));
  }

  return sealingOf(packing, context, await write(frames()));
}

/** Makes one frame of each batch. */
export async function* sealBatches(
  packing: Packing,
  { table, roots, now, log }: SealContext,
  batches: Iterable<Part[]>,
  { onProgress }: Controls,
): AsyncGenerator<Sealed> {
  const total = totalLength(packing.files.flatMap(({ parts }) => parts));
  const setup = { spool: packing.spool.descriptor, table, roots: plainRoots(roots), mtime: now };
  let done = 0;
  for await (const [batch, sealed] of packing.pool.map('seal', setup, batches)) {
    for (const { digest, masks } of sealed.entries) log.add(digest.name, masks);
    yield sealed;
    for (const { length } of batch) done += length;
    onProgress?.({ phase: 'packing', done, total });
  }
}

export function sealingOf(packing: Packing, { roots, titles, log }: SealContext, bytes: number): Sealing {
  const checkouts = roots.flatMap((root) =>
    root.role === 'project' && root.git ? { project: root.path, ...root.git } : [],
  );
  return { summary: summarise(packing, bytes, titles, checkouts, log), contexts: log.contexts };
}

/** What is settled before any entry is sealed. */
export interface SealContext {
  table: MaskTable;
  roots: ManifestRoot[];
  /** Masked, one for each session. */
  titles: string[];
  /** The caller's own texts, masked. */
  remarks: string[];
  now: number;
  log: MaskLog;
}

/** The manifest's own free text is titles, remotes and branches. It is scanned and masked with the rest. */
export function beginSeal(packing: Packing, remarks: string[] = []): SealContext {
  const { rules, secrets } = packing.masking;
  const roots = structuredClone(packing.roots);
  const checkouts = roots.flatMap((root) => (root.role === 'project' && root.git) || []);
  const lines = toTextLines([
    ...checkouts.flatMap(({ remote = '', branch = '' }) => [remote, branch]),
    ...packing.sessions.map(({ session }) => session.title),
    ...remarks,
  ]);
  if (rules) secrets.add(createScanner(rules)(lines, 'json'));
  const table = secrets.table();
  const { bytes, masked } = createMasker(table)(lines, 'json');
  const log = new MaskLog();
  log.add(MANIFEST, masked);
  const texts = fromTextLines(bytes);
  for (const checkout of checkouts)
    [checkout.remote, checkout.branch] = texts.splice(0, 2).map((text) => text || undefined);
  return { table, roots, titles: texts.splice(0, packing.sessions.length), remarks: texts, now: Date.now(), log };
}

export function neutralTitles({ roots, titles }: SealContext): string[] {
  return fromTextLines(createNeutraliser(plainRoots(roots))(toTextLines(titles), 'json'));
}

function manifestOf(packing: Packing, context: SealContext): Entry {
  const { roots, now } = context;
  const titles = neutralTitles(context);
  const manifest: Manifest = {
    format: FORMAT,
    version: FORMAT_VERSION,
    tool: VERSION,
    kind: packing.kind,
    createdAt: new Date(now).toISOString(),
    os: packing.os,
    roots,
    sessions: packing.sessions.map(({ session: { agent, id, updatedAt }, folder, project }, index) => {
      return { agent, id, folder, project, title: titles[index], updatedAt };
    }),
    extras: packing.extras.map(({ entry }) => entry),
  };
  const bytes = Buffer.from(`${JSON.stringify(manifest, null, 1)}\n`);
  if (bytes.length <= MAX_MANIFEST_BYTES) return { name: MANIFEST, bytes };
  throw new BatonError('These are too many sessions for one bundle. Pack them in parts, with --project or --agent.');
}
