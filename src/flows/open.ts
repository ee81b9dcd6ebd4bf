import { closeSync, openSync, statSync } from 'node:fs';
import { openTemporary, writeAll } from '../base/disk.ts';
import { BatonError } from '../base/errors.ts';
import type { Host } from '../base/host.ts';
import type { Controls } from '../base/progress.ts';
import { type Bundle, readBundle } from '../bundle/archive.ts';
import { decrypt, isEncrypted } from '../bundle/encryption.ts';
import { readAt, readChunks } from '../jsonl/lines.ts';
import { type FlowOptions, hostOf, typedPath } from './options.ts';
import type { Contents } from './pack/contents.ts';

export interface OpenOptions extends FlowOptions {
  /** For an encrypted file. A function is called only if it is needed. */
  passphrase?: string | (() => Promise<string>);
}

/** A bundle's path, or one that is already open. */
export type BundleSource = string | Bundle;

const GZIP_MAGIC = '1f8b';

/** Opens a bundle of baton's or of entangle's, encrypted or not. It must be closed. */
export async function openBundle(file: string, options: OpenOptions = {}): Promise<Bundle> {
  const host = hostOf(options);
  const path = typedPath(host, file);
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) throw new BatonError(`There is no file ${path}. Check the name.`);
  if (!stats.isFile()) throw new BatonError(`${path} is not a plain file, so it is not a bundle.`);
  let descriptor = openSync(path, 'r');
  try {
    if (isEncrypted(readAt(descriptor, 0, 32))) {
      const sealed = descriptor;
      const passphrase = typeof options.passphrase === 'function' ? await options.passphrase() : options.passphrase;
      if (passphrase === undefined) throw new BatonError(`${path} is encrypted. Give its passphrase.`);
      descriptor = openTemporary();
      await writeAll(descriptor, decrypt(readChunks(sealed), passphrase)).finally(() => closeSync(sealed));
    }
    if (readAt(descriptor, 0, 2).toString('hex') !== GZIP_MAGIC) return await readBundle(descriptor);
    const { openEntangleBundle } = await import('./entangle.ts');
    const bundle = await openEntangleBundle(host, descriptor, options);
    closeSync(descriptor);
    return bundle;
  } catch (error) {
    closeSync(descriptor);
    throw error;
  }
}

/** Runs `use` on the bundle, and closes it again only if it had to be opened. */
export async function withBundle<T>(
  source: BundleSource,
  options: OpenOptions,
  use: (bundle: Bundle) => Promise<T>,
): Promise<T> {
  if (typeof source !== 'string') return use(source);
  const bundle = await openBundle(source, options);
  return use(bundle).finally(() => bundle.close());
}

/** Packs contents into a temporary bundle, so that they can be inspected or landed like any other. */
export async function bundleOf(
  host: Host,
  contents: Contents,
  options: Controls & { redact?: boolean; mask?: string[] },
): Promise<Bundle> {
  const [{ Packing }, { seal }] = await Promise.all([import('./pack/packing.ts'), import('./pack/seal.ts')]);
  const packing = await Packing.read(host, contents, options);
  const descriptor = openTemporary();
  try {
    const { summary } = await seal(packing, (bytes) => writeAll(descriptor, bytes), options);
    return { ...(await readBundle(descriptor)), leftOut: summary.leftOut };
  } catch (error) {
    closeSync(descriptor);
    throw error;
  } finally {
    await packing.close();
  }
}
