import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { basename, delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { openDatabase } from '../../base/sqlite.ts';
import type { CreateFile } from '../../journal/changes.ts';
import type { ChangeContext } from '../../session/adapter.ts';
import { chosenDatabase, dataDir } from './layout.ts';
import { type ProductHost, variableName, type WithProduct } from './product.ts';

const TIMEOUT_MS = 120_000;

/** On the PATH, or where opencode's installer puts it. */
export function findProgram({ env, home, os, product: { name } }: ProductHost): string | undefined {
  const folders = [...(env.PATH ?? env.Path ?? '').split(delimiter).filter(Boolean), join(home, `.${name}`, 'bin')];
  const names = os === 'windows' ? [`${name}.exe`, `${name}.cmd`] : [name];
  return folders.flatMap((folder) => names.map((file) => join(folder, file))).find(existsSync);
}

/**
 * Only opencode can make a database that it will accept. It does so in the stage, so that nothing is in the user's
 * home before they agree. Nothing if it fails.
 */
export async function createDatabase(
  program: string,
  { host, stage }: WithProduct<ChangeContext>,
): Promise<CreateFile | undefined> {
  const folder = stage.path();
  mkdirSync(folder);
  const folders = ['DATA', 'CONFIG', 'STATE', 'CACHE'].map((kind) => [`XDG_${kind}_HOME`, join(folder, kind)]);
  const { product } = host;
  const { [variableName(product, 'DB')]: _chosen, ...inherited } = host.env;
  const env = {
    ...inherited,
    ...Object.fromEntries(folders),
    PWD: folder,
    [variableName(product, 'DISABLE_AUTOUPDATE')]: '1',
    [variableName(product, 'DISABLE_MODELS_FETCH')]: '1',
  };
  // Windows starts a batch file only through its shell.
  const shell = program.endsWith('.cmd');
  const options = { cwd: folder, env, shell, timeout: TIMEOUT_MS, windowsHide: true };
  const made = await promisify(execFile)(shell ? `"${program}"` : program, ['db', 'path'], options).then(
    ({ stdout }) => join(folder, 'DATA', product.name, basename(stdout.trim())),
    () => undefined,
  );
  if (!made?.endsWith('.db') || !existsSync(made)) return undefined;
  // Closing folds the write-ahead log into the file.
  openDatabase(made).close();
  const path = chosenDatabase(host) ?? join(dataDir(host), basename(made));
  return { kind: 'create', path, staged: stage.write(readFileSync(made)) };
}
