import { join } from 'node:path';
import type { Host } from '../../host.ts';
import type { Registration } from '../adapter.ts';
import { configuredPath } from '../shared/places.ts';

export function dataDir(host: Host): string {
  return host.store?.root ?? configuredPath(host, host.env.QWEN_HOME || join(host.home, '.qwen'));
}

export const qwen: Registration = {
  name: 'qwen',
  aliases: ['qwen-code'],
  traces: (host) => [dataDir(host), configuredPath(host, host.env.QWEN_RUNTIME_DIR || dataDir(host))],
  load: () => import('./index.ts'),
};
