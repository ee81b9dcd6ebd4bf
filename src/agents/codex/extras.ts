import { join } from 'node:path';
import { namedIn } from '../../base/places.ts';
import { readSettings } from '../../base/settings/documents.ts';
import { wholeCopyOf } from '../../session/extras/folders.ts';
import type { ExtraSource } from '../../session/extras/source.ts';
import { CONFIG, dataDir } from './layout.ts';

const named = namedIn(dataDir);

export const extras: ExtraSource[] = [
  { kind: 'history', ...named('history.jsonl'), identity: ['ts', 'session_id'], owner: { session: 'session_id' } },
  { kind: 'settings', name: 'config.json', path: named(CONFIG).path },
  { kind: 'settings', ...named('hooks.json') },
  { kind: 'instructions', ...named('AGENTS.md') },
  { kind: 'instructions', ...named('AGENTS.override.md') },
  // Codex has one memory for all projects, so it travels only with the whole machine.
  { kind: 'instructions', ...named('memories/') },
  { kind: 'commands', ...named('prompts/') },
  { kind: 'commands', ...named('rules/') },
  { kind: 'commands', ...named('agents/') },
  { kind: 'skills', ...named('skills/') },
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
  { kind: 'login', path: named('auth.json').path },
  { kind: 'login', path: named('.credentials.json').path },
];
