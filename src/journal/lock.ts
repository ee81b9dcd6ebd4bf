import { closeSync, openSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { BusyError } from '../base/errors.ts';
import { type Host, stateDir } from '../base/host.ts';
import { explainFailure } from './errors.ts';
import { makeIn, PRIVATE_FILE, removeFile, tidy } from './files.ts';
import { ownedName, sweep } from './owner.ts';

const PREFIX = 'lock-';
const WAIT_MS = 15_000;
const HEARTBEAT_MS = 2000;
const SILENCE_MS = 60_000;

/** Tickets still to be removed. One that stayed would shut out everyone for as long as this process lives. */
const released = new Set<string>();

/** Runs `work` while no other baton changes this home. */
export function withLock<T>(host: Host, signal: AbortSignal | undefined, work: () => Promise<T>): Promise<T> {
  return withLockOn(stateDir(host), signal, work);
}

/** Runs `work` while no other baton holds this folder's lock. */
export async function withLockOn<T>(
  folder: string,
  signal: AbortSignal | undefined,
  work: () => Promise<T>,
): Promise<T> {
  try {
    const release = await acquire(folder, signal);
    try {
      return await work();
    } finally {
      release();
    }
  } catch (error) {
    throw explainFailure(error);
  }
}

function tidyTickets(): void {
  for (const ticket of released) {
    tidy(() => {
      removeFile(ticket);
      released.delete(ticket);
    });
  }
}

export function isLocked(host: Host): boolean {
  return sweep(stateDir(host), PREFIX, SILENCE_MS).length > 0;
}

/**
 * Each contender puts down a ticket of its own, and holds the lock if it then sees no other.
 * With one shared lock file, two processes that both found a killed holder could both take its place.
 */
async function acquire(folder: string, signal: AbortSignal | undefined): Promise<() => void> {
  const deadline = Date.now() + WAIT_MS;
  for (;;) {
    signal?.throwIfAborted();
    tidyTickets();
    const ticket = join(folder, ownedName(PREFIX));
    const removeFolders = makeIn(folder, () => closeSync(openSync(ticket, 'wx', PRIVATE_FILE)));
    const heartbeat = setInterval(() => tidy(() => utimesSync(ticket, new Date(), new Date())), HEARTBEAT_MS).unref();
    const release = (): void => {
      clearInterval(heartbeat);
      released.add(ticket);
      tidyTickets();
      removeFolders();
    };
    let held = false;
    try {
      const other = sweep(folder, PREFIX, SILENCE_MS).find(({ path }) => path !== ticket);
      held = !other;
      if (!other) return release;
      if (Date.now() > deadline) {
        throw new BusyError(
          `Another baton (process ${other.pid}) is changing this home. Try again when it has finished, ` +
            `or delete ${other.path} if none is running.`,
        );
      }
    } finally {
      if (!held) release();
    }
    await sleep(10 + Math.random() * 60);
  }
}
