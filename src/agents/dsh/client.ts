import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { readText } from '../../base/disk.ts';
import { BusyError } from '../../base/errors.ts';
import type { Host } from '../../base/host.ts';
import { isAnyLocked } from '../../base/processes.ts';
import { identityOf } from '../../session/stores/moving.ts';
import { environmentsOf } from '../../session/stores/working-folders.ts';
import { dataDir, type Generation, OLD_FORMAT, sessionFolders } from './layout.ts';

// What can be known of the DSH that uses a store, without starting it.

/** At each start DSH links its packages into its data folder. Returns undefined if they are not there. */
export function clientFormat(host: Host): number | undefined {
  const source = join(dataDir(host), 'profiles/node_modules/@deepseek-ai/dsh-session/lib/index.js');
  const format = /\bSESSION_FORMAT_VERSION = (\d+)/.exec(readText(source) ?? '')?.[1];
  return format === undefined ? undefined : Number(format);
}

/** The models that DSH 0.1 comes with refuse every turn of a session that holds an image. Others must be configured. */
export const takesImages = (host: Host): boolean =>
  ['settings.yaml', 'cordis.patch.yml'].some((name) =>
    /^[^#\n]*\bimage\b/m.test(readText(join(dataDir(host), name)) ?? ''),
  );

/** From format 4 on, DSH locks each session that it has loaded. */
export function isLoaded(folders: string[]): boolean {
  const locks = folders.map((folder) => join(folder, 'session.lock'));
  // A folder that is closed to us holds no session that we would change.
  return isAnyLocked(locks.filter((path) => existsSync(path)));
}

const COMMAND = /(^|bin\/)dsh( |$)|dsh\/lib\/bin\.js( |$)/;

/** DSH 0.1 takes no lock, and one process serves all projects. So while it runs on a store, it may have any log. */
export function mayHold(host: Host, logs: Generation[]): boolean {
  if (!logs.some(({ version }) => version === OLD_FORMAT)) return false;
  return environmentsOf(COMMAND, ['HOME', 'DSH_HOME']).some((env) => {
    if (!env?.HOME) return true;
    const theirs = dataDir({ ...host, store: undefined, home: env.HOME, env });
    // A path that leads nowhere from here may be relative to where DSH was started.
    return existsSync(theirs) ? identityOf(theirs) === identityOf(dataDir(host)) : Boolean(env.DSH_HOME);
  });
}

/** `changed` are the logs that are there and would not stay as they are. */
export function requireClosed(host: Host, changed: Generation[]): void {
  if (isLoaded(sessionFolders(host)) || mayHold(host, changed))
    throw new BusyError('DSH is running, so nothing was changed. Stop it and try again.');
}
