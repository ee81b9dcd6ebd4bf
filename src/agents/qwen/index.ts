import { join } from 'node:path';
import type { Host } from '../../base/host.ts';
import { configuredPath } from '../../base/places.ts';
import { firstRecord } from '../../jsonl/records.ts';
import type { Adapter } from '../../session/adapter.ts';
import { wholeCopyOf } from '../../session/extras/folders.ts';
import type { ExtraSource } from '../../session/extras/source.ts';
import { extrasIn } from '../../session/extras/source.ts';
import { readHead } from '../../session/files.ts';
import { uuidFrom } from '../../session/ids.ts';
import type { LogSession } from '../../session/stores/logs.ts';
import { format } from './format.ts';
import { land, storedLog } from './land.ts';
import { dataDir, folderName, isId, runtimeDir } from './layout.ts';
import { describe, logs, upkeep } from './store.ts';

function memoryOf(host: Host, project: string): string {
  const override = !host.store?.root && host.env.QWEN_CODE_MEMORY_BASE_DIR;
  return join(override ? configuredPath(host, override) : runtimeDir(host), 'projects', folderName(project), 'memory');
}

const extras: ExtraSource[] = [
  { kind: 'memory', name: 'memory/', path: memoryOf },
  ...extrasIn(dataDir, {
    settings: 'settings.json trustedFolders.json',
    instructions: 'QWEN.md AGENTS.md rules/ output-styles/',
    commands: 'commands/ agents/ workflows/',
    skills: 'skills/',
    login: 'oauth_creds.json mcp-oauth-tokens.json',
  }),
  wholeCopyOf(dataDir, {
    sessions: 'projects file-history',
    logins: 'google_accounts.json',
    caches: 'debug ide bin',
    checkouts: 'worktrees',
    inProject: 'QWEN.md .qwen',
  }),
];

export const adapter: Adapter<LogSession> = {
  name: 'qwen',
  label: 'Qwen Code',
  support: {
    version: '0.35.1',
    realAgent: true,
    limits: ['Run on Linux with an OpenAI-compatible provider.', 'Prompt history does not travel.'],
  },
  store: {
    dataDir,
    folderName,
    extras,
    list: logs.list,
    files: logs.files,
    strays: logs.strays,
    openTranscript(path) {
      const id = firstRecord(readHead(path), (record) => {
        const message = record.get('message');
        return message && ((message.get('parts') && record.get('uuid') && record.text('sessionId')) || '');
      });
      return id && isId(id) ? describe(path, id) : undefined;
    },
  },
  format,
  landing: {
    isId,
    deriveId: uuidFrom,
    resumeCommand: (id) => ['qwen', '--resume', id],
    storedLog,
    land,
  },
  upkeep,
};
