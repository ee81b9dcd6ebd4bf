import type { Adapter } from '../../session/adapter.ts';
import { isUuid, uuidFrom } from '../../session/ids.ts';
import { strays } from './catalog.ts';
import { diagnose } from './diagnose.ts';
import { extras } from './extras.ts';
import { format } from './format.ts';
import { exportRollout, land, storedLog } from './land.ts';
import { dataDir } from './layout.ts';
import { type CodexSession, listSessions, openTranscript, sessionFiles } from './list.ts';
import { move } from './move.ts';
import { unmask } from './unmask.ts';
import { isOpen, isRunningIn, remove, rename } from './upkeep.ts';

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
  store: {
    dataDir,
    extras,
    list: listSessions,
    files: (_, session) => sessionFiles(session),
    strays,
    openTranscript,
  },
  format,
  landing: {
    isId: (id) => isUuid(id) && id === id.toLowerCase(),
    deriveId: uuidFrom,
    resumeCommand: (id) => ['codex', 'resume', id],
    storedLog,
    land,
    exportTranscript: exportRollout,
  },
  upkeep: {
    isOpen,
    isRunningIn,
    move,
    remove,
    rename,
    diagnose,
    unmask,
  },
};
