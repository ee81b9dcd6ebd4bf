import { join } from 'node:path';
import type { Host } from '../../base/host.ts';
import { osOfPath } from '../../rewrite/index.ts';
import type { LogSession } from '../../session/stores/logs.ts';

// Where Claude Code 2.1.358 keeps things.

export type ClaudeSession = LogSession;

export function dataDir({ store, env, home }: Host): string {
  return store?.root ?? (env.CLAUDE_CONFIG_DIR || join(home, '.claude'));
}

export function globalConfig({ store, env, home }: Host): string {
  return join(store?.root ?? (env.CLAUDE_CONFIG_DIR || home), '.claude.json');
}

export function projectsDir(host: Host): string {
  return join(dataDir(host), 'projects');
}

const FOLDER_LENGTH = 200;

/** Many paths share one name, so a name is never decoded. */
export function folderName(path: string, os = osOfPath(path)): string {
  // macOS hands out decomposed names, which Claude Code composes there.
  const project = os === 'darwin' ? path.normalize('NFC') : path;
  const name = project.replace(/[^A-Za-z0-9]/g, '-');
  if (name.length <= FOLDER_LENGTH) return name;
  let hash = 0;
  for (let at = 0; at < project.length; at++) hash = (Math.imul(hash, 31) + project.charCodeAt(at)) | 0;
  return `${name.slice(0, FOLDER_LENGTH)}-${Math.abs(hash).toString(36)}`;
}

export function projectFolder(host: Host, project: string): string {
  const { CLAUDE_CONFIG_DIR, CLAUDE_CODE_PROJECT_DIR_NAME } = host.env;
  return join(
    projectsDir(host),
    (CLAUDE_CONFIG_DIR && CLAUDE_CODE_PROJECT_DIR_NAME) || folderName(project, osOfPath(project, host.os)),
  );
}

export const PLANS = 'plans/';
