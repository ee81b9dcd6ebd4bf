import { readFileSync } from 'node:fs';
import { parseSettings, type Settings } from '../../base/settings/documents.ts';
import type { ManifestExtra } from '../../bundle/manifest.ts';
import { isSafeName } from '../../bundle/names.ts';
import type { Adapter } from '../adapter.ts';
import { type Grant, grantsIn } from './grants.ts';
import { allowedSettings, type ExtraKind } from './read.ts';
import type { ExtraSource, Login } from './source.ts';

/** An extra file of a bundle, with what the receiver's own adapter says that it is. */
export interface IncomingExtra {
  entry: ManifestExtra;
  /** In the stage. */
  path: string;
  kind: ExtraKind | 'unknown';
  source?: Exclude<ExtraSource, Login>;
  settings?: Settings;
  grants: Grant[];
}

/** What a user must say for each kind to land. */
export const CONSENT: Record<IncomingExtra['kind'], 'none' | 'context' | 'trust' | 'never'> = {
  history: 'none',
  changes: 'none',
  memory: 'context',
  settings: 'trust',
  instructions: 'trust',
  commands: 'trust',
  skills: 'trust',
  unknown: 'never',
};

export function classifyExtra(
  entry: ManifestExtra,
  path: string,
  adapters: ReadonlyMap<string, Adapter>,
): IncomingExtra {
  const { agent, name, project } = entry;
  const unknown: IncomingExtra = { entry, path, kind: 'unknown', grants: [] };
  if (agent === undefined) return project === undefined ? unknown : { ...unknown, kind: 'changes' };
  const source = adapters.get(agent)?.store.extras.find((known): known is Exclude<ExtraSource, Login> => {
    return known.kind !== 'login' && (known.name.endsWith('/') ? name.startsWith(known.name) : name === known.name);
  });
  if (!source || !isSafeName(name) || (source.kind === 'memory') !== (project !== undefined)) return unknown;
  if (source.kind !== 'settings') return { ...unknown, kind: source.kind, source };
  const settings = allowedSettings(parseSettings(readFileSync(path, 'utf8'), `The bundle's ${entry.file}`), source);
  return { entry, path, kind: source.kind, source, settings, grants: grantsIn(settings) };
}
