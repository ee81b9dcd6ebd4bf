// Finding a sender on the local network by multicast DNS. Only a code's number is ever announced.
import { networkInterfaces } from 'node:os';
import makeMdns, { type MulticastDNS } from 'multicast-dns';
import { type Endpoint, parseRendezvous } from './servers.ts';

const SERVICE = '_baton._tcp.local';
const TTL_SECONDS = 10;
const QUERY_INTERVAL_MS = 500;

interface Outlet {
  address: string;
  mdns: MulticastDNS;
}

/**
 * One socket for each interface, loopback included. A single socket would send by the default route alone,
 * and a network without internet often has none.
 */
function openOutlets(signal: AbortSignal): Outlet[] {
  signal.throwIfAborted();
  return Object.values(networkInterfaces()).flatMap((addresses) => {
    const address = addresses?.find(({ family }) => family === 'IPv4')?.address;
    if (!address) return [];
    const mdns = makeMdns({ interface: address, bind: '0.0.0.0' });
    // An interface that cannot multicast finds nobody, which is reported when the search ends.
    mdns.on('error', () => {});
    signal.addEventListener('abort', () => mdns.destroy(), { once: true });
    return [{ address, mdns }];
  });
}

/** Answers searches for this nameplate with the port of our mailbox, until the signal aborts. */
export function announce(nameplate: string, port: number, signal: AbortSignal): void {
  const name = `${nameplate}.${SERVICE}`;
  const target = `baton-${nameplate}.local`;
  for (const { address, mdns } of openOutlets(signal)) {
    mdns.on('query', ({ questions }) => {
      if (!questions.some((question) => question.name === SERVICE)) return;
      mdns.respond([
        { type: 'PTR', name: SERVICE, ttl: TTL_SECONDS, data: name },
        { type: 'SRV', name, ttl: TTL_SECONDS, data: { target, port } },
        { type: 'A', name: target, ttl: TTL_SECONDS, data: address },
      ]);
    });
  }
}

/** Calls `found` with each mailbox that announces this nameplate, until the signal aborts. The query omits it. */
export function search(nameplate: string, signal: AbortSignal, found: (mailbox: Endpoint) => void): void {
  const outlets = openOutlets(signal);
  for (const { mdns } of outlets) {
    mdns.on('response', ({ answers }, from) => {
      for (const answer of answers) {
        if (answer.type !== 'SRV' || answer.name !== `${nameplate}.${SERVICE}`) continue;
        found({ ...parseRendezvous(`ws://${from.address}:${answer.data.port}`), nearby: true });
      }
    });
  }
  const ask = (): void => {
    for (const { mdns } of outlets) mdns.query(SERVICE, 'PTR');
  };
  const timer = setInterval(ask, QUERY_INTERVAL_MS);
  signal.addEventListener('abort', () => clearInterval(timer), { once: true });
  ask();
}
