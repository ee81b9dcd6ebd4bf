import { basename } from 'node:path';
import { toJsonLines } from '../../jsonl/lines.ts';
import { firstRecord } from '../../jsonl/records.ts';
import { type Arrival, type ArrivalChanges, type LandContext, TRANSCRIPT } from '../../session/adapter.ts';
import { readHead } from '../../session/files.ts';
import { isUuid, uuidFrom } from '../../session/ids.ts';
import { logAdapter } from '../../session/stores/log-store.ts';
import { describe } from './describe.ts';
import { extras } from './extras.ts';
import { format } from './format.ts';
import { type ClaudeSession, dataDir, folderName } from './layout.ts';
import { withOwnPlans } from './plans.ts';
import { leafOf } from './read.ts';
import { withListedSidechains } from './sidechains.ts';
import { listSessions, logs, sessionFiles } from './store.ts';
import { upkeep } from './upkeep.ts';

function land(arrivals: Arrival<ClaudeSession>[], context: LandContext): ArrivalChanges {
  const stored = (): ClaudeSession[] => listSessions(context.host);
  const listable = withOwnPlans(arrivals, stored, context).map((arrival) => ({
    ...arrival,
    files: arrival.files.map((file) => withListedSidechains(file, context.stage)),
  }));
  const landed = logs.land(listable, context, (name, { id }) => ({
    // Without this, Claude Code would stay on the branch of the local file's last record and miss the new turns.
    afterAppend: (log) =>
      toJsonLines(name === TRANSCRIPT ? [{ type: 'last-prompt', leafUuid: leafOf(log), sessionId: id }] : [], name),
  }));
  if (arrivals.some(({ kept }) => kept.of('account records') > 0))
    landed.notes.unshift('Claude Code may ask before it resumes a session that began under another account.');
  return landed;
}

export const adapter = logAdapter(logs, {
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
  landing: { resumeCommand: (id) => ['claude', '--resume', id], land },
  upkeep,
});
