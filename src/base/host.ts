import { homedir } from 'node:os';
import { join, resolve } from 'node:path';

export type Os = 'linux' | 'darwin' | 'windows';

/** The machine as baton sees it. Everything reads it from here, so a caller can point baton at another home. */
export interface Host {
  home: string;
  cwd: string;
  os: Os;
  env: Readonly<Record<string, string | undefined>>;
  /** Another store than the usual one. With a `root`, it is only ever handed to the adapter whose store that is. */
  store?: StoreChoice;
}

export interface StoreChoice {
  /** Stands in for the agent's data folder, and beats every variable that would place a part of it elsewhere. */
  root?: string;
  /** The `state.vscdb` of a custom editor profile. Agents that have none ignore it. */
  stateDb?: string;
}

export function currentHost(): Host {
  const os = process.platform === 'win32' ? 'windows' : process.platform === 'darwin' ? 'darwin' : 'linux';
  return { home: homedir(), cwd: process.cwd(), os, env: process.env };
}

/** Where desktop apps keep their settings. They follow the XDG rules only on Linux. */
export function appDataHome({ home, os, env }: Host): string {
  if (os === 'windows') return env.APPDATA || join(home, 'AppData', 'Roaming');
  return os === 'darwin' ? join(home, 'Library', 'Application Support') : env.XDG_CONFIG_HOME || join(home, '.config');
}

/** Where commands keep theirs. */
export const configHome = (host: Host): string => host.env.XDG_CONFIG_HOME || appDataHome(host);

/** Where baton keeps its journal, undo data and sync stores. */
export function stateDir({ home, os, env }: Host): string {
  if (env.XDG_STATE_HOME) return join(env.XDG_STATE_HOME, 'baton');
  if (os === 'windows') return join(env.LOCALAPPDATA || join(home, 'AppData', 'Local'), 'baton');
  return join(home, os === 'darwin' ? 'Library/Application Support' : '.local/state', 'baton');
}

/** A path as typed where no shell expands it: `~` is the home, and a relative path starts at `base`. */
export function typedPath(host: Host, path: string, base = host.cwd): string {
  return /^~([\\/]|$)/.test(path) ? join(host.home, path.slice(1)) : resolve(base, path);
}

/** An agent's data folder: the one that the user chose, or else the one that `variable` names, or `usual` in the home. */
export function dataDirBy(variable: string, usual: string): (host: Host) => string {
  return (host) => host.store?.root ?? typedPath(host, host.env[variable] || join(host.home, usual));
}

/** For extras that have the same name in a bundle as in the agent's data folder. */
export function namedIn(dataDir: (host: Host) => string): (name: string) => { name: string; path(host: Host): string } {
  return (name) => ({ name, path: (host) => join(dataDir(host), name) });
}
