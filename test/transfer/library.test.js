import { readdirSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { checkServers, receive, receiveToFile, send, WrongCodeError } from '../../src/index.ts';
import { store, user, writeSession } from '../support/agents/claude.js';
import { machine } from '../support/machine.js';
import { CODE, closedPort, hostWith, relayForTest, serve } from './support.js';

describe('send and receive', () => {
  async function twoMachines() {
    const [alex, sam, { rendezvous }] = [machine(), machine('sam', 'src/app'), await relayForTest()];
    const { id } = writeSession(alex, [user(`Read ${alex.project}/a.ts`)]);
    const sending = { host: alex.host, rendezvous, ids: [id], code: CODE };
    return { sam, id, sending, receiving: { host: sam.host, rendezvous, code: CODE } };
  }

  it('land a session under a new code, and report progress', async () => {
    const { sam, id, sending, receiving } = await twoMachines();
    const last = {};
    const onProgress = ({ phase, ...amounts }) => {
      last[phase] = amounts;
    };
    let landing;
    const onEvent = ({ event, code }) => {
      if (event === 'code') landing = receive({ ...receiving, code, onProgress });
    };
    const { outcome, bytes } = await send({ ...sending, code: undefined, onProgress, onEvent });
    expect([outcome, (await landing).sessions]).toMatchObject(['landed', [{ id, status: 'new' }]]);
    expect(store.text(sam, id)).toContain(`${sam.project}/a.ts`);
    expect(last).toMatchObject({ sending: { done: bytes, total: bytes }, receiving: { done: bytes, total: bytes } });
  });

  it("stop with the signal's reason", async () => {
    const { sending, receiving } = await twoMachines();
    const [cancel, reason] = [new AbortController(), new Error('enough')];
    const { signal } = cancel;
    const results = await Promise.allSettled([
      receive({ ...receiving, code: '8-october-stormy', signal }),
      send({ ...sending, signal, onEvent: () => cancel.abort(reason) }),
    ]);
    expect(results.map((result) => result.reason)).toEqual([reason, reason]);
  });

  it('throw a class of its own for a wrong code', async () => {
    const { sending, receiving } = await twoMachines();
    const results = await Promise.allSettled([send(sending), receive({ ...receiving, code: '7-october-unwind' })]);
    for (const { reason } of results) expect(reason).toBeInstanceOf(WrongCodeError);
  });

  it('offer the same bundle under a new code after a wrong one', async () => {
    const { sam, id, sending, receiving } = await twoMachines();
    const tries = [];
    const onEvent = ({ event, code }) => {
      if (event !== 'code') return;
      tries.push(receive({ ...receiving, code: tries.length ? code : '7-october-unwind' }).catch((error) => error));
    };
    const review = (bundle) => bundle.revise({ mask: ['a.ts'] });
    expect(await send({ ...sending, onEvent, review, onWrongCode: async () => true })).toMatchObject({
      outcome: 'landed',
    });
    expect(await tries[0]).toBeInstanceOf(WrongCodeError);
    await tries[1];
    expect(store.text(sam, id)).toContain('[REDACTED:custom');
  });

  it('save into a folder whatever it holds', async () => {
    const { sam, sending, receiving } = await twoMachines();
    sam.write('src/app/bundle/main.js', '');
    const [{ outcome }] = await Promise.all([send(sending), receiveToFile({ ...receiving, out: '.' })]);
    expect([outcome, ...readdirSync(sam.project).sort()]).toEqual([
      'saved',
      expect.stringMatching(/^baton-/),
      'bundle',
    ]);
  });

  it('name the download when it cannot be put in place', async () => {
    const { sam, sending, receiving } = await twoMachines();
    const kept = [];
    const onKept = (path) => kept.push(path);
    const sent = send(sending);
    const blocked = ({ event }) => {
      if (event === 'transferred') sam.write(`src/app/copy/${readdirSync(sam.project)[0]}/in-the-way`, '');
    };
    await expect(receiveToFile({ ...receiving, out: 'copy', onEvent: blocked, onKept })).rejects.toThrow(/plain file/);
    expect((await sent).outcome).toBe('failed');
    expect((await sam.json(['inspect', ...kept])).kind).toBe('share');
  });
});

describe('checkServers', () => {
  it('tries the configured mailbox and the relays beside it, and shows no token', async () => {
    const { rendezvous, port, transitPort } = await relayForTest({ token: 'sesame' });
    expect(await checkServers({ host: hostWith({ BATON_RENDEZVOUS: `${rendezvous}?token=sesame` }) })).toEqual([
      { role: 'mailbox', url: rendezvous },
      { role: 'relay', url: `tcp://127.0.0.1:${transitPort}` },
      { role: 'relay', url: `ws://127.0.0.1:${port}/transit` },
    ]);
  });

  it('says what is wrong with each, also where something else answers', async () => {
    const other = await serve((socket) => socket.write('SSH-2.0\r\n'));
    const defaults = { mailboxes: [[`ws://127.0.0.1:${await closedPort()}`]], relays: [`127.0.0.1:${other.port}`] };
    expect(await checkServers({ host: hostWith(), defaults })).toMatchObject([
      { role: 'mailbox', problem: expect.stringContaining('refused') },
      { role: 'relay', problem: expect.stringContaining('unexpected reply') },
    ]);
  });
});
