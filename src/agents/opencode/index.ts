import { join } from 'node:path';
import { type Host, namedIn } from '../../base/host.ts';
import type { Adapter } from '../../session/adapter.ts';
import type { ExtraSource } from '../../session/extras/source.ts';
import { reading } from './database.ts';
import { exportTranscript, openTranscript, transcriptAt } from './exported.ts';
import { renamedChildLog } from './family.ts';
import { formatFor } from './format.ts';
import { land } from './land.ts';
import { configDir, dataDir, type OpencodeSession, stateDir } from './layout.ts';
import { listSessions, sessionFiles } from './list.ts';
import { listOldSessions, oldSessionFiles } from './old-storage.ts';
import { contextFor, hostFor, OPENCODE, type Product } from './product.ts';
import { isSessionId, sessionIdFrom } from './records.ts';
import { upkeepFor } from './upkeep.ts';

export function adapterFor(product: Product): Required<Omit<Adapter<OpencodeSession>, 'environment'>> {
  const { name, label, version } = product;
  const on = hostFor(product);
  return {
    name,
    label,
    support: {
      version,
      realAgent: true,
      limits: [
        'Run on Linux only.',
        `File snapshots do not travel, so ${label}'s undo leaves files alone in a received session.`,
        'A database with a newer schema is read, but not written.',
      ],
    },
    store: {
      dataDir: (host) => dataDir(on(host)),
      extras: extrasOf(product),
      list(host, wanted, scan) {
        const sessions = listSessions(on(host), wanted);
        const isMigrated = (id: string): unknown =>
          reading(on(host), (reader) => reader.query('SELECT 1 FROM session WHERE id = ?').get(id));
        return [...sessions, ...listOldSessions(dataDir(on(host)), name, (id) => !isMigrated(id) && wanted(id), scan)];
      },
      files: (host, { id, file, old }) => {
        if (old) return oldSessionFiles(old);
        return file ? [transcriptAt(file)] : sessionFiles(on(host), id);
      },
      openTranscript: (path) => openTranscript(path, product),
    },
    format: formatFor(product),
    landing: {
      isId: isSessionId,
      deriveId: sessionIdFrom,
      resumeCommand: (id) => [name, '--session', id],
      storedLog: (_host, { id }, log, stored) => renamedChildLog(id, log, stored),
      land: (arrivals, context) => land(arrivals, contextFor(product)(context)),
      exportTranscript,
    },
    upkeep: upkeepFor(product),
  };
}

export const adapter = adapterFor(OPENCODE);

function extrasOf(product: Product): ExtraSource[] {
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
