import { basename, dirname, join } from 'node:path';
import { realPath } from '../../base/disk.ts';
import type { Host } from '../../base/host.ts';
import { type Adapter, type Problem, TRANSCRIPT, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { extrasIn } from '../../session/extras/setup.ts';
import { fileAt } from '../../session/files.ts';
import { uuidFrom } from '../../session/ids.ts';
import { refile, removeFiles } from '../../session/stores/moving.ts';
import { knownByProcess } from '../../session/stores/working-folders.ts';
import { format } from './format.ts';
import { land } from './land.ts';
import { folderName, isId, type PiSession, projectFolder, usualFolder } from './layout.ts';
import { describe, listSessions } from './list.ts';
import { move } from './move.ts';
import { dataDir } from './registration.ts';

const extras = extrasIn(dataDir, {
  settings: 'settings.json keybindings.json mcp.json models.json trust.json',
  instructions: 'AGENTS.md AGENTS.override.md CLAUDE.md SYSTEM.md APPEND_SYSTEM.md',
  commands: 'prompts/ extensions/ themes/',
  skills: 'skills/',
  // The providers in models.json travel, but their keys are masked.
  login: 'auth.json models.json',
});

/** pi renames its process. It leaves no sign of which session it has open, so any in the project counts. */
const PROCESS = /^pi(-rpc)?$/;

export const adapter: Adapter<PiSession> = {
  name: 'pi',
  label: 'pi',
  support: {
    version: '1.11.0',
    realAgent: true,
    limits: ['A running pi is not noticed on Windows.', 'The full text of long command output stays behind.'],
  },
  store: {
    dataDir,
    folderName,
    extras,
    list: listSessions,
    files: (_host, { path }) => [fileAt(TRANSCRIPT, path)],
    openTranscript: (path) => describe(path, () => true),
  },
  format,
  landing: {
    isId,
    deriveId: uuidFrom,
    resumeCommand: (id) => ['pi', '--session', id],
    land,
  },
  upkeep: {
    ...knownByProcess(PROCESS),
    move,
    remove: ({ path }) => removeFiles([path]),
    diagnose: (host) => ({ problems: listSessions(host, () => true).flatMap((session) => misfiled(host, session)) }),
  },
};

function misfiled(host: Host, { id, project, path }: PiSession): Problem[] {
  const expected = projectFolder(host, project);
  const isFound = [expected, usualFolder(host, project)].some((folder) => realPath(folder) === realPath(dirname(path)));
  if (isFound || project === UNKNOWN_PROJECT) return [];
  const message = `It is filed in ${dirname(path)}, so pi does not list it in ${project}.`;
  return [{ session: id, message, repair: () => refile(path, join(expected, basename(path))) }];
}
