import { createServer, type IncomingMessage, type Server, type ServerResponse, STATUS_CODES } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { createWebSocketStream, type WebSocket, WebSocketServer } from 'ws';
import { errorMessage, UsageError } from '../src/base/errors.ts';
import type { Context } from './context.ts';
import { Refusal } from './limits.ts';
import type { Links } from './links/index.ts';
import { MailboxClient } from './mailbox.ts';
import { SOCKET_OPTIONS } from './replica-connection.ts';
import type { Transit } from './transit.ts';

/** PEM text. */
export interface Certificate {
  cert: string | Buffer;
  key: string | Buffer;
}

const HANDSHAKE_MS = 10_000;
const SEGMENT_MS = 900_000;
const TEXT = 'text/plain; charset=utf-8';
/** Pings are not answered while this much is unsent, or a client that never reads could pile up pongs. */
const MAX_BACKLOG_FOR_PONG = 64 * 1024;

/** The one HTTP port: mailbox, WebSocket transit, links, health and metrics. */
export function createWebServer(
  context: Context,
  transit: Transit,
  welcome: () => object,
  { tls, links }: { tls?: Certificate; links?: Links },
): Server {
  const { gate, limits, monitor } = context;
  const common = { noServer: true, clientTracking: false, autoPong: false };
  const mailboxes = new WebSocketServer({ ...common, maxPayload: limits.maxMessageBytes });
  const transits = new WebSocketServer({ ...common, maxPayload: limits.maxTransitMessageBytes });
  const server = createBareServer(tls);
  // A segment of an upload takes long on a slow network. The headers must still come at once.
  if (links) server.requestTimeout = SEGMENT_MS;

  server.on('request', (request, response) => {
    respond(context, links, request, response).catch((error) => {
      monitor.turnedAway(error, gate.addressOf(request.socket, request));
      if (response.headersSent) return void response.destroy();
      // A client reads the answer only once it has sent its body.
      request.resume();
      const { status, message } = asRefusal(error);
      reply(response, status, `${message}\n`);
    });
  });

  server.on('upgrade', (request, socket: Socket, head) => {
    const address = gate.addressOf(socket, request);
    const { path, query } = targetOf(request);
    const isMailbox = path === '/v1';
    try {
      gate.charge(address);
      gate.checkToken(request, query);
      // Transit stays open while stopping, for the handovers that are allowed to finish.
      if (isMailbox) checkRunning(context);
      gate.admit(socket, address);
    } catch (error) {
      monitor.turnedAway(error, address);
      return refuseUpgrade(socket, asRefusal(error));
    }
    (isMailbox ? mailboxes : transits).handleUpgrade(request, socket, head, (ws) => {
      ws.on('ping', pong);
      if (isMailbox) new MailboxClient(context, ws, socket, address, welcome());
      else transit.accept(streamOf(ws), address, { ping: () => ws.ping() });
    });
  });
  return server;
}

function createBareServer(tls: Certificate | undefined): Server {
  const options = {
    ...SOCKET_OPTIONS,
    headersTimeout: HANDSHAKE_MS,
    requestTimeout: HANDSHAKE_MS,
    connectionsCheckingInterval: HANDSHAKE_MS / 2,
  };
  if (!tls) return createServer(options);
  try {
    // Node would start with an empty one, and then fail every handshake.
    if (tls.cert.length === 0 || tls.key.length === 0) throw new Error('one is empty');
    return createSecureServer({ ...options, ...tls, handshakeTimeout: HANDSHAKE_MS });
  } catch (error) {
    throw new UsageError(
      `Cannot use the TLS certificate and key (${errorMessage(error)}). Give a matching pair in PEM.`,
    );
  }
}

async function respond(
  context: Context,
  links: Links | undefined,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const { gate, clients, rendezvous, monitor } = context;
  const { path, query } = targetOf(request);
  if (path === '/healthz') {
    const trouble = troubleOf(context);
    return reply(response, trouble ? 503 : 200, `${trouble ?? 'ok'}\n`);
  }
  gate.charge(gate.addressOf(request.socket, request));
  if (path === '/metrics') {
    gate.checkToken(request, query);
    const { type, text } = await monitor.metrics({
      mailboxes: await rendezvous.countMailboxes().catch(() => Number.NaN),
      mailboxConnections: clients.count('mailbox'),
      transitConnections: clients.count('transit'),
    });
    return reply(response, 200, text, type);
  }
  if (/^\/l(\/|$)/i.test(path)) {
    if (!links) return reply(response, 404, 'this relay does not store links\n');
    if (context.stopping) throw new Refusal('unavailable', 'the relay is stopping', 503);
    return links.serve(request, response, path, query);
  }
  if (path === '/v1' || path === '/transit') {
    return reply(response, 426, 'This path needs a WebSocket. A proxy in between must pass the Upgrade header on.\n');
  }
  reply(response, path === '/' ? 200 : 404, 'This is a baton relay. Its mailbox is a WebSocket at /v1.\n');
}

function troubleOf({ stopping, backend }: Context): string | undefined {
  if (stopping) return 'the relay is stopping';
  return backend.healthy() ? undefined : 'the relay cannot reach Redis';
}

/** Answering 503 makes a load balancer try the next replica. */
function checkRunning(context: Context): void {
  const trouble = troubleOf(context);
  if (trouble) throw new Refusal('unavailable', trouble, 503);
}

function targetOf({ url = '' }: IncomingMessage): { path: string; query: string } {
  const [path = '', ...query] = url.split('?');
  return { path: `/${path.split('/').filter(Boolean).join('/')}`, query: query.join('?') };
}

function asRefusal(error: unknown): Refusal {
  return error instanceof Refusal ? error : new Refusal('fault', 'the relay failed; see its log', 500);
}

function reply(response: ServerResponse, status: number, text: string, type = TEXT): void {
  response.writeHead(status, { 'Content-Type': type, 'Cache-Control': 'no-store' }).end(text);
}

function refuseUpgrade(socket: Socket, { status, message }: Refusal): void {
  const head = [`HTTP/1.1 ${status} ${STATUS_CODES[status]}`, 'Connection: close', `Content-Type: ${TEXT}`];
  if (status === 401) head.push('WWW-Authenticate: Bearer');
  socket.on('error', () => {});
  socket.end(`${head.join('\r\n')}\r\n\r\n${message}\n`, () => socket.destroy());
}

function streamOf(ws: WebSocket): Duplex {
  const stream = createWebSocketStream(ws);
  // It ends when the WebSocket has closed. After a reset it would then never finish, and so never close.
  return stream.on('end', () => stream.destroy());
}

function pong(this: WebSocket, data: Buffer): void {
  if (this.bufferedAmount < MAX_BACKLOG_FOR_PONG) this.pong(data);
}
