import { createHash, randomBytes } from 'node:crypto';
import { type FileHandle, open, rm } from 'node:fs/promises';
import { join as joinPath } from 'node:path';
import { freeBytes } from '../base/disk.ts';
import { BatonError, errorCode, UsageError } from '../base/errors.ts';
import { MIB } from '../base/limits.ts';
import { formatBytes } from '../base/text.ts';
import { parseCode, suggestCode } from './code.ts';
import { join, joinOnAny } from './join.ts';
import type { Link } from './link.ts';
import type { Outcome } from './messages.ts';
import { type Context, ENTANGLE, makeContext, progressMeter, type TransferOptions, WORMHOLE } from './options.ts';
import { Transit } from './transit.ts';
import { loadCrypto, TransferError, type Wormhole } from './wormhole.ts';

const NO_ROOM = 'not enough free disk space';

export interface ReceiveOptions extends TransferOptions {
  code: string;
  /** Takes the code letter for letter, with no tidying and no check for typing slips. */
  exact?: boolean;
  /** An existing folder, in which the download gets a name of our own and mode 0600. */
  directory: string;
  /** The sending program, where it is not baton or a stock wormhole client. */
  from?: 'entangle';
}

export interface Download {
  /** The complete file. It is the caller's to move or remove. */
  path: string;
  bytes: number;
  /** Tells the sender what became of the file, and hangs up. Call it once, whatever happens. */
  report(outcome: Outcome): Promise<void>;
}

/** Downloads the file behind a code. On failure nothing is left in the folder. */
export async function receiveFile(options: ReceiveOptions): Promise<Download> {
  const context = makeContext(options, options.from ? ENTANGLE : WORMHOLE);
  const code = checkedCode(options);
  if (options.from && context.network.kind === 'local') {
    throw new UsageError('entangle does not send on the local network. Leave out --local.');
  }
  // A folder that cannot be written to is found out before the code is spent.
  const path = joinPath(
    options.directory,
    `baton-${randomBytes(6).toString('hex')}.${options.from ? 'tgz' : 'tar.zst'}`,
  );
  const file = await open(path, 'wx', 0o600);
  try {
    const joining = options.from ? joinOnAny(code, context) : join(code, context);
    // A failure to load comes up again where the libraries are used.
    loadCrypto().catch(() => {});
    return { path, ...(await accept(file, options.directory, await joining, context)) };
  } catch (error) {
    await file.close();
    await rm(path, { force: true });
    throw error;
  }
}

function checkedCode({ code: typed, exact }: ReceiveOptions): string {
  const code = parseCode(typed, exact);
  const meant = exact ? undefined : suggestCode(code);
  if (!meant) return code;
  throw new BatonError(
    `That code seems to have a typo. Did you mean ${meant}? It has not been used, so you can try again. ` +
      'If it is right as it is, add --exact.',
  );
}

async function accept(
  file: FileHandle,
  directory: string,
  wormhole: Wormhole,
  context: Context,
): Promise<Omit<Download, 'path'>> {
  const transit = new Transit('receiver', wormhole, context);
  let hungUp: Promise<unknown> | undefined;
  const hangUp = (): Promise<unknown> => (hungUp ??= Promise.all([wormhole.mailbox.close('happy'), transit.close()]));
  try {
    await wormhole.verify();
    const bytes = await awaitOffer(directory, wormhole, context);
    await transit.advertise();
    wormhole.send({ answer: { file_ack: 'ok' } });
    await download(file, bytes, wormhole, transit, context);
    context.emit({ event: 'transferred' });
    if (wormhole.peerIsBaton) wormhole.send({ received: true });
    else await hangUp();
    const report = async (outcome: Outcome): Promise<void> => {
      if (!hungUp) wormhole.send({ outcome });
      await hangUp();
    };
    return { bytes, report };
  } catch (caught) {
    const error = errorCode(caught) === 'ENOSPC' ? noRoom(`The disk that holds ${directory} is full.`) : caught;
    await wormhole.abandon(error);
    await transit.close();
    throw error;
  }
}

/** The size of the offered file. Its name is never used. */
async function awaitOffer(directory: string, wormhole: Wormhole, { timeouts }: Context): Promise<number> {
  const { file } = await wormhole.expect('offer', timeouts.decision);
  if (!file) {
    const message = 'The sender offered text or a folder, not a file. Ask for a bundle, or use the wormhole program.';
    throw new TransferError(message, 'baton receives only a single file');
  }
  const free = freeBytes(directory);
  if (file.filesize > free) {
    throw noRoom(`The file takes ${formatBytes(file.filesize)}, but ${directory} has ${formatBytes(free)} free.`);
  }
  return file.filesize;
}

function noRoom(cause: string): TransferError {
  return new TransferError(`${cause} Free some space, then ask for a new code.`, NO_ROOM);
}

/** Fills and closes the file, then gives the sender its receipt. */
async function download(
  file: FileHandle,
  size: number,
  wormhole: Wormhole,
  transit: Transit,
  context: Context,
): Promise<void> {
  // Between batons the records' own authentication and the offered size already settle every byte.
  const hash = wormhole.peerIsBaton ? undefined : createHash('sha256');
  const writer = new DownloadWriter(file);
  const report = progressMeter(context, size);
  let have = 0;
  const work = async (link: Link): Promise<void> => {
    if (wormhole.peerIsBaton) keepTelling(link, () => ({ have }), context.timeouts.stall / 4);
    while (have < size) {
      for (const part of await link.read()) {
        have += part.length;
        hash?.update(part);
        writer.add(part);
      }
      if (have > size) throw new BatonError('The sender sent more than it offered. Nothing was kept.');
      await writer.keepUp();
      report(have);
    }
  };
  const link = await transit.carry(work, () => have);
  transit.stopDialling();
  await writer.close();
  link.writeMessage(hash ? { ack: 'ok', sha256: hash.digest('hex') } : { have });
}

/** Sends a message now and then at every interval, for as long as the connection lasts. */
function keepTelling(link: Link, message: () => object, interval: number): void {
  const tell = (): void => link.writeMessage(message());
  const timer = setInterval(tell, interval);
  link.wire.closed.then(() => clearInterval(timer));
  tell();
}

/** Writes to disk while more comes in from the network. */
class DownloadWriter {
  readonly #file: FileHandle;
  #chunks: Uint8Array[] = [];
  #bytes = 0;
  #writing: Promise<void> = Promise.resolve();

  constructor(file: FileHandle) {
    this.#file = file;
  }

  add(part: Uint8Array): void {
    this.#chunks.push(part);
    this.#bytes += part.length;
  }

  async keepUp(): Promise<void> {
    if (this.#bytes >= MIB) await this.#flush();
  }

  async close(): Promise<void> {
    await this.#flush();
    await this.#writing;
    await this.#file.close();
  }

  async #flush(): Promise<void> {
    await this.#writing;
    const bytes = this.#bytes;
    this.#bytes = 0;
    this.#writing = this.#file.writev(this.#chunks.splice(0)).then(({ bytesWritten }) => {
      // A write that fills the disk part of the way through reports a short count, not an error.
      if (bytesWritten < bytes) throw Object.assign(new Error(NO_ROOM), { code: 'ENOSPC' });
    });
    this.#writing.catch(() => {});
  }
}
