import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Host } from '../../base/host.ts';
import { isAlive } from '../../base/processes.ts';
import { readSettings } from '../../base/settings/documents.ts';
import type { Change } from '../../journal/changes.ts';
import { movePath } from '../../rewrite/index.ts';
import { type ChangeContext, isUnknownProject, type Problem, type ProjectMove } from '../../session/adapter.ts';
import type { LogAgent } from '../../session/stores/log-store.ts';
import { firstInNewest, type LogSession, sessionsIn } from '../../session/stores/logs.ts';
import { editLog, moveFields, refile, removeFiles } from '../../session/stores/moving.ts';
import { moveSettingKeys } from '../../session/stores/settings.ts';
import { knownByMarkers } from '../../session/stores/working-folders.ts';
import { hashOf } from '../gemini/hashes.ts';
import { dataDir, folded, scratchDir, trustFile } from './layout.ts';
import { listOldChats, oldChats, upgrade } from './old-chats.ts';
import { beside, idInside, logs } from './store.ts';

const markers = knownByMarkers(dataDir);

export const upkeep: LogAgent<LogSession>['upkeep'] = {
  isOpen(host, session) {
    const lock = readSettings(join(scratchDir(host), 'session-writer-locks', `${session.id}.lock`));
    return (isAlive(lock?.pid) && lock?.state !== 'sealed') || markers.isOpen(host, session);
  },
  isRunningIn: markers.isRunningIn,
  move,
  remove(session, context) {
    // The old chat that a log stands for would take its place.
    const old = oldChats.list(context.host, (id) => id === session.id).filter(({ path }) => path !== session.path);
    return [...logs.remove(session, context), ...removeFiles(old.map(({ path }) => path))];
  },
  diagnose(host) {
    const sessions = logs.list(host);
    const problems = sessions.flatMap((each) => [...logs.misfiled(host, each, 'Qwen Code'), ...misnamed(each)]);
    problems.push(...listOldChats(host, sessions).map(outdated));
    return { version: firstInNewest(sessions, (record) => record.text('version')), problems };
  },
};

function move(project: ProjectMove, context: ChangeContext): Change[] {
  const { host, stage, scan } = context;
  const sessions = logs.list(host, undefined, scan);
  const moving = sessionsIn(sessions, project.from);
  const old = sessionsIn(listOldChats(host, sessions, undefined, scan), project.from);
  const directories = new Set([project.from, ...[...moving, ...old].map((session) => session.project)]);
  const moved = (path: string): string => movePath(path, project.from, project.to) ?? path;
  return [
    ...moving.flatMap((each) => editLog(beside(each, 'cwd.json'), (note) => moveFields(note, ['cwd'], project), stage)),
    ...logs.move(project, context, { sessions }),
    // An old chat has no place for its project, so it gets a log.
    ...old.flatMap((chat) => upgrade({ ...chat, project: moved(chat.project) }, context)),
    ...[...directories].flatMap((from) => {
      const to = scratchFolder(host, moved(from));
      return existsSync(to) ? [] : refile(scratchFolder(host, from), to);
    }),
    ...moveSettingKeys(trustFile(host), [], project, stage),
  ];
}

const scratchFolder = (host: Host, project: string): string => join(scratchDir(host), hashOf(folded(project)));

function misnamed({ id, path }: LogSession): Problem[] {
  const inside = idInside(path) ?? id;
  if (inside === id) return [];
  const message = `Its records belong to session ${inside}, so Qwen Code starts a new session instead of continuing it.`;
  const proper = join(dirname(path), `${inside}.jsonl`);
  return [{ session: id, message, repair: existsSync(proper) ? undefined : () => refile(path, proper) }];
}

function outdated(chat: LogSession): Problem {
  const problem = { session: chat.id, message: `${chat.path} is in a form from 2025 that Qwen Code no longer reads.` };
  if (isUnknownProject(chat.project))
    return { ...problem, fix: ['baton', 'mv', '--state-only', chat.project, 'NEW_DIRECTORY'] };
  return { ...problem, repair: (context) => upgrade(chat, context) };
}
