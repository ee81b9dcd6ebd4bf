import { createHash } from 'node:crypto';
import { type FileHandle, open } from 'node:fs/promises';
import { BatonError } from '../base/errors.ts';
import { chooseWords, DEFAULT_CODE_WORDS, parseCode } from './code.ts';
import { directionsTo, invite } from './invite.ts';
import { type Link, RECORD_BYTES } from './link.ts';
import { type Outcome, Position, Receipt } from './messages.ts';
import { type Context, makeContext, progressMeter, type TransferOptions, WORMHOLE } from './options.ts';
import { Transit } from './transit.ts';
import { PeerError, TransferError, Wormhole } from './wormhole.ts';

/** What the stock clients say when their user turns the file down. */
const STOCK_REJECTION = 'transfer rejected';

export interface SendOptions extends TransferOptions {
  path: string;
  /** The name to offer. Stock clients save the file under it. */
  filename: string;
  code?: string;
  /** How many words a new code has. */
  codeLength?: number;
}

/** `delivered` means that every byte arrived but the receiver did not say more, as stock clients never do. */
export type SendOutcome = Outcome | 'delivered';

interface Source {
  file: FileHandle;
  name: string;
  size: number;
}

/** Throws for a bad code or address. A caller can learn that before it does the work of making the file. */
export function checkSendOptions(options: Omit<SendOptions, 'path' | 'filename'>): {
  context: Context;
  chosen: string | undefined;
  words: string;
} {
  return {
    context: makeContext(options, WORMHOLE),
    chosen: options.code === undefined ? undefined : parseCode(options.code),
    words: chooseWords(options.codeLength ?? DEFAULT_CODE_WORDS),
  };
}

/** Announces a code through `onEvent`, waits for someone to enter it, and sends them the file. */
export async function sendFile(options: SendOptions): Promise<SendOutcome> {
  const { context, chosen, words } = checkSendOptions(options);
  const file = await open(options.path);
  try {
    const source = { file, name: options.filename, size: (await file.stat()).size };
    const invitation = await invite(chosen, context);
    try {
      const { mailbox, nameplate } = invitation;
      const code = chosen ?? `${nameplate}-${words}`;
      context.emit({ event: 'code', code, ...directionsTo(invitation) });
      const wormhole = await Wormhole.establish(mailbox, code, invitation.context, context.signal);
      invitation.withdraw?.();
      return await deliver(source, wormhole, invitation.context);
    } finally {
      await invitation.mailbox.close('happy');
      await invitation.close?.();
    }
  } finally {
    await file.close();
  }
}

async function deliver(source: Source, wormhole: Wormhole, context: Context): Promise<SendOutcome> {
  const transit = new Transit('sender', wormhole, context);
  try {
    await wormhole.verify();
    await transit.advertise();
    wormhole.send({ offer: { file: { filename: source.name, filesize: source.size } } });
    await awaitAcceptance(wormhole, context);
    if (wormhole.peerIsBaton) return await deliverToBaton(source, wormhole, transit, context);
    await deliverToStock(source, transit, context);
    return 'delivered';
  } catch (error) {
    await wormhole.abandon(error);
    if (error instanceof PeerError && error.reason === STOCK_REJECTION) return 'declined';
    throw error;
  } finally {
    await transit.close();
  }
}

async function awaitAcceptance(wormhole: Wormhole, { timeouts }: Context): Promise<void> {
  const bothSending = wormhole.message('offer').then(() => {
    throw new TransferError(
      'The other side is sending too. One of you must receive, with a new code.',
      'both sides are sending',
    );
  });
  const answer = await Promise.race([wormhole.expect('answer', timeouts.decision), bothSending]);
  if (answer.file_ack !== 'ok')
    throw new BatonError('The other side did not accept the file. Start over with a new code.');
}

async function deliverToStock(source: Source, transit: Transit, context: Context): Promise<void> {
  const work = async (link: Link): Promise<void> => {
    const hash = createHash('sha256');
    await pour(source, 0, link, context, (chunk) => hash.update(chunk));
    const { sha256 } = await link.readMessage(Receipt);
    if (sha256 !== undefined && sha256 !== hash.digest('hex')) {
      throw new BatonError('What the other side received differs from what was sent. Start over with a new code.');
    }
  };
  await transit.carry(work, () => 0);
  context.emit({ event: 'transferred' });
}

async function deliverToBaton(
  source: Source,
  wormhole: Wormhole,
  transit: Transit,
  context: Context,
): Promise<SendOutcome> {
  let confirmed = 0;
  const follow = async (link: Link): Promise<void> => {
    while (confirmed < source.size) confirmed = (await link.readMessage(Position)).have;
  };
  const work = async (link: Link): Promise<void> => {
    confirmed = (await link.readMessage(Position)).have;
    await Promise.all([pour(source, confirmed, link, context), follow(link)]);
  };
  const carried = transit.carry(work, () => confirmed);
  // The receipt comes by both ways, so that losing either the connection or the mailbox at the end costs nothing.
  await Promise.race([carried, wormhole.message('received').catch(() => carried)]);
  transit.stopDialling();
  context.emit({ event: 'transferred' });

  // The connection stays open while the receiver decides. If it closes, the receiver is probably gone.
  const { decision, reply } = context.timeouts;
  const gone = carried.then((link) => link.wire.closed).catch(() => {});
  try {
    return await Promise.race([
      wormhole.expect('outcome', decision),
      gone.then(() => wormhole.expect('outcome', reply)),
    ]);
  } catch (error) {
    context.signal.throwIfAborted();
    return error instanceof PeerError ? 'failed' : 'delivered';
  }
}

async function pour(
  { file, size }: Source,
  start: number,
  link: Link,
  context: Context,
  observe?: (chunk: Buffer) => void,
): Promise<void> {
  const report = progressMeter(context, size);
  const buffer = Buffer.allocUnsafe(4 * RECORD_BYTES);
  for (let position = start; position < size; ) {
    const { bytesRead } = await file.read(buffer, 0, Math.min(buffer.length, size - position), position);
    if (bytesRead === 0) throw new BatonError('The file became shorter while it was being sent. Send it again.');
    const chunk = buffer.subarray(0, bytesRead);
    observe?.(chunk);
    await link.wire.drain(context.timeouts.reconnect);
    for (let at = 0; at < bytesRead; at += RECORD_BYTES) link.write(chunk.subarray(at, at + RECORD_BYTES));
    position += bytesRead;
    report(position);
  }
}
