import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { readText } from '../../base/disk.ts';
import { parsed, textAt } from '../../base/loose-json.ts';
import type { Database } from '../../base/sqlite.ts';
import { cleanPath, fromFileUrl } from '../../rewrite/index.ts';
import { readDatabase } from './tables.ts';

// What VS Code and the editors that are built on it store alike.

export function hasTable(database: Database, name: string): boolean {
  return database.prepare("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?").get(name) !== undefined;
}

/** One value of a `state.vscdb`. Logins lie in the same table, so it is only ever read by key. */
export function storedItem(path: string, key: string): unknown {
  if (!existsSync(path)) return undefined;
  return readDatabase(path, (database) =>
    hasTable(database, 'ItemTable')
      ? parsed(database.prepare('SELECT value FROM ItemTable WHERE key = ?').get(key)?.value)
      : undefined,
  );
}

/** The path in a URI, which is stored as text or in parts. A remote one gives its path on that machine. */
export function pathOf(uri: unknown): string | undefined {
  const url = (textAt(uri) ?? textAt(uri, 'external'))?.replace(/^vscode-remote:\/\/[^/]*/, 'file://');
  const inParts = textAt(uri, 'fsPath') ?? textAt(uri, 'path')?.replace(/^\/(?=[a-z]:)/i, '');
  const path = (url && fromFileUrl(url)) || inParts;
  return path && cleanPath(path);
}

/** The project of a folder in `workspaceStorage`. That of several roots is the folder of their workspace file. */
export function projectOfWorkspace(folder: string): string | undefined {
  const about = parsed(readText(join(folder, 'workspace.json')));
  const file = pathOf(textAt(about, 'workspace'));
  const beside = file?.endsWith('.code-workspace') ? file.replace(/[\\/][^\\/]*$/, '') : undefined;
  return pathOf(textAt(about, 'folder')) ?? beside;
}
