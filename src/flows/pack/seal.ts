import { encodeFrame, OPENING } from '../../bundle/frames.ts';
import { inventoryOf } from '../../bundle/inventory.ts';
import { FORMAT, FORMAT_VERSION, type Manifest, type ManifestRoot } from '../../bundle/manifest.ts';
import { MANIFEST } from '../../bundle/names.ts';
import { digestEntry, type Entry, toTar } from '../../bundle/tar.ts';
import { loadZstd } from '../../bundle/zstd.ts';
import { BatonError } from '../../errors.ts';
import { MAX_MANIFEST_BYTES } from '../../limits.ts';
import type { Part } from '../../pipeline/pack-tasks.ts';
import { inBatches } from '../../pipeline/spool.ts';
import type { Controls } from '../../progress.ts';
import { createMasker, createScanner, type MaskTable } from '../../redact/index.ts';
import { createNeutraliser } from '../../rewrite/index.ts';
import { VERSION } from '../../version.ts';
import { fromTextLines, toTextLines } from '../masking.ts';
import type { Draft } from './draft.ts';
import { sessionsToLoseReasoning, withoutReasoning } from './reasoning.ts';
import { plainRoots } from './roots.ts';
import { MaskLog, type PackSummary, summarise } from './summary.ts';

export interface Sealing {
  summary: PackSummary;
  contexts: ReadonlyMap<number, string>;
}

/** The second pass: masks, neutralises and compresses a draft, and hands the bundle's bytes to `write`. */
export async function seal(
  draft: Draft,
  write: (bytes: AsyncIterable<Uint8Array>) => Promise<number>,
  { onProgress }: Controls,
): Promise<Sealing> {
  const log = new MaskLog();
  const { table, titles, roots } = maskHeadings(draft, log);
  const losingReasoning = await sessionsToLoseReasoning(draft, table);
  const now = Date.now();
  const manifest = manifestOf(draft, roots, titles, now);
  const files = [...draft.sessions.flatMap(({ files }) => files), ...draft.extras.map(({ file }) => file)];
  const total = files.flatMap(({ parts }) => parts).reduce((sum, { length }) => sum + length, 0);

  function* parts(): Generator<Part> {
    for (const item of draft.sessions) {
      yield* losingReasoning.has(item) ? withoutReasoning(draft, item) : item.files.flatMap(({ parts }) => parts);
    }
    for (const { file } of draft.extras) yield* file.parts;
  }

  async function* frames(): AsyncGenerator<Uint8Array> {
    const zstd = await loadZstd();
    yield Buffer.concat([OPENING, encodeFrame(zstd, await toTar([manifest], now))]);
    const digests = [digestEntry(manifest)];
    const setup = { spool: draft.spool.descriptor, table, roots: plainRoots(roots), mtime: now };
    let done = 0;
    for await (const [batch, { frame, entries }] of draft.pool.map('seal', setup, inBatches(parts()))) {
      for (const { digest, masks } of entries) {
        digests.push(digest);
        log.add(digest.name, masks);
      }
      yield frame;
      for (const { length } of batch) done += length;
      onProgress?.({ phase: 'packing', done, total });
    }
    yield encodeFrame(zstd, await toTar([inventoryOf(digests)], now, { isLast: true }));
  }

  const bytes = await write(frames());
  const checkouts = roots.flatMap((root) =>
    root.role === 'project' && root.git ? { project: root.path, ...root.git } : [],
  );
  return { summary: summarise(draft, bytes, titles, checkouts, log), contexts: log.contexts };
}

/** The manifest's own free text is titles, remotes and branches. It is scanned and masked with the rest. */
function maskHeadings(draft: Draft, log: MaskLog): { table: MaskTable; titles: string[]; roots: ManifestRoot[] } {
  const { rules, secrets } = draft.masking;
  const roots = structuredClone(draft.roots);
  const checkouts = roots.flatMap((root) => (root.role === 'project' && root.git) || []);
  const lines = toTextLines([
    ...checkouts.flatMap(({ remote = '', branch = '' }) => [remote, branch]),
    ...draft.sessions.map(({ session }) => session.title),
  ]);
  if (rules) secrets.add(createScanner(rules)(lines, 'json'));
  const table = secrets.table();
  const { bytes, masked } = createMasker(table)(lines, 'json');
  log.add(MANIFEST, masked);
  const texts = fromTextLines(bytes);
  for (const checkout of checkouts)
    [checkout.remote, checkout.branch] = texts.splice(0, 2).map((text) => text || undefined);
  return { table, titles: texts, roots };
}

function manifestOf(draft: Draft, roots: ManifestRoot[], titles: string[], now: number): Entry {
  const neutralTitles = fromTextLines(createNeutraliser(plainRoots(roots))(toTextLines(titles), 'json'));
  const manifest: Manifest = {
    format: FORMAT,
    version: FORMAT_VERSION,
    tool: VERSION,
    kind: draft.kind,
    createdAt: new Date(now).toISOString(),
    os: draft.os,
    roots,
    sessions: draft.sessions.map(({ session: { agent, id, updatedAt }, folder, project }, index) => {
      return { agent, id, folder, project, title: neutralTitles[index], updatedAt };
    }),
    extras: draft.extras.map(({ entry }) => entry),
  };
  const bytes = Buffer.from(`${JSON.stringify(manifest, null, 1)}\n`);
  if (bytes.length <= MAX_MANIFEST_BYTES) return { name: MANIFEST, bytes };
  throw new BatonError('These are too many sessions for one bundle. Pack them in parts, with --project or --agent.');
}
