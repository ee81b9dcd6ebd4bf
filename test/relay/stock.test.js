import { describe, expect, it } from 'vitest';
import { lacks } from '../support/programs.js';
import { codeOf, offerFile, run, wormhole } from './programs.js';
import { eventually, metric, relay } from './support.js';

describe.skipIf(lacks('wormhole', 'wormhole-william'))('stock clients, with the token in the URL', () => {
  async function start() {
    const server = await relay({ token: 'open-sesame' });
    const url = `ws://127.0.0.1:${server.port}/v1?token=open-sesame`;
    const clients = {
      python: (...args) => wormhole(url, server.transitPort, args),
      william: (...args) => run('wormhole-william', ['--relay-url', url, ...args]),
    };
    return { ...server, url, clients };
  }

  // wormhole-william cannot be given a transit relay, so it sends only text here. Receiving, it uses the sender's.
  it.each([
    ['python', 'william'],
    ['william', 'python'],
  ])('pass text from %s to %s', async (from, to) => {
    const server = await start();
    const sender = server.clients[from]('send', '--text', 'hello there');
    const received = await server.clients[to]('receive', await codeOf(sender)).done;
    expect(received).toMatchObject({ code: 0, stdout: 'hello there\n' });
    expect(await sender.done).toMatchObject({ code: 0 });
    expect(server.logs.filter(({ event }) => event !== 'mailbox-closed')).toEqual([]);
  });

  it.each(['python', 'william'])('relay a file from python to %s', async (to) => {
    const server = await start();
    const { code, expectReceived } = await offerFile(server.url, server.transitPort);
    await expectReceived(server.clients[to]('receive', ...(to === 'python' ? ['--no-listen'] : []), code));
    await eventually(() => server.logs.find(({ event }) => event === 'transit-closed')?.bytes).toBeGreaterThan(3e6);
  });

  it('notice a wrong code on both sides', async () => {
    const server = await start();
    const sender = server.clients.python('send', '--text', 'hello there');
    const receiver = server.clients.python('receive', `${await codeOf(sender)}x`);
    for (const { done } of [sender, receiver]) expect((await done).stderr).toContain('Key confirmation failed');
    expect(await metric(server, 'mailbox_closes_total{mood="scary"}', '?token=open-sesame')).toBe(2);
  });
});
