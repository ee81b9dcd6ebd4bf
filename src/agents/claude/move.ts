import { basename, dirname, join } from 'node:path';
import { entriesOf, filesBelow } from '../../disk.ts';
import { BatonError } from '../../errors.ts';
import { isSettings } from '../../extras/documents.ts';
import type { Host } from '../../host.ts';
import type { Json } from '../../jsonl/json.ts';
import { movePath } from '../../rewrite/index.ts';
import type { Change } from '../../store/changes.ts';
import type { ChangeContext, ProjectMove } from '../adapter.ts';
import { editLog, moveFields, refile } from '../shared/moving.ts';
import { moveSettingKeys } from '../shared/settings.ts';
import { type ClaudeSession, dataDir, globalConfig, projectFolder } from './layout.ts';
import { listSessions } from './list.ts';

export function move(project: ProjectMove, { host, stage }: ChangeContext): Change[] {
  const sessions = listSessions(host, () => true);
  const moving = sessions.filter((session) => movePath(session.project, project.from, project.to));
  const edits = moving.flatMap(({ id, path }) => {
    const side = join(dirname(path), id);
    const logs = [path, ...filesBelow(side).flatMap((name) => (name.endsWith('.jsonl') ? join(side, name) : []))];
    return logs.flatMap((log) => editLog(log, (record) => moveRecord(record, project), stage));
  });
  const folders = new Map(
    [project.from, ...moving.map((session) => session.project)].map((path) => [projectFolder(host, path), path]),
  );
  for (const session of moving) requireKnownNaming(host, session);
  return [
    ...edits,
    ...[...folders].flatMap(([folder, path]) => {
      const staying = sessions.filter((session) => dirname(session.path) === folder && !moving.includes(session));
      const leaving = moving.filter((session) => dirname(session.path) === folder);
      return moveFolder(
        folder,
        projectFolder(host, movePath(path, project.from, project.to) ?? path),
        leaving,
        staying,
      );
    }),
    ...editLog(join(dataDir(host), 'history.jsonl'), (record) => moveFields(record, ['project'], project), stage),
    ...moveSettingKeys(globalConfig(host), ['projects'], project, stage),
  ];
}

function requireKnownNaming(host: Host, { id, project, path }: ClaudeSession): void {
  if (dirname(path) === projectFolder(host, project)) return;
  throw new BatonError(
    `Claude Code files session ${id} of ${project} under ${basename(dirname(path))}, which baton's naming rule does not ` +
      'reproduce, so it cannot tell where the session should go. Run "baton doctor".',
  );
}

/** A folder that another project shares gives up only the sessions that move. */
function moveFolder(from: string, to: string, leaving: ClaudeSession[], staying: ClaudeSession[]): Change[] {
  if (staying.length === 0 && entriesOf(to).length === 0) return refile(from, to);
  const names = staying.length > 0 ? leaving.flatMap(({ id }) => [`${id}.jsonl`, id]) : filesBelow(from);
  return names.flatMap((name) => refile(join(from, name), join(to, name)));
}

function moveRecord(record: Json, project: ProjectMove): void {
  moveFields(record, ['cwd', 'relocatedCwd', 'trackingPath'], project);
  moveFields(record.get('worktreeSession'), ['originalCwd', 'preEnterOriginalCwd', 'worktreePath'], project);
  moveFields(record.get('backup'), ['realParentDir'], project);
  const backups = record.get('snapshot')?.get('trackedFileBackups');
  const tracked = backups?.parse();
  if (isSettings(tracked))
    for (const file of Object.keys(tracked)) moveFields(backups?.get(file), ['realParentDir'], project);
}
