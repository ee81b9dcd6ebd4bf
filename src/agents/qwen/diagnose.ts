import { basename, dirname, join } from 'node:path';
import type { Host } from '../../host.ts';
import { firstRecord } from '../../jsonl/records.ts';
import { type Diagnosis, type Problem, UNKNOWN_PROJECT } from '../adapter.ts';
import { readHead } from '../shared/files.ts';
import type { LogSession } from '../shared/logs.ts';
import { folderAbove, isId, projectFolder } from './layout.ts';
import { listSessions } from './list.ts';

const firstText = (path: string, key: string): string | undefined =>
  firstRecord(readHead(path), (record) => record.text(key));

export function diagnose(host: Host): Diagnosis {
  const sessions = listSessions(host, () => true).sort((a, b) => b.updatedAt - a.updatedAt);
  return {
    version: sessions[0] && firstText(sessions[0].path, 'version'),
    problems: sessions.flatMap((session) => [...misfiled(host, session), ...misnamed(session)]),
  };
}

function misfiled(host: Host, { id, project, path }: LogSession): Problem[] {
  const expected = projectFolder(host, project);
  if (project === UNKNOWN_PROJECT || folderAbove(path) === expected) return [];
  const message = `It began in ${project} but is filed under ${basename(folderAbove(path))}, so Qwen Code does not list it.`;
  return [{ session: id, message, fix: ['mv', path, `${join(expected, 'chats')}/`] }];
}

function misnamed({ id, path }: LogSession): Problem[] {
  const inside = firstText(path, 'sessionId');
  if (inside === undefined || inside === id || !isId(inside)) return [];
  const message = `Its records belong to session ${inside}, so Qwen Code starts a new session instead of continuing it.`;
  return [{ session: id, message, fix: ['mv', '-n', path, join(dirname(path), `${inside}.jsonl`)] }];
}
