import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Host } from '../../base/host.ts';
import type { Change } from '../../journal/changes.ts';
import { movePath } from '../../rewrite/index.ts';
import type { ChangeContext, ProjectMove } from '../../session/adapter.ts';
import { type LogSession, movingSessions, refileProjects } from '../../session/stores/logs.ts';
import { editLog, moveFields, refile } from '../../session/stores/moving.ts';
import { moveSettingKeys } from '../../session/stores/settings.ts';
import { folded, projectFolder, runtimeDir, sessionFolders } from './layout.ts';
import { listSessions, sessionFiles } from './list.ts';
import { dataDir } from './registration.ts';

export function move(project: ProjectMove, { host, stage }: ChangeContext): Change[] {
  const sessions = listSessions(host, () => true);
  const moving = movingSessions(sessions, project);
  const logs = moving.flatMap((session) => sessionFiles(host, session)).filter(({ name }) => name.endsWith('.jsonl'));
  const directories = new Set([project.from, ...moving.map((session) => session.project)]);
  return [
    ...logs.flatMap(({ path }) => editLog(path, (record) => moveFields(record, ['cwd'], project), stage)),
    ...refileProjects(project, {
      sessions,
      folderOf: (path) => projectFolder(host, path),
      pathsOf: (session) => [...filesBeside(session), sessionFolders(host, session.id, session.path)['subagents/']],
    }),
    ...[...directories].flatMap((from) => {
      const to = scratchFolder(host, movePath(from, project.from, project.to) ?? from);
      return existsSync(to) ? [] : refile(scratchFolder(host, from), to);
    }),
    ...moveSettingKeys(join(dataDir(host), 'trustedFolders.json'), [], project, stage),
  ];
}

/** The transcript and what lies beside it under its id. */
export function filesBeside({ id, path }: LogSession): string[] {
  const endings = ['.jsonl', '.ledger.jsonl', '.worktree.json', '.pr.json', '.runtime.json'];
  return endings.map((ending) => join(dirname(path), `${id}${ending}`));
}

/** Holds a project's prompt history and saved chats. */
function scratchFolder(host: Host, project: string): string {
  return join(runtimeDir(host), 'tmp', createHash('sha256').update(folded(project)).digest('hex'));
}
