import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { basename, delimiter, dirname, join } from 'node:path';
import { realPath } from '../../base/disk.ts';
import { BatonError } from '../../base/errors.ts';
import type { Host } from '../../base/host.ts';
import { readSettings } from '../../base/settings/documents.ts';
import { openDatabase } from '../../base/sqlite.ts';
import type { Stage } from '../../journal/stage.ts';
import type { LandContext } from '../../session/adapter.ts';
import { Scan } from '../../session/stores/scan.ts';
import { CONFIG } from './layout.ts';

/** With these, and no login, Codex contacts no server. */
const QUIET = `check_for_update_on_startup = false
analytics.enabled = false
features = { plugins = false, apps = false }
`;
const TIMEOUT_MS = 30_000;

const searchPath = ({ env }: Host): string => env.PATH ?? env.Path ?? '';

function findCodex(host: Host): string | undefined {
  const names = host.os === 'windows' ? ['codex.exe', 'codex.cmd'] : ['codex'];
  const folders = searchPath(host).split(delimiter).filter(Boolean);
  return folders.flatMap((folder) => names.map((name) => join(folder, name))).find(existsSync);
}

/** Runs Codex in a new, empty `home`, and returns what it printed, which is empty if it is not installed. */
function runCodex(host: Host, argument: 'app-server' | '--version', home: string): string {
  const program = findCodex(host);
  if (!program) return '';
  mkdirSync(home);
  writeFileSync(join(home, CONFIG), QUIET);
  // npm installs a batch file on Windows, which starts only through its shell.
  const shell = program.endsWith('.cmd');
  const { SystemRoot, ComSpec, PATHEXT } = host.env;
  const { stdout } = spawnSync(shell ? `"${program}" ${argument}` : program, shell ? [] : [argument], {
    cwd: home,
    env: { PATH: searchPath(host), HOME: home, CODEX_HOME: home, SystemRoot, ComSpec, PATHEXT },
    stdio: ['ignore', 'pipe', 'ignore'],
    timeout: TIMEOUT_MS,
    windowsHide: true,
    shell,
  });
  return stdout?.toString() ?? '';
}

/** Of the Codex on the PATH. An npm package says it without being started. */
export function installedVersion({ host, stage, dryRun }: LandContext): string | undefined {
  const program = findCodex(host);
  if (!program) return undefined;
  for (const folder of [join(realPath(program), '../..'), join(dirname(program), 'node_modules/@openai/codex')]) {
    const about = new Scan().read(folder, () => readSettings(join(folder, 'package.json')));
    if (about?.name === '@openai/codex') return String(about.version);
  }
  return dryRun ? undefined : /\d+\.\d+\.\d+/.exec(runCodex(host, '--version', stage.path()))?.[0];
}

/**
 * A thread's name and model are kept only in the index, which a Codex that has never run does not have. So Codex makes
 * an empty one in the stage, to be landed like any other file. Returns undefined if it is not installed or makes
 * another kind. With `rescan`, Codex will still scan the rollouts when it starts.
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
