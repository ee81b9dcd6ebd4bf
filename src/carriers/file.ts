import { closeSync, openSync, statSync } from 'node:fs';
import { openTemporary, writeAll } from '../base/disk.ts';
import { BatonError } from '../base/errors.ts';
import type { Host } from '../base/host.ts';
import type { Controls } from '../base/progress.ts';
import { readBundle } from '../bundle/archive.ts';
import { decrypt, isEncrypted } from '../bundle/encryption.ts';
import { readAt, readChunks } from '../jsonl/lines.ts';
import { type Source, sourceOfBundle } from './source.ts';

export interface FileOptions extends Controls {
  /** For an encrypted file. A function is called only if it is needed. */
  passphrase?: string | (() => Promise<string>);
}

const GZIP_MAGIC = '1f8b';

/** Opens a bundle of baton's or of entangle's, encrypted or not. */
export async function openFile(host: Host, path: string, options: FileOptions): Promise<Source> {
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
    if (readAt(descriptor, 0, 2).toString('hex') !== GZIP_MAGIC) return sourceOfBundle(await readBundle(descriptor));
    const { openEntangleBundle } = await import('./entangle.ts');
    const source = await openEntangleBundle(host, descriptor, options);
    closeSync(descriptor);
    return source;
  } catch (error) {
    closeSync(descriptor);
    throw error;
  }
}
