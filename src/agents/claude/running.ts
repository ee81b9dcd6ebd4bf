import { join } from 'node:path';
import { entriesOf, unlessMissing } from '../../base/disk.ts';
import type { Host } from '../../base/host.ts';
import { isAlive } from '../../base/processes.ts';
import { readBatches } from '../../jsonl/lines.ts';
import { firstRecord } from '../../jsonl/records.ts';
import { dataDir } from './layout.ts';

export interface LiveSession {
  id?: string;
  cwd?: string;
}

/** Each running Claude Code keeps a marker, which a crash leaves behind. */
export function liveSessions(host: Host): LiveSession[] {
  const folder = join(dataDir(host), 'sessions');
  return entriesOf(folder).flatMap(({ name }) => {
    if (!name.endsWith('.json')) return [];
    const read = (): LiveSession | undefined =>
      firstRecord(readBatches(join(folder, name)), (marker) =>
        isAlive(marker.value('pid')) ? { id: marker.text('sessionId'), cwd: marker.text('cwd') } : undefined,
      );
    return unlessMissing(read) ?? [];
  });
}
