import { basename, join } from 'node:path';
import { firstRecord } from '../../jsonl/records.ts';
import type { Adapter } from '../../session/adapter.ts';
import { wholeCopyOf } from '../../session/extras/folders.ts';
import type { ExtraSource } from '../../session/extras/source.ts';
import { extrasIn } from '../../session/extras/source.ts';
import { readHead } from '../../session/files.ts';
import { isUuid, uuidFrom } from '../../session/ids.ts';
import type { LogSession } from '../../session/stores/logs.ts';
import { format } from './format.ts';
import { land, storedLog } from './land.ts';
import { dataDir, folderName, projectFolder } from './layout.ts';
import { describe, logs, sessionFiles } from './store.ts';
import { upkeep } from './upkeep.ts';

const extras: ExtraSource[] = [
  { kind: 'memory', name: 'memory/', path: (host, project) => join(projectFolder(host, project), 'memory') },
  ...extrasIn(dataDir, {
    settings: 'settings.json mcp.json',
    instructions: 'CODEBUDDY.md rules/',
    commands: 'commands/ agents/',
    skills: 'skills/',
    // Each custom model is listed with its key.
    login: 'models.json',
  }),
  wholeCopyOf(dataDir, {
    sessions: 'projects blobs file-history app/sessions.json',
    caches: 'sessions app binaries traces shell-snapshots',
    inProject: 'CODEBUDDY.md CODEBUDDY.local.md .codebuddy',
  }),
];

const OPENER = process.platform === 'darwin' ? 'open' : process.platform === 'win32' ? 'explorer' : 'xdg-open';

export const adapter: Adapter<LogSession> = {
  name: 'workbuddy',
  label: 'WorkBuddy',
  support: {
    version: '5.7.6',
    realAgent: false,
    limits: [
      'Not tested against the real desktop app: its session list is written as others have documented it.',
      'Transcripts are tested against its engine, CodeBuddy Code 2.117.0.',
    ],
  },
  store: {
    dataDir,
    folderName,
    extras,
    list: logs.list,
    files: sessionFiles,
    openTranscript(path) {
      const isOurs = firstRecord(readHead(path), (record) =>
        record.text('type') === 'message' ? Boolean(record.get('role') && record.get('sessionId')) : undefined,
      );
      const name = basename(path, '.jsonl');
      return isOurs ? describe(path, isUuid(name) ? name : uuidFrom(path)) : undefined;
    },
  },
  format,
  landing: {
    isId: isUuid,
    deriveId: uuidFrom,
    resumeCommand: (id) => [OPENER, `workbuddy://chat/${id}`],
    storedLog,
    land,
  },
  upkeep,
};
