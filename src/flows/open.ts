import { renameSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { realPath, writeAll } from '../base/disk.ts';
import { typedPath } from '../base/host.ts';
import { type FileOptions, openArriving, openFile } from '../carriers/file.ts';
import { isWebAddress } from '../carriers/link/keys.ts';
import type { Source } from '../carriers/source.ts';
import { type FlowOptions, hostOf } from './options.ts';

export interface OpenOptions extends FlowOptions, FileOptions {}

/** A bundle's path or URL, its bytes as a stream, or a source that is already open. */
export type BundleSource = string | AsyncIterable<Uint8Array> | Source;

/** Runs `use` on the source, and closes it again only if it had to be opened. */
export async function withSource<T>(
  given: BundleSource,
  options: OpenOptions,
  use: (source: Source) => Promise<T>,
): Promise<T> {
  if (typeof given !== 'string' && 'manifest' in given) return use(given);
  const source = await open(given, options);
  return use(source).finally(source.close);
}

async function open(given: string | AsyncIterable<Uint8Array>, options: OpenOptions): Promise<Source> {
  const host = hostOf(options);
  if (typeof given !== 'string') return openArriving(host, 'The input', (file) => writeAll(file, given), options);
  if (!isWebAddress(given)) return openFile(host, typedPath(host, given), options);
  const { downloadTo } = await import('./transfer.ts');
  return openArriving(host, 'The download', (file) => downloadTo(file, given, options), options);
}

/** Sets a download apart from the bundles that a person has saved. */
const KEPT = 'kept-';

/** Marks a download in the temporary folder as waiting for an import. Returns its new path. */
export function keepDownload(path: string): string {
  const kept = join(dirname(path), KEPT + basename(path));
  renameSync(path, kept);
  return kept;
}

/** Removes the file if `keepDownload` left it there, since it may hold unmasked secrets. Returns whether it did. */
export function removeKeptDownload(path: string): boolean {
  const isKept = basename(path).startsWith(`${KEPT}baton-`) && realPath(dirname(path)) === realPath(tmpdir());
  if (isKept) rmSync(path, { force: true });
  return isKept;
}
