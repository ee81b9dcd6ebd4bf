import type { Host } from '../../base/host.ts';
import type { Json } from '../../jsonl/json.ts';
import { firstRecord } from '../../jsonl/records.ts';
import type { Adapter } from '../../session/adapter.ts';
import { wholeCopyOf } from '../../session/extras/folders.ts';
import { extrasIn } from '../../session/extras/source.ts';
import { uuidFrom } from '../../session/ids.ts';
import { sessionsIn } from '../../session/stores/logs.ts';
import { isLoaded, mayHold } from './client.ts';
import { format } from './format.ts';
import { readSmallBatches } from './frames.ts';
import { isId, land } from './land.ts';
import { dataDir, folderName } from './layout.ts';
import { type DshSession, describe, folderOf, listSessions, logs, readHeader, sessionFiles } from './list.ts';
import { diagnose, move, remove } from './upkeep.ts';

const extras = [
  ...extrasIn(dataDir, {
    instructions: 'AGENTS.md',
    // These are YAML, which baton does not merge, so they travel whole like commands.
    commands: 'settings.yaml cordis.patch.yml',
    skills: 'skills/',
    login: '.credentials.yaml',
  }),
  wholeCopyOf(dataDir, {
    sessions: 'sessions attachments storages',
    caches: 'node_modules profiles/node_modules profiles/*/node_modules',
  }),
];

function isAnyOpen(host: Host, sessions: DshSession[]): boolean {
  const generations = sessions.map(({ log }) => log);
  return isLoaded(sessions.map(folderOf)) || mayHold(host, generations);
}

function openTranscript(path: string): DshSession | undefined {
  const log = { path, version: 0, isCompressed: path.endsWith('.zstd') };
  const stored = readHeader(log);
  // pi's logs open with a header of the same type, but without this member.
  const versionIn = (header: Json) => header.get('createdAt') !== undefined && Number(header.value('version'));
  const version = stored && firstRecord(readSmallBatches(log), versionIn);
  return stored && typeof version === 'number' ? describe({ ...stored, log: { ...log, version } }) : undefined;
}

export const adapter: Adapter<DshSession> = {
  name: 'dsh',
  label: 'DSH',
  support: {
    version: '0.2.0-rc.2',
    realAgent: true,
    limits: [
      'The real client was 0.1.0-rc.8, which writes format 0. Format 4 follows the source of 0.2.0-rc.2, which was not run.',
      'A running DSH is not noticed on Windows.',
    ],
  },
  store: {
    dataDir,
    folderName,
    extras,
    list: listSessions,
    files: sessionFiles,
    strays: logs.strays,
    openTranscript,
  },
  format,
  landing: {
    isId,
    deriveId: (seed) => `session-${uuidFrom(seed)}`,
    resumeCommand: () => ['dsh', 'web'],
    land,
  },
  upkeep: {
    isOpen: (host, session) => isAnyOpen(host, [session]),
    isRunningIn: (host, from) => isAnyOpen(host, sessionsIn(listSessions(host, Boolean), from)),
    move,
    remove,
    diagnose,
  },
};
