import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { basename, delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import type { Host } from '../../base/host.ts';
import { openDatabase } from '../../base/sqlite.ts';
import type { CreateFile } from '../../journal/changes.ts';
import type { ChangeContext } from '../../session/adapter.ts';
import { chosenDatabase, dataDir } from './layout.ts';

const TIMEOUT_MS = 120_000;

/** On the PATH, or where opencode's installer puts it. */
export function findProgram({ env, home, os }: Host): string | undefined {
  const folders = [...(env.PATH ?? env.Path ?? '').split(delimiter).filter(Boolean), join(home, '.opencode', 'bin')];
  const names = os === 'windows' ? ['opencode.exe', 'opencode.cmd'] : ['opencode'];
  return folders.flatMap((folder) => names.map((name) => join(folder, name))).find(existsSync);
}

/**
 * Only opencode can make a database that it will accept. It does so in the stage, so that nothing is in the user's
 * home before they agree. Nothing if it fails.
 */
export async function createDatabase(program: string, { host, stage }: ChangeContext): Promise<CreateFile | undefined> {
  const folder = stage.path();
  mkdirSync(folder);
  const folders = ['DATA', 'CONFIG', 'STATE', 'CACHE'].map((kind) => [`XDG_${kind}_HOME`, join(folder, kind)]);
  const { OPENCODE_DB, ...inherited } = host.env;
  const env = {
    ...inherited,
    ...Object.fromEntries(folders),
    PWD: folder,
    OPENCODE_DISABLE_AUTOUPDATE: '1',
    OPENCODE_DISABLE_MODELS_FETCH: '1',
  };
  // Windows starts a batch file only through its shell.
  const shell = program.endsWith('.cmd');
  const options = { cwd: folder, env, shell, timeout: TIMEOUT_MS, windowsHide: true };
  const made = await promisify(execFile)(shell ? `"${program}"` : program, ['db', 'path'], options).then(
    ({ stdout }) => join(folder, 'DATA', 'opencode', basename(stdout.trim())),
    () => undefined,
  );
  if (!made?.endsWith('.db') || !existsSync(made)) return undefined;
  // Closing folds the write-ahead log into the file.
  openDatabase(made).close();
  const path = chosenDatabase(host) ?? join(dataDir(host), basename(made));
  return { kind: 'create', path, staged: stage.write(readFileSync(made)) };
}
