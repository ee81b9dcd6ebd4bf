import { realPath } from '../../base/disk.ts';
import type { Host } from '../../base/host.ts';
import { readSettings } from '../../base/settings/documents.ts';
import type { Json } from '../../jsonl/json.ts';
import { firstRecord } from '../../jsonl/records.ts';
import { UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { readHead } from '../../session/files.ts';
import { foldersIn, lastInTail, listLogs, sessionAt } from '../../session/stores/logs.ts';
import { isId, type PiSession, projectFolder, sessionsDir, trustFile } from './layout.ts';
import { textOf } from './read.ts';

export function listSessions(
  host: Host,
  wanted: (id: string) => boolean,
  _?: unknown,
  project = host.cwd,
): PiSession[] {
  const usual = foldersIn(sessionsDir(host));
  // A project may keep its sessions elsewhere. pi asks about any that has settings, so its trust file names most.
  const projects = [host.cwd, project, ...Object.keys(readSettings(trustFile(host)) ?? {})];
  const folders = [...usual, ...projects.map((each) => projectFolder(host, each))];
  const distinct = new Map(folders.reverse().map((folder) => [realPath(folder), folder]));
  return [...distinct.values()].flatMap((folder) => listLogs(folder, (path) => describe(path, wanted)));
}

/** Nothing for a file that is not pi's or holds no prompt. The file's name means nothing to pi. */
export function describe(path: string, wanted: (id: string) => boolean): PiSession | undefined {
  const header = firstRecord(readHead(path, 1024), (record) => ({
    id: record.text('type') === 'session' ? record.text('id') : undefined,
    project: record.text('cwd') || UNKNOWN_PROJECT,
    parent: record.text('parentSession'),
  }));
  if (!header?.id || !isId(header.id) || !wanted(header.id)) return undefined;

  let name: string | undefined;
  const prompt = firstRecord(readHead(path), (record) => {
    name = nameIn(record) ?? name;
    const message = record.get('message');
    return message?.text('role') === 'user' ? textOf(message.get('content')) : record.text('summary');
  });
  if (prompt === undefined) return undefined;
  const title = (lastInTail(path, '"session_info"', nameIn) ?? name) || prompt;
  return { ...sessionAt(path, { id: header.id, agent: 'pi', project: header.project, title }), parent: header.parent };
}

/** An empty name clears an earlier one. */
function nameIn(record: Json): string | undefined {
  return record.text('type') === 'session_info' ? (record.text('name') ?? '') : undefined;
}
