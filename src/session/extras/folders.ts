import type { Host } from '../../base/host.ts';

/** Why something in an agent's folder is no part of its set-up. */
export type Staying = 'sessions' | 'unread' | 'logins' | 'caches' | 'databases' | 'checkouts';

/**
 * A folder of which a whole copy takes every file but those listed here. Each list is paths below the folder, with
 * white space between them, in which `*` stands for any part of one name. `sessions` travel as sessions,
 * `unread` are records of past work that baton does not read, `caches` include logs and what identifies the machine, and
 * `checkouts` are working trees of the user's code.
 */
export interface AgentFolder extends Partial<Record<Staying, string>> {
  /** Its name in a bundle. It ends with `/`, and no other extra's name starts with it. */
  name: string;
  path(host: Host): string;
}

/** What a whole copy takes besides the agent's other extras. */
export interface WholeCopy {
  kind: 'whole';
  folders: AgentFolder[];
  /** The agent's files and folders in a project, with white space between them. Those that git does not track travel. */
  inProject?: string;
  /** The projects that the agent remembers, which may have outlived their sessions. */
  visited?(host: Host): string[];
  /** The variable that chooses another data folder, and the usual one's name in the home. `NAME-work` is an account. */
  accounts?: { variable: string; usual: string };
}

/** For an agent that has one folder. */
export function wholeCopyOf(
  path: AgentFolder['path'],
  { inProject, visited, accounts, ...staying }: Partial<Record<Staying, string>> & Omit<WholeCopy, 'kind' | 'folders'>,
): WholeCopy {
  return { kind: 'whole', folders: [{ name: 'files/', path, ...staying }], inProject, visited, accounts };
}

export const wordsOf = (list = ''): string[] => list.match(/\S+/g) ?? [];

const IN_EVERY_FOLDER: Record<Staying, string> = {
  sessions: '',
  unread: '',
  logins: 'auth.json* *credentials* oauth_creds* *oauth-tokens*',
  caches: 'cache .cache log logs tmp .tmp *.log *.lock *.pid *.sock installation_id',
  databases: '*.sqlite *.sqlite-* *.db *.db-*',
  checkouts: '',
};
const CACHE_AT_ANY_DEPTH = /(^|\/)(__pycache__|\.venv|\.DS_Store)(\/|$)/;

/** Gives the reason for which a path below the folder stays, or undefined if it travels. */
export function stayingIn(folder: Partial<Record<Staying, string>>): (name: string) => Staying | undefined {
  const patterns = (Object.keys(IN_EVERY_FOLDER) as Staying[]).flatMap((reason) => {
    const globs = wordsOf(`${IN_EVERY_FOLDER[reason]} ${folder[reason] ?? ''}`);
    const source = globs.map((glob) => glob.replace(/[^\w*/-]/g, '\\$&').replaceAll('*', '[^/]*')).join('|');
    return source ? { reason, pattern: new RegExp(`^(${source})(/|$)`, 'i') } : [];
  });
  return (name) =>
    patterns.find(({ pattern }) => pattern.test(name))?.reason ??
    (CACHE_AT_ANY_DEPTH.test(name) ? 'caches' : undefined);
}

// The names in a bundle of the files that lie outside an agent's folders.

export const IN_PROJECT = 'project/';
export const REFERENCED = 'referenced/';
/** Ends the name of a file that is not text, so that no path is rewritten in it. */
export const OPAQUE = '.opaque';
