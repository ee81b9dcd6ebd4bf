import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { lacks } from '../support/programs.js';
import { redisServer } from './programs.js';
import { eventually, mailbox, metric, relay } from './support.js';

/** Each gives two doors to the same state. */
const setups = {
  async 'one process'(options) {
    const server = await relay(options);
    return [server, server];
  },
  async 'two replicas'(options) {
    const { url } = await redisServer();
    return [await relay({ ...options, redis: url }), await relay({ ...options, redis: url })];
  },
};

for (const [name, start] of Object.entries(setups)) {
  describe.skipIf(name === 'two replicas' && lacks('redis-server'))(`the mailbox in ${name}`, () => {
    it('passes messages between two sides, then keeps nothing', async () => {
      const [here, there] = await start();
      const [sender, receiver] = [await mailbox(here), await mailbox(there)];
      expect(sender.welcome).toEqual({ baton: { transit: { path: '/transit', port: here.transitPort } } });
      const { nameplate } = await sender.ask('allocate', {}, 'allocated');
      expect(nameplate).toMatch(/^[1-9]$/);
      await sender.join(nameplate);
      const echo = await sender.ask('add', { phase: 'pake', body: '01', id: 'm1' }, 'message');
      expect(echo).toMatchObject({ side: sender.side, phase: 'pake', body: '01', id: 'm1' });
      expect(await receiver.list()).toEqual([nameplate]);
      await receiver.join(nameplate);
      expect(await receiver.next('message')).toEqual(echo);
      receiver.send('add', { phase: 'pake', body: '02' });
      expect(await sender.next('message')).toMatchObject({ side: receiver.side, body: '02' });
      for (const client of [sender, receiver]) await client.ask('release', {}, 'released');
      expect(await receiver.list()).toEqual([]);
      for (const client of [sender, receiver]) await client.ask('close', { mood: 'happy' }, 'closed');
      expect(await metric(here, 'mailboxes')).toBe(0);
    });

    it('gives both sides every message once, in one order', async () => {
      const clients = await Promise.all((await start()).map((server) => mailbox(server)));
      await Promise.all(clients.map((client) => client.join('5')));
      const sent = clients.map((_, side) => Array.from({ length: 40 }, (_, index) => `${side}0${index + 10}`));
      for (const [side, client] of clients.entries())
        for (const body of sent[side]) client.send('add', { phase: body, body });
      await eventually(() => clients.map((client) => client.bodies().length)).toEqual([80, 80]);
      expect(clients[0].bodies()).toEqual(clients[1].bodies());
      expect(clients[0].bodies().filter((body) => body[0] === '1')).toEqual(sent[1]);
    });

    it('turns a third side away, and still replays to a side that reconnects', async () => {
      const [here, there] = await start();
      const [sender, receiver] = [await mailbox(here), await mailbox(there)];
      const id = await sender.join('7');
      await receiver.join('7');
      await sender.ask('add', { phase: 'pake', body: '01' }, 'message');
      sender.ws.terminate();
      await receiver.ask('add', { phase: 'pake', body: '02' }, 'message');
      await receiver.ask('release', {}, 'released');
      await receiver.ask('close', {}, 'closed');

      const third = await mailbox(there);
      await expect(third.join('7')).rejects.toThrow('crowded');
      expect(await third.ask('open', { mailbox: id }, 'error')).toMatchObject({
        error: 'crowded',
        orig: { type: 'open' },
      });
      expect(third.bodies()).toEqual([]);
      await expect((await mailbox(here, { side: receiver.side })).join('7')).rejects.toThrow('reclaimed');

      const back = await mailbox(there, { side: sender.side });
      expect(await back.join('7')).toBe(id);
      expect(back.bodies()).toEqual(['01', '02']);
    });

    it('lets a reconnected side repeat its release and close', async () => {
      const [here, there] = await start();
      const first = await mailbox(here);
      const id = await first.join('7');
      for (const server of [there, here]) {
        const again = await mailbox(server, { side: first.side });
        await again.ask('release', { nameplate: '7' }, 'released');
        await again.ask('close', { mailbox: id }, 'closed');
        expect(await metric(server, 'mailboxes')).toBe(0);
      }
    });

    it('allocates short, distinct nameplates to a crowd, and seats only two of a crowd', async () => {
      const servers = await start();
      const clients = await Promise.all(Array.from({ length: 40 }, (_, index) => mailbox(servers[index % 2])));
      const answers = await Promise.all(clients.map((client) => client.ask('allocate', {}, 'allocated')));
      const nameplates = answers.map(({ nameplate }) => Number(nameplate));
      expect(new Set(nameplates).size).toBe(40);
      expect(Math.max(...nameplates)).toBeLessThan(1000);
      const claims = await Promise.allSettled(clients.map((client) => client.join('5000')));
      expect(claims.filter(({ status }) => status === 'fulfilled')).toHaveLength(2);
    });

    it('keeps applications apart', async () => {
      const [here, there] = await start();
      const [one, other] = [await mailbox(here, { appid: 'a' }), await mailbox(there, { appid: 'b' })];
      const id = await one.join('7');
      await one.ask('add', { phase: 'pake', body: '01' }, 'message');
      expect(await other.list()).toEqual([]);
      other.send('open', { mailbox: id });
      await other.settle();
      expect(other.bodies()).toEqual([]);
    });

    it('limits mailboxes in all, by address and in size, and frees the room again', async () => {
      const limits = { maxMailboxes: 2, maxMailboxesPerAddress: 1, maxMailboxBytes: 1000 };
      const [here, there] = await start({ limits, trustProxy: ['127.0.0.1'] });
      const from = (address, server) => mailbox(server, { headers: { 'X-Forwarded-For': address } });
      const first = await from('192.0.2.1', here);
      await first.join('1');
      await expect((await from('192.0.2.1', there)).join('2')).rejects.toThrow('--max-mailboxes-per-address 1');
      const second = await from('192.0.2.2', there);
      await second.join('2');
      const late = await from('192.0.2.3', here);
      await expect(late.ask('allocate', {}, 'allocated')).rejects.toThrow('--max-mailboxes 2');
      await expect(late.ask('open', { mailbox: 'own' }, 'message')).rejects.toThrow('--max-mailboxes 2');
      await late.join('1');

      const message = { phase: '0', body: '00'.repeat(300) };
      await first.ask('add', message, 'message');
      await expect(first.ask('add', message, 'message')).rejects.toThrow('--max-mailbox-bytes 1000');

      await second.ask('close', {}, 'closed');
      expect(await second.list()).toEqual(['1']);
      await (await from('192.0.2.2', here)).join('3');
    });

    it('forgets an abandoned code but keeps one whose sender is connected', async () => {
      const [here, there] = await start({ limits: { idleSeconds: 2 } });
      const [waiting, gone, unused] = [await mailbox(here), await mailbox(here), await mailbox(here)];
      await waiting.join('1');
      await waiting.ask('add', { phase: 'pake', body: '01' }, 'message');
      await gone.join('2');
      gone.ws.terminate();
      expect(await unused.closed).toBe(1001);
      await eventually(() => metric(there, 'mailboxes')).toBe(1);
      const receiver = await mailbox(there);
      await eventually(() => receiver.list()).toEqual(['1']);
      await receiver.join('1');
      expect(receiver.bodies()).toEqual(['01']);
    });
  });
}

describe('bad mailbox commands', () => {
  it.each([
    ['not json', 'a command must be JSON'],
    ['null', "missing 'type'"],
    ['[]', "missing 'type'"],
    ['{"type":"dance"}', 'unknown type'],
    ['{"type":"bind","appid":"a","side":"b"}', 'already bound'],
    ['{"type":"claim"}', "claim requires 'nameplate'"],
    ['{"type":"claim","nameplate":7}', "'nameplate' is not valid"],
    ['{"type":"claim","nameplate":"\\u001b[2J"}', "'nameplate' is not valid"],
    ['{"type":"add","phase":"a","body":"00"}', 'must open mailbox before adding'],
    ['{"type":"close"}', "close requires 'mailbox'"],
    [`{"type":"ping","ping":${'['.repeat(20_000)}${']'.repeat(20_000)}}`, "ping requires 'ping'"],
  ])('are named, and the connection lives on: %#', async (text, error) => {
    const client = await mailbox(await relay());
    client.ws.send(text);
    expect(await client.next('error')).toMatchObject({ error, orig: expect.any(Object) });
    expect(await client.list()).toEqual([]);
  });

  it('need a bind first', async () => {
    await expect((await mailbox(await relay(), { side: null })).list()).rejects.toThrow('must bind first');
  });

  it('never cause a fault, in any order', async () => {
    const server = await relay({ limits: { maxRate: 1e6 } });
    const value = fc.oneof({ arbitrary: fc.constantFrom('1', '22', '__proto__'), weight: 4 }, fc.jsonValue());
    const type = fc.constantFrom('bind', 'list', 'allocate', 'claim', 'release', 'open', 'add', 'close');
    const fields = { type, id: value, nameplate: value, mailbox: value, phase: value, body: value, mood: value };
    const commands = fc.array(fc.record(fields, { requiredKeys: ['type'] }), { maxLength: 30, size: 'max' });
    await fc.assert(
      fc.asyncProperty(commands, async (list) => {
        const client = await mailbox(server);
        for (const command of list) client.ws.send(JSON.stringify(command));
        client.send('ping', { ping: 1 });
        await eventually(() => client.inbox.some(({ type }) => type === 'pong')).toBe(true);
        expect(client.inbox.filter(({ type }) => type === 'ack')).toHaveLength(list.length + 2);
      }),
      { seed: 7, numRuns: 40 },
    );
    expect(server.logs.filter(({ event }) => event === 'error')).toEqual([]);
  });
});
