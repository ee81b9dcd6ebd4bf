// Hints are how each side tells the other where it can be reached.
import { BlockList, isIP } from 'node:net';
import { networkInterfaces } from 'node:os';
import type { Mailbox } from './mailbox.ts';
import type { Address, Hint } from './messages.ts';
import { type Endpoint, hostAndPort, isLoopback, type Network, parseRelay, tcpEndpoint } from './servers.ts';

/** A peer chooses what we dial, so it gets few tries. */
const MAX_DIRECT_HINTS = 16;
const MAX_RELAY_HINTS = 4;

/** These mean something else on each machine, such as a cloud's metadata service. */
const LINK_LOCAL = new BlockList();
LINK_LOCAL.addSubnet('169.254.0.0', 16);
LINK_LOCAL.addSubnet('fe80::', 10, 'ipv6');

export interface Routes {
  direct: Endpoint[];
  relays: Endpoint[];
}

function isLinkLocal(host: string): boolean {
  return LINK_LOCAL.check(host, isIP(host) === 6 ? 'ipv6' : 'ipv4');
}

/** This machine's addresses that another machine might reach, IPv4 first. */
export function ownAddresses(): string[] {
  return Object.values(networkInterfaces())
    .flatMap((addresses) => addresses ?? [])
    .filter(({ internal, address }) => !internal && !isLinkLocal(address))
    .map(({ address }) => address)
    .sort((a, b) => isIP(a) - isIP(b));
}

/** The relays that were named or, failing that, the ones a baton mailbox says it has beside it. */
export function ownRelays({ endpoint, welcome }: Mailbox, network: Network): Endpoint[] {
  const transit = welcome.baton?.transit;
  const known = endpoint.nearby ? [] : network.relays;
  if (!transit || known.length > 0) return known;
  const url = new URL(endpoint.url);
  url.pathname = url.pathname.replace(/\/v1$/, () => transit.path);
  const tcp = transit.port ? [{ ...endpoint, ...tcpEndpoint(url.hostname, transit.port) }] : [];
  return [...tcp, { ...endpoint, url }];
}

export function writeHints(port: number | undefined, relays: Endpoint[], mailbox: Mailbox): Hint[] {
  const addresses = ownAddresses();
  if (addresses.length === 0 || isLoopback(mailbox.endpoint.url)) addresses.unshift('127.0.0.1');
  const direct = port === undefined ? [] : addresses.map((address) => toAddress(tcpEndpoint(address, port)));
  const shared = relays.filter(({ nearby }) => !nearby);
  return [...direct, ...shared.map((relay): Hint => ({ type: 'relay-v1', hints: [toAddress(relay)] }))];
}

function toAddress({ url }: Endpoint): Address {
  const { host, port } = hostAndPort(url);
  return url.protocol === 'tcp:'
    ? { type: 'direct-tcp-v1', hostname: host, port }
    : { type: 'websocket', url: url.href };
}

/** Where to dial: the other side's addresses, our relays, and those of its relays that we may use. */
export function readHints(hints: (Hint | undefined)[], own: Endpoint[], { shunned }: Network): Routes {
  const direct = hints.flatMap((hint) => (hint?.type === 'direct-tcp-v1' ? toEndpoint(hint) : []));
  const suggested = hints.flatMap((hint) => (hint?.type === 'relay-v1' ? hint.hints.flatMap(toEndpoint) : []));
  const known = [...own, ...shunned].map(({ url }) => url.href);
  const others = suggested.filter(({ url }) => !known.includes(url.href));
  return {
    direct: direct.slice(0, MAX_DIRECT_HINTS).map((endpoint) => ({ ...endpoint, nearby: true })),
    relays: [...own, ...others.slice(0, MAX_RELAY_HINTS)],
  };
}

/** Empty for an address that is malformed or off limits. */
function toEndpoint(address: Address | undefined): Endpoint[] {
  if (!address) return [];
  try {
    const { url } =
      address.type === 'websocket' ? parseRelay(address.url) : tcpEndpoint(address.hostname, address.port);
    // Read as a web address, a number in any spelling (hexadecimal, or without dots) takes its usual form.
    return isLinkLocal(hostAndPort(new URL(`ws://${url.host}`)).host) ? [] : [{ url }];
  } catch {
    return [];
  }
}
