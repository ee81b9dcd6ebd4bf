import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { textAt } from '../../base/loose-json.ts';
import { isSettings, readSettings, renameSettingKeys, replaceStrings } from '../../base/settings/documents.ts';
import type { Change } from '../../journal/changes.ts';
import type { Json } from '../../jsonl/json.ts';
import { movePath } from '../../rewrite/index.ts';
import type { ChangeContext, ProjectMove } from '../../session/adapter.ts';
import { putText } from '../../session/stores/landing.ts';
import type { LogAgent } from '../../session/stores/log-store.ts';
import { type LogSession, sessionsIn } from '../../session/stores/logs.ts';
import { editLog, editText, refile } from '../../session/stores/moving.ts';
import { knownByProcess } from '../../session/stores/working-folders.ts';
import { dataDir, folderName, projectFolder } from './layout.ts';
import { logs, stateBeside } from './store.ts';

export const upkeep: LogAgent<LogSession>['upkeep'] = {
  // It leaves no lock, and soon after its start it renames its process.
  ...knownByProcess(/^(\S*node\S* )?(\S*\/)?kimi(-code)?( |$)/),
  move,
  rename({ path }, title, { stage }) {
    const state = readSettings(stateBeside(path));
    const named = { ...state, title, titleKind: 'custom', isCustomTitle: true };
    return state ? putText(stateBeside(path), JSON.stringify(named), stage) : [];
  },
};

/** The members of Kimi Code's own files that hold a project's path, or one in the project's folder of sessions. */
const LOCATIONS = /^(cwd|workDir|root|additionalDirs|homedir|sessionDir)$/;

function move(project: ProjectMove, context: ChangeContext): Change[] {
  const { host, stage, scan } = context;
  const inData = (...names: string[]): string => join(dataDir(host), ...names);
  const sessions = logs.list(host, undefined, scan);
  const moving = sessionsIn(sessions, project.from);
  const registry = inData('projects.json');
  const registered = readSettings(registry)?.projects;
  const known = isSettings(registered) ? registered : {};
  const roots = Object.values(known).flatMap((entry) => textAt(entry, 'root') ?? []);
  const directories = [...new Set([project.from, ...roots, ...moving.map((each) => each.project)])].flatMap((from) => {
    const to = movePath(from, project.from, project.to);
    return to ? { from, to } : [];
  });
  const moves = [
    project,
    ...directories.map(({ from, to }) => ({ from: projectFolder(host, from), to: projectFolder(host, to) })),
  ];
  const moved = (path: string): string | undefined =>
    moves
      .toReversed()
      .map(({ from, to }) => movePath(path, from, to))
      .find(Boolean);

  const editDocument = (path: string, more = (text: string): string => text): Change[] => {
    const edit = (text: string): string =>
      replaceStrings(text, path, (value, place) =>
        LOCATIONS.test(String(place.findLast((key) => typeof key === 'string'))) ? moved(value) : undefined,
      );
    return readSettings(path) ? editText(path, (text) => more(edit(text)), stage) : [];
  };
  const names = new Map(directories.map(({ from, to }) => [folderName(from), folderName(to)]));
  const rekey = (text: string): string => {
    if (!isSettings(registered)) return text;
    // Where Kimi Code has run in the new place, its entry there stays.
    return renameSettingKeys(text, registry, ['projects'], (key) =>
      Object.hasOwn(known, names.get(key) ?? key) ? undefined : names.get(key),
    );
  };

  function moveEntry(entry: Json): void {
    for (const key of ['workDir', 'sessionDir']) {
      const path = moved(entry.text(key) ?? '');
      if (path) entry.set(key, path);
    }
  }
  function moveProjectFile({ from, to }: ProjectMove, folder: string, nameOf: (project: string) => string): Change[] {
    const [path, target] = [inData(folder, nameOf(from)), inData(folder, nameOf(to))];
    return existsSync(target) ? [] : [...(nameOf === folderName ? editDocument(path) : []), ...refile(path, target)];
  }

  return [
    ...moving.flatMap(({ path }) => editDocument(stateBeside(path))),
    ...logs.move(project, context, { sessions }),
    ...editDocument(registry, rekey),
    ...editLog(inData('session_index.jsonl'), moveEntry, stage, { shared: true }),
    ...directories.flatMap((directory) => [
      ...moveProjectFile(directory, 'workspace-trust', folderName),
      ...moveProjectFile(directory, 'file-history', folderName),
      ...moveProjectFile(directory, 'user-history', promptHistoryName),
    ]),
  ];
}

const promptHistoryName = (project: string): string => `${createHash('md5').update(project).digest('hex')}.jsonl`;
