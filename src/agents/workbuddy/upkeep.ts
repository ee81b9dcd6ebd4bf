import { join } from 'node:path';
import { BusyError } from '../../base/errors.ts';
import type { Host } from '../../base/host.ts';
import { listAt, textAt } from '../../base/loose-json.ts';
import { isAnyLocked } from '../../base/processes.ts';
import { editSettings, readSettings } from '../../base/settings/documents.ts';
import type { Change } from '../../journal/changes.ts';
import type { ChangeContext, Diagnosis, Problem, ProjectMove, Upkeep } from '../../session/adapter.ts';
import { editText } from '../../session/stores/documents.ts';
import { type LogSession, movingSessions } from '../../session/stores/logs.ts';
import type { Filed } from '../../session/stores/refiling.ts';
import { cleanupPeriod } from '../../session/stores/settings.ts';
import { changeRows } from '../../session/stores/tables.ts';
import { liveMarkers } from '../../session/stores/working-folders.ts';
import { addSession, type Catalogue, deleteSession, moveRows, readCatalogue } from './catalogue.ts';
import { databasePath, dataDir } from './layout.ts';
import { logs, logsWithDeleted } from './store.ts';

export const upkeep: Upkeep<LogSession> = {
  isOpen: isRunning,
  isRunningIn: (host, from) => isRunning(host) && movingSessions(logs.list(host), { from, to: from }).length > 0,
  move,
  remove,
  diagnose,
  retention: (host, read) =>
    host.env.CODEBUDDY_DISABLE_SESSION_HISTORY_CLEANUP === '1'
      ? undefined
      : cleanupPeriod(join(dataDir(host), 'settings.json'), read),
};

function move(project: ProjectMove, context: ChangeContext): Change[] {
  const { host, stage } = context;
  const catalogue = readCatalogue(host);
  const changes = [
    ...logsWithDeleted.move(project, context),
    ...changeRows(databasePath(host), catalogue ? moveRows(catalogue, project) : [], stage),
  ];
  if (changes.length > 0) requireClosed(host);
  return changes;
}

function remove(session: LogSession, context: ChangeContext): Change[] {
  const { host, stage } = context;
  requireClosed(host);
  const catalogue = readCatalogue(host);
  return [
    ...logs.remove(session, context),
    ...forgetRecent(session.id, context),
    ...changeRows(databasePath(host), catalogue ? deleteSession(catalogue, session.id) : [], stage),
  ];
}

function forgetRecent(id: string, { host, stage }: ChangeContext): Change[] {
  const path = join(dataDir(host), 'app', 'sessions.json');
  const recent = listAt(readSettings(path), 'sessions');
  const value = recent.filter((entry) => textAt(entry, 'conversationId') !== id);
  if (value.length === recent.length) return [];
  return editText(path, (text) => editSettings(text, path, [{ path: ['sessions'], value }]), stage);
}

function diagnose(host: Host): Diagnosis {
  const catalogue = readCatalogue(host);
  const sessions = logs.list(host);
  const problems = sessions.flatMap((session) =>
    catalogue?.rows.has(session.id) ? misfiled(host, session) : unlisted(host, session, catalogue),
  );
  return { problems };
}

function unlisted(host: Host, session: LogSession, catalogue: Catalogue | undefined): Problem {
  const problem = { session: session.id, message: 'It has no row in workbuddy.db, so WorkBuddy does not list it.' };
  if (!catalogue) return problem;
  const [account = '', other] = catalogue.accounts;
  if (other) return { ...problem, message: `${problem.message} Share it to a file, and import that under an account.` };
  function repair({ stage }: ChangeContext): Change[] {
    requireClosed(host);
    return changeRows(databasePath(host), addSession(catalogue as Catalogue, session, account), stage);
  }
  return { ...problem, repair };
}

function misfiled(host: Host, session: Filed<LogSession>): Problem[] {
  return logs.misfiled(host, session, 'WorkBuddy').map((problem) => ({
    ...problem,
    repair(context) {
      requireClosed(host);
      return problem.repair?.(context) ?? [];
    },
  }));
}

/** The app holds its database open, and each engine that it starts keeps a marker, which a crash leaves behind. */
function isRunning(host: Host): boolean {
  return isAnyLocked([databasePath(host)]) || liveMarkers(dataDir(host)).length > 0;
}

export function requireClosed(host: Host): void {
  if (isRunning(host)) throw new BusyError('WorkBuddy is running, so nothing was changed. Quit it and try again.');
}
