import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { codeOf, freePort, listening, run, wormhole } from '../relay/programs.js';
import { chained, store, user } from '../support/agents/claude.js';
import { entangleBundle } from '../support/bundles.js';
import { CLI, jsonLines, machine } from '../support/machine.js';
import { lacks } from '../support/programs.js';
import { MEDDLING } from './meddling.js';
import { lacksNamespaces, namespace, printed } from './namespaces.js';
import { CODE, forward, meddler, payload, receiver, relayForTest, sender, serve } from './support.js';

/** Python's client under entangle's application id, which entangle also puts in the transit key and Python does not. */
const AS_ENTANGLE = `
import sys
from wormhole.cli import cli, cmd_send
from wormhole.wormhole import _DeferredWormhole as Wormhole
appid, derive = 'github.com/gowtham-sai-yadav/claude-teleport', Wormhole.derive_key
Wormhole.derive_key = lambda self, purpose, length: derive(self, purpose.replace(cmd_send.APPID, appid), length)
cli.wormhole(['--appid', appid] + sys.argv[1:])`;

async function debianServers() {
  const [port, transitPort] = [await freePort(), await freePort()];
  run('twist3', ['wormhole-mailbox', `--port=tcp:${port}:interface=127.0.0.1`]);
  run('twist3', ['transitrelay', `--port=tcp:${transitPort}:interface=127.0.0.1`]);
  await Promise.all([listening(port), listening(transitPort)]);
  return { rendezvous: `ws://127.0.0.1:${port}/v1`, transitPort };
}

function clients({ rendezvous, transitPort }) {
  return {
    options: { servers: { rendezvous, relay: `127.0.0.1:${transitPort}` } },
    python: (...args) => wormhole(rendezvous, transitPort, args),
    william: (...args) => run('wormhole-william', ['--relay-url', rendezvous, ...args]),
  };
}

describe.skipIf(lacks('wormhole', 'wormhole-william', 'twist3'))('stock clients', () => {
  it.each([
    ['python', 'relay', debianServers, 1_000_000],
    ['python', 'direct', relayForTest, 0],
    ['william', 'relay', relayForTest, 1_000_000],
    ['william', 'direct', debianServers, 1_000_000],
  ])('%s receives from baton: %s', async (name, route, servers, size) => {
    const [file, { options, ...stock }] = [payload(size), clients(await servers())];
    const from = sender(file, { ...options, code: undefined, direct: route === 'direct' });
    const to = stock[name]('receive', (await from.first('code')).code);
    to.child.stdin.end('y\n');
    expect(await from.result).toBe('delivered');
    expect(await to.done).toMatchObject({ code: 0 });
    file.expectAt(join(to.cwd, 'bundle.tar.zst'));
    expect(from.all('connected')).toMatchObject([{ route }]);
  });

  it.each([
    ['relay', debianServers],
    ['direct', relayForTest],
  ])('python sends to baton, and both show one verifier: %s', async (route, servers) => {
    const [file, { options, python }] = [payload(1_000_000), clients(await servers())];
    const from = python('send', '--verify', file.path);
    from.child.stdin.end('yes\n');
    const to = receiver(file, { ...options, code: await codeOf(from), direct: route === 'direct', verify: () => true });
    file.expectAt((await to.result).path);
    expect(await from.done).toMatchObject({ code: 0, stdout: expect.stringContaining(to.all('verifier')[0].verifier) });
    expect(to.all('connected')).toMatchObject([{ route }]);
  });

  // wormhole-william can close its own connection when the receiver's handshake is there before it looks.
  it("a stock sender's handshake is awaited before baton gives its own", async () => {
    const [file, relay, speakers] = [payload(), await relayForTest(), []];
    const { port } = await serve((client) =>
      forward(client, relay.transitPort, (chunk, server) => {
        const speaker = /^transit (\w+)/.exec(chunk.toString('latin1'))?.[1];
        const pass = () => {
          if (speaker) speakers.push(speaker);
          server.write(chunk);
        };
        return speaker === 'sender' ? setTimeout(pass, 200) : pass();
      }),
    );
    const { options, python } = clients({ ...relay, transitPort: port });
    python('send', '--no-listen', '--code', CODE, file.path);
    file.expectAt((await receiver(file, { ...options, direct: false }).result).path);
    expect(speakers[0]).toBe('sender');
  });

  it.each(['python', 'william'])('%s can decline', async (name) => {
    const { options, ...stock } = clients(await relayForTest());
    const from = sender(payload(), options);
    stock[name]('receive', CODE).child.stdin.end('n\n');
    expect(await from.result).toBe('declined');
  });

  it('both ends notice a wrong code', async () => {
    const { options, python } = clients(await debianServers());
    const from = python('send', '--code', '7-other-words', '--text', 'hello');
    await expect(receiver(payload(), options).result).rejects.toThrow(/did not match/);
    expect((await from.done).stderr).toContain('Key confirmation failed');
  });

  it("a bundle sent as entangle sends it lands in the receiver's project", async () => {
    const [sam, { rendezvous, transitPort }] = [machine('sam'), await debianServers()];
    const [id, project] = ['44ab90ee-cc33-4d22-8a11-0123456789ab', '/Users/alex/board'];
    const projects = [{ originalPath: project, encodedFolder: 'board' }];
    const path = await entangleBundle(
      { kind: 'session', source: { os: 'darwin', home: '/Users/alex' }, projects },
      { [`projects/board/${id}.jsonl`]: jsonLines(chained([user(`See ${project}/a.ts`)], { id, project })) },
    );
    const servers = ['--relay-url', rendezvous, '--transit-helper', `tcp:127.0.0.1:${transitPort}`];
    const from = run('/usr/bin/python3', ['-c', AS_ENTANGLE, ...servers, 'send', '--no-listen', path]);
    const args = ['--from', 'entangle', '--rendezvous', rendezvous, '--no-direct'];
    await sam.json(['receive', await codeOf(from), ...args]);
    expect(await from.done).toMatchObject({ code: 0 });
    expect(store.text(sam, id)).toContain(`See ${sam.project}/a.ts`);
  });

  it.each(['alters a record', 'reorders records', 'replays a record', 'truncates a record'])(
    'a relay that %s from python ends the transfer, and nothing is kept',
    async (name) => {
      const [file, relay] = [payload(), await relayForTest()];
      const { port } = await meddler(relay.transitPort, MEDDLING[name](2), 0);
      const { options, python } = clients({ ...relay, transitPort: port });
      python('send', '--code', CODE, file.path);
      await expect(receiver(file, { ...options, direct: false }).result).rejects.toThrow(/altered on the way|was cut/);
      expect(readdirSync(file.directory)).toEqual([]);
    },
  );
});

// Its transit relay cannot be changed, so it sends where that name leads to a relay of the test's own.
it.skipIf(lacksNamespaces('wormhole-william'))('william sends to baton', async () => {
  const [file, offline] = [payload(1_000_000), await namespace()];
  const [hosts, out] = [join(file.root, 'hosts'), join(file.directory, 'copy')];
  writeFileSync(hosts, '127.0.0.1 transit.magic-wormhole.io\n');
  offline.sh(`mount --bind ${hosts} /etc/hosts`);
  const baton = (...args) => offline.run(process.execPath, [CLI, ...args]);
  await printed(baton('relay', '--json', '--port', '4000', '--transit-port', '4001'), '4001');
  const rendezvous = 'ws://127.0.0.1:4000/v1';
  const from = offline.run('wormhole-william', ['--relay-url', rendezvous, 'send', file.path]);
  const to = baton('receive', await codeOf(from), '--rendezvous', rendezvous, '--out', out);
  for (const { done } of [to, from]) expect(await done).toMatchObject({ code: 0 });
  file.expectAt(out);
});
