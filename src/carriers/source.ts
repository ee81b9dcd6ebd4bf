import { DamagedBundleError } from '../base/errors.ts';
import type { Bundle } from '../bundle/archive.ts';
import { streamPieces } from '../bundle/archive.ts';
import type { Frame } from '../bundle/frames.ts';
import { Verifier } from '../bundle/inventory.ts';
import type { Manifest } from '../bundle/manifest.ts';
import type { Piece } from '../bundle/tar.ts';
import { OPEN, type OpenedPiece, type OpenSetup } from '../bundle/workers/open-task.ts';
import { Pool } from '../bundle/workers/pool.ts';
import { asBuffer } from '../jsonl/lines.ts';
import { TRANSCRIPT } from '../session/adapter.ts';

/** What every carrier yields, and what `land` and `inspect` read. It must be closed. */
export interface Source {
  manifest: Manifest;
  /** Of the file that it came in. */
  bytes: number;
  /** Of its files, where that is known before they are read. */
  plainBytes?: number;
  /** Only the conversation lands, even with `--trust`. */
  isInert?: boolean;
  /** What the carrier held that has no place in the manifest. */
  leftOut?: Record<string, number>;
  /** Its files in the receiver's paths, each piece named by its file. Nothing is verified until this has ended. */
  read(setup: Omit<OpenSetup, 'descriptor'>, signal?: AbortSignal): AsyncIterable<OpenedPiece>;
  close(): void;
}

export function sourceOfBundle({ manifest, bytes, frames, descriptor, close }: Bundle): Source {
  const plainBytes = frames?.reduce((sum, frame) => sum + frame.plainBytes, 0);
  const listed = [
    ...manifest.sessions.map(({ folder }) => `${folder}/${TRANSCRIPT}`),
    ...manifest.extras.map(({ file }) => file),
  ];
  const read: Source['read'] = async function* (setup, signal) {
    const verifier = new Verifier();
    const pool = new Pool(plainBytes ?? bytes, signal);
    try {
      const inputs: Frame[] | AsyncIterable<Frame | Piece> = frames ?? streamPieces(descriptor);
      for await (const [, pieces] of pool.map(OPEN, { ...setup, descriptor }, inputs)) {
        for (const piece of pieces) {
          const bytes = asBuffer(piece.bytes);
          yield { ...piece, bytes, name: verifier.add({ ...piece, bytes }) };
        }
      }
    } finally {
      await pool.close();
    }
    verifier.finish();
    const missing = listed.find((file) => !verifier.has(file));
    if (missing) throw new DamagedBundleError(`${missing} is missing`);
  };
  return { manifest, bytes, plainBytes, read, close };
}
