import { join } from 'node:path';
import { toJsonLines } from '../../jsonl/lines.ts';
import {
  type Adapter,
  type Arrival,
  type LandContext,
  type Landing,
  type SessionFile,
  TRANSCRIPT,
} from '../adapter.ts';
import { filtered } from '../shared/filtering.ts';
import { freshTime, landFile } from '../shared/landing.ts';
import { type ClaudeSession, pathOf, projectFolder } from './layout.ts';
import { liveBranch } from './read.ts';

export function land(adapter: Adapter, arrivals: Arrival<ClaudeSession>[], { host, stage }: LandContext): Landing {
  const now = Date.now();
  const notes = new Set<string>();
  // Sessions that were forked from one another share a plan.
  const taken = new Set<string>();

  const sessions = arrivals.map((arrival, index) => {
    const { id, project, local, files } = arrival;
    const transcript = local?.path ?? join(projectFolder(host, project), `${id}.jsonl`);
    const mtimeMs = freshTime(index, arrivals.length, now);
    const afterAppend = (log: SessionFile): Iterable<Buffer> =>
      log.name === TRANSCRIPT ? leafRecord(filtered(adapter, log), id) : [];
    if (arrival.kept.of('account records') > 0) {
      notes.add('Claude Code may ask before it resumes a session that began under another account.');
    }
    const changes = files.flatMap((file) => {
      const path = pathOf(host, id, transcript, file.name);
      if (taken.has(path)) return [];
      taken.add(path);
      if (file.name.startsWith('checkpoints/') && hasMask(file)) {
        notes.add(
          'Checkpoints that hold a masked secret are left out, so that /rewind cannot put a mask in your files.',
        );
        return [];
      }
      return landFile(file, path, { adapter, arrival, stage, mtimeMs, afterAppend });
    });
    return { changes };
  });
  return { sessions, notes: [...notes] };
}

/** Without this, Claude Code would stay on the branch of the local file's last record and miss the new turns. */
function leafRecord(log: SessionFile, sessionId: string): Iterable<Buffer> {
  return toJsonLines([{ type: 'last-prompt', leafUuid: liveBranch(log).leaf, sessionId }], TRANSCRIPT);
}

function hasMask(file: SessionFile): boolean {
  for (const batch of file.read()) if (batch.includes('[REDACTED:')) return true;
  return false;
}
