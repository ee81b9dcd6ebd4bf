import { join } from 'node:path';
import type { Host } from '../../base/host.ts';
import type { Registration } from '../../session/adapter.ts';

export function dataDir({ store, env, home }: Host): string {
  return store?.root ?? (env.DSH_HOME?.trim() || join(home, '.dsh'));
}

export const dsh: Registration = {
  name: 'dsh',
  aliases: ['deepseek-harness'],
  traces: (host) => [dataDir(host)],
  load: () => import('./index.ts'),
};
