import { basename, dirname, join } from 'node:path';
import type { Host } from '../../base/host.ts';
import { readSettings } from '../../base/settings/documents.ts';
import type { Change } from '../../journal/changes.ts';
import type { Json } from '../../jsonl/json.ts';
import { firstRecord } from '../../jsonl/records.ts';
import { movePath } from '../../rewrite/index.ts';
import { type ChangeContext, type ProjectMove, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { textOf } from '../../session/content.ts';
import { readHead } from '../../session/files.ts';
import { type LogAgent, LogStore } from '../../session/stores/log-store.ts';
import { lastInTail, sessionAt, sessionsIn } from '../../session/stores/logs.ts';
import { editLog, moveFields } from '../../session/stores/moving.ts';
import { Scan } from '../../session/stores/scan.ts';
import { moveSettingKeys } from '../../session/stores/settings.ts';
import { knownByProcess } from '../../session/stores/working-folders.ts';
import { isId, type PiSession, projectFolder, SUBAGENTS, sessionsDir, trustFile, usualFolder } from './layout.ts';

export const logs = new LogStore<PiSession>({
  folders,
  logs: ['*.jsonl'],
  describer: (_host, wanted) => (path) => describe(path, wanted),
  describedBy: () => [],
  sideFiles: (_host, { path }): Record<string, string> =>
    path.endsWith('.jsonl') ? { [SUBAGENTS]: path.slice(0, -'.jsonl'.length) } : {},
  opensLog: (record) => record.text('type') === 'session',
  projectFolder: usualFolder,
  locations: moveHeader,
});

/** A project may keep its sessions elsewhere. pi asks about any that has settings, so its trust file names most. */
function folders(host: Host, scan: Scan): string[] {
  const trusted = scan.read(trustFile(host), () => readSettings(trustFile(host))) ?? {};
  const own = [host.cwd, ...Object.keys(trusted)].flatMap(
    (each) => scan.read(each, () => projectFolder(host, each)) ?? [],
  );
  return [...scan.folders(sessionsDir(host)), ...own];
}

/** Returns undefined for a file that is not pi's or holds neither a prompt nor a command. The file's name means nothing to pi. */
export function describe(path: string, wanted: (id: string) => boolean): PiSession | undefined {
  const header = firstRecord(readHead(path, 1024), (record) => ({
    id: record.text('type') === 'session' ? record.text('id') : undefined,
    project: record.text('cwd') || UNKNOWN_PROJECT,
    parent: record.text('parentSession'),
  }));
  if (!header?.id || !isId(header.id) || !wanted(header.id)) return undefined;

  let name: string | undefined;
  let command: string | undefined;
  const prompt =
    firstRecord(readHead(path), (record) => {
      name = nameIn(record) ?? name;
      const message = record.get('message');
      // A title travels, and a command that is hidden from the model does not.
      if (message?.text('role') === 'bashExecution')
        command ||= message.value('excludeFromContext') ? '' : `!${message.text('command')}`;
      return message?.text('role') === 'user' ? textOf(message.get('content')) : record.text('summary');
    }) ?? command;
  if (prompt === undefined) return undefined;
  const title = (lastInTail(path, '"session_info"', nameIn) ?? name) || asTyped(prompt);
  return { ...sessionAt(path, { id: header.id, agent: 'pi', project: header.project, title }), parent: header.parent };
}

/** pi stores the whole text of a skill in place of the command that named it, and attached files before the prompt. */
function asTyped(prompt: string): string {
  const typed = prompt.replace(/^<file name=.*<\/file>\s*(?=\S)/s, '');
  return typed.replace(/^<skill name="([^"]+)"[^>]*>.*?<\/skill>\s*/s, '/skill:$1 ');
}

/** An empty name clears an earlier one. */
function nameIn(record: Json): string | undefined {
  return record.text('type') === 'session_info' ? (record.text('name') ?? '') : undefined;
}

/** pi renames its process. It leaves no sign of which session it has open, so any in the project counts. */
const PROCESS = /^pi(-rpc)?$/;

export const upkeep: LogAgent<PiSession>['upkeep'] = {
  ...knownByProcess(PROCESS),
  move,
  diagnose(host) {
    // A session is in its place in the usual folder, and in the one that the settings name.
    const unusual = logs.list(host).filter((session) => logs.misfiled(host, session, 'pi').length > 0);
    return { problems: unusual.flatMap((each) => logs.misfiled(host, each, 'pi', projectFolder(host, each.project))) };
  },
};

function moveHeader(record: Json, project: ProjectMove): void {
  if (record.text('type') === 'session') moveFields(record, ['cwd'], project);
}

function move(project: ProjectMove, context: ChangeContext): Change[] {
  const { host, stage, scan = new Scan() } = context;
  // The moved project may name a folder of its own for sessions, as may the current one.
  const found = [host.cwd, project.from].flatMap((cwd) => logs.list({ ...host, cwd }, undefined, scan));
  const sessions = [...new Map(found.map((session) => [session.path, session])).values()];
  const moved = (path: string): string | undefined => movePath(path, project.from, project.to);
  const newPaths = new Map<string | undefined, string | undefined>();
  for (const { path, project: old } of sessionsIn(sessions, project.from)) {
    const isUsual = dirname(path) === usualFolder(host, old);
    newPaths.set(path, isUsual ? join(usualFolder(host, moved(old) ?? old), basename(path)) : moved(path));
  }

  // A fork names the file of its source, and may itself be in a project that stays.
  function edit(record: Json): void {
    moveHeader(record, project);
    const parent = record.text('type') === 'session' && newPaths.get(record.text('parentSession'));
    if (parent) record.set('parentSession', parent);
  }
  const forks = sessions.filter(({ path, parent }) => !newPaths.has(path) && newPaths.get(parent));
  return [
    ...forks.flatMap(({ path }) => scan.read(path, () => editLog(path, edit, stage)) ?? []),
    ...logs.move(project, context, { sessions, edit }),
    ...moveSettingKeys(trustFile(host), [], project, stage),
  ];
}
