import { readFileSync } from 'node:fs';
import { parseSettings, type Settings } from '../../base/settings/documents.ts';
import type { ManifestExtra } from '../../bundle/manifest.ts';
import { isSafeName } from '../../bundle/names.ts';
import type { Adapter } from '../adapter.ts';
import { fileGrant, type Grant, grantsIn } from './grants.ts';
import { allowedSettings, type ExtraKind } from './read.ts';
import type { ExtraSource, Login } from './source.ts';

/** An extra file of a bundle, with what the receiver's own adapter says that it is. */
export interface IncomingExtra {
  entry: ManifestExtra;
  /** In the stage. */
  path: string;
  kind: ExtraKind | 'unknown';
  /** What the user must give for it to land: nothing, `--with-context` or `--trust`, `--trust`, or it never does. */
  needs: 'none' | 'context' | 'trust' | 'never';
  source?: Exclude<ExtraSource, Login>;
  settings?: Settings;
  grants: Grant[];
}

export function classifyExtra(
  entry: ManifestExtra,
  path: string,
  adapters: ReadonlyMap<string, Adapter>,
): IncomingExtra {
  const { agent, name, project } = entry;
  const unknown: IncomingExtra = { entry, path, kind: 'unknown', needs: 'never', grants: [] };
  if (agent === undefined) return project === undefined ? unknown : { ...unknown, kind: 'changes', needs: 'none' };
  const source = adapters.get(agent)?.store.extras.find((known): known is Exclude<ExtraSource, Login> => {
    return known.kind !== 'login' && (known.name.endsWith('/') ? name.startsWith(known.name) : name === known.name);
  });
  if (!source || !isSafeName(name) || (source.kind === 'memory') !== (project !== undefined)) return unknown;
  const known = { ...unknown, kind: source.kind, source };
  if (source.kind === 'history') return { ...known, needs: 'none' };
  if (source.kind !== 'settings') {
    // Anything but Markdown in a memory folder could be a script.
    const needs = source.kind === 'memory' && /\.md$/i.test(name) ? 'context' : 'trust';
    return { ...known, needs, grants: [fileGrant(name, readFileSync(path))] };
  }
  const settings = allowedSettings(parseSettings(readFileSync(path, 'utf8'), `The bundle's ${entry.file}`), source);
  return { ...known, needs: 'trust', settings, grants: grantsIn(settings) };
}
