import { join } from 'node:path';
import type { Host } from '../../base/host.ts';
import { firstRecord } from '../../jsonl/records.ts';
import {
  type Address,
  type Arrival,
  type ArrivalChanges,
  type LandContext,
  TRANSCRIPT,
} from '../../session/adapter.ts';
import { readHead } from '../../session/files.ts';
import { landLogs, logInPlace } from '../../session/stores/landing.ts';
import type { LogSession } from '../../session/stores/logs.ts';
import { isTitle } from './filter.ts';
import { isId, LINKS, projectFolder } from './layout.ts';
import { logs } from './store.ts';

function placeOf(host: Host, { id, project, local }: Address<LogSession>, name: string): string {
  const path = local?.path ?? join(projectFolder(host, project), 'chats', `${id}.jsonl`);
  return logs.pathOf(host, { id, path }, name);
}

export const storedLog = logInPlace(placeOf);

// Unless the first record has the project's directory and the file's id, Qwen Code silently starts a new session.
export function land(arrivals: Arrival<LogSession>[], context: LandContext): ArrivalChanges {
  const prepared = arrivals.map((arrival) => {
    const inside = firstRecord(readHead(arrival.files[0].path), (record) => record.text('sessionId'));
    return inside && isId(inside) ? { ...arrival, sourceId: inside } : arrival;
  });
  return landLogs(prepared, context, {
    pathOf: placeOf,
    edits: ({ name }, _path, { project }) => ({
      header: name === TRANSCRIPT ? { cwd: project } : undefined,
      asideId: (record) => (isTitle(record) ? record.text(LINKS.id) : undefined),
    }),
  });
}
