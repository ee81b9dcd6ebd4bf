import { describe, expect, it } from 'vitest';
import { startRelay } from '../../relay/index.ts';
import { freePort } from './programs.js';
import { eventually, expectCarries, get, hex, mailbox, pair, relay, request, routes, take } from './support.js';

describe('starting', () => {
  it('names a port in use, and leaves no other open', async () => {
    const { port } = await relay();
    const transitPort = await freePort();
    await expect(startRelay({ port, transitPort })).rejects.toThrow(`port ${port}: the port is in use`);
    await expect(routes.tcp({ transitPort })).rejects.toThrow('ECONNREFUSED');
  });

  it('can leave TCP transit out', async () => {
    const server = await relay({ transitPort: false });
    expect(server.transitPort).toBeUndefined();
    expect((await mailbox(server)).welcome).toEqual({ baton: { transit: { path: '/transit' } } });
  });
});

describe('stopping', () => {
  it('sends waiting senders away, and lets a handover that has begun finish', async () => {
    const server = await relay();
    const [waiting, ...peers] = [await mailbox(server), await mailbox(server), await mailbox(server)];
    await waiting.join('1');
    for (const peer of peers) await peer.join('2');
    const stopped = server.close({ graceSeconds: 3600 });

    expect(await waiting.closed).toBe(1001);
    expect(await get(server, '/healthz')).toEqual({ status: 503, text: 'the relay is stopping\n' });
    await expect(mailbox(server)).rejects.toThrow(/^503/);
    const [sender, receiver] = await pair(routes.tcp(server), routes.ws(server));
    for (const peer of peers) await peer.ask('close', {}, 'closed');
    await get(server, '/healthz');
    await expectCarries(sender, receiver);

    sender.end();
    receiver.resume();
    await stopped;
    await expect(routes.tcp(server)).rejects.toThrow('ECONNREFUSED');
  });

  it('cuts what is left when told again', async () => {
    const server = await relay();
    const [sender] = await pair(routes.tcp(server), routes.tcp(server));
    await Promise.all([server.close({ graceSeconds: 3600 }), server.close()]);
    expect(await take(sender)).toHaveLength(0);
  });
});

it('logs and counts without anything that a client wrote', async () => {
  const [token, word, nameplate, channel] = [hex(12), hex(12), '9182736450', hex(32)];
  const server = await relay({ token });
  await expect(mailbox(server, { path: `/v1?token=${word}` })).rejects.toThrow('401');
  const client = await mailbox(server, { path: `/v1?token=${token}`, appid: word, side: word });
  const id = await client.join(nameplate);
  await client.ask('add', { phase: word, body: word }, 'message');
  await client.ask(word, {}, 'error');
  await client.ask('close', { mood: word }, 'closed');
  const streams = [await routes.tcp(server), await routes.tcp(server)];
  for (const stream of streams) stream.write(request(channel));
  await take(streams[0], 3);
  streams[0].end(word);
  streams[1].resume();
  await eventually(() => server.logs).toEqual([
    { event: 'refused', reason: 'token', address: '127.0.0.1' },
    { event: 'refused', reason: 'malformed', address: '127.0.0.1' },
    { event: 'mailbox-closed', mood: 'other' },
    { event: 'transit-closed', bytes: word.length, seconds: expect.any(Number) },
  ]);
  const { text } = await get(server, `/metrics?token=${token}`);
  expect(text).toContain('\nbaton_relay_transit_bytes_total 24\n');
  expect(text).toContain('\nbaton_relay_mailbox_connections 1\n');
  for (const secret of [token, word, nameplate, channel, id]) expect(text).not.toContain(secret);
});
