import { join } from 'node:path';
import type { Host } from '../../base/host.ts';
import type { Registration } from '../../session/adapter.ts';

export function cliHomes({ store, home }: Host): string[] {
  return [store?.root ?? join(home, '.gemini', 'antigravity-cli')];
}

/** The IDE's, then that of the desktop app and of earlier IDEs. A machine may have both. */
export function desktopHomes({ store, home }: Host): string[] {
  return store?.root ? [store.root] : ['antigravity-ide', 'antigravity'].map((name) => join(home, '.gemini', name));
}

export const antigravity: Registration = {
  name: 'antigravity',
  aliases: ['antigravity-cli', 'agy'],
  traces: cliHomes,
  load: async () => ({ adapter: (await import('./index.ts')).cli }),
};

export const antigravityDesktop: Registration = {
  name: 'antigravity-desktop',
  aliases: ['antigravity-ide'],
  traces: desktopHomes,
  load: async () => ({ adapter: (await import('./index.ts')).desktop }),
};
