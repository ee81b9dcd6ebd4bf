import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { type Host, stateDir } from '../../base/host.ts';

// Every command loads this file, so it imports next to nothing.

/** The last failure of an unattended sync. It lasts until a sync succeeds. */
export interface SyncFailure {
  /** When it first failed in this way, in ISO 8601. */
  at: string;
  message: string;
  isShown?: boolean;
}

const failurePath = (host: Host): string => join(stateDir(host), 'sync', 'failure.json');

export function lastFailure(host: Host): SyncFailure | undefined {
  try {
    return existsSync(failurePath(host)) ? JSON.parse(readFileSync(failurePath(host), 'utf8')) : undefined;
  } catch {
    // One that is half written is written again by the next failure.
    return undefined;
  }
}

/** With no message, the sync has succeeded. */
export function noteFailure(host: Host, message: string | undefined): void {
  if (message === undefined) rmSync(failurePath(host), { force: true });
  else if (message !== lastFailure(host)?.message) write(host, { at: new Date().toISOString(), message });
}

/** The failure as a sentence, once. */
export function unshownFailure(host: Host): string | undefined {
  const failure = lastFailure(host);
  if (!failure || failure.isShown) return undefined;
  write(host, { ...failure, isShown: true });
  return failureText(failure);
}

export function failureText({ at, message }: SyncFailure): string {
  return `The automatic sync has failed since ${`${at}`.slice(0, 16).replace('T', ' ')} UTC: ${message}`;
}

function write(host: Host, failure: SyncFailure): void {
  if (existsSync(dirname(failurePath(host))))
    writeFileSync(failurePath(host), JSON.stringify(failure), { mode: 0o600 });
}
