import { type FileOptions, openFile } from '../carriers/file.ts';
import type { Source } from '../carriers/source.ts';
import { type FlowOptions, hostOf, typedPath } from './options.ts';

export interface OpenOptions extends FlowOptions, FileOptions {}

/** A bundle's path, or a source that is already open. */
export type BundleSource = string | Source;

/** Runs `use` on the source, and closes it again only if it had to be opened. */
export async function withSource<T>(
  given: BundleSource,
  options: OpenOptions,
  use: (source: Source) => Promise<T>,
): Promise<T> {
  if (typeof given !== 'string') return use(given);
  const host = hostOf(options);
  const source = await openFile(host, typedPath(host, given), options);
  return use(source).finally(source.close);
}
