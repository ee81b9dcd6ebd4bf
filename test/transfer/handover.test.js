import { readdirSync, statSync } from 'node:fs';
import { relative } from 'node:path';
import { describe, expect, it } from 'vitest';
import { WrongCodeError } from '../../src/transfer/index.ts';
import { invite } from '../../src/transfer/invite.ts';
import { RECORD_BYTES } from '../../src/transfer/link.ts';
import { ENTANGLE, makeContext, WORMHOLE } from '../../src/transfer/options.ts';
import { Transit } from '../../src/transfer/transit.ts';
import { Wormhole } from '../../src/transfer/wormhole.ts';
import { CODE, expectHandover, hostWith, pair, payload, receiver, relayForTest, sender, serve } from './support.js';

async function named() {
  return { servers: { rendezvous: (await relayForTest()).rendezvous } };
}

/** A sender that says whatever the test tells it to. */
async function scriptedSender(options, application = WORMHOLE, code = CODE) {
  const context = makeContext({ host: hostWith(), ...options }, application);
  const { mailbox } = await invite(code, context);
  const wormhole = await Wormhole.establish(mailbox, code, context, context.signal);
  const transit = new Transit('sender', wormhole, context);
  const offer = async (file, bytes) => {
    await transit.advertise();
    wormhole.send({ offer: { file } });
    await wormhole.expect('answer', 30_000);
    await transit.carry(
      async (link) => link.write(bytes),
      () => 0,
    );
  };
  return { wormhole, offer, close: () => Promise.all([mailbox.close('happy'), transit.close()]) };
}

describe('two batons', () => {
  it.each([0, 1, RECORD_BYTES, 5 * RECORD_BYTES + 1])('move %i bytes', async (size) => {
    const file = payload(size);
    await expectHandover(file, pair(file, await named()));
  });

  it('meet by a new code of the length asked for, however it is typed', async () => {
    const [file, options] = [payload(), await named()];
    const from = sender(file, { ...options, code: undefined, codeLength: 3 });
    const { code } = await from.first('code');
    expect(code).toMatch(/^\d+(-[a-z]+){3}$/);
    const to = receiver(file, { ...options, code: ` ${code.toUpperCase().replaceAll('-', ' ')}\n` });
    await expectHandover(file, { from, to });
    expect(to.all('progress').at(-1)).toEqual({ event: 'progress', bytes: 100_000, total: 100_000 });
  });

  it.each(['saved', 'declined', 'failed'])('tell the sender that the file was %s', async (outcome) => {
    const { from, to } = pair(payload(), await named());
    await (await to.result).report(outcome);
    expect(await from.result).toBe(outcome);
  });

  it('say only "delivered" when the receiver never tells', async () => {
    const { from } = pair(payload(), await named(), { sending: { timeouts: { decision: 2000 } } });
    expect(await from.result).toBe('delivered');
  });

  it('both learn of a wrong code, and keep nothing', async () => {
    const file = payload();
    const { from, to } = pair(file, await named(), { receiving: { code: '7-october-unwind' } });
    await expect(from.result).rejects.toThrow(WrongCodeError);
    await expect(to.result).rejects.toThrow(/new code is needed/);
    expect(readdirSync(file.directory)).toEqual([]);
  });

  it('stop a typo before connecting, and let it through when told', async () => {
    const file = payload();
    const server = await serve(() => {});
    const stopped = receiver(file, { servers: { rendezvous: `127.0.0.1:${server.port}` }, code: '6-exodus-unwinf' });
    await expect(stopped.result).rejects.toThrow(/Did you mean 6-exodus-unwind\?.*--exact/);
    expect(server.connections()).toBe(0);
    await expectHandover(file, pair(file, { ...(await named()), code: '6-exodus-unwinf', exact: true }));
  });

  it('both show the verifier when one asks, and stop when it is not confirmed', async () => {
    const file = payload();
    const { from, to } = pair(file, await named(), { sending: { verify: () => false } });
    await expect(from.result).rejects.toThrow(/verifier was not confirmed/);
    await expect(to.result).rejects.toThrow(/verifier was not confirmed/);
    expect(from.all('verifier')[0].verifier).toMatch(/^[0-9a-f]{64}$/);
    expect(to.all('verifier')).toEqual(from.all('verifier'));
    await expectHandover(file, pair(file, { ...(await named()), verify: async () => true }));
  });

  it('notice when both are sending', async () => {
    const options = await named();
    for (const { result } of [sender(payload(), options), sender(payload(), options)]) {
      await expect(result).rejects.toThrow(/sending/);
    }
  });
});

describe('waiting', () => {
  it('ends for a sender whom nobody joins, and for a receiver with no sender', async () => {
    const options = { ...(await named()), timeouts: { receiver: 100, sender: 300 } };
    await expect(sender(payload(), options).result).rejects.toThrow(/Nobody entered the code/);
    await expect(receiver(payload(), options).result).rejects.toThrow(/No sender with the number 7/);
  });

  it('can be cancelled, which frees the code', async () => {
    const [file, options] = [payload(), await named()];
    const first = sender(file, options);
    await first.first('code');
    first.cancel.abort(new Error('stop'));
    await expect(first.result).rejects.toThrow('stop');
    await expectHandover(file, pair(file, options));
  });

  it.each(['sending', 'receiving'])('ends at once for the other side when the %s side cancels', async (who) => {
    const file = payload(20_000_000);
    const onEvent = ({ event }, cancel) => event === 'progress' && cancel.abort(new Error('stop'));
    const { from, to } = pair(file, await named(), { [who]: { onEvent } });
    const [quitter, other] = who === 'sending' ? [from, to] : [to, from];
    await expect(quitter.result).rejects.toThrow('stop');
    await expect(other.result).rejects.toThrow(/other side stopped the transfer: "cancelled"/);
    expect(readdirSync(file.directory)).toEqual([]);
  });
});

describe('a sender that misbehaves', () => {
  it.each([
    [{ offer: { file: { filename: 'a', filesize: 2 ** 52 } } }, /Free some space/],
    [{ offer: { file: { filename: 'a', filesize: -1 } } }, /makes no sense/],
    [{ offer: { message: 'hello' } }, /text or a folder/],
    [{ error: `\u001b[2J\nno${'o'.repeat(5000)}` }, /^[ -~]{100,400}$/],
  ])('is refused: %#', async (message, refusal) => {
    const [file, options] = [payload(), await named()];
    const to = receiver(file, options);
    const { wormhole, close } = await scriptedSender(options);
    wormhole.send(message);
    await expect(to.result).rejects.toThrow(refusal);
    expect(readdirSync(file.directory)).toEqual([]);
    await close();
  });

  it('cannot send more than it offered', async () => {
    const [file, options] = [payload(), await named()];
    const to = receiver(file, options);
    const { offer, close } = await scriptedSender(options);
    await offer({ filename: 'a', filesize: 10 }, Buffer.alloc(11));
    await expect(to.result).rejects.toThrow(/more than it offered/);
    await close();
  });

  it('does not choose where the file goes', async () => {
    const file = payload();
    const { to } = pair(file, await named(), { sending: { filename: '../\u001b[1mx' } });
    const { path } = await to.result;
    expect(relative(file.directory, path)).toMatch(/^baton-\w+\.tar\.zst$/);
    if (process.platform !== 'win32') expect(statSync(path).mode & 0o777).toBe(0o600);
  });
});

describe("under entangle's application id", () => {
  async function twoMailboxes() {
    const urls = [(await relayForTest()).rendezvous, (await relayForTest()).rendezvous];
    const at = (index, code) => scriptedSender({ servers: { rendezvous: urls[index] } }, ENTANGLE, code);
    return { at, options: { from: 'entangle', defaults: { mailboxes: urls.map((url) => [url]), relays: [] } } };
  }

  it('the sender is found on either mailbox, even after a stranger on the other', async () => {
    const [file, { at, options }] = [payload(), await twoMailboxes()];
    const to = receiver(file, options);
    await expect(at(0, '7-some-stranger')).rejects.toThrow(WrongCodeError);
    const { offer, close } = await at(1);
    await offer({ filename: 'a.tgz', filesize: file.bytes.length }, file.bytes);
    file.expectAt((await to.result).path);
    await close();
  });

  it('a wrong code is reported although the other mailbox stays silent', async () => {
    const { at, options } = await twoMailboxes();
    const to = receiver(payload(), { ...options, timeouts: { server: 1500 } });
    await expect(at(1, '7-other-words')).rejects.toThrow(WrongCodeError);
    await expect(to.result).rejects.toThrow(WrongCodeError);
  });
});
