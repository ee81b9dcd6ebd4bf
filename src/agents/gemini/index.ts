import { dirname, join } from 'node:path';
import { readText } from '../../base/disk.ts';
import { type Adapter, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { extrasIn } from '../../session/extras/setup.ts';
import type { ExtraSource } from '../../session/extras/source.ts';
import { uuidFrom } from '../../session/ids.ts';
import type { LogSession } from '../../session/stores/logs.ts';
import { removeFiles } from '../../session/stores/moving.ts';
import { knownByProcess } from '../../session/stores/working-folders.ts';
import { diagnose } from './diagnose.ts';
import { format } from './format.ts';
import { land } from './land.ts';
import { describe, isId, listFiles, listSessions, sessionFiles } from './list.ts';
import { memory } from './memory.ts';
import { move } from './move.ts';
import { MARKER } from './projects.ts';
import { dataDir } from './registration.ts';
import { retention } from './retention.ts';

const extras: ExtraSource[] = [
  memory,
  ...extrasIn(dataDir, {
    settings: 'settings.json keybindings.json trustedFolders.json',
    instructions: 'GEMINI.md',
    commands: 'commands/ agents/ policies/',
    skills: 'skills/',
    login: 'oauth_creds.json mcp-oauth-tokens.json',
  }),
];

/** Gemini CLI leaves no sign of which session it has open, so any that runs in the project counts. */
const PROCESS = /^(\S*\/)?(node\d* (-\S+ )*(\S*\/)?)?gemini(\.js|-cli\/dist\/index\.js)?( |$)/;

export const adapter: Adapter<LogSession> = {
  name: 'gemini',
  label: 'Gemini CLI',
  support: {
    version: '0.72.0',
    realAgent: true,
    limits: [
      'Run on Linux with an API key.',
      'A running Gemini CLI is not noticed on Windows.',
      'Prompt history and checkpoints do not travel.',
    ],
  },
  store: {
    dataDir,
    extras,
    list: listSessions,
    files: (_host, session) => sessionFiles(session),
    openTranscript(path) {
      const project = readText(join(dirname(dirname(path)), MARKER))?.trim();
      return describe(path, project || UNKNOWN_PROJECT, Boolean);
    },
  },
  format,
  landing: {
    isId,
    deriveId: uuidFrom,
    resumeCommand: (id) => ['gemini', '--resume', id],
    land,
  },
  upkeep: {
    ...knownByProcess(PROCESS),
    move,
    remove(session, { host }) {
      const copies = listFiles(host, (id) => id === session.id).filter(({ project }) => project === session.project);
      return removeFiles([...new Set(copies.flatMap(sessionFiles).map(({ path }) => path))]);
    },
    diagnose,
    retention,
  },
};
