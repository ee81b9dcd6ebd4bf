import { setTimeout as sleep } from 'node:timers/promises';
import { realPath } from '../../base/disk.ts';
import { BatonError, errorMessage, UsageError } from '../../base/errors.ts';
import { oneLine } from '../../base/text.ts';
import { projectStore } from '../../flows/sync/open.ts';
import type { SyncPushOptions, SyncPushResult } from '../../flows/sync/push.ts';
import { type SyncResult, type SyncRunOptions, sync, syncsMachine } from '../../flows/sync/run.ts';
import type { Ui } from '../ui.ts';
import { autoLines, roundLines } from './sync-report.ts';

const WATCH_SECONDS = 60;

/** A bare `baton sync`. A project's sync store is read by others, so there it shows each plan and asks. */
export async function syncOnce(options: SyncRunOptions, ui: Ui): Promise<number> {
  const steps: SyncRunOptions['steps'] = {
    lander: async (source, landing) => (await import('./landing.ts')).planAndLand(source, landing, ui),
    push: (pushing) => reviewAndPush(pushing, ui),
  };
  if (options.unattended) await requireConsent(options, ui);
  const result = await sync({ ...options, steps: options.unattended ? undefined : steps });
  report(result, options, ui);
  return result.offline && !options.unattended ? 1 : 0;
}

/** Syncs until it is told to stop, and prints only news. A failure is printed once, and ends nothing. */
export async function watch(options: SyncRunOptions, seconds: number = WATCH_SECONDS, ui: Ui): Promise<void> {
  if (!(seconds >= 1 && seconds <= 86_400)) throw new UsageError('--every takes a number of seconds, from 1 to 86400.');
  await requireConsent(options, ui);
  ui.status(`Syncing every ${seconds} s. Ctrl-C stops it.`);
  let said = '';
  while (!ui.signal.aborted) {
    try {
      const result = await sync({ ...options, onProgress: undefined, unattended: true });
      const standing = JSON.stringify([result.offline, result.notes, result.waiting]);
      if (result.received.length + result.sent.length > 0 || standing !== said) report(result, options, ui);
      said = standing;
    } catch (error) {
      if (!ui.signal.aborted && said !== errorMessage(error)) ui.warn(errorMessage(error));
      said = errorMessage(error);
    }
    await sleep(seconds * 1000, undefined, { signal: ui.signal }).catch(() => {});
  }
}

async function requireConsent(options: SyncRunOptions, ui: Ui): Promise<void> {
  if (syncsMachine(options)) return;
  await projectStore(options);
  if (!ui.yes)
    throw new UsageError("That would push to the project's sync store with no preview. Add --yes to allow it.");
}

function report(result: SyncResult, { dryRun = false }: SyncRunOptions, ui: Ui): void {
  ui.warn(...[result.offline ?? [], result.notes].flat().map(oneLine));
  ui.result({ ...result, dryRun }, roundLines(result, dryRun, ui.host));
}

/** Previews a push to a project's sync store, asks, and makes it. */
export async function reviewAndPush(options: SyncPushOptions, ui: Ui): Promise<SyncPushResult> {
  const { preparePush } = await import('../../flows/sync/push.ts');
  const { previewLines, reviewBundle } = await import('./preview.ts');
  const prepared = await preparePush(options);
  try {
    const { preview, result, unsent } = prepared;
    if (!preview) ui.warn(...result.notes.map(oneLine));
    if (unsent) ui.show([`${result.remote} lacks earlier pushes that are stored here, so they are sent too.`]);
    if (options.dryRun) {
      ui.show(preview ? previewLines(preview.summary) : ['Nothing is new.']);
      return result;
    }
    if (preview) await reviewBundle(preview, ui, result.remote ? `Push to ${result.remote}` : 'Store on this machine');
    else if (unsent) await ui.confirm('Send them?');
    return await prepared.commit();
  } catch (error) {
    if (!ui.signal.aborted || !prepared.isStored) throw error;
    throw new BatonError(`Interrupted. ${(await import('../../carriers/git/exchange.ts')).PUSH_IS_KEPT}`);
  } finally {
    await prepared.close();
  }
}

export async function auto(typed: string, ui: Ui): Promise<void> {
  const word = typed.trim().toLowerCase();
  if (!['on', 'off', 'status'].includes(word))
    throw new UsageError(`"sync auto" takes on, off or status, not "${typed}".`);
  const { autoStatus, requireMachineStore, turnAutoOff, turnAutoOn } = await import('../../flows/sync/auto.ts');
  let status = autoStatus(ui.host);
  if (word === 'on') {
    requireMachineStore(ui.host);
    ui.show([
      `${status.scheduler} will run "baton sync" every ${status.everyMinutes} minutes. This writes:`,
      ...status.files.map((path) => `  ${path}`),
    ]);
    await ui.confirm('Turn it on?');
    status = turnAutoOn(ui.host, realPath(process.argv[1]));
  } else if (word === 'off') {
    status = turnAutoOff(ui.host);
  }
  ui.result(status, autoLines(status));
}
