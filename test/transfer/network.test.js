import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { RECORD_BYTES } from '../../src/transfer/link.ts';
import { machine } from '../support/machine.js';
import { MEDDLING } from './meddling.js';
import {
  closedPort,
  expectHandover,
  forward,
  hostWith,
  meddler,
  pair,
  payload,
  receiver,
  relayForTest,
  sender,
  serve,
} from './support.js';

describe('paths', () => {
  it('go direct when they can', async () => {
    const [file, { rendezvous }] = [payload(), await relayForTest()];
    const sides = pair(file, { servers: { rendezvous, relay: `127.0.0.1:${await closedPort()}` } });
    await expectHandover(file, sides);
    expect(sides.to.all('connected')).toMatchObject([{ route: 'direct' }]);
  });

  it.each([
    ['TCP', 0],
    ['WebSocket', false],
  ])('find the %s relay beside a mailbox that needs a token', async (_, transitPort) => {
    const [file, relay] = [payload(3_000_000), await relayForTest({ transitPort, token: 'open-sesame' })];
    const sending = { servers: { rendezvous: `${relay.rendezvous}?token=open-sesame` } };
    const sides = pair(file, { servers: { ...relay, token: 'open-sesame' }, direct: false }, { sending });
    await expectHandover(file, sides);
    expect(sides.to.all('connected')).toMatchObject([{ route: 'relay' }]);
    expect(JSON.stringify(sides.from.all('code'))).not.toContain('sesame');
    await expect(sender(file, { servers: relay }).result).rejects.toThrow(/needs an access token/);
  });

  it.each([
    ['not if it is public and a server is named', (relay) => ({ defaults: { mailboxes: [], relays: [relay] } }), 1],
    ['not if our address is to stay hidden', () => ({ direct: false }), 1],
    ['when ours is down', async () => ({ servers: { relay: `127.0.0.1:${await closedPort()}` } }), 2],
  ])('include a relay that the other side suggests: %s', async (_, choose, callers) => {
    const [file, { rendezvous, transitPort }] = [payload(), await relayForTest()];
    const suggested = await serve((client) => forward(client, transitPort));
    const relay = `127.0.0.1:${suggested.port}`;
    const choices = await choose(relay);
    const sending = { servers: { rendezvous, relay }, direct: false };
    const receiving = { ...choices, servers: { rendezvous, ...choices.servers } };
    await expectHandover(file, pair(file, {}, { sending, receiving }));
    expect(suggested.connections()).toBe(callers);
  });

  it('that all fail are named on both sides, with what to try', async () => {
    const relay = `127.0.0.1:${await closedPort()}`;
    const servers = { rendezvous: (await relayForTest()).rendezvous, relay };
    const { from, to } = pair(payload(), { servers, direct: false, timeouts: { connect: 1000 } });
    for (const { result } of [from, to]) {
      await expect(result).rejects.toThrow(new RegExp(`${relay}: the connection was refused.*--relay wss:`, 's'));
    }
  });
});

describe('a mailbox', () => {
  it.each([
    ['refuses', async () => ({ port: await closedPort() }), 'the connection was refused'],
    ['stays silent', () => serve(() => {}), 'no answer in 0.5 s'],
    ['is a web server', () => serve((socket) => socket.end('HTTP/1.1 502 Bad\r\n\r\n')), 'it answered with HTTP 502'],
  ])('that %s is named, with what to try', async (_, start, cause) => {
    const rendezvous = `127.0.0.1:${(await start()).port}`;
    const { from, to } = pair(payload(), { servers: { rendezvous }, timeouts: { server: 500 } });
    for (const { result } of [from, to]) {
      await expect(result).rejects.toThrow(new RegExp(`^Cannot reach ${rendezvous}: ${cause}.*--local`, 's'));
    }
  });

  it('is reconnected to after a drop at any step', async () => {
    const relay = await relayForTest();
    const steps = ['open', 'add', 'release', 'add', 'add'];
    // Each of these commands is lost once, with its connection. Only the sender goes this way.
    const door = await serve((client) =>
      forward(client, relay.port, (chunk, server) => {
        if (!unmask(chunk).includes(`"type":"${steps[0]}"`)) return server.write(chunk);
        steps.shift();
        client.destroy();
      }),
    );
    const file = payload();
    const sides = pair(file, { servers: relay }, { sending: { servers: { rendezvous: `127.0.0.1:${door.port}` } } });
    await expectHandover(file, sides);
    expect(steps).toEqual([]);
    expect(sides.from.all('reconnecting')).toHaveLength(5);
  });

  it('that restarts keeps a waiting code good', async () => {
    const [file, relay] = [payload(), await relayForTest()];
    const from = sender(file, { servers: relay, code: undefined });
    const { code } = await from.first('code');
    await relay.close();
    await relayForTest({ port: relay.port });
    await expectHandover(file, { from, to: receiver(file, { servers: relay, code }) });
  });

  it('that stays away ends the wait', async () => {
    const relay = await relayForTest();
    const from = sender(payload(), { servers: relay, timeouts: { offline: 400 } });
    await from.first('code');
    await relay.close();
    await expect(from.result).rejects.toThrow(/went away and was not back/);
  });
});

/** The text of the short WebSocket frames in one read. */
function unmask(chunk) {
  let text = '';
  for (let at = 0; chunk[at] === 0x81; ) {
    const long = (chunk[at + 1] & 127) === 126;
    const [length, mask] = long ? [chunk.readUInt16BE(at + 2), at + 4] : [chunk[at + 1] & 127, at + 2];
    text += Buffer.from(chunk.subarray(mask + 4, mask + 4 + length).map((byte, i) => byte ^ chunk[mask + (i % 4)]));
    at = mask + 4 + length;
  }
  return text;
}

describe('a relay that meddles', () => {
  async function through(meddle, timeouts) {
    const [file, relay] = [payload(8 * RECORD_BYTES), await relayForTest()];
    const { port } = await meddler(relay.transitPort, meddle);
    const servers = { rendezvous: relay.rendezvous, relay: `127.0.0.1:${port}` };
    return { file, ...pair(file, { servers, direct: false, timeouts }) };
  }

  it.each(Object.keys(MEDDLING))('and %s once cannot change the file', async (name) => {
    const meddle = MEDDLING[name](3);
    const { file, ...sides } = await through((step) => (step.connection === 0 ? meddle(step) : [step.record]));
    await expectHandover(file, sides);
    expect(sides.to.all('reconnecting')).toEqual([{ event: 'reconnecting', to: 'peer' }]);
  });

  it('and swallows everything is noticed by the silence', async () => {
    const swallow = ({ record, index, connection }) => (connection === 0 && index > 2 ? [] : [record]);
    const { file, ...sides } = await through(swallow, { stall: 1500 });
    await expectHandover(file, sides);
  });

  it('and cuts every connection only costs time, as each goes on where the last stopped', async () => {
    const passed = [];
    const { file, ...sides } = await through(({ record, index }) => {
      if (index === 0) passed.push(record);
      return index === 0 ? [record] : ['cut'];
    });
    await expectHandover(file, sides);
    expect(passed).toHaveLength(8);
  });

  it('sees a new key stream on each connection, and cannot reuse a record from an earlier one', async () => {
    const firsts = [];
    const { file, ...sides } = await through(({ record, index, connection }) => {
      if (index === 0) firsts.push(record);
      return [['cut'], [firsts[0], 'cut']][connection] ?? [record];
    });
    await expectHandover(file, sides);
    // All three hold the start of the file, so nothing was accepted before the third connection.
    const keyStreams = firsts.map((record) => record.subarray(20, 52).toString('hex'));
    expect(new Set(keyStreams).size).toBe(3);
    expect(sides.from.all('progress').filter(({ bytes }) => bytes === 4 * RECORD_BYTES)).toHaveLength(3);
  });

  it('and alters every connection gets a clear error, and nothing is kept', async () => {
    const { file, from, to } = await through(MEDDLING['alters a record'](0));
    await expect(to.result).rejects.toThrow(/altered on the way/);
    await expect(from.result).rejects.toThrow(/new code/);
    expect(readdirSync(file.directory)).toEqual([]);
  });
});

describe('a proxy', () => {
  async function httpProxy(log) {
    return serve(async (client) => {
      const head = String((await once(client, 'data'))[0]);
      const [, host, port] = /^CONNECT (.+):(\d+) /.exec(head);
      if (!head.includes(`Basic ${btoa('me:p@ss')}`)) return client.end('HTTP/1.1 407 Who\r\n\r\n');
      log.push(host);
      client.write('HTTP/1.1 200 OK\r\n\r\n');
      forward(client, Number(port));
    });
  }

  async function socksProxy(log) {
    return serve(async (client) => {
      await once(client, 'data');
      client.write(Buffer.from([5, 0]));
      const [request] = await once(client, 'data');
      log.push(String(request.subarray(5, -2)));
      client.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
      forward(client, request.readUInt16BE(request.length - 2));
    });
  }

  it.each([
    ['HTTPS_PROXY', 'http://me:p%40ss@', httpProxy, 0],
    ['https_proxy', 'me:p%40ss@', httpProxy, false],
    ['ALL_PROXY', 'socks5://', socksProxy, 0],
    ['all_proxy', 'socks5h://', socksProxy, false],
  ])('in %s carries mailbox and transit, and looks the name up', async (name, prefix, start, transitPort) => {
    const [file, relay, log] = [payload(), await relayForTest({ transitPort }), []];
    const host = hostWith({ [name]: `${prefix}127.0.0.1:${(await start(log)).port}` });
    const servers = { rendezvous: `relay.invalid:${relay.port}` };
    await expectHandover(file, pair(file, { host, servers, direct: false }));
    expect(log.slice(0, 4)).toEqual(Array(4).fill('relay.invalid'));
  });

  it('for SOCKS also works in the built library, where its package is another file', async () => {
    const [relay, log] = [await relayForTest(), []];
    const host = hostWith({ ALL_PROXY: `socks5://127.0.0.1:${(await socksProxy(log)).port}` });
    const program = `
      const { checkServers } = await import('${new URL('../../dist/index.js', import.meta.url)}');
      await checkServers(${JSON.stringify({ host, rendezvous: `relay.invalid:${relay.port}` })});`;
    const { code, stderr } = await machine().run(process.execPath, ['--input-type=module', '--eval', program]);
    expect(code, stderr).toBe(0);
    expect(log).toContain('relay.invalid');
  });

  it('that refuses is named without its password, and is bypassed for loopback', async () => {
    const [file, relay, { port }] = [payload(), await relayForTest(), await httpProxy([])];
    const host = hostWith({ HTTPS_PROXY: `http://me:wrong@127.0.0.1:${port}` });
    await expect(sender(file, { host, servers: { rendezvous: 'relay.invalid' } }).result).rejects.toThrow(
      `Cannot reach relay.invalid:443: the proxy at 127.0.0.1:${port} failed (HTTP 407).`,
    );
    await expectHandover(file, pair(file, { host, servers: relay }));
  });
});
