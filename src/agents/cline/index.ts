import { join } from 'node:path';
import type { Adapter } from '../../session/adapter.ts';
import { wholeCopyOf } from '../../session/extras/folders.ts';
import { extrasIn } from '../../session/extras/source.ts';
import { format } from './format.ts';
import { deriveId, exportTranscript, land } from './land.ts';
import { dataDir, isId, stateDir, VERSION } from './layout.ts';
import { type ClineSession, files, list, openTranscript, strays } from './store.ts';
import { upkeep } from './upkeep.ts';

const extras = [
  ...extrasIn(dataDir, { instructions: 'rules/', commands: 'workflows/ hooks/ agents/', skills: 'skills/' }),
  ...extrasIn(stateDir, {
    settings: 'settings/global-settings.json settings/cline_mcp_settings.json',
    login: 'settings/providers.json secrets.json',
  }),
  // The extension's first place for these, which Cline still reads.
  ...extrasIn(({ home }) => join(home, 'Documents'), {
    instructions: 'Cline/Rules/',
    commands: 'Cline/Workflows/ Cline/Hooks/',
  }),
  wholeCopyOf(dataDir, {
    sessions: 'data/sessions data/tasks data/state',
    unread: 'data/teams',
    logins: 'data/settings/providers.json* data/secrets.json* data/connectors data/locks',
    caches: 'data/logs data/cache data/checkpoints data/workspaces data/machine-id',
    databases: 'data/db data/*.db data/*.db-*',
    checkouts: 'worktrees',
    inProject: 'AGENTS.md .clinerules .cline .clineignore',
    accounts: { variable: 'CLINE_DIR', usual: '.cline' },
  }),
];

export const adapter: Adapter<ClineSession> = {
  name: 'cline',
  label: 'Cline',
  support: {
    version: VERSION,
    realAgent: true,
    limits: [
      'The CLI was run on Linux with an OpenAI-compatible provider. The editor extension was not run.',
      'Checkpoints do not travel.',
    ],
  },
  store: { dataDir, extras, list, files, strays, openTranscript },
  format,
  landing: { isId, deriveId, resumeCommand: (id) => ['cline', '--id', id], land, exportTranscript },
  upkeep,
};
