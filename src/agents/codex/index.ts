import { join } from 'node:path';
import { namedIn } from '../../base/host.ts';
import { readSettings } from '../../base/settings/documents.ts';
import type { Adapter } from '../../session/adapter.ts';
import { wholeCopyOf } from '../../session/extras/folders.ts';
import { type ExtraSource, extrasIn } from '../../session/extras/source.ts';
import { isUuid, uuidFrom } from '../../session/ids.ts';
import { strays } from './catalog.ts';
import { diagnose } from './diagnose.ts';
import { format } from './format.ts';
import { exportRollout, land, storedLog } from './land.ts';
import { CONFIG, dataDir } from './layout.ts';
import { type CodexSession, listSessions, openTranscript, sessionFiles } from './list.ts';
import { move } from './move.ts';
import { isOpen, isRunningIn, remove, rename, unmask } from './upkeep.ts';

const named = namedIn(dataDir);

const extras: ExtraSource[] = [
  { kind: 'history', ...named('history.jsonl'), identity: ['ts', 'session_id'], owner: { session: 'session_id' } },
  { kind: 'settings', name: 'config.json', path: named(CONFIG).path },
  ...extrasIn(dataDir, {
    settings: 'hooks.json',
    // Codex has one memory for all projects, so it travels only with the whole machine.
    instructions: 'AGENTS.md AGENTS.override.md memories/',
    commands: 'prompts/ rules/ agents/',
    skills: 'skills/',
    login: 'auth.json .credentials.json',
  }),
  { kind: 'skills', name: 'home-skills/', path: ({ home }) => join(home, '.agents', 'skills') },
  wholeCopyOf(dataDir, {
    sessions: 'sessions archived_sessions session_index.jsonl',
    logins: 'secrets .sandbox-secrets',
    caches: `shell_snapshots thread-writer-locks skills/.system models_cache.json version.json packages .sandbox*
      app-server* .*_migration`,
    checkouts: 'worktrees',
    inProject: 'AGENTS.md AGENTS.override.md .codex .agents',
    visited: (host) => Object.keys(readSettings(named(CONFIG).path(host))?.projects ?? {}),
    accounts: { variable: 'CODEX_HOME', usual: '.codex' },
  }),
];

export const adapter: Adapter<CodexSession> = {
  name: 'codex',
  label: 'Codex',
  support: {
    version: '0.177.4',
    realAgent: true,
    limits: [
      "Run on Linux with a custom provider; a ChatGPT sign-in, OpenAI's API and the desktop app were not tried.",
    ],
  },
  store: { dataDir, extras, list: listSessions, files: (_, session) => sessionFiles(session), strays, openTranscript },
  format,
  landing: {
    isId: (id) => isUuid(id) && id === id.toLowerCase(),
    deriveId: uuidFrom,
    resumeCommand: (id) => ['codex', 'resume', id],
    storedLog,
    land,
    exportTranscript: exportRollout,
  },
  upkeep: { isOpen, isRunningIn, move, remove, rename, diagnose, unmask },
};
