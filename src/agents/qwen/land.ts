import { join } from 'node:path';
import { firstRecord } from '../../jsonl/records.ts';
import type { Adapter, Arrival, ArrivalChanges, LandContext } from '../../session/adapter.ts';
import { readHead } from '../../session/files.ts';
import { landLogs, withHeader } from '../../session/stores/landing.ts';
import { type LogSession, mentions } from '../../session/stores/logs.ts';
import { isTitle } from './filter.ts';
import { isId, LINKS, pathOf, projectFolder } from './layout.ts';

export function land(adapter: Adapter, arrivals: Arrival<LogSession>[], { host, stage }: LandContext): ArrivalChanges {
  const notes = new Set<string>();
  // Unless the first record has the project's directory and the file's id, Qwen Code silently starts a new session.
  const prepared = arrivals.map((arrival) => {
    const inside = firstRecord(readHead(arrival.files[0].path), (record) => record.text('sessionId'));
    const sourceId = inside && isId(inside) ? inside : arrival.sourceId;
    return withHeader({ ...arrival, sourceId }, { cwd: arrival.project }, stage);
  });
  const sessions = landLogs(prepared, {
    adapter,
    stage,
    asideId: (record) => (isTitle(record) ? record.text(LINKS.id) : undefined),
    place({ id, project, local }, file) {
      if (file.name.startsWith('checkpoints/') && mentions(file, '[REDACTED:')) {
        notes.add(
          'Checkpoints that hold a masked secret are left out, so that /rewind cannot put a mask in your files.',
        );
        return undefined;
      }
      return pathOf(host, id, local?.path ?? join(projectFolder(host, project), 'chats', `${id}.jsonl`), file.name);
    },
  });
  return { sessions, notes: [...notes] };
}
