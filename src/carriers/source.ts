import { DamagedBundleError } from '../base/errors.ts';
import { type Bundle, jobsOf } from '../bundle/archive.ts';
import { Verifier } from '../bundle/inventory.ts';
import type { Manifest } from '../bundle/manifest.ts';
import type { ReadingTask } from '../bundle/workers/open-task.ts';
import { Pool } from '../bundle/workers/pool.ts';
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
  /** What a task makes of each job of its files, in order. Nothing is verified until this has ended. */
  read<Setup, Output>(task: ReadingTask<Setup, Output>, setup: Setup, signal?: AbortSignal): AsyncIterable<Output>;
  close(): void;
}

export function sourceOfBundle(bundle: Bundle): Source {
  const { manifest, bytes, plainBytes, close } = bundle;
  const read: Source['read'] = async function* (task, setup, signal) {
    const verifier = new Verifier();
    const pool = new Pool(plainBytes ?? bytes, signal);
    try {
      for await (const [, { output, entries }] of pool.map(task, setup, jobsOf(bundle))) {
        for (const entry of entries) verifier.add(entry);
        yield output;
      }
    } finally {
      await pool.close();
    }
    verifier.finish();
    const listed = [
      ...manifest.sessions.map(({ folder }) => `${folder}/${TRANSCRIPT}`),
      ...manifest.extras.map(({ file }) => file),
    ];
    const missing = listed.find((file) => !verifier.has(file));
    if (missing) throw new DamagedBundleError(`${missing} is missing`);
  };
  return { manifest, bytes, plainBytes, read, close };
}
