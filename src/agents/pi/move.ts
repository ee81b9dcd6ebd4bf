import { basename, dirname, join } from 'node:path';
import type { Change } from '../../journal/changes.ts';
import { movePath } from '../../rewrite/index.ts';
import type { ChangeContext, ProjectMove } from '../../session/adapter.ts';
import { movingSessions, refileProjects } from '../../session/stores/logs.ts';
import { editLog, moveFields } from '../../session/stores/moving.ts';
import { moveSettingKeys } from '../../session/stores/settings.ts';
import { trustFile, usualFolder } from './layout.ts';
import { listSessions } from './list.ts';

export function move(project: ProjectMove, { host, stage }: ChangeContext): Change[] {
  const sessions = listSessions(host, () => true, undefined, project.from);
  const moved = (path: string): string | undefined => movePath(path, project.from, project.to);
  const newPaths = new Map<string | undefined, string | undefined>();
  for (const { path, project: old } of movingSessions(sessions, project)) {
    const isUsual = dirname(path) === usualFolder(host, old);
    newPaths.set(path, isUsual ? join(usualFolder(host, moved(old) ?? old), basename(path)) : moved(path));
  }

  // A fork names the file of its source, and may itself be in a project that stays.
  const edits = sessions.flatMap(({ path, parent }) => {
    const newParent = newPaths.get(parent);
    if (!newPaths.has(path) && !newParent) return [];
    return editLog(
      path,
      (record) => {
        if (record.text('type') !== 'session') return;
        moveFields(record, ['cwd'], project);
        if (newParent) record.set('parentSession', newParent);
      },
      stage,
    );
  });
  return [
    ...edits,
    ...refileProjects(project, {
      sessions,
      folderOf: (path) => usualFolder(host, path),
      pathsOf: ({ path }) => [path],
    }),
    ...moveSettingKeys(trustFile(host), [], project, stage),
  ];
}
