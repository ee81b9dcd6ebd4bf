import { existsSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import type { Host } from '../../base/host.ts';
import type { Change } from '../../journal/changes.ts';
import { firstRecord } from '../../jsonl/records.ts';
import { type Diagnosis, type Problem, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { readHead } from '../../session/files.ts';
import type { LogSession } from '../../session/stores/logs.ts';
import { refile } from '../../session/stores/moving.ts';
import { folderAbove, isId, projectFolder, sessionFolders } from './layout.ts';
import { listSessions } from './list.ts';
import { filesBeside } from './move.ts';

const firstText = (path: string, key: string): string | undefined =>
  firstRecord(readHead(path), (record) => record.text(key));

export function diagnose(host: Host): Diagnosis {
  const sessions = listSessions(host, () => true).sort((a, b) => b.updatedAt - a.updatedAt);
  return {
    version: sessions[0] && firstText(sessions[0].path, 'version'),
    problems: sessions.flatMap((session) => [...misfiled(host, session), ...misnamed(session)]),
  };
}

function misfiled(host: Host, session: LogSession): Problem[] {
  const { id, project, path } = session;
  const expected = projectFolder(host, project);
  if (project === UNKNOWN_PROJECT || folderAbove(path) === expected) return [];
  const message = `It began in ${project} but is filed under ${basename(folderAbove(path))}, so Qwen Code does not list it.`;
  const paths = [...filesBeside(session), sessionFolders(host, id, path)['subagents/']];
  const repair = (): Change[] =>
    paths.flatMap((from) => refile(from, join(expected, relative(folderAbove(path), from))));
  return [{ session: id, message, repair }];
}

function misnamed({ id, path }: LogSession): Problem[] {
  const inside = firstText(path, 'sessionId');
  if (inside === undefined || inside === id || !isId(inside)) return [];
  const message = `Its records belong to session ${inside}, so Qwen Code starts a new session instead of continuing it.`;
  const proper = join(dirname(path), `${inside}.jsonl`);
  return [{ session: id, message, repair: existsSync(proper) ? undefined : () => refile(path, proper) }];
}
