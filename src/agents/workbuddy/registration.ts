import type { Registration } from '../../session/adapter.ts';
import { dataDir } from './layout.ts';

export const workbuddy: Registration = {
  name: 'workbuddy',
  traces: (host) => [dataDir(host)],
  load: () => import('./index.ts'),
};
