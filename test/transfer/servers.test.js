import { describe, expect, it } from 'vitest';
import { readHints } from '../../src/transfer/hints.ts';
import { decode, encode, PeerMessage } from '../../src/transfer/messages.ts';
import { proxyFor } from '../../src/transfer/proxy.ts';
import { parseRelay, parseRendezvous, planNetwork } from '../../src/transfer/servers.ts';

const DEFAULTS = { mailboxes: [['wss://public.example']], relays: ['transit.example:4001'] };
const hrefs = (endpoints) => endpoints.map(({ url }) => url.href);

describe('addresses', () => {
  it.each([
    ['ws://host:4000/v1', 'ws://host:4000/v1'],
    [' WS://Host:4000/v1/\r\n', 'ws://host:4000/v1'],
    ['host:4000', 'ws://host:4000/v1'],
    ['tcp:host:4000/', 'ws://host:4000/v1'],
    ['host', 'wss://host/v1'],
    ['host:443', 'wss://host/v1'],
    ['HTTPS://host/baton/', 'wss://host/baton/v1'],
    ['http://[::1]:4000', 'ws://[::1]:4000/v1'],
  ])('reads the mailbox %j', (typed, href) => {
    expect(parseRendezvous(typed).url.href).toBe(href);
  });

  it.each([
    ['host:4001', 'tcp://host:4001'],
    ['TCP:Host:4001 ', 'tcp://host:4001'],
    ['tcp://host:9/', 'tcp://host:9'],
    ['host', 'tcp://host:4001'],
    ['[::1]:9', 'tcp://[::1]:9'],
    ['https://host', 'wss://host/'],
    ['wss://host/v1/', 'wss://host/transit'],
  ])('reads the relay %j', (typed, href) => {
    expect(parseRelay(typed).url.href).toBe(href);
  });

  it.each(['ftp://host', 'host:99999', 'two words', 'ws://'])('refuses %j', (typed) => {
    expect(() => parseRendezvous(typed)).toThrow(/not valid/);
    expect(() => parseRelay(typed)).toThrow(/not valid/);
  });

  it('takes a token out of the URL', () => {
    const { url, token } = parseRendezvous('wss://host/v1?token=a+b=');
    expect([url.href, token]).toEqual(['wss://host/v1', 'a+b=']);
  });
});

describe('the choice of servers', () => {
  it('gives no token to the public ones', () => {
    const { mailboxes, relays } = planNetwork({ token: 'ours' }, DEFAULTS);
    expect([...mailboxes.flat(), ...relays].map(({ token }) => token)).toEqual([undefined, undefined]);
  });

  it('finds the mailbox beside a WebSocket relay, and does not fall back to the public one', () => {
    expect(hrefs(planNetwork({ relay: 'wss://host/transit' }, DEFAULTS).mailboxes.flat())).toEqual(['wss://host/v1']);
    expect(() => planNetwork({ relay: 'host:4001' }, DEFAULTS)).toThrow(/--rendezvous/);
  });

  it("drops a peer's hints that are malformed, link-local or public, and limits the rest", () => {
    const tcp = (hostname, port = 4001) => ({ type: 'direct-tcp-v1', hostname, port, hints: null });
    const hints = [
      ...[tcp('169.254.0.7'), tcp('0xa9fe0007'), tcp('fe80::1'), tcp('a/b'), tcp('host', 0), { type: 'tor-tcp-v1' }],
      ...Array.from({ length: 30 }, (_, port) => tcp('10.0.0.1', port + 1)),
      { type: 'relay-v1', hostname: '', port: 0, hints: [tcp('Transit.example'), null, tcp('theirs.example')] },
    ];
    const { transit } = decode(PeerMessage, encode({ transit: { 'hints-v1': hints } }));
    const { direct, relays } = readHints(transit['hints-v1'], [], planNetwork({ rendezvous: 'host' }, DEFAULTS));
    expect(direct.map(({ url }) => url.hostname)).toEqual(Array(16).fill('10.0.0.1'));
    expect(hrefs(relays)).toEqual(['tcp://theirs.example:4001']);
  });
});

it.each([
  ['wss://relay.corp.example', 'corp.example', false],
  ['wss://relay.corp.example', ' other, .CORP.example ', false],
  ['wss://relay.corp.example', '*.corp.example:443', false],
  ['wss://relay.corp.example', 'corp.example:80', true],
  ['wss://notcorp.example', 'corp.example', true],
  ['tcp://10.1.2.3:4001', '10.0.0.0/8', false],
  ['tcp://11.1.2.3:4001', '10.0.0.0/8,10.0.0.0/99', true],
  ['ws://[::1]:4000', '::1', false],
  ['ws://anything', '*', false],
  ['ws://anything', '', true],
])('%s with NO_PROXY=%j uses the proxy: %s', (target, exceptions, proxied) => {
  const proxy = proxyFor(new URL(target), { https_proxy: 'proxy:3128', NO_PROXY: exceptions });
  expect(proxy?.href).toBe(proxied ? 'http://proxy:3128/' : undefined);
});
