import { connect } from 'node:net';
import type { Duplex } from 'node:stream';
import { errorMessage } from '../src/base/errors.ts';
import { Refusal } from './limits.ts';

export interface Endpoint {
  readonly host: string;
  readonly port: number;
}

/** Finds out, in the end, about a peer that vanished without closing. */
export const SOCKET_OPTIONS = { noDelay: true, keepAlive: true, keepAliveInitialDelay: 60_000 } as const;

/** The longest request line has 104 bytes. */
const MAX_LINE_BYTES = 128;
const DIAL_TIMEOUT_MS = 3000;

/** The first line, or undefined if the stream closes first. Leaves the stream paused, with any later bytes unread. */
export function readLine(stream: Duplex): Promise<string | undefined> {
  return new Promise((resolve, reject) => {
    let seen = Buffer.alloc(0);
    const onData = (chunk: Buffer): void => {
      seen = Buffer.concat([seen, chunk]);
      const end = seen.subarray(0, MAX_LINE_BYTES).indexOf('\n');
      if (end < 0 && seen.length < MAX_LINE_BYTES) return;
      stream.pause().off('data', onData).off('close', onClose);
      stream.unshift(seen.subarray(end + 1));
      if (end < 0) reject(new Refusal('malformed', 'bad handshake'));
      else resolve(seen.toString('latin1', 0, end));
    };
    const onClose = (): void => resolve(undefined);
    stream.on('data', onData).on('close', onClose);
  });
}

/** A byte stream to the connection that waits at a replica under `ticket`, or undefined if that has gone. */
export async function dialReplica(replica: Endpoint, ticket: string): Promise<Duplex | undefined> {
  const socket = connect({ ...replica, ...SOCKET_OPTIONS });
  let failure: unknown;
  socket.on('error', (error) => {
    failure = error;
  });
  const timer = setTimeout(() => socket.destroy(new Error('no answer')), DIAL_TIMEOUT_MS);
  socket.write(`${ticket}\n`);
  const answer = await readLine(socket).catch(() => undefined);
  clearTimeout(timer);
  if (answer === 'ok') return socket;
  socket.destroy();
  if (!failure) return undefined;
  const cause = errorMessage(failure);
  throw new Error(
    `cannot reach the replica at ${replica.host}:${replica.port} (${cause}); if it is up, check its --replica-host`,
  );
}
