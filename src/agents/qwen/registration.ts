import { join } from 'node:path';
import type { Host } from '../../base/host.ts';
import { configuredPath } from '../../base/places.ts';
import type { Registration } from '../../session/adapter.ts';

export function dataDir(host: Host): string {
  return host.store?.root ?? configuredPath(host, host.env.QWEN_HOME || join(host.home, '.qwen'));
}

export const qwen: Registration = {
  name: 'qwen',
  aliases: ['qwen-code'],
  traces: (host) => [dataDir(host), configuredPath(host, host.env.QWEN_RUNTIME_DIR || dataDir(host))],
  load: () => import('./index.ts'),
};
