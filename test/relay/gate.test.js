import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { startRelay } from '../../relay/index.ts';
import { lacks } from '../support/programs.js';
import { certificate } from './programs.js';
import { eventually, expectCarries, get, hex, mailbox, metric, pair, relay, request, routes, take } from './support.js';

const via = (address) => ({ headers: { 'X-Forwarded-For': address } });

describe('the access token', () => {
  const token = `${hex(8)}+/=`;
  const bearer = { Authorization: `Bearer ${token}` };

  it('opens the mailbox, transit and metrics, as a header or in the URL', async () => {
    const server = await relay({ token });
    for (const path of [`/v1?token=${token}`, `/v1/?token=${encodeURIComponent(token)}`]) {
      expect(await (await mailbox(server, { path })).list()).toEqual([]);
    }
    await pair(routes.ws(server, { headers: bearer }), routes.ws(server, { path: `/?token=${token}` }));
    expect((await get(server, '/metrics', bearer)).status).toBe(200);
  });

  it('is needed for everything but health', async () => {
    const server = await relay({ token });
    for (const query of ['', '?token=', `?token=${token}x`]) {
      await expect(mailbox(server, { path: `/v1${query}` })).rejects.toThrow(/^401 .*access token/);
      await expect(routes.ws(server, { path: `/transit${query}` })).rejects.toThrow(/^401/);
      expect((await get(server, `/metrics${query}`)).status).toBe(401);
    }
    expect(await get(server, '/healthz')).toEqual({ status: 200, text: 'ok\n' });
  });

  it('opens TCP transit only to the address of a mailbox client, and only for a while', async () => {
    const server = await relay({ token, trustProxy: ['127.0.0.1'], limits: { idleSeconds: 2 } });
    const attempt = async () => String(await take((await routes.tcp(server)).end(request(hex(32)))));
    await mailbox(server, { headers: { ...bearer, ...via('192.0.2.1').headers } });
    expect(await attempt()).toContain('access token');
    const client = await mailbox(server, { headers: bearer });
    await expectCarries(...(await pair(routes.tcp(server), routes.tcp(server))));
    client.ws.close();
    await eventually(attempt).toContain('access token');
  });
});

describe('limits', () => {
  it('count connections of every kind, and free them on close', async () => {
    const server = await relay({ limits: { maxConnectionsPerAddress: 3 } });
    const first = await mailbox(server);
    await pair(routes.tcp(server), routes.ws(server));
    await expect(mailbox(server)).rejects.toThrow(/^429 .*--max-connections-per-address 3/);
    expect(String(await take(await routes.tcp(server)))).toContain('--max-connections-per-address 3');
    first.ws.close();
    await eventually(async () => (await mailbox(server)).list()).toEqual([]);
  });

  it('leave health answering when the relay is full', async () => {
    const server = await relay({ limits: { maxConnections: 1 } });
    await mailbox(server);
    await expect(mailbox(server)).rejects.toThrow(/^503 .*--max-connections 1/);
    expect((await get(server, '/healthz')).status).toBe(200);
  });

  it('cut surplus sockets that never send a request', async () => {
    const server = await relay({ limits: { maxConnectionsPerAddress: 1 } });
    const open = () => routes.tcp({ transitPort: server.port });
    const kept = [await open(), await open()];
    expect(await take(await open())).toHaveLength(0);
    kept[1].write('GET /healthz HTTP/1.0\r\n\r\n');
    expect(String(await take(kept[1]))).toContain('200 OK');
  });

  it('ignore X-Forwarded-For unless a trusted proxy wrote it', async () => {
    const server = await relay({ limits: { maxConnectionsPerAddress: 1 }, trustProxy: ['192.0.2.0/24'] });
    await mailbox(server, via('198.51.100.1'));
    await expect(mailbox(server, via('198.51.100.2'))).rejects.toThrow(/^429/);
  });

  it.each([
    ['198.51.100.1', '203.0.113.9, 198.51.100.1'],
    ['198.51.100.1', '198.51.100.1:5123, 192.0.2.7'],
    ['198.51.100.1', '::ffff:198.51.100.1'],
    ['2001:db8::1', '[2001:0DB8:0:0:a:b:c:d]:443'],
  ])('take %s and %s for one address', async (one, same) => {
    const server = await relay({ limits: { maxConnectionsPerAddress: 1 }, trustProxy: ['127.0.0.1', '192.0.2.0/24'] });
    for (const address of [one, '198.51.100.2', '2001:db8:0:1::1']) await mailbox(server, via(address));
    await expect(mailbox(server, via(same))).rejects.toThrow(/^429/);
  });

  it('stop an address that floods, but not its neighbour, and let it back in later', async () => {
    const server = await relay({ limits: { maxRate: 5 }, trustProxy: ['127.0.0.1'] });
    const flooder = await mailbox(server, via('192.0.2.1'));
    for (let count = 0; count < 200; count++) flooder.send('ping', { ping: count });
    expect(await flooder.closed).toBe(1008);
    await expect(flooder.next('closed')).rejects.toThrow('--max-rate 5');
    expect(await (await mailbox(server, via('192.0.2.2'))).list()).toEqual([]);
    await eventually(async () => (await mailbox(server, { ...via('192.0.2.1'), side: null })).welcome).toBeDefined();
  });

  it('close a connection that sends too large a message', async () => {
    const server = await relay({ limits: { maxMessageBytes: 1000, maxTransitMessageBytes: 1000 } });
    const client = await mailbox(server);
    client.send('add', { phase: '0', body: '00'.repeat(500) });
    expect(await client.closed).toBe(1009);
    expect(await metric(server, 'refusals_total{reason="max-message-bytes"}')).toBe(1);
    const [sender, receiver] = await pair(routes.ws(server), routes.tcp(server));
    await expectCarries(sender, receiver, 1000);
    sender.write(Buffer.alloc(1001));
    expect(await take(receiver)).toHaveLength(0);
  });

  it('drop a client that asks without reading the answers', async () => {
    const server = await relay();
    const client = await mailbox(server);
    client.ws.pause();
    for (let count = 0; count < 300; count++) client.send('ping', { ping: 'x'.repeat(100_000) });
    await eventually(() => server.logs).toMatchObject([{ event: 'refused', reason: 'not-reading' }]);
  });

  it('end a wait that has gone on too long, and a client that has stopped answering', async () => {
    const waiting = await mailbox(await relay({ limits: { waitSeconds: 1 } }));
    const dead = await mailbox(await relay({ limits: { idleSeconds: 1 } }), { autoPong: false });
    for (const client of [waiting, dead]) await client.join('1');
    await expect(waiting.next('message')).rejects.toThrow('--wait-seconds 1');
    expect(await dead.closed).toBe(1006);
  });
});

describe.skipIf(lacks('openssl'))('TLS', () => {
  it('serves the mailbox and transit, and survives a plain client', async () => {
    const files = await certificate();
    const [cert, key] = [readFileSync(files.cert), readFileSync(files.key)];
    const server = { ...(await relay({ tls: { cert, key } })), scheme: 'wss' };
    await expect(mailbox({ port: server.port })).rejects.toThrow(/hang up|ECONNRESET/);
    const client = await mailbox(server, { ca: cert });
    expect(await client.list()).toEqual([]);
    await expectCarries(...(await pair(routes.ws(server, { ca: cert }), routes.tcp(server))));
    const [[code]] = await Promise.all([once(client.ws, 'close'), server.close()]);
    expect(code).toBe(1001);
  });
});

it.each([
  [{ host: '' }, '--host'],
  [{ token: '' }, 'access token'],
  [{ token: 'two words' }, 'access token'],
  [{ trustProxy: ['proxy.example'] }, '--trust-proxy'],
  [{ trustProxy: ['10.0.0.0/40'] }, '--trust-proxy'],
  [{ limits: { maxRate: 0 } }, '--max-rate'],
  [{ limits: { idleSeconds: Number.NaN } }, '--idle-seconds'],
  [{ tls: { cert: 'not', key: 'pem' } }, 'TLS certificate'],
  [{ tls: { cert: '', key: '' } }, 'TLS certificate'],
  [{ redis: 'localhost:6379' }, '--redis'],
])('refuses to start with %j', async (options, message) => {
  await expect(startRelay(options)).rejects.toMatchObject({ exitCode: 2, message: expect.stringContaining(message) });
});
