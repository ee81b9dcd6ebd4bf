import { randomUUID } from 'node:crypto';
import { closeSync, existsSync, openSync, renameSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { isFolder, writeAll, writeAllDurably } from '../../base/disk.ts';
import { BatonError, UsageError } from '../../base/errors.ts';
import { type Host, typedPath } from '../../base/host.ts';
import type { Contents } from '../../carriers/contents.ts';
import { rememberLeftBehind } from '../handing-over.ts';
import { type MaskOptions, maskTexts } from '../masking.ts';
import { type FlowOptions, hostOf } from '../options.ts';
import { type ContentOptions, gatherContents } from './contents.ts';
import { readBack, sessionLosses } from './farewell.ts';
import { Packing, type Revision } from './packing.ts';
import { type Sealing, seal } from './seal.ts';
import { type PackSummary, StuckSecretError, UNMASKABLE } from './summary.ts';

export interface PackOptions extends ContentOptions, MaskOptions, FlowOptions {
  /** The file to write, or a folder to write it in. */
  out?: string;
  /** Encrypts the file, in the age format. */
  passphrase?: string;
}

export interface Reviewable extends Sealing {
  /** Packs again, leaving the values with the numbers in `keep` unmasked and masking the texts in `mask`. */
  revise(revision: Revision): Promise<void>;
}

/** A finished bundle in a private temporary file, which can still be revised or thrown away. It must be closed. */
export interface PreparedBundle extends Reviewable {
  path: string;
  /** A good name for it. */
  filename: string;
  /** Where `save` puts it. */
  out: string;
  /** Throws unless the file opens, and all in it matches its hashes. */
  readBack(): Promise<void>;
  save(): void;
  close(): Promise<void>;
}

/** Packs sessions, or with `all` the whole machine, into a file. A file that is already there is replaced. */
export async function pack(options: PackOptions): Promise<PackSummary & { path: string }> {
  const bundle = await prepareBundle({ ...options, out: options.out ?? '.' });
  try {
    if (options.all) await bundle.readBack();
    bundle.save();
    return { path: bundle.out, ...bundle.summary };
  } finally {
    await bundle.close();
  }
}

/** Without `out` the bundle lies in the temporary folder, as one that is only to be sent does. */
export async function prepareBundle(options: PackOptions): Promise<PreparedBundle> {
  const host = hostOf(options);
  const contents = await gatherContents(host, options);
  const filename = filenameFor(contents, options.passphrase !== undefined);
  const out = outputPath(host, options.out ?? tmpdir(), filename);
  const path = join(dirname(out), `.baton-${randomUUID()}.tmp`);
  const packing = await Packing.read(host, contents, options);

  async function write(plain: AsyncIterable<Uint8Array>): Promise<number> {
    const { passphrase } = options;
    const bytes =
      passphrase === undefined ? plain : (await import('../../bundle/encryption.ts')).encrypt(plain, passphrase);
    const descriptor = openSync(path, 'w', 0o600);
    try {
      // The machine that it was made on may be wiped next.
      const mustLast = contents.kind === 'export' && options.out !== undefined;
      return await (mustLast ? writeAllDurably : writeAll)(descriptor, bytes);
    } finally {
      closeSync(descriptor);
    }
  }

  async function sealed(): Promise<Sealing> {
    try {
      const sealing = await seal(packing, write, options, contents.work);
      const { summary } = sealing;
      if (contents.staysBehind)
        summary.staysBehind = maskTexts(host, [...contents.staysBehind, ...sessionLosses(packing, summary)]);
      return sealing;
    } catch (error) {
      // One session must not cost someone all the others.
      if (error instanceof StuckSecretError && packing.leaveOut(error.files, `it holds ${UNMASKABLE}`)) return sealed();
      throw error;
    }
  }

  async function close(): Promise<void> {
    rmSync(path, { force: true });
    await packing.close();
  }

  try {
    const bundle: PreparedBundle = {
      ...(await sealed()),
      path,
      filename,
      out,
      async revise(revision) {
        packing.revise(revision);
        Object.assign(bundle, await sealed());
      },
      // Reading starts threads of its own.
      readBack: () => packing.pool.close().then(() => readBack(host, path, options)),
      save: () => renameSync(path, out),
      close,
    };
    for (const { session, handing = [] } of contents.sessions)
      if (handing.length > 0) rememberLeftBehind(host, session.agent, session.id, handing);
    return bundle;
  } catch (error) {
    await close();
    throw error;
  }
}

function filenameFor({ kind, sessions }: Contents, isEncrypted: boolean): string {
  const time = new Date().toISOString().slice(0, 19).replace(/[-:]/g, '').replace('T', '-');
  const [first] = sessions;
  const stem =
    kind === 'export'
      ? `export-${time}`
      : sessions.length > 1
        ? `sessions-${time}`
        : `${first.session.agent}-${first.session.id.replace(/[^\w-]/g, '').slice(0, 13)}`;
  return `baton-${stem}.tar.zst${isEncrypted ? '.age' : ''}`;
}

/** Where a file named by a flag such as `--out` goes. */
export function outputPath(host: Host, typed: string, filename: string, flag = '--out'): string {
  if (typed === '-')
    throw new UsageError(`${flag} takes the name of a file here. Only "baton share" writes to a pipe.`);
  const path = typedPath(host, typed);
  const out = isFolder(path) || /[\\/]$/.test(typed) ? join(path, filename) : path;
  if (!isFolder(dirname(out)))
    throw new BatonError(`The folder ${dirname(out)} does not exist. Make it, or choose another ${flag}.`);
  if (existsSync(out) && !statSync(out).isFile())
    throw new BatonError(`${out} is not a plain file. Choose another ${flag}.`);
  return out;
}
