import { basename, join } from 'node:path';
import type { Host } from '../../base/host.ts';
import { toJsonLines } from '../../jsonl/lines.ts';
import { firstRecord } from '../../jsonl/records.ts';
import type { Adapter } from '../../session/adapter.ts';
import {
  type Address,
  type Arrival,
  type ArrivalChanges,
  type LandContext,
  TRANSCRIPT,
} from '../../session/adapter.ts';
import { readHead } from '../../session/files.ts';
import { isUuid, uuidFrom } from '../../session/ids.ts';
import { landLogs, logInPlace } from '../../session/stores/landing.ts';
import { describe } from './describe.ts';
import { extras } from './extras.ts';
import { format } from './format.ts';
import { type ClaudeSession, dataDir, folderName, PLANS } from './layout.ts';
import { withOwnPlans } from './plans.ts';
import { treeOf } from './read.ts';
import { listSessions, logs, sessionFiles } from './store.ts';
import { upkeep } from './upkeep.ts';

function pathOf(host: Host, session: Address<ClaudeSession>, name: string): string {
  return name.startsWith(PLANS) ? join(dataDir(host), name) : logs.placeOf(host, session, name);
}

function land(arrivals: Arrival<ClaudeSession>[], context: LandContext): ArrivalChanges {
  const stored = (): ClaudeSession[] => listSessions(context.host);
  const landed = landLogs(withOwnPlans(arrivals, stored, context), context, {
    pathOf,
    // Without this, Claude Code would stay on the branch of the local file's last record and miss the new turns.
    edits: ({ name }, _path, { id }) => ({
      afterAppend: (log) =>
        toJsonLines(
          name === TRANSCRIPT ? [{ type: 'last-prompt', leafUuid: treeOf(log).leaf, sessionId: id }] : [],
          name,
        ),
    }),
  });
  if (arrivals.some(({ kept }) => kept.of('account records') > 0))
    landed.notes.unshift('Claude Code may ask before it resumes a session that began under another account.');
  return landed;
}

export const adapter: Adapter<ClaudeSession> = {
  name: 'claude',
  label: 'Claude Code',
  support: {
    version: '2.1.358',
    realAgent: true,
    limits: ['Run with an API key on Linux; a claude.ai sign-in was not tried.'],
  },
  store: {
    dataDir,
    folderName,
    extras,
    ...logs.members,
    list: listSessions,
    files: sessionFiles,
    openTranscript(path) {
      const isOurs = firstRecord(readHead(path), (record) => {
        const type = record.text('type');
        if (type !== 'user' && type !== 'assistant') return undefined;
        return record.get('uuid') !== undefined && record.get('message')?.get('content') !== undefined;
      });
      const name = basename(path, '.jsonl');
      return isOurs ? describe(path, isUuid(name) ? name : uuidFrom(path)) : undefined;
    },
  },
  format,
  landing: {
    isId: isUuid,
    deriveId: uuidFrom,
    resumeCommand: (id) => ['claude', '--resume', id],
    storedLog: logInPlace(pathOf),
    land,
  },
  upkeep,
};
