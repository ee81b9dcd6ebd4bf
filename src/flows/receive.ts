import { randomUUID } from 'node:crypto';
import { renameSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname } from 'node:path';
import { isWebAddress } from '../carriers/link/keys.ts';
import { type Download, type ReceiveOptions as FileOptions, type Outcome, receiveFile } from '../transfer/index.ts';
import { type LandOptions, type LandResult, land, outcomeOf } from './land/index.ts';
import { keepDownload } from './open.ts';
import { hostOf } from './options.ts';
import { outputPath } from './pack/index.ts';
import { requireNetwork } from './programs.ts';
import { type TransferChoices, transferOptions, withProgress } from './transfer.ts';

/** `code` may also be a link, or the https URL of a bundle. */
export interface DownloadOptions extends TransferChoices, Pick<FileOptions, 'code' | 'exact' | 'from'> {}

export interface ReceiveOptions extends DownloadOptions, LandOptions {
  /** Lands the download in place of `land`, for a caller that asks first. */
  landWith?(path: string): Promise<LandResult>;
  /** @internal Whether an error from `landWith` is the user's no. Then the sender is told so. */
  isDeclined?(error: unknown): boolean;
  /** Is given the download's path when any of it is left to land, as the code is spent. */
  onKept?(path: string, result?: LandResult): void;
}

/** Downloads a bundle, lands it, and tells the sender how that went. */
export async function receive(options: ReceiveOptions): Promise<LandResult> {
  const { landWith = (path) => land(path, options), isDeclined, signal } = options;
  const { path, report } = await download(options, tmpdir());
  let outcome: Outcome = 'failed';
  let result: LandResult | undefined;
  try {
    result = await landWith(path);
    outcome = options.dryRun ? 'saved' : outcomeOf(result);
    return result;
  } catch (error) {
    if (signal?.aborted || isDeclined?.(error)) outcome = 'declined';
    throw error;
  } finally {
    if (outcome === 'landed') rmSync(path, { force: true });
    else {
      const kept = keepDownload(path);
      options.onKept?.(kept, result);
    }
    await report(outcome);
  }
}

/** Downloads a bundle to `out`, a file or a folder, without opening it. A file that is already there is replaced. */
export async function receiveToFile(
  options: DownloadOptions & Pick<ReceiveOptions, 'onKept'> & { out: string },
): Promise<{ path: string; bytes: number }> {
  const place = (filename: string): string => outputPath(hostOf(options), options.out, filename);
  const { path: arrived, bytes, report } = await download(options, dirname(place(randomUUID())));
  let outcome: Outcome = 'failed';
  try {
    const path = place(basename(arrived));
    renameSync(arrived, path);
    outcome = 'saved';
    return { path, bytes };
  } finally {
    await report(outcome);
    if (outcome === 'failed') options.onKept?.(arrived);
  }
}

async function download(options: DownloadOptions, directory: string): Promise<Download> {
  await requireNetwork(hostOf(options));
  const { code, exact, from } = options;
  if (isWebAddress(code)) return (await import('./transfer.ts')).downloadInto(directory, code, options);
  const onEvent = withProgress('receiving', options);
  return receiveFile({ ...transferOptions(options), code, exact, from, directory, onEvent });
}
