import { existsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { filesBelow } from '../../base/disk.ts';
import type { Host } from '../../base/host.ts';
import { isSettings, readSettings, type Settings } from '../../base/settings/documents.ts';
import type { Change } from '../../journal/changes.ts';
import { movePath } from '../../rewrite/index.ts';
import {
  type ChangeContext,
  type Diagnosis,
  isUnknownProject,
  type Problem,
  type ProjectMove,
  type Retention,
  type SettingsReader,
  type Upkeep,
} from '../../session/adapter.ts';
import type { LogSession } from '../../session/stores/logs.ts';
import { editText, joinMemory, refile, removeFiles } from '../../session/stores/moving.ts';
import { moveSettingKeys } from '../../session/stores/settings.ts';
import { knownByProcess } from '../../session/stores/working-folders.ts';
import {
  asRecorded,
  dataDir,
  isHash,
  MARKER,
  markersOf,
  Projects,
  projectFolder,
  projectHash,
  registryFile,
  trustFile,
} from './projects.ts';
import { listSessions, logs, slugOf } from './store.ts';

/** Gemini CLI leaves no sign of which session it has open, so any that runs in the project counts. */
const PROCESS = /^(\S*\/)?(node\d* (-\S+ )*(\S*\/)?)?gemini(\.js|-cli\/dist\/index\.js)?( |$)/;

export const upkeep: Upkeep<LogSession> = {
  ...knownByProcess(PROCESS),
  move,
  remove(session, { host }) {
    const copies = logs.list(host, (id) => id === session.id).filter(({ project }) => project === session.project);
    return removeFiles([...new Set(copies.flatMap((copy) => logs.files(host, copy)).map(({ path }) => path))]);
  },
  diagnose,
  retention,
};

/** A project keeps its slug. The registry and both markers have to agree on its path, or its sessions are lost. */
function move(project: ProjectMove, context: ChangeContext): Change[] {
  const { host, stage } = context;
  const projects = new Projects(host, [project.from]);
  // Started in the project, the listing recognises its hashed folder.
  const sessions = logs.list({ ...host, cwd: project.from }, undefined, context.scan);
  for (const { path } of sessions) projects.ownerOf(slugOf(path));
  const edits = logs.move(project, context, { sessions, pathsOf: ({ path }) => [path] });
  const folders = [...projects.owners].flatMap(([slug, owner]) => {
    const to = movePath(owner, project.from, project.to);
    if (to === undefined) return [];
    // Where Gemini CLI has been run at the destination, the slug that it has there wins.
    const other = isHash(slug) ? projectHash(to) : projects.find(to);
    if (other === undefined || other === slug)
      return markersOf(host, slug).flatMap((path) => editText(path, () => asRecorded(to), stage));
    return merge(projectFolder(host, slug), projectFolder(host, other), context);
  });
  const recorded = { from: project.from, to: asRecorded(project.to) };
  return [
    ...edits,
    ...folders,
    ...moveSettingKeys(registryFile(host), ['projects'], recorded, stage),
    ...moveSettingKeys(trustFile(host), [], project, stage),
  ];
}

/** Memory is joined. Of the rest that both have, such as a prompt history, each keeps its own. A clash of sessions is refused. */
function merge(from: string, to: string, { stage }: ChangeContext): Change[] {
  return filesBelow(from).flatMap((name) => {
    const [source, target] = [join(from, name), join(to, name)];
    if (name.startsWith('chats/') || (name !== MARKER && !existsSync(target))) return refile(source, target);
    const joined = name.startsWith('memory/') && joinMemory(source, target, stage);
    return joined ? [...joined, ...removeFiles([source])] : [];
  });
}

function diagnose(host: Host): Diagnosis {
  const projects = new Projects(host);
  const sessions = listSessions(host, Boolean);
  const problems = sessions.flatMap(({ id, project, path }): Problem[] => {
    const slug = slugOf(path);
    if (isUnknownProject(project)) {
      const message = `Nothing says which project ${dirname(dirname(path))} is for. Put its path in ${MARKER} there.`;
      return isHash(slug) ? [] : [{ session: id, message }];
    }
    const expected = projects.slugFor(project);
    if (slug === expected) return [];
    const message = `It is filed under ${slug}, but in ${project} Gemini CLI looks under ${expected}.`;
    const repair = (): Change[] => refile(path, join(projectFolder(host, expected), 'chats', basename(path)));
    return [{ session: id, message, repair }];
  });
  return { problems: [...problems, ...(retention(host) ? deletedTogether(sessions, logs.list(host)) : [])] };
}

/** When a file expires, Gemini CLI also deletes the others in its folder whose names end alike. */
function deletedTogether(sessions: LogSession[], files: LogSession[]): Problem[] {
  const groupOf = (path: string): string => `${dirname(path)} ${/-(\w{8})\.jsonl?$/.exec(path)?.[1] ?? path}`;
  const oldest = new Map(files.sort((a, b) => b.updatedAt - a.updatedAt).map((file) => [groupOf(file.path), file]));
  return sessions.flatMap(({ id, path, updatedAt }) => {
    const other = oldest.get(groupOf(path));
    if (!other || other.updatedAt >= updatedAt) return [];
    const message = `Gemini CLI will delete it along with the older ${basename(other.path)}, whose name ends alike.`;
    return [
      { session: id, message, repair: other.id === id ? () => refile(other.path, `${other.path}.old`) : undefined },
    ];
  });
}

const DAYS: Record<string, number> = { h: 1 / 24, d: 1, w: 7, m: 30 };

const settingsFile = (host: Host): string => join(dataDir(host), 'settings.json');

/** Returns undefined if the clean-up is switched off. */
function rules(host: Host, read: SettingsReader = readSettings): Settings | undefined {
  const general = read(settingsFile(host))?.general;
  const own = isSettings(general) && isSettings(general.sessionRetention) ? general.sessionRetention : {};
  return own.enabled === false ? undefined : { maxAge: '30d', ...own };
}

/** An age that Gemini CLI cannot read, or one under a day, switches its clean-up off. */
function retention(host: Host, read?: SettingsReader): Retention | undefined {
  const [, count, unit] = /^(\d+)([hdwm])$/.exec(String(rules(host, read)?.maxAge)) ?? [];
  const days = Number(count) * DAYS[unit];
  const setting = ['general', 'sessionRetention', 'maxAge'];
  return days >= 1 ? { days, file: settingsFile(host), setting, keep: '3650d' } : undefined;
}

/** How many sessions of one project it keeps. */
export function countLimit(host: Host): number | undefined {
  const limit = rules(host)?.maxCount;
  return typeof limit === 'number' && limit >= 1 ? limit : undefined;
}
