import { join } from 'node:path';
import { workTreeOf } from '../../base/git.ts';
import { type Host, namedIn } from '../../base/host.ts';
import { type WholeCopy, wordsOf } from './folders.ts';

/** A file or folder that an agent keeps besides its sessions. The kind decides when it travels and how it merges. */
export type ExtraSource = Memory | PromptHistory | Settings | Setup | Login | WholeCopy;

interface Named {
  /** Its name in a bundle. A folder's ends with `/`. */
  name: string;
}

interface Located extends Named {
  path(host: Host): string;
}

/** Markdown that the agent feeds to the model in one project. Travels with `--with-context` and in an export. */
export interface Memory extends Named {
  kind: 'memory';
  /** `project` is the repository's root where there is one. */
  path(host: Host, project: string): string;
  /** The agent files memory under the directory that it runs in, so `project` is that, even inside a repository. */
  perDirectory?: boolean;
  /** A file without which the agent would not find the project's memory. It is made if it is missing. */
  marker?(host: Host, project: string): { path: string; text: string } | undefined;
  /** Memory outlives sessions: the projects that have some, and the folders of any whose project is unknown. */
  survey?(host: Host, known: string[]): { placed: string[]; unplaced: string[] };
}

/** JSON Lines of typed prompts. */
export interface PromptHistory extends Located {
  kind: 'history';
  /** The fields that tell one prompt from another. Its text only if there is no other: that may be masked. */
  identity: string[];
  /**
   * The field that names the prompt's project, or else its session, so that it can be left out with that.
   * A history that has neither travels only with the whole machine.
   */
  owner?: { project: string } | { session: string };
}

/** A JSON, JSONC or TOML file. Its values travel as JSON, so `name` ends with `.json`. */
export interface Settings extends Located {
  kind: 'settings';
  /** The only top-level keys that may travel. */
  keys?: string[];
}

/** Files that steer the model or run commands. Instructions are Markdown, and merge; the others are never altered. */
export interface Setup extends Located {
  kind: 'instructions' | 'commands' | 'skills';
}

/** A JSON file of credentials. It never travels, and the tokens in it are masked wherever they stand. */
export interface Login {
  kind: 'login';
  path(host: Host): string;
}

/** Whether a file of this name in a bundle is the source's, or lies in its folder. */
export const holdsName = (source: Named, name: string): boolean =>
  source.name.endsWith('/') ? name.startsWith(source.name) : name === source.name;

/** Where such a file lies on this machine. `project` counts only for memory. */
export function pathIn(
  host: Host,
  source: Exclude<ExtraSource, Login | WholeCopy>,
  name: string,
  project: string,
): string {
  const repository = source.kind === 'memory' && !source.perDirectory ? workTreeOf(project) : undefined;
  return join(source.path(host, repository ?? project), name.slice(source.name.length));
}

/** Anything but Markdown in a memory folder could be a script. */
export const isMarkdown = (name: string): boolean => /\.md$/i.test(name);

type Kind = 'settings' | 'instructions' | 'commands' | 'skills' | 'login';

/** Extras that have the same name in a bundle as in the agent's data folder, listed by kind. */
export function extrasIn(dataDir: (host: Host) => string, names: Partial<Record<Kind, string>>): ExtraSource[] {
  return (Object.keys(names) as Kind[]).flatMap((kind) =>
    wordsOf(names[kind]).map((name) => ({ kind, ...namedIn(dataDir)(name) })),
  );
}
