import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { entriesOf } from '../../base/disk.ts';
import { cleanPath, osOfPath } from '../../rewrite/index.ts';
import type { Session } from '../../session/adapter.ts';
import type { OldSession } from './old-storage.ts';
import { type ProductHost, variable } from './product.ts';

export interface OpencodeSession extends Session {
  /** The file that holds it, if it is not in the database. */
  file?: string;
  /** Its files, if it is only in the store from before the database. */
  old?: OldSession;
}

// opencode follows the XDG rules on every system.

export function dataDir({ store, env, home, product }: ProductHost): string {
  return store?.root ?? join(env.XDG_DATA_HOME || join(home, '.local', 'share'), product.name);
}

export function configDir({ env, home, product }: ProductHost): string {
  return join(env.XDG_CONFIG_HOME || join(home, '.config'), product.name);
}

export function stateDir({ env, home, product }: ProductHost): string {
  return join(env.XDG_STATE_HOME || join(home, '.local', 'state'), product.name);
}

/** The database that the user has named, if any. */
export function chosenDatabase(host: ProductHost): string | undefined {
  const chosen = variable(host, 'DB');
  return chosen && !host.store?.root ? resolve(dataDir(host), chosen) : undefined;
}

/** Builds from other release channels put the channel in the name. */
export function databasePath(host: ProductHost): string {
  const chosen = chosenDatabase(host);
  const usual = join(dataDir(host), `${host.product.name}.db`);
  if (chosen || existsSync(usual)) return chosen ?? usual;
  const channel = entriesOf(dataDir(host)).find(({ name }) => /^(opencode|kilo)-.+\.db$/.test(name));
  return channel ? join(dataDir(host), channel.name) : usual;
}

export const traces = (host: ProductHost): string[] => [dataDir(host), databasePath(host), configDir(host)];

/** Paths in columns have forward slashes on Windows too. */
export function storedPath(path: string): string {
  return osOfPath(path) === 'windows' ? cleanPath(path).replaceAll('\\', '/') : path;
}

export function nativePath(stored: string): string {
  return osOfPath(stored) === 'windows' ? cleanPath(stored) : stored;
}

// The names of a session's files besides its transcript. Those of side files are also their places in the data folder.

export const childLog = (id: string): string => `children/${id}.jsonl`;
export const childOf = (name: string): string | undefined => /^children\/(ses[\w-]+)\.jsonl$/.exec(name)?.[1];
export const SIDE_FILE = /^(tool-output\/tool_\w+|plans\/\d+-[\w-]+\.md)$/;
