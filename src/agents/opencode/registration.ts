import type { Registration } from '../../session/adapter.ts';
import { configDir, databasePath, dataDir } from './layout.ts';

export const opencode: Registration = {
  name: 'opencode',
  traces: (host) => [dataDir(host), databasePath(host), configDir(host)],
  load: () => import('./index.ts'),
};
