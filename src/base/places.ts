import { join, resolve } from 'node:path';
import type { Host } from './host.ts';

/** A folder as a setting or a variable names it: `~` is the home, and a relative path starts at `base`. */
export function configuredPath(host: Host, path: string, base = host.cwd): string {
  return /^~([\\/]|$)/.test(path) ? join(host.home, path.slice(1)) : resolve(base, path);
}

/** An agent's data folder: the one that the user chose, or else the one that `variable` names, or `usual` in the home. */
export function dataDirBy(variable: string, usual: string): (host: Host) => string {
  return (host) => host.store?.root ?? configuredPath(host, host.env[variable] || join(host.home, usual));
}

/** For extras that have the same name in a bundle as in the agent's data folder. */
export function namedIn(dataDir: (host: Host) => string): (name: string) => { name: string; path(host: Host): string } {
  return (name) => ({ name, path: (host) => join(dataDir(host), name) });
}
