import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { entriesOf } from '../base/disk.ts';
import type { Host } from '../base/host.ts';
import type { Adapter, ChangeContext, Session } from './adapter.ts';
import type { ExtraSource } from './extras/source.ts';

// A second account is a second data folder in the home, such as `.claude-work`, that a variable selects. It is handled
// as an agent of its own, named `claude@work`, so that its sessions and set-up return to that folder.

const ACCOUNT = /^([a-z-]+)@([\w.-]{0,63}\w)$/;

/** The agent of which this is an account's name, or else the name itself. */
export const agentOf = (name: string): string => ACCOUNT.exec(name)?.[1] ?? name;

function accountsOf({ store }: Adapter): { variable: string; usual: string } | undefined {
  return store.extras.find((source) => source.kind === 'whole')?.accounts;
}

/** `-` is left out of a name as the usual start. `claude@_work` is `.claude_work`, and `claude@2` is `.claude2`. */
const folderFor = (usual: string, label: string): string => usual + (/^[a-z]/i.test(label) ? '-' : '') + label;

/** The names of the agent's other accounts on this machine. */
function findAccounts(host: Host, adapter: Adapter): string[] {
  const { usual } = accountsOf(adapter) ?? {};
  if (usual === undefined || host.store?.root) return [];
  return entriesOf(host.home).flatMap(({ name: folder }) => {
    const label = folder.slice(usual.length).replace(/^-(?=[a-z])/i, '');
    const name = `${adapter.name}@${label}`;
    const account = folderFor(usual, label) === folder ? accountAdapter(adapter, name) : undefined;
    if (!account) return [];
    // Other programs have folders of such names too.
    const hasOwnFile = account.store.extras.some(
      (source) =>
        (source.kind === 'login' || source.kind === 'history' || (source.kind === 'settings' && source.keys)) &&
        existsSync(source.path(host)),
    );
    return hasOwnFile || account.store.list(host, () => true).length > 0 ? name : [];
  });
}

/** Returns undefined if `name` is no account that the agent could have. */
export function accountAdapter(adapter: Adapter, name: string): Adapter | undefined {
  const [accounts, label] = [accountsOf(adapter), ACCOUNT.exec(name)?.[2]];
  if (!accounts || !label) return undefined;
  const folder = folderFor(accounts.usual, label);
  const chosen = (host: Host): Host['env'] => ({ [accounts.variable]: join(host.home, folder) });
  const account = through(adapter, name, (host) => ({
    ...host,
    store: undefined,
    env: { ...host.env, ...chosen(host) },
  }));
  return { ...account, label: `${adapter.label} (${folder})`, environment: chosen };
}

/** The agent in its usual folder, if this shell has chosen one of `accounts`, which then goes by its own name. */
export function besideAccounts(adapter: Adapter, accounts: Adapter[]): Adapter {
  const { variable } = accountsOf(adapter) ?? {};
  if (variable === undefined || accounts.length === 0) return adapter;
  return through(adapter, adapter.name, (host) => {
    const isChosen = accounts.some(({ store }) => store.dataDir(host) === resolve(adapter.store.dataDir(host)));
    return isChosen ? { ...host, env: { ...host.env, [variable]: undefined } } : host;
  });
}

/** The adapter as it is on the host that `at` gives. */
function through(adapter: Adapter, name: string, at: (host: Host) => Host): Adapter {
  const { store, landing, upkeep } = adapter;
  function on<Rest extends unknown[], T>(call: (host: Host, ...rest: Rest) => T): typeof call;
  function on<Rest extends unknown[], T>(call?: (host: Host, ...rest: Rest) => T): typeof call;
  function on<Rest extends unknown[], T>(call?: (host: Host, ...rest: Rest) => T): typeof call {
    return call && ((host, ...rest) => call(at(host), ...rest));
  }
  const within = <Context extends ChangeContext>(context: Context): Context => ({ ...context, host: at(context.host) });
  const extras = store.extras.map((source): ExtraSource => {
    if (source.kind === 'whole')
      return {
        ...source,
        visited: on(source.visited),
        folders: source.folders.map((folder) => ({ ...folder, path: on(folder.path) })),
      };
    if (source.kind !== 'memory') return { ...source, path: on(source.path) };
    return { ...source, path: on(source.path), marker: on(source.marker), survey: on(source.survey) };
  });
  return {
    ...adapter,
    name,
    store: {
      ...store,
      extras,
      dataDir: on(store.dataDir),
      files: on(store.files),
      list: (...given) => on(store.list)(...given).map((session): Session => ({ ...session, agent: name })),
    },
    landing: landing && {
      ...landing,
      storedLog: on(landing.storedLog),
      land: (arrivals, context) => landing.land(arrivals, within(context)),
    },
    upkeep: upkeep && {
      ...upkeep,
      isOpen: on(upkeep.isOpen),
      isRunningIn: on(upkeep.isRunningIn),
      diagnose: on(upkeep.diagnose),
      retention: on(upkeep.retention),
      move: (move, context) => upkeep.move(move, within(context)),
      remove: (session, context) => upkeep.remove(session, within(context)),
      rename: upkeep.rename && ((session, title, context) => upkeep.rename?.(session, title, within(context)) ?? []),
      unmask: upkeep.unmask && ((edits, context) => upkeep.unmask?.(edits, within(context)) ?? []),
    },
  };
}

/** The agent and its other accounts on this machine. */
export function withAccounts(host: Host, adapter: Adapter): Adapter[] {
  const accounts = findAccounts(host, adapter).flatMap((name) => accountAdapter(adapter, name) ?? []);
  return [besideAccounts(adapter, accounts), ...accounts];
}
