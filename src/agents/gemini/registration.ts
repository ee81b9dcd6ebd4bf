import { join } from 'node:path';
import type { Host } from '../../base/host.ts';
import type { Registration } from '../../session/adapter.ts';

/** `GEMINI_CLI_HOME` stands in for the home, not for the data folder. */
export function dataDir({ store, env, home }: Host): string {
  return store?.root ?? join(env.GEMINI_CLI_HOME || home, '.gemini');
}

export const gemini: Registration = {
  name: 'gemini',
  aliases: ['gemini-cli'],
  // Antigravity uses the data folder too.
  traces: (host) => [join(dataDir(host), 'tmp'), join(dataDir(host), 'settings.json')],
  load: () => import('./index.ts'),
};
