import { basename, join } from 'node:path';
import { filesBelow } from '../../base/disk.ts';
import { firstRecord } from '../../jsonl/records.ts';
import { tailOf } from '../../rewrite/index.ts';
import type { Adapter } from '../../session/adapter.ts';
import { readHead } from '../../session/files.ts';
import { isUuid, uuidFrom } from '../../session/ids.ts';
import { removeFiles } from '../../session/stores/moving.ts';
import { cleanupPeriod } from '../../session/stores/retention.ts';
import { diagnose } from './diagnose.ts';
import { extras } from './extras.ts';
import { format } from './format.ts';
import { land, storedLog } from './land.ts';
import { type ClaudeSession, dataDir, folderName, sessionFolders } from './layout.ts';
import { describe, listSessions, sessionFiles } from './list.ts';
import { move } from './move.ts';
import { liveSessions } from './running.ts';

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
  upkeep: {
    isOpen: (host, { id }) => liveSessions(host).some((live) => live.id === id),
    isRunningIn: (host, folder) => liveSessions(host).some(({ cwd }) => cwd && tailOf(cwd, folder, host.os)),
    move,
    remove({ id, path }, { host }) {
      const folders = Object.values(sessionFolders(host, id, path));
      return removeFiles([path, ...folders.flatMap((folder) => filesBelow(folder).map((name) => join(folder, name)))]);
    },
    diagnose,
    retention: (host) => cleanupPeriod(join(dataDir(host), 'settings.json')),
  },
};
