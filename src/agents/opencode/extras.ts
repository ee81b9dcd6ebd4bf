import { join } from 'node:path';
import { namedIn } from '../../base/places.ts';
import type { ExtraSource } from '../../session/extras/source.ts';
import { configDir, dataDir, stateDir } from './layout.ts';

const inConfig = namedIn(configDir);

/** opencode reads each of these folders under its singular and its plural name. */
const folders = (kind: 'commands' | 'skills', ...names: string[]): ExtraSource[] =>
  names.flatMap((name) => [`${name}/`, `${name}s/`]).map((name) => ({ kind, ...inConfig(name) }));

export const extras: ExtraSource[] = [
  // An entry has no time, project or session.
  {
    kind: 'history',
    ...namedIn(stateDir)('prompt-history.jsonl'),
    identity: ['input'],
  },
  ...['opencode.json', 'opencode.jsonc', 'config.json', 'tui.json', 'tui.jsonc'].map(
    (name): ExtraSource => ({ kind: 'settings', ...inConfig(name), name: name.replace(/\.jsonc$/, '.jsonc.json') }),
  ),
  { kind: 'instructions', ...inConfig('AGENTS.md') },
  ...folders('commands', 'command', 'agent', 'mode', 'plugin', 'tool'),
  { kind: 'commands', ...inConfig('themes/') },
  ...folders('skills', 'skill'),
  { kind: 'login', path: (host) => join(dataDir(host), 'auth.json') },
  { kind: 'login', path: (host) => join(dataDir(host), 'mcp-auth.json') },
];
