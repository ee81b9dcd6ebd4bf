import { basename } from 'node:path';
import { firstRecord } from '../../jsonl/records.ts';
import type { Adapter } from '../../session/adapter.ts';
import { readHead } from '../../session/files.ts';
import { isUuid, uuidFrom } from '../../session/ids.ts';
import { extras } from './extras.ts';
import { format } from './format.ts';
import { land, storedLog } from './land.ts';
import { type ClaudeSession, dataDir, folderName } from './layout.ts';
import { describe, listSessions, logs, sessionFiles } from './store.ts';
import { upkeep } from './upkeep.ts';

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
    list: listSessions,
    files: sessionFiles,
    strays: logs.strays,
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
    storedLog,
    land,
  },
  upkeep,
};
