import { findProject } from '../../carriers/git/project.ts';
import { openStore, type SyncStore } from '../../carriers/git/store.ts';
import { type FlowOptions, hostOf, typedFolder } from '../options.ts';

export interface SyncOptions extends FlowOptions {
  /** A folder in the checkout. By default, the current directory. */
  project?: string;
}

export async function storeFor(options: SyncOptions): Promise<SyncStore> {
  const host = hostOf(options);
  return openStore(host, await findProject(host, typedFolder(host, options.project ?? '.')), options.signal);
}
