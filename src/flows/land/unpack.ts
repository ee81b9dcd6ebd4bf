import { tmpdir } from 'node:os';
import { freeBytes, requireSpace } from '../../base/disk.ts';
import type { Controls } from '../../base/progress.ts';
import type { Tally } from '../../base/tally.ts';
import { type Bundle, streamPieces } from '../../bundle/archive.ts';
import { DamagedBundleError } from '../../bundle/damage.ts';
import type { Frame } from '../../bundle/frames.ts';
import { Verifier } from '../../bundle/inventory.ts';
import type { ManifestExtra, ManifestSession } from '../../bundle/manifest.ts';
import type { Piece } from '../../bundle/tar.ts';
import type { Audit, Localising } from '../../bundle/workers/open-task.ts';
import { Pool } from '../../bundle/workers/pool.ts';
import type { Stage } from '../../journal/stage.ts';
import { asBuffer } from '../../jsonl/lines.ts';
import { type Adapter, type FilterContext, type Policy, type StagedFile, TRANSCRIPT } from '../../session/adapter.ts';
import { Router } from './router.ts';

export interface Wanted {
  entry: ManifestSession;
  adapter: Adapter;
  policy: Policy;
}

export interface UnpackOptions extends Controls {
  localising: Localising;
  sessions: Wanted[];
  stage: Stage;
  /** Only count what the sessions hold, and stage none of it. */
  countOnly?: boolean;
  onAudit?(file: string, audit: Audit): void;
}

export interface UnpackedSession extends Wanted {
  title: string;
  files: StagedFile[];
  counts: FilterContext;
  bytes: number;
  /** Whether some path in it is not what the sender had. Known only where its reasoning could land. */
  hasMoved: boolean;
}

export interface Unpacked {
  sessions: UnpackedSession[];
  extras: { entry: ManifestExtra; path: string }[];
  leftOut: Tally;
  binaryFiles: number;
}

/** Stages a bundle in the receiver's paths and through the receiver's filters. It returns only if every hash is right. */
export async function unpack(bundle: Bundle, options: UnpackOptions): Promise<Unpacked> {
  const { localising, stage, countOnly, onAudit, signal, onProgress } = options;
  const { manifest, frames, descriptor } = bundle;
  const total = frames?.reduce((sum, { plainBytes }) => sum + plainBytes, 0);
  const disk = countOnly ? tmpdir() : stage.path();
  const free = freeBytes(disk);
  if (!countOnly) requireSpace(disk, total ?? 0, free);

  const router = new Router(bundle, options);
  const verifier = new Verifier();
  const watched = new Set(options.sessions.flatMap(({ entry, policy }) => (policy.reasoning ? entry.folder : [])));
  const pool = new Pool(total ?? bundle.bytes, signal);
  let done = 0;
  try {
    const setup = { descriptor, localising, watched, audit: onAudit !== undefined };
    for await (const [, pieces] of pool.map<'open', Frame | Piece>('open', setup, frames ?? streamPieces(descriptor))) {
      for (const { name, digest, audit, hasMoved, ...piece } of pieces) {
        const bytes = asBuffer(piece.bytes);
        const file = verifier.add({ name, bytes, digest });
        done += bytes.length;
        if (!countOnly) requireSpace(disk, done, free);
        if (audit) onAudit?.(file, audit);
        router.write(file, bytes, hasMoved === true);
      }
      onProgress?.({ phase: 'unpacking', done, total: Math.max(done, total ?? 0) });
    }
    router.finishFile();
  } finally {
    router.release();
    await pool.close();
  }
  verifier.finish();
  for (const file of [
    ...manifest.sessions.map(({ folder }) => `${folder}/${TRANSCRIPT}`),
    ...manifest.extras.map(({ file }) => file),
  ]) {
    if (!verifier.has(file)) throw new DamagedBundleError(`${file} is missing`);
  }
  return router.result;
}
