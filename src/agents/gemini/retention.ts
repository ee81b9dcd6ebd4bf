import { join } from 'node:path';
import type { Host } from '../../base/host.ts';
import { isSettings, readSettings, type Settings } from '../../base/settings/documents.ts';
import type { Retention, SettingsReader } from '../../session/adapter.ts';
import { dataDir } from './projects.ts';

const DAYS: Record<string, number> = { h: 1 / 24, d: 1, w: 7, m: 30 };

const settingsFile = (host: Host): string => join(dataDir(host), 'settings.json');

/** Nothing if the clean-up is switched off. */
function rules(host: Host, read: SettingsReader = readSettings): Settings | undefined {
  const general = read(settingsFile(host))?.general;
  const own = isSettings(general) && isSettings(general.sessionRetention) ? general.sessionRetention : {};
  return own.enabled === false ? undefined : { maxAge: '30d', ...own };
}

/** An age that Gemini CLI cannot read, or one under a day, switches its clean-up off. */
export function retention(host: Host, read?: SettingsReader): Retention | undefined {
  const [, count, unit] = /^(\d+)([hdwm])$/.exec(String(rules(host, read)?.maxAge)) ?? [];
  const days = Number(count) * DAYS[unit];
  const setting = ['general', 'sessionRetention', 'maxAge'];
  return days >= 1 ? { days, file: settingsFile(host), setting, keep: '3650d' } : undefined;
}

/** How many sessions of one project it keeps. */
export function countLimit(host: Host): number | undefined {
  const limit = rules(host)?.maxCount;
  return typeof limit === 'number' && limit >= 1 ? limit : undefined;
}
