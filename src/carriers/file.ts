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
  return openDescriptor(host, openSync(path, 'r'), path, options);
}

/** The same, for bytes that `fill` writes into a temporary file. `name` says where they come from. */
export async function openArriving(
  host: Host,
  name: string,
  fill: (descriptor: number) => Promise<number>,
  options: FileOptions,
): Promise<Source> {
  const descriptor = openTemporary();
  try {
    if ((await fill(descriptor)) === 0) throw new BatonError(`${name} is empty, so it is not a bundle.`);
  } catch (error) {
    closeSync(descriptor);
    throw error;
  }
  return openDescriptor(host, descriptor, name, options);
}

async function openDescriptor(host: Host, given: number, name: string, options: FileOptions): Promise<Source> {
  let descriptor = given;
  try {
    if (isEncrypted(readAt(descriptor, 0, 32))) {
      const sealed = descriptor;
      const passphrase = typeof options.passphrase === 'function' ? await options.passphrase() : options.passphrase;
      if (passphrase === undefined) throw new BatonError(`${name} is encrypted. Give its passphrase.`);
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
