import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { eventually, expectCarries, hex, metric, pair, relay, request, routes, take } from './support.js';

describe.each([
  ['tcp', 'tcp'],
  ['tcp', 'ws'],
  ['ws', 'tcp'],
  ['ws', 'ws'],
])('transit from %s to %s', (from, to) => {
  const connectPair = (server) => pair(routes[from](server), routes[to](server));

  it('carries bytes both ways, and delivers the last ones before it closes', async () => {
    const server = await relay();
    const [sender, receiver] = await connectPair(server);
    await expectCarries(receiver, sender, 1000);
    const last = randomBytes(3_000_000);
    sender.end(last).resume();
    expect((await take(receiver)).equals(last)).toBe(true);
    await eventually(() => server.logs).toMatchObject([{ event: 'transit-closed', bytes: 3_001_000 }]);
    await eventually(() => metric(server, 'transit_connections')).toBe(0);
  });

  it('stops reading while the receiver does, and loses nothing', async () => {
    const server = await relay();
    const [sender, receiver] = await connectPair(server);
    const block = randomBytes(1 << 20);
    const blocks = 96;
    const sending = (async () => {
      for (let count = 0; count < blocks; count++) if (!sender.write(block)) await once(sender, 'drain');
    })();
    let relayed = 0;
    for (let before = -1; relayed === 0 || relayed !== before; await sleep(100)) {
      [before, relayed] = [relayed, await metric(server, 'transit_bytes_total')];
    }
    // What has been read sits in the system's socket buffers.
    expect(relayed).toBeLessThan(32 * block.length);
    for (let count = 0; count < blocks; count++) expect((await take(receiver, block.length)).equals(block)).toBe(true);
    await sending;
  });

  it('hangs up on a stalled sender when the receiver is cut', async () => {
    const server = await relay();
    const [sender, receiver] = await connectPair(server);
    for (let count = 0; count < 16; count++) sender.write(Buffer.alloc(1 << 20));
    await take(receiver, 1);
    receiver.destroy();
    expect(await take(sender)).toHaveLength(0);
    await eventually(() => metric(server, 'transit_connections')).toBe(0);
  });
});

it('forgets a WebSocket peer whose connection is reset', async () => {
  const server = await relay();
  const socket = await routes.tcp({ transitPort: server.port });
  const [, other] = await pair(routes.ws(server, { createConnection: () => socket }), routes.tcp(server));
  socket.resetAndDestroy();
  expect(await take(other)).toHaveLength(0);
  await eventually(() => metric(server, 'transit_connections')).toBe(0);
});

describe.each(['tcp', 'ws'])('the transit handshake over %s', (route) => {
  it('may arrive a byte at a time, and may name no side', async () => {
    const server = await relay();
    const streams = [await routes[route](server), await routes[route](server)];
    for (const byte of `please relay ${hex(32)}\n`) {
      for (const stream of streams) stream.write(byte);
      await sleep(0);
    }
    for (const stream of streams) expect(String(await take(stream, 3))).toBe('ok\n');
  });

  it('never pairs a side with itself, another channel or a peer that has left', async () => {
    const server = await relay();
    const channel = hex(32);
    const side = hex(8);
    const open = async (line) => {
      const stream = await routes[route](server);
      stream.write(line);
      return stream;
    };
    (await open(request(channel))).end().resume();
    await eventually(() => metric(server, 'transit_connections')).toBe(0);
    await open(request(hex(32)));
    const twins = [await open(request(channel, side)), await open(request(channel, side))];
    await metric(server, 'transit_connections');
    const other = await open(request(channel));
    expect(String(await take(other, 3))).toBe('ok\n');
    other.write('hello');
    expect(String(await Promise.race(twins.map((twin) => take(twin, 8))))).toBe('ok\nhello');
  });

  it.each([
    ['GET / HTTP/1.1\r\n\r\n', 'bad handshake\n'],
    [request('ab'), 'bad handshake\n'],
    ['x'.repeat(200), 'bad handshake\n'],
    [`${request('a'.repeat(64), 'b'.repeat(16))}early`, 'impatient\n'],
  ])('refuses %j', async (text, answer) => {
    const stream = await routes[route](await relay());
    stream.write(text);
    expect(String(await take(stream))).toBe(answer);
  });

  it('drops connections that stay silent, unpaired or stalled', async () => {
    const server = await relay({ limits: { idleSeconds: 1, waitSeconds: 1 } });
    const [silent, unpaired] = [await routes[route](server), await routes[route](server)];
    unpaired.write(request(hex(32)));
    const stalled = await pair(routes[route](server), routes[route](server));
    for (const stream of [silent, unpaired, ...stalled]) expect(await take(stream)).toHaveLength(0);
  });
});
