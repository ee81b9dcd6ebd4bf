import { join } from 'node:path';
import type { Host } from '../../base/host.ts';
import { configuredPath } from '../../base/places.ts';
import type { Registration } from '../../session/adapter.ts';

export function dataDir(host: Host): string {
  return host.store?.root ?? configuredPath(host, host.env.PI_CODING_AGENT_DIR || join(host.home, '.pi', 'agent'));
}

export const pi: Registration = {
  name: 'pi',
  traces: (host) => [dataDir(host), configuredPath(host, host.env.PI_CODING_AGENT_SESSION_DIR || dataDir(host))],
  load: () => import('./index.ts'),
};
