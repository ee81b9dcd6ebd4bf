import { join } from 'node:path';
import { appDataHome, type Host, typedPath } from '../../base/host.ts';

// Where Cline CLI 3.0.76 and its editor extension keep things.

export const VERSION = '3.0.76';

function chosen(host: Host, variable: string): string | undefined {
  const path = host.store?.root ? undefined : host.env[variable]?.trim();
  return path ? typedPath(host, path) : undefined;
}

/** On Windows too, Cline tries `HOME` first. */
export const dataDir = (host: Host): string =>
  host.store?.root ??
  chosen(host, 'CLINE_DIR') ??
  join((host.os === 'windows' && host.env.HOME?.trim()) || host.home, '.cline');

/** What Cline writes itself, as against the rules and skills beside it. */
export const stateDir = (host: Host): string => chosen(host, 'CLINE_DATA_DIR') ?? join(dataDir(host), 'data');

export const sessionsDir = (host: Host): string =>
  chosen(host, 'CLINE_SESSION_DATA_DIR') ?? join(stateDir(host), 'sessions');

export const databasePath = (host: Host): string =>
  join(chosen(host, 'CLINE_DB_DATA_DIR') ?? join(stateDir(host), 'db'), 'sessions.db');

const EDITORS = ['Code', 'Code - Insiders', 'VSCodium', 'Cursor', 'Windsurf'];

/** The extension's own folder in each editor. */
export function editorFolders(host: Host): string[] {
  if (host.store?.root) return [];
  const local = EDITORS.map((editor) => join(appDataHome(host), editor));
  return [...local, join(host.home, '.vscode-server', 'data')].map((editor) =>
    join(editor, 'User', 'globalStorage', 'saoudrizwan.claude-dev'),
  );
}

export const traces = (host: Host): string[] => [
  dataDir(host),
  stateDir(host),
  sessionsDir(host),
  ...editorFolders(host),
];

export const MESSAGES = '.messages.json';

export interface Places {
  folder: string;
  manifest: string;
  messages: string;
  compaction: string;
}

/** A manifest names these paths too, but Cline deletes whatever it names, so baton only ever computes them. */
export function placesIn(folder: string, id: string): Places {
  const named = (ending: string): string => join(folder, id + ending);
  return { folder, manifest: named('.json'), messages: named(MESSAGES), compaction: named('.compaction.json') };
}

export const placesOf = (host: Host, id: string): Places => placesIn(join(sessionsDir(host), id), id);

/** Two underscores part a subagent's id from its session's. */
export const isId = (id: string): boolean => /^(?!.*__)[a-z\d][\w-]{0,99}$/i.test(id);

/** Returns undefined unless this is a bundle's name for a subagent's log. */
export const subagentOf = (name: string): string | undefined => /^subagents\/(\w[\w.-]{0,150})\.jsonl$/.exec(name)?.[1];
