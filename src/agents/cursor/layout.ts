import { join } from 'node:path';
import { appDataHome, configHome, type Host } from '../../base/host.ts';

/** The CLI's chats, and the transcripts of both programs. `--source-root` may name this or the editor's folder. */
export const dataDir = ({ store, home }: Host): string => store?.root ?? join(home, '.cursor');

export function userFolders(host: Host): string[] {
  const root = host.store?.root;
  return root ? [root, join(root, 'User')] : [join(appDataHome(host), 'Cursor', 'User')];
}

export const databaseIn = (user: string): string => join(user, 'globalStorage', 'state.vscdb');
export const projectsDir = (host: Host): string => join(dataDir(host), 'projects');
export const acpDir = (host: Host): string => join(dataDir(host), 'acp-sessions');
export const loginFile = (host: Host): string => join(configHome(host), 'cursor', 'auth.json');

export function chatsDirs(host: Host): string[] {
  const homes = [dataDir(host), ...(host.store?.root ? [] : [join(configHome(host), 'cursor')])];
  return homes.map((home) => join(home, 'chats'));
}

export function traces(host: Host): string[] {
  return [...userFolders(host).map(databaseIn), ...chatsDirs(host), acpDir(host), projectsDir(host)];
}

export const isId = (id: string): boolean => /^[\w-]+$/.test(id);

/** The name of a project's folder of transcripts. */
export const keyOf = (project: string): string => project.replace(/[^a-zA-Z0-9]+/g, '-').replace(/^-|-$/g, '');
