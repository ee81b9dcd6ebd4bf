import { join } from 'node:path';
import { toJsonLines } from '../../jsonl/lines.ts';
import {
  type Adapter,
  type Arrival,
  type ArrivalChanges,
  type LandContext,
  type SessionFile,
  TRANSCRIPT,
} from '../../session/adapter.ts';
import { filtered } from '../../session/filtering.ts';
import { landLogs } from '../../session/stores/landing.ts';
import { mentions } from '../../session/stores/logs.ts';
import { type ClaudeSession, pathOf, projectFolder } from './layout.ts';
import { liveBranch } from './read.ts';

export function land(
  adapter: Adapter,
  arrivals: Arrival<ClaudeSession>[],
  { host, stage }: LandContext,
): ArrivalChanges {
  const notes = new Set<string>();
  if (arrivals.some(({ kept }) => kept.of('account records') > 0))
    notes.add('Claude Code may ask before it resumes a session that began under another account.');
  const sessions = landLogs(arrivals, {
    adapter,
    stage,
    place({ id, project, local }, file) {
      if (!file.name.startsWith('checkpoints/') || !mentions(file, '[REDACTED:'))
        return pathOf(host, id, local?.path ?? join(projectFolder(host, project), `${id}.jsonl`), file.name);
      notes.add('Checkpoints that hold a masked secret are left out, so that /rewind cannot put a mask in your files.');
      return undefined;
    },
    afterAppend: ({ id }, log) => (log.name === TRANSCRIPT ? leafRecord(filtered(adapter, log), id) : []),
  });
  return { sessions, notes: [...notes] };
}

/** Without this, Claude Code would stay on the branch of the local file's last record and miss the new turns. */
function leafRecord(log: SessionFile, sessionId: string): Iterable<Buffer> {
  return toJsonLines([{ type: 'last-prompt', leafUuid: liveBranch(log).leaf, sessionId }], TRANSCRIPT);
}
