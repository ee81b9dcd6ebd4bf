import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { BatonError } from '../../base/errors.ts';
import type { Host } from '../../base/host.ts';
import { openDatabase } from '../../base/sqlite.ts';
import type { Stage } from '../../journal/stage.ts';
import { runCodex } from './program.ts';

/**
 * A thread's name and model are kept only in the index, which a Codex that has never run does not have. So Codex makes
 * an empty one in the stage, to be landed like any other file. Nothing if it is not installed or makes another kind.
 * With `rescan`, Codex will still index the rollouts that are in the home already.
 */
export function stageFirstIndex(host: Host, index: string, stage: Stage, rescan: boolean): string | undefined {
  const home = stage.path();
  // With no input, the server sets up its home and ends.
  runCodex(host, 'app-server', home);
  const made = join(home, basename(index));
  if (!existsSync(made)) return undefined;
  try {
    return copyOf(made, stage.path(), rescan);
  } catch (error) {
    if (error instanceof BatonError) return undefined;
    throw error;
  }
}

function copyOf(made: string, copy: string, rescan: boolean): string {
  const database = openDatabase(made);
  try {
    if (rescan) database.exec("UPDATE backfill_state SET status = 'pending', last_success_at = NULL");
    database.prepare('VACUUM INTO ?').run(copy);
    return copy;
  } finally {
    database.close();
  }
}
