import { existsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { entriesOf, isFolder } from '../../base/disk.ts';
import { BatonError, BusyError } from '../../base/errors.ts';
import { appDataHome, type Host } from '../../base/host.ts';
import { isAlive, isAnyLocked } from '../../base/processes.ts';
import { readSettings } from '../../base/settings/documents.ts';

// Where agy 1.4.0, Antigravity 2.18 and Antigravity IDE 2.5 keep things. All three have one conversation format.

export interface Product {
  name: 'antigravity' | 'antigravity-desktop';
  label: string;
  /** As conversations record it. */
  source: number;
  /** What its rows in the summaries table say about it. */
  row: { source: string; app_data_dir: string; status: string; project_id: string };
  homes(host: Host): string[];
}

export const CLI: Product = {
  name: 'antigravity',
  label: 'Antigravity CLI',
  source: 17,
  row: { source: 'antigravity-cli', app_data_dir: 'antigravity-cli', status: '', project_id: 'default-cli-project' },
  homes: cliHomes,
};

export const DESKTOP: Product = {
  name: 'antigravity-desktop',
  label: 'Antigravity desktop',
  source: 1,
  row: { source: '', app_data_dir: 'antigravity', status: 'CASCADE_RUN_STATUS_IDLE', project_id: 'outside-of-project' },
  homes: desktopHomes,
};

/** One client's data. It lists conversations in either database or both, and each is named only if it exists. */
export interface Store {
  product: Product;
  home: string;
  summaries?: string;
  /** The IDE's `state.vscdb`. */
  profile?: string;
}

/** At least one. The first is where new conversations land. */
export function storesOf(product: Product, host: Host): Store[] {
  const named = product === DESKTOP ? host.store?.stateDb : undefined;
  if (named && (!existsSync(named) || isFolder(named))) {
    throw new BatonError(`There is no file ${named}. Name the state.vscdb in a profile's User/globalStorage folder.`);
  }
  const homes = product.homes(host);
  const used = homes.filter((home) => existsSync(home));
  const stores = (used.length > 0 ? used : homes.slice(0, 1)).map((home, index): Store => {
    const profile = product === DESKTOP ? (index === 0 && named) || usualProfile(host, home) : undefined;
    return { product, home, summaries: ifThere(join(home, 'conversation_summaries.db')), profile: ifThere(profile) };
  });
  return named ? stores : stores.sort((a, b) => Number(isInitialised(b)) - Number(isInitialised(a)));
}

function ifThere(path: string | undefined): string | undefined {
  return path && existsSync(path) ? path : undefined;
}

/** A data folder that was copied with its home finds the profile in that home, never in this one. */
function usualProfile(host: Host, home: string): string | undefined {
  if (basename(dirname(home)) !== '.gemini') return undefined;
  const owner = dirname(dirname(home));
  const config = appDataHome({ ...host, home: owner, env: owner === host.home ? host.env : {} });
  const application = basename(home) === 'antigravity-ide' ? 'Antigravity IDE' : 'Antigravity';
  return join(config, application, 'User', 'globalStorage', 'state.vscdb');
}

export function isInitialised({ home, summaries, profile }: Store): boolean {
  if (summaries) return true;
  return profile !== undefined && existsSync(join(home, 'installation_id')) && isFolder(join(home, 'conversations'));
}

export function conversationPath({ home }: Store, id: string): string {
  return join(home, 'conversations', `${id}.db`);
}

export function annotationPath({ home }: Store, id: string): string {
  return join(home, 'annotations', `${id}.pbtxt`);
}

export function artifactsFolder({ home }: Store, id: string): string {
  return join(home, 'brain', id);
}

function filesIn(home: string, folder: string, ending: string): string[] {
  return entriesOf(join(home, folder)).flatMap(({ name }) => (name.endsWith(ending) ? join(home, folder, name) : []));
}

/** What shows that a client is using the store or one of these conversations. */
export function signOfLife({ home, summaries, profile }: Store, conversations: string[] = []): string | undefined {
  if (isAnyLocked([...filesIn(home, 'presence', '.lock'), ...(summaries ? [summaries] : [])])) return 'it holds a lock';
  const daemon = filesIn(home, 'daemon', '.json').find((path) => isAlive(readSettings(path)?.pid));
  if (daemon) return `the process in ${daemon} is alive`;
  const databases = [...conversations, ...(profile ? [profile] : [])];
  const sideFile = databases
    .flatMap((path) => ['-wal', '-shm', '-journal'].map((ending) => path + ending))
    .find(existsSync);
  return sideFile && `${sideFile} exists`;
}

export function requireClosed(store: Store, conversations: string[]): void {
  const sign = signOfLife(store, conversations);
  if (!sign) return;
  throw new BusyError(
    `${store.product.label} seems to be running (${sign}), so nothing was changed. Quit it and try again. ` +
      'If it crashed, start it and quit it first.',
  );
}

export function cliHomes({ store, home }: Host): string[] {
  return [store?.root ?? join(home, '.gemini', 'antigravity-cli')];
}

/** The IDE's, then that of the desktop app and of earlier IDEs. A machine may have both. */
export function desktopHomes({ store, home }: Host): string[] {
  return store?.root ? [store.root] : ['antigravity-ide', 'antigravity'].map((name) => join(home, '.gemini', name));
}
