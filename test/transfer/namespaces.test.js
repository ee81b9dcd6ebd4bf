import { readdirSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { CLI, parseLines } from '../support/machine.js';
import { buildPeer } from './build-peer.js';
import { cable, lacksNamespaces, namespace, printed } from './namespaces.js';
import { CODE, payload } from './support.js';

const firewall = (hook, rule) =>
  `nft 'add table inet wall; add chain inet wall ${hook} { type filter hook ${hook} priority 0; }; add rule inet wall ${hook} ${rule}'`;

describe.skipIf(lacksNamespaces('nft'))('between machines', () => {
  let peer;
  beforeAll(() => {
    peer = buildPeer();
  });
  afterAll(() => peer.remove());

  function start(machine, verb, { path, directory }, options) {
    const side = machine.run(process.execPath, [peer.path, verb, JSON.stringify({ path, directory, ...options })]);
    const events = (name) => parseLines(side.output.stdout).filter(({ event }) => event === name);
    const code = () => printed(side, '"code"').then(() => events('code')[0].code);
    return { ...side, events, code };
  }

  async function expectHandover(file, from, to) {
    for (const { done } of [to, from]) expect(await done).toMatchObject({ code: 0, stderr: '' });
    expect(from.events('done')).toEqual([{ event: 'done', outcome: 'saved' }]);
    file.expectAt(to.events('done')[0].path);
  }

  async function relayOn(machine) {
    const args = ['relay', '--json', '--host', '0.0.0.0', '--port', '80', '--transit-port', '4001'];
    await printed(machine.run(process.execPath, [CLI, ...args]), '4001');
  }

  async function lan() {
    const [a, b] = [await namespace(), await namespace()];
    await cable(a, b, 1);
    return [a, b];
  }

  /** Two machines that each reach a relay, at the same address, and cannot reach each other. */
  async function apart() {
    const [hub, a, b] = [await namespace(), await namespace(), await namespace()];
    hub.sh('ip address add 10.77.0.1/32 dev lo; echo 0 > /proc/sys/net/ipv4/ip_forward');
    for (const [n, machine] of [a, b].entries()) {
      await cable(hub, machine, n + 1);
      machine.sh(`ip route add 10.77.0.0/16 via 10.77.${n + 1}.1`);
    }
    await relayOn(hub);
    return { hub, a, b, servers: { rendezvous: 'ws://10.77.0.1' } };
  }

  it('--local works over a cable with no router, plugged in while both wait', async () => {
    const [file, a, b] = [payload(), await namespace(), await namespace()];
    const options = { servers: { local: true }, code: CODE };
    const [from, to] = [start(a, 'send', file, options), start(b, 'receive', file, options)];
    await from.code();
    await cable(a, b, 1);
    await expectHandover(file, from, to);
  });

  it('the code alone is enough when the public mailbox does not answer, and its words stay off the network', async () => {
    const [file, [a, b]] = [payload(), await lan()];
    for (const machine of [a, b]) machine.sh(firewall('input', 'tcp dport 80 drop'));
    const listen = `const s = dgram.createSocket({ type: 'udp4', reuseAddr: true }).on('message', (m) => console.log(String(m)));
      s.bind(5353, () => console.log(s.addMembership('224.0.0.251', '10.77.1.2') ?? 'listening'))`;
    const bystander = b.run(process.execPath, ['-e', listen]);
    await printed(bystander, 'listening');
    const options = { defaults: { mailboxes: [['ws://127.0.0.1']], relays: [] }, timeouts: { fallback: 300 } };
    const from = start(a, 'send', file, options);
    const code = await from.code();
    await expectHandover(file, from, start(b, 'receive', file, { ...options, code }));
    expect(from.events('fallback')[0].reason).toContain('127.0.0.1:80 did not answer');
    const [number, ...words] = code.split('-');
    await printed(bystander, number);
    expect(words.filter((word) => bystander.output.stdout.includes(word))).toEqual([]);
  });

  it('a receiver that could look in two places spends the code in one', async () => {
    const [file, [a, b]] = [payload(), await lan()];
    await relayOn(a);
    const defaults = { mailboxes: [['ws://10.77.1.1']], relays: [] };
    const guessers = [{ defaults }, { servers: { local: true } }].map((where) =>
      start(a, 'send', file, { ...where, code: '7-a-guess', timeouts: { receiver: 6000 } }),
    );
    for (const guesser of guessers) await guesser.code();
    expect((await start(b, 'receive', file, { defaults, code: CODE }).done).stderr).toContain('did not match');
    const endings = await Promise.all(guessers.map(({ done }) => done));
    const verdicts = endings.map(({ stderr }) => /Error: (The code did not match|Nobody entered)/.exec(stderr)?.[1]);
    expect(verdicts.sort()).toEqual(['Nobody entered', 'The code did not match']);
  });

  it('the public servers are used when they answer', async () => {
    const [file, { a, b }] = [payload(), await apart()];
    const defaults = { mailboxes: [['ws://10.77.0.1:81', 'ws://10.77.0.1']], relays: ['10.77.0.1:4001'] };
    const from = start(a, 'send', file, { defaults });
    await expectHandover(file, from, start(b, 'receive', file, { defaults, code: await from.code() }));
    expect(from.events('code')[0].local).toBe(false);
    expect(from.events('connected')).toMatchObject([{ address: '10.77.0.1:4001' }]);
  });

  it('one open web port is enough', async () => {
    const [file, { hub, a, b, servers }] = [payload(3_000_000), await apart()];
    hub.sh(firewall('input', 'tcp dport != 80 drop'));
    const [from, to] = [
      start(a, 'send', file, { servers, code: CODE }),
      start(b, 'receive', file, { servers, code: CODE }),
    ];
    await expectHandover(file, from, to);
    expect(to.events('connected')).toMatchObject([{ route: 'relay', address: '10.77.0.1:80' }]);
  });

  it('a blocked relay port is named', async () => {
    const [file, { hub, a, b, servers }] = [payload(), await apart()];
    hub.sh(firewall('input', 'tcp dport != 80 drop'));
    const options = { servers: { ...servers, relay: '10.77.0.1:4001' }, code: CODE, timeouts: { connect: 1000 } };
    for (const { done } of [start(a, 'send', file, options), start(b, 'receive', file, options)]) {
      expect((await done).stderr).toMatch(
        /No direct connection to 10\.77.*Cannot reach 10\.77\.0\.1:4001.*--relay wss:/s,
      );
    }
  });

  describe('when the network goes dark in mid-transfer', () => {
    async function blackout(reconnect) {
      const [file, { a, b, servers }] = [payload(30_000_000), await apart()];
      const options = { servers, code: CODE, timeouts: { stall: 1500, reconnect } };
      const from = start(a, 'send', file, options);
      const to = start(b, 'receive', file, { ...options, midway: firewall('input', 'drop') });
      await printed(to, '"to":"peer"');
      return { file, from, to, restore: () => b.sh('nft delete table inet wall') };
    }

    it('it goes on once the network is back', async () => {
      const { file, from, to, restore } = await blackout(60_000);
      restore();
      await expectHandover(file, from, to);
      expect(to.events('connected').length).toBeGreaterThan(1);
    });

    it('both sides give up if it stays dark, and nothing is kept', async () => {
      const { file, from, to } = await blackout(1500);
      for (const { done } of [from, to]) expect((await done).stderr).toContain('dropped and was not back');
      expect(readdirSync(file.directory)).toEqual([]);
    });
  });
});
