import { join } from 'node:path';
import { type Host, typedPath } from '../../base/host.ts';
import { firstRecord } from '../../jsonl/records.ts';
import { type Arrival, type ArrivalChanges, type LandContext, TRANSCRIPT } from '../../session/adapter.ts';
import { wholeCopyOf } from '../../session/extras/folders.ts';
import { type ExtraSource, extrasIn } from '../../session/extras/source.ts';
import { readHead } from '../../session/files.ts';
import { logAdapter } from '../../session/stores/log-store.ts';
import type { LogSession } from '../../session/stores/logs.ts';
import { isTitle } from './filter.ts';
import { format } from './format.ts';
import { dataDir, folderName, isId, LINKS, runtimeDir } from './layout.ts';
import { isOldChat, listOldChats, oldChats, replacingOldChat, transcriptOf } from './old-chats.ts';
import { describe, files, idInside, logs } from './store.ts';
import { upkeep } from './upkeep.ts';

function memoryOf(host: Host, project: string): string {
  const override = !host.store?.root && host.env.QWEN_CODE_MEMORY_BASE_DIR;
  return join(override ? typedPath(host, override) : runtimeDir(host), 'projects', folderName(project), 'memory');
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

/** Unless the first record has the project's directory and the file's id, Qwen Code silently starts a new session. */
function land(arrivals: Arrival<LogSession>[], context: LandContext): ArrivalChanges {
  const prepared = arrivals.map((each) => {
    const [transcript] = each.files;
    const sourceId = idInside(transcript.heldBy ?? transcript.path) ?? each.sourceId;
    return replacingOldChat({ ...each, sourceId }, context.stage);
  });
  return logs.land(prepared, context, (name, { project }) => ({
    header: name === TRANSCRIPT ? { cwd: project } : undefined,
    asideId: (record) => (isTitle(record) ? record.text(LINKS.id) : undefined),
  }));
}

export const adapter = logAdapter(logs, {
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
    list(host, wanted, scan) {
      const current = logs.list(host, wanted, scan);
      return [...current, ...listOldChats(host, current, wanted, scan)];
    },
    files: (host, session, scan) => (isOldChat(session) ? [transcriptOf(session)] : files(host, session, scan)),
    strays: (host, listed) => [...logs.strays(host, listed), ...oldChats.strays(host, listed)],
    openTranscript(path) {
      const id = firstRecord(readHead(path), (record) => {
        const message = record.get('message');
        return message && ((message.get('parts') && record.get('uuid') && record.text('sessionId')) || '');
      });
      return id && isId(id) ? describe(path, id) : undefined;
    },
  },
  format,
  landing: { isId, resumeCommand: (id) => ['qwen', '--resume', id], land },
  upkeep,
});
