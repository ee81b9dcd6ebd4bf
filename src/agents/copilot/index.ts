import type { Adapter } from '../../session/adapter.ts';
import { wholeCopyOf } from '../../session/extras/folders.ts';
import { extrasIn } from '../../session/extras/source.ts';
import { isUuid, uuidFrom } from '../../session/ids.ts';
import type { LogSession } from '../../session/stores/logs.ts';
import { format } from './format.ts';
import { land, storedLog } from './land.ts';
import { dataDir, VERSION } from './layout.ts';
import { describe, logs, startOf } from './store.ts';
import { upkeep } from './upkeep.ts';

const extras = [
  ...extrasIn(dataDir, {
    settings: 'settings.json mcp-config.json lsp-config.json permissions-config.json',
    instructions: 'copilot-instructions.md instructions/',
    commands: 'agents/ hooks/',
    skills: 'skills/',
    // It holds the login where the system has no credential store.
    login: 'config.json',
  }),
  wholeCopyOf(dataDir, {
    sessions: 'session-state',
    unread: 'history-session-state',
    logins: 'config.json mcp-oauth-config mcp-secrets',
    caches: 'pkg ide restart crash-context marketplace-cache',
    inProject:
      'AGENTS.md .github/copilot-instructions.md .github/copilot .github/instructions .github/agents .github/hooks .github/skills',
    accounts: { variable: 'COPILOT_HOME', usual: '.copilot' },
  }),
];

export const adapter: Adapter<LogSession> = {
  name: 'copilot',
  label: 'GitHub Copilot CLI',
  support: {
    version: VERSION,
    realAgent: true,
    limits: [
      'Run on Linux with an OpenAI-compatible provider, without a GitHub login.',
      "File snapshots and a session's own database, which holds its to-do list, do not travel.",
    ],
  },
  store: {
    dataDir,
    extras,
    list: logs.list,
    strays: logs.strays,
    files: logs.files,
    openTranscript(path) {
      const id = startOf(path, 'sessionId');
      return id && isUuid(id) ? describe(path, id) : undefined;
    },
  },
  format,
  landing: { isId: isUuid, deriveId: uuidFrom, resumeCommand: (id) => ['copilot', `--resume=${id}`], storedLog, land },
  upkeep,
};
