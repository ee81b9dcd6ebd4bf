import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { entriesOf, readText } from '../../base/disk.ts';
import { isAlive } from '../../base/processes.ts';
import { readSettings, replaceStrings } from '../../base/settings/documents.ts';
import type { Change, RowChange } from '../../journal/changes.ts';
import type { Stage } from '../../journal/stage.ts';
import { movePath } from '../../rewrite/index.ts';
import { type ChangeContext, type Problem, type ProjectMove, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { putText } from '../../session/stores/landing.ts';
import type { LogAgent } from '../../session/stores/log-store.ts';
import { type LogSession, newestOf, sessionsIn } from '../../session/stores/logs.ts';
import { editText } from '../../session/stores/moving.ts';
import { Scan } from '../../session/stores/scan.ts';
import { moveSettingKeys } from '../../session/stores/settings.ts';
import { changeRows, columnsOf, readDatabase } from '../../session/stores/tables.ts';
import { knownByProcess } from '../../session/stores/working-folders.ts';
import { dataDir } from './layout.ts';
import { fieldOf, isFlat, logs, startOf, withFields, workspaceBeside } from './store.ts';

// A session that is on screen but not yet prompted has no lock file.
const processes = knownByProcess(/^(\S*\/)?copilot(\.exe)?( |$)/);

const isLocked = ({ path }: LogSession): boolean =>
  entriesOf(dirname(path)).some(({ name }) => isAlive(Number(/^inuse\.(\d+)\.lock$/.exec(name)?.[1])));

export const upkeep: LogAgent<LogSession>['upkeep'] = {
  isOpen: (host, session) => isLocked(session) || processes.isOpen(host, session),
  isRunningIn: (host, folder) =>
    processes.isRunningIn(host, folder) || sessionsIn(logs.list(host), folder).some(isLocked),
  move,
  rename({ id, project, path }, name, { stage }) {
    const file = workspaceBeside(path);
    const own = readText(file) ?? withFields('', { id, cwd: project });
    return putText(file, withFields(own, { name, user_named: true }), stage);
  },
  diagnose(host) {
    const sessions = logs.list(host);
    const newest = newestOf(sessions);
    return { version: newest && startOf(newest.path, 'copilotVersion'), problems: sessions.flatMap(unplaced) };
  },
};

function move(project: ProjectMove, context: ChangeContext): Change[] {
  const { host, stage, scan = new Scan() } = context;
  const sessions = logs.list(host, undefined, scan);
  const moved = (path: string | undefined): string | undefined => path && movePath(path, project.from, project.to);
  const moveWorkspace = (yaml: string): string =>
    withFields(yaml, { cwd: moved(fieldOf(yaml, 'cwd')), git_root: moved(fieldOf(yaml, 'git_root')) });
  const inData = (name: string): string => join(dataDir(host), name);
  const index = inData('session-store.db');
  return [
    ...logs.move(project, context, { sessions }),
    ...sessionsIn(sessions, project.from).flatMap(({ path }) => [
      ...editText(workspaceBeside(path), moveWorkspace, stage),
      ...moveSnapshots(join(dirname(path), 'rewind-file-snapshots', 'index.json'), moved, stage),
    ]),
    ...moveSettingKeys(inData('config.json'), ['trustedFolders'], project, stage, ([key]) => key === 'trustedFolders'),
    ...moveSettingKeys(inData('permissions-config.json'), ['locations'], project, stage),
    ...(scan.read(index, () => moveIndex(index, moved, stage)) ?? []),
  ];
}

type Mover = (path: string) => string | undefined;

/** `/rewind` writes files back to these paths, of which one copy is in hex. */
function moveSnapshots(index: string, moved: Mover, stage: Stage): Change[] {
  if (!readSettings(index)) return [];
  const edit = (text: string): string =>
    replaceStrings(text, index, (value, place) => {
      if (place.at(-1) === 'path' || place.at(-1) === 'resolvedPath') return moved(value);
      const path =
        place.at(-2) === 'encodedPath' && place.at(-1) === 'data' && moved(Buffer.from(value, 'hex').toString());
      return path ? Buffer.from(path).toString('hex') : undefined;
    });
  return editText(index, edit, stage);
}

/** The index through which Copilot searches earlier sessions. It resumes without. */
function moveIndex(database: string, moved: Mover, stage: Stage): Change[] {
  if (!existsSync(database)) return [];
  const sessions = readDatabase(database, (index) =>
    columnsOf(index, database, 'sessions').names.includes('cwd')
      ? index.prepare('SELECT id, cwd FROM sessions WHERE cwd IS NOT NULL').all()
      : [],
  );
  const rows = sessions.flatMap(({ id, cwd: old }): RowChange[] => {
    const cwd = moved(old);
    return cwd ? [{ op: 'update', table: 'sessions', key: { id }, values: { cwd } }] : [];
  });
  return changeRows(database, rows, stage);
}

function unplaced({ id, path, project }: LogSession): Problem[] {
  const file = workspaceBeside(path);
  const yaml = readText(file) ?? '';
  if (project === UNKNOWN_PROJECT || isFlat(path) || fieldOf(yaml, 'cwd')) return [];
  const message = `Its workspace.yaml names no directory, so Copilot does not resume it in ${project}.`;
  return [
    { session: id, message, repair: ({ stage }) => putText(file, withFields(yaml, { id, cwd: project }), stage) },
  ];
}
