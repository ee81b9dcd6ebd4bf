// Finding a sender on the local network by multicast DNS. Only a code's number is ever announced.
import { networkInterfaces } from 'node:os';
import makeMdns, { type MulticastDNS } from 'multicast-dns';
import { type Endpoint, parseRendezvous } from './servers.ts';

const SERVICE = '_baton._tcp.local';
const TTL_SECONDS = 10;
const INTERVAL_MS = 500;

/** Runs now and at every interval, until the signal aborts. */
function repeat(signal: AbortSignal, step: () => void): void {
  signal.throwIfAborted();
  const timer = setInterval(step, INTERVAL_MS);
  signal.addEventListener('abort', () => clearInterval(timer), { once: true });
  step();
}

/**
 * Opens a socket on each interface, also on loopback and on one that comes up later. A single socket would send by the
 * default route alone, and a network without internet often has none.
 */
function onEachInterface(signal: AbortSignal, use: (mdns: MulticastDNS, address: string) => void): void {
  const seen = new Set<string>();
  repeat(signal, () => {
    for (const addresses of Object.values(networkInterfaces())) {
      const address = addresses?.find(({ family }) => family === 'IPv4')?.address;
      if (!address || seen.has(address)) continue;
      seen.add(address);
      const mdns = makeMdns({ interface: address, bind: '0.0.0.0' });
      // An interface that cannot multicast finds nobody, which is reported when the search ends.
      mdns.on('error', () => {});
      signal.addEventListener('abort', () => mdns.destroy(), { once: true });
      use(mdns, address);
    }
  });
}

/** Answers searches for this nameplate with the port of our mailbox, until the signal aborts. */
export function announce(nameplate: string, port: number, signal: AbortSignal): void {
  const name = `${nameplate}.${SERVICE}`;
  const target = `baton-${nameplate}.local`;
  onEachInterface(signal, (mdns, address) => {
    mdns.on('query', ({ questions }) => {
      if (!questions.some((question) => question.name === SERVICE)) return;
      mdns.respond([
        { type: 'PTR', name: SERVICE, ttl: TTL_SECONDS, data: name },
        { type: 'SRV', name, ttl: TTL_SECONDS, data: { target, port } },
        { type: 'A', name: target, ttl: TTL_SECONDS, data: address },
      ]);
    });
  });
}

/** Calls `found` with each mailbox that announces this nameplate, until the signal aborts. The query omits it. */
export function search(nameplate: string, signal: AbortSignal, found: (mailbox: Endpoint) => void): void {
  onEachInterface(signal, (mdns) => {
    mdns.on('response', ({ answers }, from) => {
      for (const answer of answers) {
        if (answer.type !== 'SRV' || answer.name !== `${nameplate}.${SERVICE}`) continue;
        found({ ...parseRendezvous(`ws://${from.address}:${answer.data.port}`), nearby: true });
      }
    });
    repeat(signal, () => mdns.query(SERVICE, 'PTR'));
  });
}
