import { join } from 'node:path';
import { dataDirBy, type Host, typedPath } from '../../base/host.ts';
import { readSettings, type Settings } from '../../base/settings/documents.ts';
import type { LogSession } from '../../session/stores/logs.ts';

// Where pi 1.12.0 keeps things.

export interface PiSession extends LogSession {
  /** The path of the session that it was forked from. */
  parent?: string;
}

export const LINKS = { id: 'id', parent: 'parentId' };

export const dataDir = dataDirBy('PI_CODING_AGENT_DIR', '.pi/agent');

export function isId(id: string): boolean {
  return /^[A-Za-z0-9]([\w.-]{0,200}[A-Za-z0-9])?$/.test(id);
}

export function sessionsDir(host: Host): string {
  return join(dataDir(host), 'sessions');
}

export function trustFile(host: Host): string {
  return join(dataDir(host), 'trust.json');
}

/** Many paths share one name, so a name is never decoded. */
export function folderName(project: string): string {
  return `--${project.replace(/^[/\\]/, '').replace(/[/\\:]/g, '-')}--`;
}

export function usualFolder(host: Host, project: string): string {
  return join(sessionsDir(host), folderName(project));
}

export function settingsFor(host: Host, project: string): Settings {
  return {
    ...readSettings(join(dataDir(host), 'settings.json')),
    ...readSettings(join(project, '.pi', 'settings.json')),
  };
}

/** Where pi looks when it starts in the project. An override is flat: all projects' sessions lie side by side in it. */
export function projectFolder(host: Host, project: string): string {
  const override = !host.store?.root && (host.env.PI_CODING_AGENT_SESSION_DIR || settingsFor(host, project).sessionDir);
  return override && typeof override === 'string' ? typedPath(host, override, project) : usualFolder(host, project);
}

/** In a bundle: what extensions keep in a folder named after the transcript, such as their subagents' sessions. */
export const SUBAGENTS = 'subagents/';
