import { UsageError } from '../base/errors.ts';

/** The servers that a user named, as they typed them. */
export interface Servers {
  rendezvous?: string;
  relay?: string;
  /** Goes to the named servers and to no other. */
  token?: string;
  /** Use the local network alone. */
  local?: boolean;
}

export interface PublicServers {
  /** Each mailbox as its addresses, best first. */
  mailboxes: string[][];
  relays: string[];
}

export interface Endpoint {
  /** `tcp:`, `ws:` or `wss:`. It never holds the token, so it can be shown and shared. */
  url: URL;
  token?: string;
  /** Reached without a proxy. */
  nearby?: boolean;
}

export interface Network {
  kind: 'public' | 'named' | 'local';
  mailboxes: Endpoint[][];
  relays: Endpoint[];
  /** Public servers that must not be contacted, even when the other side suggests them. */
  shunned: Endpoint[];
}

const DEFAULT_TRANSIT_PORT = '4001';

export function planNetwork({ rendezvous, relay, token, local }: Servers, defaults: PublicServers): Network {
  const mailboxes = defaults.mailboxes.map((addresses) => addresses.map((address) => parseRendezvous(address)));
  const relays = defaults.relays.map((address) => parseRelay(address));
  if (local) return { kind: 'local', mailboxes: [], relays: [], shunned: relays };
  if (!rendezvous && !relay) return { kind: 'public', mailboxes, relays, shunned: [] };

  const transit = relay ? parseRelay(relay, token) : undefined;
  const mailbox = rendezvous ? parseRendezvous(rendezvous, token) : mailboxBeside(transit);
  if (transit?.url.hostname === mailbox.url.hostname) transit.token ??= mailbox.token;
  return { kind: 'named', mailboxes: [[mailbox]], relays: transit ? [transit] : [], shunned: relays };
}

export function hostnamesOf({ rendezvous, relay }: Servers): string[] {
  const named = [rendezvous?.trim() && parseRendezvous(rendezvous), relay?.trim() && parseRelay(relay)];
  return named.flatMap((endpoint) => (endpoint ? endpoint.url.hostname : []));
}

function mailboxBeside(relay: Endpoint | undefined): Endpoint {
  if (!relay || relay.url.protocol === 'tcp:') {
    throw new UsageError('A relay is named, so the public mailbox is not used. Name a mailbox with --rendezvous URL.');
  }
  return parseRendezvous(relay.url.href.replace(/\/transit$/, ''), relay.token);
}

/** A mailbox address. The scheme and the closing `/v1` may be left out. */
export function parseRendezvous(typed: string, token?: string): Endpoint {
  const address = typed.trim().replace(/^tcp:(\/\/)?/i, '');
  const plainPort = /^[^/]*:(?!443\b)\d+(?:$|[/?])/.test(address);
  const endpoint = parse(address, plainPort ? 'ws' : 'wss', token);
  if (!endpoint) throw new UsageError('The rendezvous address is not valid. Give a URL such as wss://HOST/v1.');
  endpoint.url.pathname = endpoint.url.pathname.replace(/(\/v1)?\/*$/, '/v1');
  return endpoint;
}

/** A transit relay's address: `HOST:PORT`, with or without `tcp:`, or a WebSocket URL. */
export function parseRelay(typed: string, token?: string): Endpoint {
  const endpoint = parse(typed.trim().replace(/^tcp:(?!\/\/)/i, ''), 'tcp', token);
  if (!endpoint) throw new UsageError('The relay address is not valid. Give HOST:PORT or a URL such as wss://HOST.');
  const { url } = endpoint;
  if (url.protocol === 'tcp:') return { ...endpoint, ...tcpEndpoint(url.hostname, url.port || DEFAULT_TRANSIT_PORT) };
  url.pathname = url.pathname.replace(/\/v1\/*$/, '/transit');
  return endpoint;
}

function parse(address: string, scheme: string, token: string | undefined): Endpoint | undefined {
  const url = URL.parse(/^\w+:\/\//.test(address) ? address.replace(/^http/i, 'ws') : `${scheme}://${address}`);
  if (!url?.hostname || url.username || !/^(tcp|wss?):$/.test(url.protocol)) return undefined;
  // A token holds no space, but a base64 one is often pasted with its plus signs unescaped.
  const own = url.searchParams.get('token')?.replaceAll(' ', '+');
  url.searchParams.delete('token');
  url.hash = '';
  return { url, token: own ?? (token?.trim() || undefined) };
}

export function tcpEndpoint(hostname: string, port: number | string): Endpoint {
  const host = hostname.includes(':') && !hostname.startsWith('[') ? `[${hostname}]` : hostname;
  return { url: new URL(`tcp://${host.toLowerCase()}:${port}`) };
}

/** The host, without the brackets of an IPv6 address, and the port, also where the scheme implies it. */
export function hostAndPort(url: URL): { host: string; port: number } {
  const implied = /^(wss|https):/.test(url.protocol) ? 443 : url.protocol.startsWith('socks') ? 1080 : 80;
  return { host: url.hostname.replace(/^\[|\]$/g, ''), port: Number(url.port || implied) };
}

export function spellAddress(url: URL): string {
  return `${url.hostname}:${hostAndPort(url).port}`;
}

export function isLoopback(url: URL): boolean {
  return /^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname);
}
