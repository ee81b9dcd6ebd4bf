import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { entriesOf } from '../../base/disk.ts';
import type { Host } from '../../base/host.ts';
import { cleanPath, osOfPath } from '../../rewrite/index.ts';
import type { Session } from '../../session/adapter.ts';

export interface OpencodeSession extends Session {
  /** The file that holds it, if it is not in the database. */
  file?: string;
}

// opencode follows the XDG rules on every system.

export function dataDir({ store, env, home }: Host): string {
  return store?.root ?? join(env.XDG_DATA_HOME || join(home, '.local', 'share'), 'opencode');
}

export function configDir({ env, home }: Host): string {
  return join(env.XDG_CONFIG_HOME || join(home, '.config'), 'opencode');
}

export function stateDir({ env, home }: Host): string {
  return join(env.XDG_STATE_HOME || join(home, '.local', 'state'), 'opencode');
}

/** The database that the user has named, if any. */
export function chosenDatabase(host: Host): string | undefined {
  return host.env.OPENCODE_DB && !host.store?.root ? resolve(dataDir(host), host.env.OPENCODE_DB) : undefined;
}

/** Builds from other release channels put the channel in the name. */
export function databasePath(host: Host): string {
  const chosen = chosenDatabase(host);
  const usual = join(dataDir(host), 'opencode.db');
  if (chosen || existsSync(usual)) return chosen ?? usual;
  const channel = entriesOf(dataDir(host)).find(({ name }) => /^opencode-.+\.db$/.test(name));
  return channel ? join(dataDir(host), channel.name) : usual;
}

/** Paths in columns have forward slashes on Windows too. */
export function storedPath(path: string): string {
  return osOfPath(path) === 'windows' ? cleanPath(path).replaceAll('\\', '/') : path;
}

export function nativePath(stored: string): string {
  return osOfPath(stored) === 'windows' ? cleanPath(stored) : stored;
}

// The names of a session's files besides its transcript. Those of side files are also their places in the data folder.

export const childLog = (id: string): string => `children/${id}.jsonl`;
export const CHILD_LOG = /^children\/ses[\w-]+\.jsonl$/;
export const SIDE_FILE = /^(tool-output\/tool_\w+|plans\/\d+-[\w-]+\.md)$/;
