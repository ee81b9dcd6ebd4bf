import { join } from 'node:path';
import type { Host } from '../../base/host.ts';
import { toJsonLines } from '../../jsonl/lines.ts';
import {
  type Address,
  type Arrival,
  type ArrivalChanges,
  type LandContext,
  TRANSCRIPT,
} from '../../session/adapter.ts';
import { landLogs, logInPlace } from '../../session/stores/landing.ts';
import { type ClaudeSession, dataDir, PLANS, projectFolder } from './layout.ts';
import { withOwnPlans } from './plans.ts';
import { treeOf } from './read.ts';
import { listSessions, logs } from './store.ts';

function placeOf(host: Host, { id, project, local }: Address<ClaudeSession>, name: string): string {
  if (name.startsWith(PLANS)) return join(dataDir(host), name);
  return logs.pathOf(host, { id, path: local?.path ?? join(projectFolder(host, project), `${id}.jsonl`) }, name);
}

export const storedLog = logInPlace(placeOf);

export function land(arrivals: Arrival<ClaudeSession>[], context: LandContext): ArrivalChanges {
  const stored = (): ClaudeSession[] => listSessions(context.host, () => true);
  const { sessions, notes } = landLogs(withOwnPlans(arrivals, stored, context), context, {
    pathOf: placeOf,
    // Without this, Claude Code would stay on the branch of the local file's last record and miss the new turns.
    edits: ({ name }, _path, { id }) => ({
      afterAppend: (log) =>
        name === TRANSCRIPT
          ? toJsonLines([{ type: 'last-prompt', leafUuid: treeOf(log).leaf, sessionId: id }], name)
          : [],
    }),
  });
  if (arrivals.some(({ kept }) => kept.of('account records') > 0))
    notes.unshift('Claude Code may ask before it resumes a session that began under another account.');
  return { sessions, notes };
}
