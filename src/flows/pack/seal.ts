import { totalLength } from '../../base/collections.ts';
import { BatonError, errorMessage } from '../../base/errors.ts';
import { MAX_MANIFEST_BYTES } from '../../base/limits.ts';
import type { Controls } from '../../base/progress.ts';
import { VERSION } from '../../base/version.ts';
import { encodeFrame, OPENING } from '../../bundle/frames.ts';
import { inventoryOf } from '../../bundle/inventory.ts';
import { FORMAT, FORMAT_VERSION, type Manifest, parseManifest, storableTime } from '../../bundle/manifest.ts';
import { MANIFEST, splitSessionFile } from '../../bundle/names.ts';
import { digestEntry, type Entry, toTar } from '../../bundle/tar.ts';
import { type Part, PROBE, SEAL, type Sealed } from '../../bundle/workers/pack-tasks.ts';
import { inBatches } from '../../bundle/workers/spool.ts';
import { loadZstd } from '../../bundle/zstd.ts';
import { plainRoots } from '../../carriers/contents.ts';
import type { MaskTable } from '../../redact/index.ts';
import type { Work } from '../../work/gather.ts';
import { SealContext } from './context.ts';
import type { PackedSession, Packing } from './packing.ts';
import { type PackSummary, summarise } from './summary.ts';

export interface Sealing {
  summary: PackSummary;
  contexts: ReadonlyMap<number, string>;
}

/** The second pass: masks, neutralises and compresses what was spooled, and hands the bundle's bytes to `write`. */
export async function seal(
  packing: Packing,
  write: (bytes: AsyncIterable<Uint8Array>) => Promise<number>,
  controls: Controls,
  code: Work[] = [],
): Promise<Sealing> {
  if (packing.sessions.length === 0 && (packing.kind === 'share' || packing.extras.length === 0))
    throw new BatonError(['No session could be packed.', ...packing.notes].join('\n'));
  const forCode = code.length > 0 ? await import('./seal-work.ts') : undefined;
  forCode?.scanWork(packing, code);
  const context = new SealContext(packing);
  const { losing, clean } = await checkReasoning(packing, context.table);
  const work = forCode?.sealWork(packing, context, code);
  const manifest = manifestOf(packing, context, work?.listed);

  function* parts(): Generator<Part> {
    for (const item of packing.sessions) {
      if (losing.has(item)) yield* packing.spooler.dropReasoning(item);
      else for (const part of item.files.flatMap(({ parts }) => parts)) yield { ...part, isClean: clean.has(part) };
    }
    for (const { file } of packing.extras) yield* file.parts;
    yield* work?.parts ?? [];
  }

  async function* frames(): AsyncGenerator<Uint8Array> {
    const zstd = await loadZstd();
    yield Buffer.concat([OPENING, encodeFrame(zstd, await toTar([manifest], context.now))]);
    const digests = [[digestEntry(manifest)]];
    for await (const { frame, entries } of sealBatches(packing, context, inBatches(parts()), controls)) {
      digests.push(entries.map(({ digest }) => digest));
      yield frame;
    }
    context.requireGone(digests.flatMap((entries) => entries.map(({ name }) => name)).join('\n'), 'the name of a file');
    yield encodeFrame(zstd, await toTar([inventoryOf(digests)], context.now, { isLast: true }));
  }

  const sealing = sealingOf(packing, context, await write(frames()));
  return { ...sealing, summary: work?.addTo(sealing.summary) ?? sealing.summary };
}

/** Makes one frame of each batch. Throws at the end if any of them holds a value that could not be masked. */
export async function* sealBatches(
  packing: Packing,
  context: SealContext,
  batches: Iterable<Part[]>,
  { onProgress }: Controls,
): AsyncGenerator<Sealed> {
  const { table, now, log } = context;
  const total = totalLength(packing.files.flatMap(({ parts }) => parts));
  const setup = { table, roots: plainRoots(packing.roots), mtime: now, total };
  function* renamed(): Generator<Part[]> {
    for (const batch of batches) yield batch.map((part) => ({ ...part, name: context.nameOf(part.name) }));
  }
  let done = 0;
  for await (const [batch, sealed] of packing.pool.map(SEAL, setup, renamed())) {
    for (const { digest, masks, passed } of sealed.entries) log.add(digest.name, masks, passed);
    yield sealed;
    for (const { length } of batch) done += length;
    onProgress?.({ phase: 'packing', done, total: Math.max(done, total) });
  }
  log.requireNoneStuck();
}

export function sealingOf(packing: Packing, context: SealContext, bytes: number): Sealing {
  return { summary: summarise(packing, context, bytes), contexts: context.log.contexts };
}

function manifestOf(packing: Packing, context: SealContext, work: Manifest['work']): Entry {
  const { roots, now, neutralTitles: titles } = context;
  const manifest: Manifest = {
    format: FORMAT,
    version: FORMAT_VERSION,
    tool: VERSION,
    kind: packing.kind,
    createdAt: new Date(now).toISOString(),
    os: packing.os,
    message: context.message?.neutral,
    roots,
    sessions: packing.sessions.map(({ session: { agent, id, updatedAt }, folder, project, excerpt }, index) => {
      return { agent, id, folder, project, title: titles[index], updatedAt: storableTime(updatedAt), excerpt };
    }),
    work,
    extras: packing.extras.map(({ entry }) => ({
      ...entry,
      file: context.nameOf(entry.file),
      name: context.nameIn(entry.file.slice(0, -entry.name.length), entry.name),
    })),
  };
  const text = `${JSON.stringify(manifest, null, 1)}\n`;
  const bytes = Buffer.from(text);
  if (bytes.length > MAX_MANIFEST_BYTES)
    throw new BatonError('These are too many sessions for one bundle. Pack them in parts, with --project or --agent.');
  context.requireGone(text, MANIFEST);
  requireReadable(bytes);
  return { name: MANIFEST, bytes };
}

/** Better to fail here than on a machine that no longer has the sessions. */
function requireReadable(manifest: Buffer): void {
  try {
    parseManifest(manifest);
  } catch (error) {
    throw new BatonError(
      `No bundle was written, because an import would say: "${errorMessage(error)}" Pack fewer sessions, with --project or --agent.`,
    );
  }
}

interface ReasoningCheck {
  /** The sessions that travel without their reasoning. */
  losing: Set<PackedSession>;
  /** The parts in which the check found nothing to mask. */
  clean: Set<Part>;
}

/** Signed reasoning can hold a secret where no mask reaches, so a session with any mask in it travels without. */
async function checkReasoning(packing: Packing, table: MaskTable): Promise<ReasoningCheck> {
  const withReasoning = packing.sessions.filter(({ counts }) => counts.kept.of('reasoning') > 0);
  const clean = new Set<Part>();
  if (withReasoning.length === 0 || table.secrets.length === 0) return { losing: new Set(), clean };

  const masked = new Set(packing.withFindings);
  // A secret that was found elsewhere may stand bare in the rest.
  const unsure = withReasoning.filter(({ folder }) => !masked.has(folder)).flatMap(({ files }) => files);
  const probes = packing.pool.map(PROBE, table, inBatches(unsure.flatMap(({ parts }) => parts)));
  for await (const [parts, hits] of probes) {
    for (const [index, part] of parts.entries()) {
      if (hits[index] === 'secret') masked.add(splitSessionFile(part.name).folder);
      else if (hits[index] === 'clean') clean.add(part);
    }
  }
  return { losing: new Set(withReasoning.filter(({ folder }) => masked.has(folder))), clean };
}
