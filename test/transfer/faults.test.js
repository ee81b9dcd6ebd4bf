import { once } from 'node:events';
import { statfsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { WebSocketServer } from 'ws';
import { freeBytes } from '../../src/base/disk.ts';
import { closedPort, expectHandover, pair, payload, receiver, relayForTest, sender } from './support.js';

vi.mock('node:fs', async (original) => {
  const real = await original();
  return { ...real, statfsSync: vi.fn(real.statfsSync) };
});

/** `dual.test` is on a network where IPv6 has no route, and IPv4 takes longer than Node would wait. */
vi.mock('node:dns/promises', async (original) => {
  const real = await original();
  const both = [
    { address: '127.0.0.2', family: 4 },
    { address: '::1', family: 6 },
  ];
  return { ...real, lookup: async (host, options) => (host === 'dual.test' ? both : real.lookup(host, options)) };
});
vi.mock('node:net', async (original) => {
  const real = await original();
  const connect = (options, ...rest) => {
    if (!['127.0.0.2', '::1'].includes(options.host)) return real.connect(options, ...rest);
    const socket = new real.Socket();
    if (options.host === '::1') return socket.destroy(Object.assign(new Error(''), { code: 'ENETUNREACH' }));
    setTimeout(() => socket.destroyed || socket.connect({ ...options, host: '127.0.0.1' }), 600);
    return socket;
  };
  return { ...real, connect };
});

test('a slow address is not given up for one of the other family', async () => {
  const [file, { port }] = [payload(), await relayForTest()];
  await expectHandover(file, pair(file, { servers: { rendezvous: `ws://dual.test:${port}` } }));
});

test('when no address works, the cause of each is named', async () => {
  const { result } = sender(payload(), { servers: { rendezvous: `ws://dual.test:${await closedPort()}` } });
  await expect(result).rejects.toThrow('the connection was refused (127.0.0.2); no route to it (::1).');
});

test('a waiting code outlasts the time that a dropped transfer is given', async () => {
  const [file, relay] = [payload(), await relayForTest()];
  const from = sender(file, { servers: relay, timeouts: { reconnect: 300 } });
  await from.first('code');
  await relay.close();
  await sleep(700);
  await relayForTest({ port: relay.port });
  await expectHandover(file, { from, to: receiver(file, { servers: relay }) });
});

test("a mailbox's message of the day is passed on, without its control sequences", async () => {
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 });
  onTestFinished(() => server.close());
  const welcome = { motd: '\x1b[2JClosing on Friday.\nMove on.' };
  server.on('connection', (socket) => socket.send(JSON.stringify({ type: 'welcome', welcome })));
  await once(server, 'listening');
  const from = sender(payload(), { servers: { rendezvous: `ws://127.0.0.1:${server.address().port}` } });
  expect(await from.first('motd')).toEqual({ event: 'motd', message: 'Closing on Friday.\nMove on.' });
});

test('a filesystem that reports no sizes has room, and a full one has none', () => {
  statfsSync.mockReturnValueOnce({ blocks: 0, bavail: 0, bsize: 512 });
  expect(freeBytes('/')).toBe(Infinity);
  statfsSync.mockReturnValueOnce({ blocks: 100, bavail: 0, bsize: 512 });
  expect(freeBytes('/')).toBe(0);
});
