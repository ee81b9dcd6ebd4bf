import { joinPath, osOfPath, parsePath, samePath, tailOf } from './paths.ts';
import type { Root } from './places.ts';

/** A `--map OLD=NEW` rule. `from` is one of the sender's paths. */
export interface PathMap {
  from: string;
  to: Root;
}

/**
 * Folds the rules into a list of roots and targets. Roots keep their ids and follow the longest rule at or above them;
 * a rule that names no root becomes one.
 */
export function applyMaps(
  roots: readonly Root[],
  targets: readonly Root[],
  maps: readonly PathMap[],
): { roots: readonly Root[]; targets: readonly Root[] } {
  if (maps.length === 0) return { roots, targets };
  const rules = maps.toSorted((a, b) => parsePath(b.from).segments.length - parsePath(a.from).segments.length);
  const folders = roots.filter((root) => 'path' in root);
  const added = rules.filter(({ from }) => !folders.some((root) => samePath(root.path, from, root.os)));
  const senderOs = folders[0]?.os;
  return {
    roots: [...roots, ...added.map(({ from }) => ({ path: from, os: osOfPath(from, senderOs) }))],
    targets: [...roots.map((root, i) => mappedTarget(root, rules) ?? targets[i]), ...added.map(({ to }) => to)],
  };
}

function mappedTarget(root: Root, rules: PathMap[]): Root | undefined {
  if ('name' in root) return undefined;
  for (const { from, to } of rules) {
    const tail = tailOf(root.path, from, root.os);
    if (tail && 'path' in to) return { path: joinPath(to.path, tail), os: to.os };
  }
  return undefined;
}
