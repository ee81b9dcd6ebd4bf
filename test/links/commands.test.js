import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parseDuration } from '../../src/cli/send.ts';
import { certificate, relayCommand } from '../relay/programs.js';
import { store, user, writeSession } from '../support/agents/claude.js';
import { CLI, fakeSecret, machine, textBelow } from '../support/machine.js';
import { lacks } from '../support/programs.js';
import { scratch } from '../support/scratch.js';
import { terminal } from '../support/terminal.js';
import { relayForTest } from '../transfer/support.js';

function twoMachines() {
  const [alex, sam, secret] = [machine(), machine('sam', 'src/app'), fakeSecret()];
  const { id } = writeSession(alex, [user(`Mend the turbine in ${alex.project}/a.ts with ${secret}`)]);
  function expectLanded() {
    expect(store.text(sam, id)).toContain(`${sam.project}/a.ts`);
    expect(store.text(sam, id)).not.toContain(secret);
    expect([...readdirSync(alex.temp), ...readdirSync(sam.temp)]).toEqual([]);
  }
  return { alex, sam, expectLanded };
}

const shell = (script) => ['-c', `baton() { "$0" "${CLI}" "$@"; }; ${script}`, process.execPath];

test.skipIf(lacks('openssl'))('a session goes by a link over TLS, and the relay keeps nothing readable', async () => {
  const [{ alex, sam, expectLanded }, links, { cert, key }] = [twoMachines(), scratch(), await certificate()];
  const relay = await relayCommand(['--links', links, '--tls-cert', cert, '--tls-key', key, '--token', 'sesame']);
  for (const { env } of [alex, sam]) env.NODE_EXTRA_CA_CERTS = cert;
  alex.env.BATON_RENDEZVOUS = `${relay.mailbox}?token=sesame`;
  const { event, url, message } = await alex.json(['send', '--last', '--link', '--uses', '2', '--expires', '12h']);
  expect([event, url]).toEqual(['link', expect.stringMatching(/^https:\/\/127.0.0.1:\d+\/l\/\w{24}#\w{32}$/)]);
  await sam.json(['receive', message]);
  expectLanded();
  expect(await alex.json(['links'])).toMatchObject([{ url, uses: 1, maxUses: 2, state: 'active' }]);
  for (const text of [url.split('#')[1], 'turbine', 'sesame']) {
    expect(textBelow(links) + relay.output.stderr).not.toContain(text);
  }
  await alex.json(['links', 'revoke', url]);
  expect(await sam.baton(['import', url, '--yes'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('revoked'),
  });
});

test('without a relay that stores links, send says so and offers a file', async () => {
  const { alex } = twoMachines();
  for (const flags of [[], ['--rendezvous', (await relayForTest()).rendezvous]]) {
    const { code, stdout, stderr } = await alex.baton(['send', '--last', '--link', '--yes', ...flags]);
    expect([code, stdout, stderr]).toEqual([1, '', expect.stringMatching(/--links.*share --encrypt/s)]);
  }
});

test('share --encrypt makes up a passphrase, which the message leaves out', async () => {
  const { alex, sam, expectLanded } = twoMachines();
  const { path, passphrase, message } = await alex.json(['share', '--last', '--encrypt']);
  expect(passphrase.split('-')).toHaveLength(8);
  expect(message).not.toContain(passphrase);
  expect(readFileSync(path, 'latin1')).toMatch(/^age-encryption.org/);
  await sam.json(['import', path], { input: `${passphrase}\r\n` });
  expectLanded();
});

test('a bundle goes through a pipe, under a given passphrase', async () => {
  const { alex, sam, expectLanded } = twoMachines();
  const [file, env] = [join(alex.root, 'piped'), { BATON_PASSPHRASE: 'a phrase of my own choosing' }];
  const shared = await alex.run('bash', shell(`baton share --last --encrypt --out - --yes | cat > ${file}`), { env });
  expect(shared.stderr).toContain('Masked:');
  expect(shared.stderr).not.toContain(env.BATON_PASSPHRASE);
  const input = readFileSync(file);
  expect((await sam.baton(['import', '-', '--yes'], { input })).stderr).toContain('BATON_PASSPHRASE');
  expect((await sam.baton(['import', '-', '--yes'])).stderr).toContain('is empty');
  await sam.json(['import', '-'], { input, env });
  expectLanded();
});

test.skipIf(lacks('openssl'))(
  'import follows an https URL through a redirect and a cut, but never to http',
  async () => {
    const [{ alex, sam, expectLanded }, { cert, key }] = [twoMachines(), await certificate()];
    const bundle = readFileSync(await alex.pack(['share', '--last']));
    const server = createServer({ cert: readFileSync(cert), key: readFileSync(key) }, ({ url, headers }, response) => {
      const location = { '/moved': '/bundle', '/insecure': 'http://127.0.0.1:1/' }[url];
      if (location) response.writeHead(302, { location }).end();
      else if (headers.range === 'bytes=100-') response.writeHead(206).end(bundle.subarray(100));
      else
        response
          .writeHead(200, { 'content-length': bundle.length })
          .write(bundle.subarray(0, 100), () => response.socket.end());
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    const origin = `https://127.0.0.1:${server.address().port}`;
    expect((await sam.baton(['import', `${origin}/moved`, '--yes'])).stderr).toContain('certificate');
    sam.env.NODE_EXTRA_CA_CERTS = cert;
    expect((await sam.baton(['import', `${origin}/insecure`, '--yes'])).stderr).toContain('not https');
    await sam.json(['import', `${origin}/moved`]);
    expectLanded();
  },
);

test.skipIf(lacks('tmux')).each(['file', 'link'])('when nobody comes, a terminal is offered a %s', async (choice) => {
  const { alex, sam, expectLanded } = twoMachines();
  const { mailbox } = await relayCommand(['--links', scratch()]);
  const from = terminal(alex, [process.execPath, CLI, 'send', '--last', '--timeout', '0.2', '--rendezvous', mailbox]);
  await from.waitFor('Go ahead?');
  from.press('Enter');
  await from.waitFor('another way?');
  from.press(...(choice === 'link' ? ['Down'] : []), 'Enter');
  const screen = await from.waitFor('[exit 0]');
  const script =
    choice === 'link' ? /baton receive 'http.*/.exec(screen)[0] : `cat ${alex.project}/*.age | baton import -`;
  const to = terminal(sam, ['bash', ...shell(`${script} --keep --no-resume`)]);
  if (choice === 'file') {
    await to.waitFor('Passphrase');
    to.type(/Passphrase: (\S+)/.exec(screen)[1]);
    to.press('Enter');
  }
  await to.waitFor('Land this?');
  to.press('Enter');
  await to.waitFor(/Resume it now|\[exit/);
  to.press('n');
  await to.waitFor('[exit 0]');
  expectLanded();
});

test('--expires takes times as people write them', () => {
  const times = ['90s', '30m', ' 1.5 Hours ', '1d12h', '7 days', '2w'];
  expect(times.map(parseDuration)).toEqual([90, 1800, 5400, 129_600, 604_800, 1_209_600]);
  for (const wrong of ['7', '', '0d', '-1d', '1 month', '5ms', 'never'])
    expect(() => parseDuration(wrong)).toThrow('unit');
});
