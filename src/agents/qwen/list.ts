import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Host } from '../../base/host.ts';
import type { Json } from '../../jsonl/json.ts';
import { firstRecord } from '../../jsonl/records.ts';
import { type StagedFile, TRANSCRIPT, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { fileAt, filesAt, readHead } from '../../session/files.ts';
import { foldersIn, type LogSession, lastInTail, listLogs, sessionAt } from '../../session/stores/logs.ts';
import { textOf } from '../gemini/parts.ts';
import { folderAbove, folderName, isId, PLAN, pathOf, projectsDir, sessionFolders } from './layout.ts';

export function listSessions(host: Host, wanted: (id: string) => boolean): LogSession[] {
  return foldersIn(projectsDir(host))
    .flatMap((folder) => [join(folder, 'chats'), join(folder, 'chats', 'archive')])
    .flatMap((chats) => listLogs(chats, (path, id) => (isId(id) && wanted(id) ? describe(path, id) : undefined)));
}

/** Nothing for a file that holds no message. */
export function describe(path: string, id: string): LogSession | undefined {
  let cwd: string | undefined;
  let named: string | undefined;
  const prompt = firstRecord(readHead(path), (record) => {
    cwd ||= record.text('cwd');
    named = titleIn(record) ?? named;
    const parts = record.get('message')?.get('parts');
    return parts && (record.get('systemPayload')?.text('displayText') ?? textOf(parts));
  });
  if (prompt === undefined) return undefined;
  const title = lastInTail(path, '"custom_title"', titleIn) || named || prompt;
  return sessionAt(path, { id, agent: 'qwen', project: cwd ? projectOf(cwd, path) : UNKNOWN_PROJECT, title });
}

function titleIn(record: Json): string | undefined {
  return record.text('subtype') === 'custom_title' ? record.get('systemPayload')?.text('customTitle') : undefined;
}

/** A session in one of Qwen Code's own worktrees may be filed under the repository. */
function projectOf(cwd: string, path: string): string {
  const repository = /^(.+)[\\/]\.qwen[\\/]worktrees[\\/]/.exec(cwd)?.[1];
  return repository && folderName(repository) === basename(folderAbove(path)) ? repository : cwd;
}

export function sessionFiles(host: Host, { id, path }: LogSession): StagedFile[] {
  const plan = pathOf(host, id, path, PLAN);
  return [
    fileAt(TRANSCRIPT, path),
    ...Object.entries(sessionFolders(host, id, path)).flatMap(([prefix, folder]) => filesAt(prefix, folder)),
    ...(existsSync(plan) ? [fileAt(PLAN, plan)] : []),
  ];
}
