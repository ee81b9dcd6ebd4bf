import type { Registration } from '../../session/adapter.ts';
import { dataDir, globalConfig } from './layout.ts';

export const claude: Registration = {
  name: 'claude',
  aliases: ['claude-code'],
  traces: (host) => [dataDir(host), globalConfig(host)],
  load: () => import('./index.ts'),
};
