import { join } from 'node:path';
import { readSettings } from '../../extras/documents.ts';
import type { Host } from '../../host.ts';
import type { Retention } from '../adapter.ts';
import { dataDir } from './layout.ts';

const DEFAULT_DAYS = 30;
const TEN_YEARS = 3650;

/** Claude Code deletes a session's files once they have not been written for this long. */
export function retention(host: Host): Retention {
  const file = join(dataDir(host), 'settings.json');
  const days = readSettings(file)?.cleanupPeriodDays;
  return {
    days: typeof days === 'number' ? days : DEFAULT_DAYS,
    file,
    setting: ['cleanupPeriodDays'],
    keep: TEN_YEARS,
  };
}
