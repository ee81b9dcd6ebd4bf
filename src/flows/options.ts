import { isAbsolute } from 'node:path';
import { realPath } from '../base/disk.ts';
import { currentHost, type Host, typedPath } from '../base/host.ts';
import type { Controls } from '../base/progress.ts';
import { cleanPath, isAbsolutePath } from '../rewrite/index.ts';

export interface FlowOptions extends Controls {
  /** The machine to work on. By default, this process's home, directory and environment. */
  host?: Host;
}

export function hostOf(options: FlowOptions): Host {
  return options.host ?? currentHost();
}

/** A folder as someone typed it, spelled as agents record it. It may be a path of another system. */
export function typedFolder(host: Host, typed: string): string {
  const text = typed.trim();
  const isForeign = isAbsolutePath(text) && (!isAbsolute(text) || (host.os === 'windows' && /^\/[^/]/.test(text)));
  return isForeign ? cleanPath(text) : realPath(typedPath(host, text));
}
