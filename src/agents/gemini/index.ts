import { dirname, join } from 'node:path';
import { entriesOf, readText } from '../../base/disk.ts';
import type { Host } from '../../base/host.ts';
import { type Adapter, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { wholeCopyOf } from '../../session/extras/folders.ts';
import { type ExtraSource, extrasIn, type Memory } from '../../session/extras/source.ts';
import { uuidFrom } from '../../session/ids.ts';
import type { LogSession } from '../../session/stores/logs.ts';
import { format } from './format.ts';
import { land } from './land.ts';
import { asRecorded, dataDir, isHash, MARKER, markersOf, Projects, projectFolder, slugFor } from './projects.ts';
import { describe, isId, listSessions, sessionFiles, strays } from './store.ts';
import { upkeep } from './upkeep.ts';

const memoryIn = (host: Host, slug: string): string => join(projectFolder(host, slug), 'memory');

const memory: Memory = {
  kind: 'memory',
  name: 'memory/',
  perDirectory: true,
  path: (host, project) => memoryIn(host, slugFor(host, project)),

  marker(host, project) {
    const slug = slugFor(host, project);
    return isHash(slug) ? undefined : { path: markersOf(host, slug)[0], text: asRecorded(project) };
  },

  survey(host, known) {
    const owners = [...new Projects(host).owners].filter(([slug]) => entriesOf(memoryIn(host, slug)).length > 0);
    return { placed: owners.map(([, project]) => project).filter((project) => !known.includes(project)), unplaced: [] };
  },
};

const extras: ExtraSource[] = [
  memory,
  ...extrasIn(dataDir, {
    settings: 'settings.json keybindings.json trustedFolders.json',
    instructions: 'GEMINI.md',
    commands: 'commands/ agents/ policies/',
    skills: 'skills/',
    login: 'oauth_creds.json mcp-oauth-tokens.json',
  }),
  wholeCopyOf(dataDir, {
    // Antigravity's folders are listed as its own.
    sessions: 'tmp projects.json* antigravity*',
    unread: 'history',
    logins: 'google_accounts.json',
    caches: 'bin',
    inProject: 'GEMINI.md .gemini',
  }),
];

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
    files: sessionFiles,
    strays,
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
  upkeep,
};
