import type { Registration } from '../../session/adapter.ts';
import { dataDir } from './layout.ts';

export const codex: Registration = {
  name: 'codex',
  traces: (host) => [dataDir(host)],
  load: () => import('./index.ts'),
};
