import { createNeutraliser, osOfPath, type Root } from '../rewrite/index.ts';
import { MARKER } from '../rewrite/tokens.ts';
import type { Readable } from '../session/readable.ts';

export type Relative = (text: string) => string;

/** A root's token, with the separator after it if a name follows. */
const ROOT = /\{\{baton#(?:(\d+)[^}]*)?\}\}((?:\\*\/|\\+)(?=[^\s"'`\\/]))?/g;

const isHome = (root: Readable['roots'][number]): boolean => root.role === 'home' || 'homeOf' in root;

/** Writes the project's paths relative to it and the home as `~`, in every spelling that packing knows. */
export function relativeTo(project: string, roots: Readable['roots']): Relative {
  const own = roots.find((root) => root.role === 'project' && root.path === project);
  // An agent's name for a project's folder spells out the home too.
  const others = roots.filter(({ role }) => role === 'home' || role === 'folder');
  const first: Root = own ?? { path: project, os: osOfPath(project) };
  const neutralise = createNeutraliser([first, ...others.map((root) => ({ ...root, isPrefix: isHome(root) }))]);
  return (text) =>
    neutralise(Buffer.from(text), 'text')
      .toString()
      .replace(ROOT, (_, id?: string, separator = '') => {
        if (id === undefined) return MARKER + separator;
        if (id === '0') return separator ? '' : '.';
        return (isHome(others[Number(id) - 1]) ? '~' : 'PROJECT') + separator;
      });
}
