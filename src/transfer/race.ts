// Tries every direct and relayed path at once, until the sender has chosen one on which both sides showed the key.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type Server } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { createWebSocketStream } from 'ws';
import { errorMessage } from '../base/errors.ts';
import { MIB } from '../base/limits.ts';
import { dialTcp, dialWebSocket, reach } from './dial.ts';
import type { Routes } from './hints.ts';
import { deriveKey } from './keys.ts';
import { opposite, type Role } from './link.ts';
import type { Context } from './options.ts';
import { type Endpoint, spellAddress } from './servers.ts';
import { Wire, WireError } from './wire.ts';

/** A direct path is faster than a relay, and TCP than a WebSocket, so each gets this long to come first. */
const HEAD_START_MS = 200;
/**
 * wormhole-william, and so entangle, may close its own connection if our handshake is there before it has had to wait
 * for it. So a receiver lets such a sender speak first, and pauses.
 */
const STOCK_SENDER_PAUSE_MS = 50;
const REDIAL_DELAY_MS = 500;
const MAX_CALLERS = 32;
const MAX_WEBSOCKET_MESSAGE_BYTES = 16 * MIB;

export interface Path {
  wire: Wire;
  route: 'direct' | 'relay';
  address: string;
}

export function handshake(transitKey: Buffer, role: Role): string {
  return `transit ${role} ${deriveKey(transitKey, `transit_${role}`).toString('hex')} ready\n\n`;
}

export function relayRequest(transitKey: Buffer, side: string): string {
  return `please relay ${deriveKey(transitKey, 'transit_relay_token').toString('hex')} for side ${side}\n`;
}

/** Takes direct connections. One that comes between races is kept for the next, since some clients call only once. */
export class Listener {
  readonly #server: Server = createServer({ noDelay: true });
  readonly #kept: Path[] = [];
  #take: ((path: Path) => void) | undefined;

  /** The port, or undefined where listening is not allowed, which leaves the other paths. */
  async start(): Promise<number | undefined> {
    this.#server.maxConnections = MAX_CALLERS;
    this.#server.on('error', () => {});
    this.#server.on('connection', (socket) => {
      const address = socket.remoteAddress?.replace(/^::ffff:/, '') ?? '';
      const path: Path = { wire: new Wire(socket), route: 'direct', address };
      if (this.#take) this.#take(path);
      else if (this.#kept.push(path) > MAX_CALLERS) this.#kept.shift()?.wire.destroy();
    });
    await once(this.#server.listen(0), 'listening').catch(() => {});
    return (this.#server.address() as { port: number } | null)?.port;
  }

  serve(take: (path: Path) => void, signal: AbortSignal): void {
    this.#take = take;
    signal.addEventListener('abort', () => (this.#take = undefined), { once: true });
    this.#kept.splice(0).forEach(take);
  }

  close(): void {
    this.#server.close();
    for (const { wire } of this.#kept.splice(0)) wire.destroy();
  }
}

export interface Entrant {
  role: Role;
  peerIsBaton: boolean;
  transitKey: Buffer;
  routes: Routes;
  listener: Listener;
  context: Context;
}

export class Race {
  readonly #entrant: Entrant;
  readonly #side = randomBytes(8).toString('hex');
  readonly #running = new Set<Wire>();
  readonly #troubles = new Map<Endpoint, string>();
  #win: ((path: Path) => void) | undefined;

  constructor(entrant: Entrant) {
    this.#entrant = entrant;
  }

  /** Never fails: the caller sets the time limit, and aborts the signal afterwards to close the paths that lost. */
  run(signal: AbortSignal): Promise<Path> {
    const { routes, listener } = this.#entrant;
    return new Promise((resolve) => {
      signal.throwIfAborted();
      this.#win = resolve;
      signal.addEventListener('abort', () => this.#stop(), { once: true });
      listener.serve((path) => this.#enter(path).catch(() => {}), signal);
      const tcpRelay = routes.relays.some(({ url }) => url.protocol === 'tcp:');
      for (const endpoint of routes.direct) this.#keepDialling(endpoint, 'direct', 0, signal);
      for (const endpoint of routes.relays) {
        this.#keepDialling(endpoint, 'relay', tcpRelay && endpoint.url.protocol !== 'tcp:' ? HEAD_START_MS : 0, signal);
      }
    });
  }

  /** What became of each path, for when none has won. */
  explain(): string {
    const { direct, relays } = this.#entrant.routes;
    const addresses = direct.slice(0, 3).map(({ url }) => spellAddress(url));
    return [
      ...(direct.length > 0 ? [`No direct connection to ${addresses.join(' or ')}.`] : []),
      ...relays.map((relay) => this.#troubles.get(relay) ?? `Cannot reach ${spellAddress(relay.url)}: no answer.`),
      ...(relays.length === 0 ? ['No relay is known: name one with --relay.'] : []),
    ].join(' ');
  }

  #stop(): void {
    this.#win = undefined;
    for (const wire of this.#running) wire.destroy();
  }

  async #keepDialling(endpoint: Endpoint, route: Path['route'], delay: number, signal: AbortSignal): Promise<void> {
    const { context } = this.#entrant;
    const address = spellAddress(endpoint.url);
    for (let pause = delay; this.#win; pause = REDIAL_DELAY_MS) {
      try {
        if (pause > 0) await sleep(pause, undefined, { signal });
        const wire = await reach(endpoint, context, signal, (signal) => openWire(endpoint, context, signal));
        this.#troubles.set(endpoint, `The other side did not come to ${address}.`);
        await this.#enter({ wire, route, address });
      } catch (error) {
        const trouble = errorMessage(error);
        this.#troubles.set(endpoint, error instanceof WireError ? `Cannot use ${address}: ${trouble}.` : trouble);
      }
    }
  }

  async #enter(path: Path): Promise<void> {
    const { wire, route } = path;
    const { role, peerIsBaton, transitKey, routes, context } = this.#entrant;
    const { stall, reconnect } = context.timeouts;
    if (!this.#win) return wire.destroy();
    this.#running.add(wire);
    try {
      if (route === 'relay') {
        wire.write(relayRequest(transitKey, this.#side));
        await wire.expect('ok\n', reconnect);
      }
      const speaksLast = role === 'receiver' && route === 'relay' && !peerIsBaton;
      if (!speaksLast) wire.write(handshake(transitKey, role));
      await wire.expect(handshake(transitKey, opposite(role)), stall);
      if (speaksLast) {
        await sleep(STOCK_SENDER_PAUSE_MS);
        wire.write(handshake(transitKey, role));
      }
      if (role === 'receiver') await wire.expect('go\n', stall);
      else if (route === 'relay' && routes.direct.length > 0) await sleep(HEAD_START_MS);
      if (!this.#win) return;
      if (role === 'sender') wire.write('go\n');
      this.#win(path);
      this.#running.delete(wire);
      this.#stop();
    } finally {
      if (this.#running.delete(wire)) wire.destroy();
    }
  }
}

export async function openWire(endpoint: Endpoint, context: Context, signal: AbortSignal): Promise<Wire> {
  if (endpoint.url.protocol === 'tcp:') return new Wire(await dialTcp(endpoint, context, signal));
  // Masking keeps a web page from choosing the bytes on the wire. Ours are ciphertext, and a zero mask saves a pass.
  const generateMask = (mask: Buffer): void => void mask.fill(0);
  const socket = await dialWebSocket(endpoint, context, signal, {
    maxPayload: MAX_WEBSOCKET_MESSAGE_BYTES,
    generateMask,
  });
  return new Wire(createWebSocketStream(socket));
}
