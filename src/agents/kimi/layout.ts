import { createHash } from 'node:crypto';
import { dirname, join } from 'node:path';
import { dataDirBy, type Host } from '../../base/host.ts';

// Where Kimi Code 2.12.0 keeps things.

export const dataDir = dataDirBy('KIMI_CODE_HOME', '.kimi-code');

export const isId = (id: string): boolean => /^ses(sion)?_[\w-]{8,80}$/.test(id);

export function folderName(project: string): string {
  const path = project.replaceAll('\\', '/').replace(/\/+$/, '');
  const trimmed = (text: string): string => text.replace(/^-+|-+$/g, '');
  const words = path
    .slice(path.lastIndexOf('/') + 1)
    .toLowerCase()
    .replace(/[^a-z0-9._-]+/g, '-');
  const slug = trimmed(trimmed(words).slice(0, 40)).replace(/^\.{0,2}$/, 'workspace');
  return `wd_${slug}_${createHash('sha256').update(path).digest('hex').slice(0, 12)}`;
}

export const sessionsDir = (host: Host): string => join(dataDir(host), 'sessions');
export const projectFolder = (host: Host, project: string): string => join(sessionsDir(host), folderName(project));

export const MAIN = 'main';
export const STATE = 'state.json';

/** The log of one agent of the session in `folder`. */
export const wireIn = (folder: string, agent = MAIN): string => join(folder, 'agents', agent, 'wire.jsonl');
export const folderAbove = (wire: string): string => dirname(dirname(dirname(wire)));

export const SUBAGENT_LOG = /^subagents\/(?!main\.)([\w-]+)\.jsonl$/i;
/** The agent whose log has this name in a bundle. */
export const subagentOf = (name: string): string | undefined => SUBAGENT_LOG.exec(name)?.[1];
