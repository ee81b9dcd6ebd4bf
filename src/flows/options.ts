import { isAbsolute, join, resolve } from 'node:path';
import { realPath } from '../base/disk.ts';
import { currentHost, type Host } from '../base/host.ts';
import type { Controls } from '../base/progress.ts';
import { cleanPath, isAbsolutePath } from '../rewrite/index.ts';

export interface FlowOptions extends Controls {
  /** The machine to work on. By default, this process's home, directory and environment. */
  host?: Host;
}

export function hostOf(options: FlowOptions): Host {
  return options.host ?? currentHost();
}

/** A path on this machine as someone typed it, where no shell may have expanded `~`. */
export function typedPath(host: Host, typed: string): string {
  return /^~($|[\\/])/.test(typed) ? join(host.home, typed.slice(1)) : resolve(host.cwd, typed);
}

/** A folder as someone typed it, spelled as agents record it. It may be a path of another system. */
export function typedFolder(host: Host, typed: string): string {
  const text = typed.trim();
  const isForeign = isAbsolutePath(text) && (!isAbsolute(text) || (host.os === 'windows' && /^\/[^/]/.test(text)));
  return isForeign ? cleanPath(text) : realPath(typedPath(host, text));
}
