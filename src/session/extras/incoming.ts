import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Host } from '../../base/host.ts';
import { parseSettings, type Settings } from '../../base/settings/documents.ts';
import { formatBytes } from '../../base/text.ts';
import type { ManifestExtra } from '../../bundle/manifest.ts';
import { isSafeName } from '../../bundle/names.ts';
import type { Adapter } from '../adapter.ts';
import { IN_PROJECT, OPAQUE, REFERENCED, stayingIn, type WholeCopy, wordsOf } from './folders.ts';
import { fileGrant, type Grant, grantsIn } from './grants.ts';
import { allowedSettings, type ExtraKind } from './read.ts';
import { type ExtraSource, holdsName, isMarkdown, type Login } from './source.ts';
import { stayingInProject, wholeCopyIn } from './whole.ts';

/** An extra file of a bundle, with what the receiver's own adapter says that it is. */
export interface IncomingExtra {
  entry: ManifestExtra;
  /** In the stage. */
  path: string;
  kind: ExtraKind | 'unknown';
  /** What the user must give for it to land: nothing, `--with-context` or `--trust`, `--trust`, or it never does. */
  needs: 'none' | 'context' | 'trust' | 'never';
  source?: Exclude<ExtraSource, Login | WholeCopy>;
  /** For a file of a whole copy, which has no `source`. */
  destination?(host: Host, project: string): string;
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
  const adapter = adapters.get(agent);
  const destination = adapter && isSafeName(name) ? destinationOf(adapter, entry) : undefined;
  if (destination) return { ...unknown, kind: 'files', needs: 'trust', destination, grants: [grantOf(name, path)] };
  const source = adapter?.store.extras
    .filter((known) => known.kind !== 'login' && known.kind !== 'whole')
    .find((known) => holdsName(known, name));
  if (!source || !isSafeName(name) || (source.kind === 'memory') !== (project !== undefined)) return unknown;
  const known = { ...unknown, kind: source.kind, source };
  if (source.kind === 'history') return { ...known, needs: 'none' };
  if (source.kind !== 'settings') {
    const needs = source.kind === 'memory' && isMarkdown(name) ? 'context' : 'trust';
    return { ...known, needs, grants: [fileGrant(name, readFileSync(path))] };
  }
  const settings = allowedSettings(parseSettings(readFileSync(path, 'utf8'), `The bundle's ${entry.file}`), source);
  return { ...known, needs: 'trust', settings, grants: grantsIn(settings) };
}

/** Returns undefined for a name that a whole copy of this agent would not have. */
function destinationOf(adapter: Adapter, { name, project }: ManifestExtra): IncomingExtra['destination'] {
  const whole = wholeCopyIn(adapter);
  const start = name.slice(0, name.indexOf('/') + 1);
  const below = name.slice(start.length, name.endsWith(OPAQUE) ? -OPAQUE.length : undefined);
  if (!isSafeName(below)) return undefined;
  if (start === REFERENCED) return (host, folder) => join(project === undefined ? host.home : folder, below);
  if (project !== undefined) {
    const isAgents = wordsOf(whole?.inProject).some((own) => below === own || below.startsWith(`${own}/`));
    return start === IN_PROJECT && isAgents && !stayingInProject(below)
      ? (_, folder) => join(folder, below)
      : undefined;
  }
  const folder = whole?.folders.find((each) => each.name === start);
  return folder && !stayingIn(folder)(below) ? (host) => join(folder.path(host), below) : undefined;
}

/** A file that settings read a key from holds nothing by which the scanner could tell it for one. */
const BARE_KEY = /^\w[\w+=./-]{15,}\s*$/;
/** What a package manager or git wrote, apart from the files by which git runs commands. */
const INSTALLED = /\/node_modules\/|\/\.git\/(?!config$|hooks\/.*(?<!\.sample)$)/;

function grantOf(name: string, path: string): Grant {
  const content = readFileSync(path);
  const size = formatBytes(content.length);
  if (INSTALLED.test(name)) return { kind: 'unshown', setting: name, value: `an installed file of ${size}` };
  const isKey = !/\.(sh|md|py|[cm]?[jt]s)$/.test(name) && BARE_KEY.test(content.toString());
  return isKey ? { kind: 'unshown', setting: name, value: `one word of ${size}` } : fileGrant(name, content);
}
