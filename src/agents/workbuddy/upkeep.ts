import { existsSync, readFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { filesBelow } from '../../base/disk.ts';
import type { Host } from '../../base/host.ts';
import { editSettings, readSettings } from '../../base/settings/documents.ts';
import type { Change } from '../../journal/changes.ts';
import { stampOf } from '../../journal/stage.ts';
import type { ChangeContext, Diagnosis, Problem, ProjectMove } from '../../session/adapter.ts';
import { type LogSession, movingSessions, refileProjects } from '../../session/stores/logs.ts';
import { editLog, moveFields, refile, removeFiles } from '../../session/stores/moving.ts';
import { changeRows } from '../../session/stores/tables.ts';
import { addSession, type Catalogue, deleteSession, moveRows, readCatalogue } from './catalogue.ts';
import { databasePath, dataDir, pathsBeside, projectFolder } from './layout.ts';
import { listSessions } from './list.ts';
import { requireClosed } from './running.ts';

function filesOf({ path }: LogSession): string[] {
  const { folder, ...beside } = pathsBeside(path);
  return [path, ...Object.values(beside), ...filesBelow(folder).map((name) => join(folder, name))];
}

export function move(project: ProjectMove, { host, stage }: ChangeContext): Change[] {
  const sessions = listSessions(host, () => true, undefined, { deleted: true });
  const logs = movingSessions(sessions, project).flatMap((session) => filesOf(session));
  const catalogue = readCatalogue(host);
  const changes = [
    ...logs.flatMap((path) =>
      path.endsWith('.jsonl') ? editLog(path, (record) => moveFields(record, ['cwd'], project), stage) : [],
    ),
    ...refileProjects(project, {
      sessions,
      folderOf: (path) => projectFolder(host, path),
      pathsOf: ({ path }) => [path, ...Object.values(pathsBeside(path))],
    }),
    ...changeRows(databasePath(host), catalogue ? moveRows(catalogue, project) : [], stage),
  ];
  if (changes.length > 0) requireClosed(host);
  return changes;
}

export function remove(session: LogSession, context: ChangeContext): Change[] {
  const { host, stage } = context;
  requireClosed(host);
  const catalogue = readCatalogue(host);
  return [
    ...removeFiles(filesOf(session)),
    ...forgetRecent(session.id, context),
    ...changeRows(databasePath(host), catalogue ? deleteSession(catalogue, session.id) : [], stage),
  ];
}

function forgetRecent(id: string, { host, stage }: ChangeContext): Change[] {
  const path = join(dataDir(host), 'app', 'sessions.json');
  const [before, recent] = [stampOf(path), readSettings(path)?.sessions];
  if (!before || !Array.isArray(recent)) return [];
  const value = recent.filter((entry) => entry?.conversationId !== id);
  if (value.length === recent.length) return [];
  const edited = editSettings(readFileSync(path, 'utf8'), path, [{ path: ['sessions'], value }]);
  return [{ kind: 'replace', path, staged: stage.write(edited), before }];
}

export function diagnose(host: Host): Diagnosis {
  const catalogue = readCatalogue(host);
  const problems = listSessions(host, () => true).flatMap(
    (session) => (catalogue?.rows.has(session.id) ? misfiled(host, session) : unlisted(host, session, catalogue)) ?? [],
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

function misfiled(host: Host, { id, project, path }: LogSession): Problem | undefined {
  const expected = projectFolder(host, project);
  if (existsSync(join(expected, basename(path)))) return undefined;
  return {
    session: id,
    message: `It is filed under ${basename(dirname(path))}, which is not the folder for ${project}.`,
    repair() {
      requireClosed(host);
      return [path, ...Object.values(pathsBeside(path))].flatMap((each) =>
        refile(each, join(expected, basename(each))),
      );
    },
  };
}
