import { BusyError } from '../../base/errors.ts';
import type { Host } from '../../base/host.ts';
import { isAnyLocked } from '../../base/processes.ts';
import { liveMarkers } from '../../session/stores/working-folders.ts';
import { databasePath, dataDir } from './layout.ts';

/** The app holds its database open, and each engine that it starts keeps a marker, which a crash leaves behind. */
export function isRunning(host: Host): boolean {
  return isAnyLocked([databasePath(host)]) || liveMarkers(dataDir(host)).length > 0;
}

export function requireClosed(host: Host): void {
  if (isRunning(host)) throw new BusyError('WorkBuddy is running, so nothing was changed. Quit it and try again.');
}
