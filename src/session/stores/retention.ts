import { readSettings } from '../../base/settings/documents.ts';
import type { Retention } from '../adapter.ts';

const DEFAULT_DAYS = 30;
const TEN_YEARS = 3650;

/** Claude Code, and agents modelled on it, delete a session's files once they have not been written for this long. */
export function cleanupPeriod(file: string): Retention {
  const days = readSettings(file)?.cleanupPeriodDays;
  return {
    days: typeof days === 'number' ? days : DEFAULT_DAYS,
    file,
    setting: ['cleanupPeriodDays'],
    keep: TEN_YEARS,
  };
}
