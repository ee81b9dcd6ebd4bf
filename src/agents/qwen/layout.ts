import { basename, dirname, join } from 'node:path';
import { dataDirBy, type Host, typedPath } from '../../base/host.ts';
import { isSettings, readSettings } from '../../base/settings/documents.ts';
import { osOfPath } from '../../rewrite/index.ts';

// Where Qwen Code 0.35.1 keeps things.

export const LINKS = { id: 'uuid', parent: 'parentUuid' };

export const dataDir = dataDirBy('QWEN_HOME', '.qwen');

export function isId(id: string): boolean {
  return /^[0-9a-f][0-9a-f-]{31,35}$/i.test(id);
}

/** Holds the sessions. Settings and logins stay in the data folder. */
export function runtimeDir(host: Host): string {
  if (host.store?.root) return host.store.root;
  const advanced = readSettings(join(dataDir(host), 'settings.json'))?.advanced;
  const override = host.env.QWEN_RUNTIME_DIR || (isSettings(advanced) && advanced.runtimeOutputDir);
  return override && typeof override === 'string' ? typedPath(host, override) : dataDir(host);
}

export function projectsDir(host: Host): string {
  return join(runtimeDir(host), 'projects');
}

/** Holds a folder for each project, named by the hash of its path, with its prompt history and saved chats. */
export const scratchDir = (host: Host): string => join(runtimeDir(host), 'tmp');
export const trustFile = (host: Host): string => join(dataDir(host), 'trustedFolders.json');

/** Qwen Code folds case on Windows wherever it makes a name from a path. */
export function folded(project: string): string {
  return osOfPath(project) === 'windows' ? project.toLowerCase() : project;
}

/** Many paths share one name, so a name is never decoded. */
export function folderName(project: string): string {
  return folded(project).replace(/[^A-Za-z0-9]/g, '-');
}

export function projectFolder(host: Host, project: string): string {
  return join(projectsDir(host), folderName(project));
}

/** The project folder in which a transcript lies, in `chats` or `chats/archive`. */
export function folderAbove(transcript: string): string {
  const folder = dirname(transcript);
  return dirname(basename(folder) === 'archive' ? dirname(folder) : folder);
}
