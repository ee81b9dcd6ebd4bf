import { firstRecord } from '../../jsonl/records.ts';
import type { Adapter } from '../../session/adapter.ts';
import { wholeCopyOf } from '../../session/extras/folders.ts';
import { extrasIn } from '../../session/extras/source.ts';
import { uuidFrom } from '../../session/ids.ts';
import { movingSessions } from '../../session/stores/logs.ts';
import { diagnose } from './diagnose.ts';
import { format } from './format.ts';
import { readPieces } from './frames.ts';
import { isId, land } from './land.ts';
import { dataDir, folderName, isLoaded } from './layout.ts';
import { type DshSession, describe, folderOf, listSessions, readHeader, sessionFiles } from './list.ts';
import { move, remove } from './upkeep.ts';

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

export const adapter: Adapter<DshSession> = {
  name: 'dsh',
  label: 'DSH',
  support: {
    version: '0.2.0-rc.2',
    realAgent: false,
    limits: [
      'Not tested against the real client: logs follow format 4 as its source describes it.',
      'A running DSH is noticed only while it has a session loaded, and not on Windows.',
    ],
  },
  store: {
    dataDir,
    folderName,
    extras,
    list: listSessions,
    files: sessionFiles,
    openTranscript(path) {
      const log = { path, version: 0, isCompressed: path.endsWith('.zstd') };
      const stored = readHeader(log);
      // pi's logs open with a header of the same type.
      const version =
        stored &&
        firstRecord(
          readPieces(log),
          (header) => header.get('createdAt') !== undefined && Number(header.value('version')),
        );
      return stored && typeof version === 'number' ? describe({ ...stored, log: { ...log, version } }) : undefined;
    },
  },
  format,
  landing: {
    isId,
    deriveId: (seed) => `session-${uuidFrom(seed)}`,
    resumeCommand: () => ['dsh', 'web'],
    land,
  },
  upkeep: {
    isOpen: (_host, session) => isLoaded([folderOf(session)]),
    isRunningIn: (host, from) =>
      isLoaded(
        movingSessions(
          listSessions(host, () => true),
          { from, to: from },
        ).map(folderOf),
      ),
    move,
    remove,
    diagnose,
  },
};
