import type { Adapter } from '../../session/adapter.ts';
import { wholeCopyOf } from '../../session/extras/folders.ts';
import { extrasIn } from '../../session/extras/source.ts';
import { uuidFrom } from '../../session/ids.ts';
import { format } from './format.ts';
import { land } from './land.ts';
import { dataDir, folderName, isId, type PiSession } from './layout.ts';
import { describe, logs, upkeep } from './store.ts';

const extras = [
  ...extrasIn(dataDir, {
    settings: 'settings.json keybindings.json mcp.json models.json trust.json',
    instructions: 'AGENTS.md AGENTS.override.md CLAUDE.md SYSTEM.md APPEND_SYSTEM.md',
    commands: 'prompts/ extensions/ themes/',
    skills: 'skills/',
    // The providers in models.json travel, but their keys are masked.
    login: 'auth.json models.json',
  }),
  wholeCopyOf(dataDir, {
    sessions: 'sessions',
    caches: 'bin',
    inProject: 'AGENTS.md AGENTS.override.md .pi',
  }),
];

export const adapter: Adapter<PiSession> = {
  name: 'pi',
  label: 'pi',
  support: {
    version: '1.12.0',
    realAgent: true,
    limits: ['A running pi is not noticed on Windows.', 'The full text of long command output stays behind.'],
  },
  store: {
    dataDir,
    folderName,
    extras,
    list: logs.list,
    files: logs.files,
    strays: logs.strays,
    openTranscript: (path) => describe(path, () => true),
  },
  format,
  landing: {
    isId,
    deriveId: uuidFrom,
    resumeCommand: (id) => ['pi', '--session', id],
    land,
  },
  upkeep,
};
