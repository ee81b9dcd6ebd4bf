import { request } from 'node:http';
import { BlockList, isIP, type Socket } from 'node:net';
import { BatonError } from '../base/errors.ts';
import type { Host } from '../base/host.ts';
import { hostAndPort, spellAddress } from './servers.ts';

/** Every connection is a tunnel, whatever its scheme, so the variable for HTTPS comes first. */
const PROXY_VARIABLES = ['HTTPS_PROXY', 'ALL_PROXY', 'HTTP_PROXY'];

/** The proxy that the environment names for this address, if any. */
export function proxyFor(target: URL, env: Host['env']): URL | undefined {
  const read = (name: string): string => (env[name.toLowerCase()] || env[name] || '').trim();
  const name = PROXY_VARIABLES.find(read);
  const exceptions = read('NO_PROXY').split(/[\s,]+/);
  if (!name || exceptions.some((exception) => covers(exception.toLowerCase(), target))) return undefined;
  const proxy = URL.parse(read(name).includes('://') ? read(name) : `http://${read(name)}`);
  if (!proxy || !/^(https?|socks(4a?|5h?)?):$/.test(proxy.protocol)) {
    throw new BatonError(`${name} is not an http, https or socks5 URL`);
  }
  return proxy;
}

/** One entry of NO_PROXY: `*`, a range of addresses, or a host with its subdomains and perhaps a port. */
function covers(exception: string, target: URL): boolean {
  const { host, port } = hostAndPort(target);
  const [network = '', bits] = exception.split('/');
  const version = isIP(network);
  if (version && bits) {
    const family = version === 6 ? 'ipv6' : 'ipv4';
    if (!/^\d+$/.test(bits) || Number(bits) > (version === 6 ? 128 : 32)) return false;
    const range = new BlockList();
    range.addSubnet(network, Number(bits), family);
    return range.check(host, family);
  }
  const domain = network.replace(/^\*?\./, '');
  const spellings = [host, target.hostname, `${target.hostname}:${port}`];
  return domain === '*' || (domain !== '' && spellings.some((each) => each === domain || each.endsWith(`.${domain}`)));
}

/** Asks the proxy at the other end of `socket` to connect it onward. The proxy resolves the name. */
export async function tunnel(socket: Socket, proxy: URL, target: URL): Promise<void> {
  const user = decodeURIComponent(proxy.username);
  const password = decodeURIComponent(proxy.password);
  if (proxy.protocol.startsWith('socks')) {
    const { SocksClient } = (await import('socks')).default;
    await SocksClient.createConnection({
      command: 'connect',
      existing_socket: socket,
      destination: hostAndPort(target),
      proxy: { ...hostAndPort(proxy), type: proxy.protocol.startsWith('socks4') ? 4 : 5, userId: user, password },
    });
    return;
  }
  const path = spellAddress(target);
  const login = user && { 'proxy-authorization': `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}` };
  await new Promise<void>((resolve, reject) => {
    request({ method: 'CONNECT', path, headers: { host: path, ...login }, createConnection: () => socket })
      .on('connect', ({ statusCode }) => (statusCode === 200 ? resolve() : reject(new Error(`HTTP ${statusCode}`))))
      .on('error', reject)
      .end();
  });
}
