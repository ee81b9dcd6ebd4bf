import { createServer, type Server } from 'node:net';
import { UsageError } from '../src/base/errors.ts';
import type { Host } from '../src/base/host.ts';
import { Clients, type Context } from './context.ts';
import { Gate, parseProxies } from './gate.ts';
import { type Limits, resolveLimits } from './limits.ts';
import type { Links } from './links/index.ts';
import { Listeners, reachableHost } from './listeners.ts';
import { type LogEntry, Monitor } from './monitor.ts';
import { Rendezvous } from './rendezvous.ts';
import { type Endpoint, SOCKET_OPTIONS } from './replica-connection.ts';
import { memoryBackend } from './table.ts';
import { Transit } from './transit.ts';
import { type Certificate, createWebServer } from './web.ts';

export type { Limits, LogEntry };

export interface RelayOptions {
  /** Loopback by default. */
  host?: string;
  /** For the mailbox at `/v1` and WebSocket transit. 0, the default, picks a free one. */
  port?: number;
  /** For TCP transit. 0, the default, picks a free one; `false` opens none. */
  transitPort?: number | false;
  token?: string;
  tls?: Certificate;
  /** Addresses or ranges of proxies whose X-Forwarded-For header is believed. */
  trustProxy?: readonly string[];
  /** The URL of a Redis or Valkey server, to share state with other replicas. */
  redis?: string;
  /** With `redis`: where this replica listens for the others. By default a free port on `host`. */
  replicaHost?: string;
  replicaPort?: number;
  /** A folder, or `s3://BUCKET`, to store links in. Without it the relay stores nothing. */
  links?: string;
  /** Has the AWS variables for a bucket. */
  env?: Host['env'];
  limits?: Partial<Limits>;
  log?: (entry: LogEntry) => void;
}

export interface Relay {
  port: number;
  transitPort: number | undefined;
  replica: Endpoint | undefined;
  /** Handovers that have begun get `graceSeconds` to finish, by default none. A second call can shorten that. */
  close(options?: { graceSeconds?: number }): Promise<void>;
}

/** Well inside the 60 seconds after which proxies commonly close a quiet connection. */
const TICK_MS = 20_000;

/** Starts a magic-wormhole mailbox server and transit relay. */
export async function startRelay(options: RelayOptions = {}): Promise<Relay> {
  const { host = '127.0.0.1' } = options;
  // To Node an empty host means every address.
  if (!host) throw new UsageError('--host is empty. Give an address, or 0.0.0.0 for all.');
  const context = await createContext(options);
  const { backend, gate, clients, limits } = context;
  const transit = new Transit(context);
  const listeners = new Listeners(context);
  let port: number;
  let transitPort: number | undefined;
  let links: Links | undefined;
  try {
    if (options.links !== undefined) {
      links = await (await import('./links/index.ts')).openLinks(options.links, options.env ?? {}, context);
    }
    const welcome = (): object => ({ baton: { transit: { path: '/transit', port: transitPort } } });
    const web = listeners.guard(createWebServer(context, transit, welcome, { tls: options.tls, links }));
    if (options.redis) {
      const replicaHost = reachableHost(options.replicaHost || host);
      const server = createServer(SOCKET_OPTIONS, (socket) => transit.acceptReplica(socket));
      const flags = '--replica-host or --replica-port';
      transit.replica = {
        host: replicaHost,
        port: await listeners.open(server, replicaHost, options.replicaPort ?? 0, flags),
      };
    }
    if (options.transitPort !== false) {
      const server = createTcpServer(context, transit);
      transitPort = await listeners.open(server, host, options.transitPort ?? 0, '--host or --transit-port');
    }
    port = await listeners.open(web, host, options.port ?? 0, '--host or --port');
  } catch (error) {
    await listeners.close();
    backend.close();
    throw error;
  }

  const tickMs = Math.min(TICK_MS, (Math.min(limits.idleSeconds, limits.waitSeconds) * 1000) / 4);
  const clock = setInterval(() => {
    const now = performance.now();
    for (const client of clients) client.tick(now);
    gate.sweep(now);
    backend.sweep();
    links?.sweep();
  }, tickMs);
  links?.sweep();

  let deadline = Number.POSITIVE_INFINITY;
  let stopped: Promise<void> | undefined;
  async function stop(): Promise<void> {
    context.stopping = true;
    await clients.drain(() => deadline);
    clearInterval(clock);
    await listeners.close();
    context.monitor.stopped = true;
    backend.close();
  }
  return {
    port,
    transitPort,
    replica: transit.replica,
    close({ graceSeconds = 0 } = {}) {
      deadline = Math.min(deadline, performance.now() + graceSeconds * 1000);
      stopped ??= stop();
      return stopped;
    },
  };
}

async function createContext({ token, redis, ...options }: RelayOptions): Promise<Context> {
  if (token !== undefined && !/^[!-~]+$/.test(token)) {
    throw new UsageError(
      'The access token must be one word of printable ASCII. `openssl rand -hex 24` makes a good one.',
    );
  }
  const limits = resolveLimits(options.limits);
  const proxies = parseProxies(options.trustProxy ?? []);
  const monitor = new Monitor(options.log);
  const lifetimeMs = limits.idleSeconds * 1000;
  const backend =
    redis === undefined
      ? memoryBackend(lifetimeMs)
      : await (await import('./redis.ts')).redisBackend(redis, lifetimeMs, monitor.fault);
  const gate = new Gate(backend, limits, token, proxies);
  const rendezvous = new Rendezvous(backend, limits);
  return { limits, backend, gate, rendezvous, monitor, clients: new Clients(), stopping: false };
}

function createTcpServer({ gate }: Context, transit: Transit): Server {
  return createServer(SOCKET_OPTIONS, (socket) => {
    const address = gate.addressOf(socket);
    transit.accept(socket, address, {
      async admit() {
        gate.charge(address);
        gate.admit(socket, address);
        await gate.checkPass(address);
      },
    });
  });
}
