import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, vi } from 'vitest';
import { startRelay } from '../../relay/index.ts';
import { lacks } from '../support/programs.js';
import { scratch } from '../support/scratch.js';
import { certificate, freePort, listening, offerFile, redisServer, relayCommand, run, wormhole } from './programs.js';
import { eventually, expectCarries, get, hex, mailbox, metric, pair, relay, request, routes, take } from './support.js';

describe.skipIf(lacks('redis-server'))('replicas', () => {
  const twoReplicas = async (redis, options) => [
    await relay({ redis, ...options }),
    await relay({ redis, ...options }),
  ];
  const errorsOf = ({ logs }) => logs.filter(({ event }) => event === 'error');

  it('pair peers that arrive at different ones at the same moment', async () => {
    const servers = await twoReplicas((await redisServer()).url);
    const [here, there] = servers;
    const kinds = Object.values(routes);
    const pairs = Array.from({ length: 20 }, (_, index) =>
      pair(kinds[index % 2](here), kinds[(index >> 1) % 2](there)),
    );
    for (const [one, other] of await Promise.all(pairs)) {
      await expectCarries(other, one);
      one.end('last words').resume();
      expect(String(await take(other))).toBe('last words');
    }
    for (const server of servers) {
      await eventually(() => metric(server, 'transit_connections')).toBe(0);
      expect(errorsOf(server)).toEqual([]);
    }
  });

  it('honour a token shown to another, and take no caller without a ticket', async () => {
    const [here, there] = await twoReplicas((await redisServer()).url, { token: 'sesame' });
    await (await mailbox(here, { path: '/v1?token=sesame' })).settle();
    const channel = hex(32);
    const [waiting, partner] = [await routes.tcp(there), await routes.tcp(here)];
    waiting.write(request(channel));
    const stranger = await routes.tcp({ transitPort: there.replica.port });
    stranger.write(request(channel));
    expect(await take(stranger)).toHaveLength(0);
    partner.write(request(channel));
    expect(String(await take(waiting, 3))).toBe('ok\n');
  });

  it('pass over a waiter whose replica has died', async () => {
    const { url } = await redisServer();
    const [doomed, survivor] = [await relayCommand(['--redis', url]), await relay({ redis: url })];
    const [channel, side] = [hex(32), hex(8)];
    (await routes.tcp(doomed)).write(request(channel, side));
    await eventually(() => metric(doomed, 'transit_connections')).toBe(1);
    await metric(doomed, 'mailboxes');
    await doomed.stop();
    const [partner, back] = [await routes.tcp(survivor), await routes.tcp(survivor)];
    partner.write(request(channel));
    await eventually(() => errorsOf(survivor)[0]?.message).toContain('cannot reach the replica');
    back.write(request(channel, side));
    expect(String(await take(partner, 3))).toBe('ok\n');
  });

  it('report an outage of Redis, keep transfers running, and carry on after it', async () => {
    const redis = await redisServer('--appendonly', 'yes');
    const [here, there] = await twoReplicas(redis.url);
    const [sender, unlucky] = [await mailbox(here), await mailbox(here)];
    await sender.join('1');
    const transfer = await pair(routes.tcp(here), routes.ws(there));

    await redis.stop('SIGTERM');
    await eventually(() => get(here, '/healthz')).toEqual({ status: 503, text: 'the relay cannot reach Redis\n' });
    expect(errorsOf(here)).toMatchObject([{ message: expect.stringContaining('lost Redis') }]);
    await expect(mailbox(here)).rejects.toThrow(/^503/);
    await expect(unlucky.list()).rejects.toThrow('closed with 1013');
    await expectCarries(...transfer);

    await redis.start();
    const receiver = await vi.waitFor(() => mailbox(there), 30_000);
    await receiver.join('1');
    receiver.send('add', { phase: 'pake', body: '02' });
    expect(await sender.next('message')).toMatchObject({ body: '02' });
  });

  it('notice a Redis that hangs, and recover', async () => {
    const redis = await redisServer();
    const server = await relay({ redis: redis.url });
    const client = await mailbox(server);
    redis.child.kill('SIGSTOP');
    await expect(client.list()).rejects.toThrow('closed with 1013');
    await eventually(async () => (await get(server, '/healthz')).status).toBe(503);
    redis.child.kill('SIGCONT');
    await eventually(async () => (await mailbox(server)).list()).toEqual([]);
  });

  it('tell a waiting sender when Redis has lost its code', async () => {
    const redis = await redisServer();
    const sender = await mailbox(await relay({ redis: redis.url, limits: { idleSeconds: 2 } }));
    await sender.join('1');
    await redis.stop();
    await redis.start();
    await expect(sender.next('message')).rejects.toThrow('start again with a new code');
  });

  it('do not start without Redis, and do not show its password', async () => {
    const { port } = await redisServer('--requirepass', 'right');
    for (const place of [port, await freePort()]) {
      const { message } = await startRelay({ redis: `redis://:mistaken@127.0.0.1:${place}` }).catch((error) => error);
      expect(message).toContain(`Cannot use Redis at 127.0.0.1:${place}`);
      expect(message).not.toContain('mistaken');
    }
  });
});

describe.skipIf(lacks('redis-server', 'nginx', 'openssl', 'wormhole'))('behind the documented nginx set-up', () => {
  async function nginx(replicas) {
    const [port, plainPort] = [await freePort(), await freePort()];
    const { cert, key } = await certificate();
    const page = readFileSync(new URL('../../docs/reference/relay.md', import.meta.url), 'utf8');
    const upstreams = replicas.map((replica) => `server 127.0.0.1:${replica.port};`).join('');
    const site = /```nginx\n(.*?)```/s
      .exec(page)[1]
      .replace(/(\s+server [\d.]+:4000;)+/, upstreams)
      .replace('listen 443 ssl;', `listen 127.0.0.1:${port} ssl; listen 127.0.0.1:${plainPort};`)
      .replace(/\S+fullchain.pem/, cert)
      .replace(/\S+privkey.pem/, key);
    const cwd = scratch();
    const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((name) => `${name}_temp_path ${name};`);
    const config = `daemon off; master_process off; pid pid; events {} http { ${temporary.join('')} ${site} }`;
    writeFileSync(join(cwd, 'nginx.conf'), config);
    const { output } = run('nginx', ['-p', cwd, '-c', 'nginx.conf']);
    await listening(port);
    return { secure: { port, scheme: 'wss' }, plain: { port: plainPort }, ca: readFileSync(cert), output };
  }

  it('a waiting code outlives its replica, and the file crosses between two others', async () => {
    const flags = ['--redis', (await redisServer()).url, '--trust-proxy', '127.0.0.1'];
    const replicas = await Promise.all([1, 2, 3].map(() => relayCommand(flags, { BATON_RELAY_TOKEN: 'sesame' })));
    const { secure, plain, ca, output } = await nginx(replicas);
    const query = '?token=sesame';
    const overTls = () => routes.ws(secure, { ca, path: `/transit${query}` });

    // nginx takes the replicas in turn, so the sender is on the first.
    const url = `ws://127.0.0.1:${plain.port}/v1${query}`;
    const { code, expectReceived } = await offerFile(url, replicas[1].transitPort);
    expect(await metric(replicas[0], 'mailbox_connections', query)).toBe(1);
    await replicas[0].stop('SIGKILL');
    await expectReceived(wormhole(url, replicas[2].transitPort, ['receive', '--no-listen', code]));

    await expectCarries(...(await pair(overTls(), overTls())));
    expect((await get(plain, `/metrics${query}`)).status).toBe(403);
    expect(output.stderr).not.toContain('sesame');
  });
});
