import { join } from 'node:path';
import { entriesOf } from '../../base/disk.ts';
import type { Host } from '../../base/host.ts';
import { isAlive } from '../../base/processes.ts';
import { readSettings, type Settings } from '../../base/settings/documents.ts';
import { tailOf } from '../../rewrite/index.ts';
import type { Session } from '../../session/adapter.ts';
import { runtimeDir } from './layout.ts';
import { dataDir } from './registration.ts';

/** Each interactive Qwen Code keeps a marker, which a crash leaves behind. */
function liveMarkers(host: Host): Settings[] {
  const folder = join(dataDir(host), 'sessions');
  return entriesOf(folder).flatMap((entry) => {
    const marker = entry.isFile() && entry.name.endsWith('.json') ? readSettings(join(folder, entry.name)) : undefined;
    return marker && isAlive(marker.pid) ? [marker] : [];
  });
}

export function isOpen(host: Host, { id }: Session): boolean {
  const lock = readSettings(join(runtimeDir(host), 'tmp', 'session-writer-locks', `${id}.lock`));
  return (
    (isAlive(lock?.pid) && lock?.state !== 'sealed') || liveMarkers(host).some(({ sessionId }) => sessionId === id)
  );
}

export function isRunningIn(host: Host, folder: string): boolean {
  return liveMarkers(host).some(({ cwd }) => typeof cwd === 'string' && tailOf(cwd, folder, host.os));
}
