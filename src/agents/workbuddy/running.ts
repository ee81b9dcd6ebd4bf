import { join } from 'node:path';
import { entriesOf } from '../../base/disk.ts';
import { BusyError } from '../../base/errors.ts';
import type { Host } from '../../base/host.ts';
import { isAnyLocked } from '../../base/locks.ts';
import { isAlive } from '../../base/processes.ts';
import { readSettings } from '../../base/settings/documents.ts';
import { databasePath, dataDir } from './layout.ts';

/** The app holds its database open, and each engine that it starts keeps a marker, which a crash leaves behind. */
export function isRunning(host: Host): boolean {
  const folder = join(dataDir(host), 'sessions');
  const markers = entriesOf(folder).filter(({ name }) => name.endsWith('.json'));
  return (
    isAnyLocked([databasePath(host)]) || markers.some(({ name }) => isAlive(readSettings(join(folder, name))?.pid))
  );
}

export function requireClosed(host: Host): void {
  if (isRunning(host)) throw new BusyError('WorkBuddy is running, so nothing was changed. Quit it and try again.');
}
