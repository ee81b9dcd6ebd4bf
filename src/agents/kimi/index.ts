import { join } from 'node:path';
import type { Adapter } from '../../session/adapter.ts';
import { wholeCopyOf } from '../../session/extras/folders.ts';
import { type ExtraSource, extrasIn } from '../../session/extras/source.ts';
import { uuidFrom } from '../../session/ids.ts';
import type { LogSession } from '../../session/stores/logs.ts';
import { format } from './format.ts';
import { land } from './land.ts';
import { dataDir, folderName, isId } from './layout.ts';
import { files, logs } from './store.ts';
import { upkeep } from './upkeep.ts';

const extras: ExtraSource[] = [
  ...['config', 'tui'].map(
    (name): ExtraSource => ({
      kind: 'settings',
      name: `${name}.json`,
      path: (host) => join(dataDir(host), `${name}.toml`),
    }),
  ),
  ...extrasIn(dataDir, {
    settings: 'mcp.json',
    instructions: 'AGENTS.md',
    commands: 'agents/',
    skills: 'skills/',
    login: 'credentials/kimi-code.json',
  }),
  wholeCopyOf(dataDir, {
    sessions: 'sessions session_index.jsonl projects.json file-history blobs files',
    logins: 'oauth server* *token*',
    // The names of the last two are hashes of a project's path.
    caches: 'bin updates telemetry device_id .projects-write-lock workspace-trust user-history',
    databases: 'database',
    inProject: 'AGENTS.md .kimi-code .agents',
    accounts: { variable: 'KIMI_CODE_HOME', usual: '.kimi-code' },
  }),
];

export const adapter: Adapter<LogSession> = {
  name: 'kimi',
  label: 'Kimi Code',
  support: {
    version: '2.12.0',
    realAgent: true,
    limits: [
      'Run on Linux with an OpenAI-compatible provider, without a login.',
      'A received session has no model, so "kimi -p" needs -m until the terminal has resumed it.',
      'Sessions of the older Python kimi-cli are not read. "kimi migrate" converts them.',
    ],
  },
  store: { dataDir, folderName, extras, list: logs.list, strays: logs.strays, files },
  format,
  landing: {
    isId,
    deriveId: (seed) => `session_${uuidFrom(seed)}`,
    resumeCommand: (id) => ['kimi', '--session', id],
    land,
  },
  upkeep,
};
