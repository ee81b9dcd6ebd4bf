import { once } from 'node:events';
import type { AddressInfo, Server, Socket } from 'node:net';
import { networkInterfaces } from 'node:os';
import { BatonError, errorCode, errorMessage } from '../src/base/errors.ts';
import type { Context } from './context.ts';
import { overLimit } from './limits.ts';

/** Lets a crowd that reconnects at once queue up. The system lowers it to its own maximum. */
const BACKLOG = 4096;

const CAUSES: Partial<Record<string, string>> = {
  EADDRINUSE: 'the port is in use',
  EACCES: 'this user may not open the port',
  EADDRNOTAVAIL: 'the address is not one of this machine',
};

/** The relay's open ports and every socket accepted on them. */
export class Listeners {
  readonly #context: Context;
  readonly #servers: Server[] = [];
  readonly #sockets = new Set<Socket>();

  constructor(context: Context) {
    this.#context = context;
  }

  /** Resolves to the port. `flags` are the ones to change if it cannot be opened. */
  async open(server: Server, host: string, port: number, flags: string): Promise<number> {
    const { limits, monitor } = this.#context;
    // Room beyond the limit, to tell clients about it and to answer health checks.
    server.maxConnections = 2 * limits.maxConnections + 16;
    server.on('connection', (socket) => {
      this.#sockets.add(socket);
      socket.on('close', () => this.#sockets.delete(socket));
    });
    try {
      await once(server.listen({ host, port, backlog: BACKLOG }), 'listening');
    } catch (error) {
      const cause = CAUSES[errorCode(error) ?? ''] ?? errorMessage(error);
      throw new BatonError(`Cannot listen on ${host} port ${port}: ${cause}. Choose another with ${flags}.`);
    }
    server.on('error', monitor.fault);
    this.#servers.push(server);
    return (server.address() as AddressInfo).port;
  }

  /** Cuts an address's surplus sockets before they have said anything. */
  guard(server: Server): Server {
    const { gate, limits, monitor } = this.#context;
    return server.on('connection', (socket) => {
      if (gate.tolerates(socket)) return;
      monitor.turnedAway(overLimit(limits, 'maxConnectionsPerAddress'), gate.addressOf(socket));
      socket.destroy();
    });
  }

  async close(): Promise<void> {
    const closed = this.#servers.map((server) => once(server.close(), 'close'));
    for (const socket of this.#sockets) socket.destroy();
    await Promise.all(closed);
  }
}

/** An address at which other machines can reach a server that listens on `host`. */
export function reachableHost(host: string): string {
  if (host !== '0.0.0.0' && host !== '::') return host;
  const outward = Object.values(networkInterfaces())
    .flat()
    .filter((entry) => entry && !entry.internal && !entry.scopeid);
  return (outward.find((entry) => entry?.family === 'IPv4') ?? outward[0])?.address ?? '127.0.0.1';
}
