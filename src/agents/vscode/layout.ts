import { join } from 'node:path';
import { appDataHome, type Host } from '../../base/host.ts';

const EDITIONS = ['Code', 'Code - Insiders', 'VSCodium'];

/** The `User` folder of each edition. `--source-root` may name that folder or the one above it. */
export function userFolders(host: Host): string[] {
  const root = host.store?.root;
  return root ? [root, join(root, 'User')] : EDITIONS.map((edition) => join(appDataHome(host), edition, 'User'));
}

export const dataDir = (host: Host): string => userFolders(host)[0];
export const workspacesIn = (user: string): string => join(user, 'workspaceStorage');
export const folderlessChatsIn = (user: string): string => join(user, 'globalStorage', 'emptyWindowChatSessions');

export const traces = (host: Host): string[] =>
  userFolders(host).flatMap((user) => [workspacesIn(user), folderlessChatsIn(user)]);
