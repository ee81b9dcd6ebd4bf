import { join } from 'node:path';
import type { Host } from '../../base/host.ts';
import { namedIn } from '../../base/places.ts';
import type { ExtraSource } from '../../session/extras/source.ts';
import { configDir, dataDir, stateDir } from './layout.ts';
import { hostFor, type Product } from './product.ts';

export function extrasOf(product: Product): ExtraSource[] {
  const on = hostFor(product);
  const inConfig = namedIn((host) => configDir(on(host)));
  const login = (name: string): ExtraSource => ({ kind: 'login', path: (host: Host) => join(dataDir(on(host)), name) });
  // Each of these folders is read under its singular and its plural name.
  const folders = (kind: 'commands' | 'skills', ...names: string[]): ExtraSource[] =>
    names.flatMap((name) => [`${name}/`, `${name}s/`]).map((name) => ({ kind, ...inConfig(name) }));

  return [
    // An entry has no time, project or session.
    { kind: 'history', ...namedIn((host) => stateDir(on(host)))('prompt-history.jsonl'), identity: ['input'] },
    ...[...product.configFiles.toReversed(), 'config.json', 'tui.json', 'tui.jsonc'].map(
      (name): ExtraSource => ({ kind: 'settings', ...inConfig(name), name: name.replace(/\.jsonc$/, '.jsonc.json') }),
    ),
    { kind: 'instructions', ...inConfig('AGENTS.md') },
    ...folders('commands', 'command', 'agent', 'mode', 'plugin', 'tool'),
    { kind: 'commands', ...inConfig('themes/') },
    ...folders('skills', 'skill'),
    {
      kind: 'whole',
      folders: [
        // The agent installs the packages of package.json when it starts.
        { name: 'files/', path: (host) => configDir(on(host)), caches: 'node_modules' },
        {
          name: 'data/',
          path: (host) => dataDir(on(host)),
          sessions: `${product.name}*.db* storage project tool-output`,
          logins: 'mcp-auth.json*',
          caches: 'bin snapshot repos telemetry-id',
          checkouts: 'worktree',
        },
        { name: 'state/', path: (host) => stateDir(on(host)), caches: 'locks', logins: 'password server.json' },
      ],
      inProject: `AGENTS.md ${product.configFiles.join(' ')} .${product.name}`,
    },
    login('auth.json'),
    login('mcp-auth.json'),
  ];
}
