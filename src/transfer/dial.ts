import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { connect, isIP, type Socket } from 'node:net';
import { WebSocket } from 'ws';
import { BatonError, errorCode, errorMessage } from '../base/errors.ts';
import { quotable } from './messages.ts';
import type { Context } from './options.ts';
import { proxyFor, tunnel } from './proxy.ts';
import { type Endpoint, hostAndPort, isLoopback, spellAddress } from './servers.ts';
import { scope, spellDuration, until, within } from './waits.ts';

/** RFC 8305, section 5. */
const NEXT_ADDRESS_DELAY_MS = 250;

const CAUSES: Record<string, string> = {
  ECONNREFUSED: 'the connection was refused',
  ECONNRESET: 'the connection was cut',
  ENOTFOUND: 'no such host',
  EAI_AGAIN: 'the name could not be looked up',
  ENETUNREACH: 'no route to it',
  EHOSTUNREACH: 'no route to it',
  ETIMEDOUT: 'no answer',
  EADDRNOTAVAIL: 'no route to it',
  EPROTO: 'it does not speak TLS on that port',
};

/** Makes one connection under the time limit for servers. A failure names the host, the port and the cause. */
export async function reach<T>(
  { url }: Endpoint,
  { timeouts }: Context,
  signal: AbortSignal,
  open: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  try {
    return await within(
      timeouts.server,
      signal,
      () => new Error(`no answer in ${spellDuration(timeouts.server)}`),
      open,
    );
  } catch (error) {
    signal.throwIfAborted();
    throw new BatonError(`Cannot reach ${spellAddress(url)}: ${causeOf(error)}.`);
  }
}

export function causeOf(error: unknown): string {
  return CAUSES[errorCode(error) ?? ''] ?? quotable(errorMessage(error));
}

export async function dialTcp({ url, nearby }: Endpoint, { env }: Context, signal: AbortSignal): Promise<Socket> {
  const proxy = nearby ? undefined : proxyFor(url, env);
  if (!proxy) return dialDirect(url, signal);
  try {
    const plain = await dialDirect(proxy, signal);
    const socket = proxy.protocol === 'https:' ? await startTls(plain, proxy, signal) : plain;
    return await prepare(socket, tunnel(socket, proxy, url), signal);
  } catch (error) {
    // A proxy on another machine cannot reach this one's loopback, and few people list it in NO_PROXY.
    if (isLoopback(url)) return dialDirect(url, signal);
    throw new Error(`the proxy at ${spellAddress(proxy)} failed (${causeOf(error)})`);
  }
}

/** Node's own choice of address drops each attempt when it starts the next, even a slow one that would have worked. */
async function dialDirect(url: URL, parent: AbortSignal): Promise<Socket> {
  const { host, port } = hostAndPort(url);
  const addresses = await until(addressesOf(host), parent);
  const { signal, abort } = scope(parent);
  const attempts: Promise<Socket>[] = [];
  for (const address of addresses) {
    if (signal.aborted) break;
    const socket = connect({ host: address, port, noDelay: true });
    const attempt = prepare(socket, once(socket, 'connect'), signal).then(() => {
      if (signal.aborted) socket.destroy();
      signal.throwIfAborted();
      abort();
      return socket;
    });
    attempts.push(attempt);
    await within(NEXT_ADDRESS_DELAY_MS, undefined, Error, () => attempt).catch(() => {});
  }
  return Promise.any(attempts).catch(({ errors }: AggregateError) => {
    parent.throwIfAborted();
    if (new Set(errors.map(causeOf)).size === 1) throw errors[0];
    throw new Error(errors.map((error, index) => `${causeOf(error)} (${addresses[index]})`).join('; '));
  });
}

/** The two families take turns, starting with the one that the system prefers. */
async function addressesOf(host: string): Promise<string[]> {
  const found = await lookup(host, { all: true });
  const preferred = found.filter(({ family }) => family === found[0].family);
  const others = found.filter(({ family }) => family !== found[0].family);
  return found.flatMap((_, index) => [preferred[index]?.address ?? [], others[index]?.address ?? []].flat());
}

/** A connection to a web server, with TLS if its scheme asks for that. */
export async function dialWeb(endpoint: Endpoint, context: Context, signal: AbortSignal): Promise<Socket> {
  const plain = await dialTcp(endpoint, context, signal);
  return /^(wss|https):$/.test(endpoint.url.protocol) ? startTls(plain, endpoint.url, signal) : plain;
}

async function startTls(plain: Socket, url: URL, signal: AbortSignal): Promise<Socket> {
  const tls = await import('node:tls');
  const { host } = hostAndPort(url);
  const socket = tls.connect({ socket: plain, host, servername: isIP(host) ? undefined : host });
  return prepare(socket, once(socket, 'secureConnect'), signal);
}

/** The socket once `step` has finished. If it fails or is aborted, the socket is closed. */
async function prepare(socket: Socket, step: Promise<unknown>, signal: AbortSignal): Promise<Socket> {
  // Whoever takes the socket next learns of a failure from its closing.
  socket.on('error', () => {});
  try {
    await until(step, signal);
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

/** The WebSocket comes paused, so that no message is missed before its listeners are on. */
export async function dialWebSocket(
  endpoint: Endpoint,
  context: Context,
  signal: AbortSignal,
  options: WebSocket.ClientOptions,
): Promise<WebSocket> {
  const { url, token } = endpoint;
  const socket = await dialWeb(endpoint, context, signal);
  const webSocket = new WebSocket(url, {
    ...options,
    createConnection: () => socket,
    headers: token ? { authorization: `Bearer ${token}` } : {},
    perMessageDeflate: false,
  });
  const opened = new Promise<void>((resolve, reject) => {
    webSocket.on('error', reject);
    webSocket.on('unexpected-response', (_, { statusCode }) => reject(new Error(explainStatus(statusCode, token))));
    webSocket.on('open', () => resolve(webSocket.pause()));
  });
  await prepare(socket, opened, signal);
  return webSocket;
}

export function explainStatus(status: number | undefined, token: string | undefined): string {
  if (status !== 401) return `it answered with HTTP ${status}`;
  return token
    ? 'it refused the access token'
    : 'it needs an access token, as BATON_RELAY_TOKEN or as ?token=... in its URL';
}
