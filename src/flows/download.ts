import { randomBytes } from 'node:crypto';
import { closeSync, openSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { UsageError } from '../base/errors.ts';
import { downloadUrl } from '../carriers/web.ts';
import type { Download } from '../transfer/index.ts';
import { hostOf } from './options.ts';
import { type TransferChoices, withProgress } from './transfer.ts';

/** A URL names its own server, so no configured one is used, and no token is sent. */
export function downloadTo(
  descriptor: number,
  url: string,
  options: TransferChoices,
  folder?: string,
): Promise<number> {
  const { signal, timeouts } = options;
  if (options.verify) throw new UsageError('--verify is for a code. A link has no other side to compare with.');
  const onEvent = withProgress('receiving', options);
  return downloadUrl(url, descriptor, { host: hostOf(options), signal, timeouts, onEvent }, folder);
}

/** As a transfer's download, with no sender to report to. On failure nothing is left in the folder. */
export async function downloadInto(folder: string, url: string, options: TransferChoices): Promise<Download> {
  const path = join(folder, `baton-${randomBytes(6).toString('hex')}.tar.zst`);
  const descriptor = openSync(path, 'wx', 0o600);
  try {
    const bytes = await downloadTo(descriptor, url, options, folder).finally(() => closeSync(descriptor));
    return { path, bytes, report: async () => {} };
  } catch (error) {
    rmSync(path, { force: true });
    throw error;
  }
}
