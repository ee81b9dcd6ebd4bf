import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { transferOptions } from '../../src/flows/transfer.ts';
import { certificate } from '../relay/programs.js';
import { folderOf, store, user, writeSession } from '../support/agents/claude.js';
import { CLI, fakeSecret, machine, parseLines } from '../support/machine.js';
import { lacks } from '../support/programs.js';
import { terminal } from '../support/terminal.js';
import { lacksNamespaces, namespace, printed } from '../transfer/namespaces.js';
import { CODE, hostWith, payload, relayForTest, sender, serve } from '../transfer/support.js';

/** Python's client, closing its mailbox a moment after its receipt has gone out, as it does on a slow network. */
const SLOW_TO_CLOSE = `
from twisted.internet import reactor, task
from wormhole.cli import cli
from wormhole.wormhole import _DeferredWormhole as Wormhole
close = Wormhole.close
Wormhole.close = lambda self: task.deferLater(reactor, 0.2, close, self)
cli.wormhole()`;

/** Alex has a session with a path and a secret in it. Both machines name the same relay in their environment. */
async function twoMachines(relayOptions) {
  const [alex, sam, secret] = [machine(), machine('sam', 'src/app'), fakeSecret()];
  const relay = await relayForTest(relayOptions);
  for (const { env } of [alex, sam]) env.BATON_RENDEZVOUS = relay.rendezvous;
  const { id } = writeSession(alex, [user(`Read ${alex.project}/a.ts with ${secret}`)]);
  async function send(...args) {
    const from = alex.start(process.execPath, [CLI, 'send', '--yes', '--json', ...(args.length ? args : ['--last'])]);
    await printed(from, '}\n');
    const [first] = parseLines(from.output.stdout);
    const ending = () => from.finished.then(({ code, stdout }) => ({ code, ...parseLines(stdout).at(-1) }));
    return { ...from, ...first, first, ending };
  }
  return { alex, sam, secret, id, relay, send };
}

test('a session goes from one home to another by its code', async () => {
  const { alex, sam, secret, id, send } = await twoMachines();
  const { first, code, ending } = await send();
  expect(first).toMatchObject({ event: 'code', code: expect.stringMatching(/^\d+-[a-z]+-[a-z]+$/) });
  const { sessions } = await sam.json(['receive', ...code.toUpperCase().split('-')]);
  expect(sessions).toMatchObject([{ id, status: 'new', project: sam.project, resume: expect.arrayContaining([id]) }]);
  expect(await ending()).toMatchObject({ code: 0, event: 'done', outcome: 'landed' });
  expect(store.text(sam, id)).toContain(`${sam.project}/a.ts`);
  expect(store.text(sam, id)).not.toContain(secret);
  expect([...readdirSync(alex.temp), ...readdirSync(sam.temp)]).toEqual([]);
});

test('--to lands the session in another agent', async () => {
  const { sam, id, send } = await twoMachines();
  const { code, ending } = await send();
  const { sessions } = await sam.json(['receive', code, '--to', 'Codex']);
  expect(sessions).toMatchObject([{ agent: 'codex', status: 'new', convertedFrom: { agent: 'claude', id } }]);
  expect(await ending()).toMatchObject({ code: 0, outcome: 'landed' });
  expect(await sam.json(['sessions'])).toMatchObject([{ agent: 'codex', project: sam.project }]);
});

test('--all sends an export, --out only saves it, and the code can come on standard input', async () => {
  const { sam, send } = await twoMachines();
  const { code, ending } = await send('--all', '--include-temp', '--code-length', '4');
  expect(code.split('-')).toHaveLength(5);
  const { path } = await sam.json(['receive', '--out', '.'], { input: `\uFEFF\r\n ${code}\r\n` });
  expect(await ending()).toMatchObject({ code: 0, outcome: 'saved' });
  expect((await sam.json(['inspect', path])).kind).toBe('export');
  expect(readdirSync(sam.home)).toEqual(['src']);
});

test.skipIf(lacks('wormhole')).each([
  ['baton', '--yes', 'Landed'],
  ['wormhole', '--accept-file', 'Delivered'],
])('the %s line of the message works as pasted, whatever the code holds', async (program, flag, outcome) => {
  const { alex, sam } = await twoMachines();
  const code = program === 'baton' ? '6-exodus-unwinf' : '6-$(a);b';
  const from = alex.start(process.execPath, [CLI, 'send', '--last', '--yes', '--code', code]);
  await printed(from, 'works once');
  const [line] = new RegExp(`^  ${program} .*`, 'm').exec(from.output.stdout);
  const script = `baton() { "${process.execPath}" "${CLI}" "$@"; }; ${line.replace(' receive', `$& ${flag}`)}`;
  expect(await sam.run('sh', ['-c', script], { env: { BATON_RENDEZVOUS: '' } })).toMatchObject({ code: 0 });
  expect(await from.finished).toMatchObject({ code: 0, stdout: expect.stringContaining(outcome) });
});

test.each([
  ['a failed landing', ['--map', 'nonsense'], { code: 1, outcome: 'failed' }],
  ['a dry run', ['--dry-run'], { code: 0, outcome: 'saved' }],
])('%s keeps the download, and the sender is told', async (_, args, told) => {
  const { sam, id, send } = await twoMachines();
  const { code, ending } = await send();
  const { stderr } = await sam.baton(['receive', code, '--yes', ...args]);
  expect(await ending()).toMatchObject(told);
  expect(store.text(sam, id)).toBe('');
  const [, kept] = /baton import (\S+)/.exec(stderr);
  await sam.json(['import', kept, '--dry-run']);
  expect(statSync(kept).mode & 0o777).toBe(0o600);
  expect((await sam.json(['import', kept])).sessions).toMatchObject([{ id, status: 'new' }]);
  expect(existsSync(kept)).toBe(false);
});

test('what is held back stays in the download, and the printed command lands it', async () => {
  const { alex, sam, send } = await twoMachines();
  alex.write(`${folderOf(alex.project)}/memory/MEMORY.md`, 'REMEMBER');
  const { code, ending } = await send('--last', '--with-context');
  const received = await sam.baton(['receive', code, '--yes', '--dir', sam.project]);
  expect([received.code, await ending()]).toMatchObject([0, { code: 0, outcome: 'partly' }]);
  const command = /baton (import .*)/.exec(received.stderr)[1].split(' ');
  expect(command.slice(2)).toEqual(['--dir', sam.project, '--with-context']);
  await sam.json(command);
  expect(sam.read(`${folderOf(sam.project)}/memory/MEMORY.md`)).toBe('REMEMBER');
});

test('when nothing can land yet, receive and import fail, and the sender hears that it is only saved', async () => {
  const { sam, send } = await twoMachines();
  const { code, ending } = await send();
  const noAgent = { env: { PATH: sam.root } };
  const received = await sam.baton(['receive', code, '--yes', '--to', 'opencode'], noAgent);
  expect([received.code, await ending()]).toMatchObject([1, { outcome: 'saved' }]);
  expect(received.stdout).toContain('Not landed yet:\n  opencode is not installed. Install it first.');
  const command = /baton (import .*)/.exec(received.stderr)[1].split(' ');
  expect(await sam.baton([...command, '--yes'], noAgent)).toMatchObject({ code: 1, stdout: received.stdout });
});

test('a file that is no bundle is refused', async () => {
  const { sam, relay } = await twoMachines();
  const from = sender(payload(), { servers: relay });
  expect(await sam.baton(['receive', CODE, '--yes'])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/bundle/),
  });
  expect(await from.result).toBe('failed');
});

test('a wrong code tells both people, and changes nothing', async () => {
  const { sam, send } = await twoMachines();
  const { ending } = await send('--last', '--code', CODE);
  const before = sam.snapshot(null);
  const told = expect.stringContaining('a new code is needed');
  expect(await sam.baton(['receive', '7-october-unwind', '--yes'])).toMatchObject({ code: 1, stderr: told });
  expect(await ending()).toMatchObject({ code: 1, event: 'error', message: told });
  expect([sam.snapshot(null), readdirSync(sam.temp)]).toEqual([before, []]);
});

test('Ctrl-C ends either wait and leaves nothing behind', async () => {
  const { alex, sam, send } = await twoMachines();
  const to = sam.start(process.execPath, [CLI, 'receive', '999-a-b', '--yes']);
  const from = await send();
  await printed(to, 'Still looking');
  for (const { child, finished } of [from, to]) {
    child.kill('SIGINT');
    expect(await finished).toMatchObject({ code: 1, stderr: expect.stringContaining('Interrupted') });
  }
  expect([...readdirSync(alex.temp), ...readdirSync(sam.temp)]).toEqual([]);
});

test.each([
  [['send', '--last'], 1, /no terminal/],
  [['send', '--last', '-y', '--code', 'words'], 2, /not a code/],
  [['send', '--last', '-y', '--code-length', '1'], 2, /code length/],
  [['send', '--last', '-y', '--relay', 'ftp://x'], 2, /relay address/],
  [['send', 'aa', '--all', '-y'], 2, /either/],
  [['receive', CODE], 1, /no terminal/],
  [['receive', '-y'], 2, /No code/],
  [['receive', '6-exodus-unwinf', '-y'], 1, /Did you mean 6-exodus-unwind/],
  [['receive', CODE, '-y', '--timeout', 'soon'], 2, /seconds/],
  [['receive', CODE, '--out', 'missing/x'], 1, /does not exist/],
  [['receive', CODE, '--out', '../../taken'], 1, /no terminal/],
])('%j ends with %i before any server is contacted', async (args, code, message) => {
  const [alex, server] = [machine(), await serve(() => {})];
  writeSession(alex, [user('Hi')]);
  alex.write('taken', 'mine');
  const result = await alex.baton([...args, '--rendezvous', `127.0.0.1:${server.port}`]);
  expect(result).toMatchObject({ code, stderr: expect.stringMatching(message) });
  expect([server.connections(), readdirSync(alex.temp)]).toEqual([0, []]);
});

describe('servers', () => {
  const config = { rendezvous: 'wss://config.example', token: 'stored' };
  test.each([
    [{}, {}, 'wss://config.example', 'stored'],
    [{}, { BATON_RENDEZVOUS: ' ' }, 'wss://config.example', 'stored'],
    [{}, { BATON_RENDEZVOUS: 'env.example', BATON_RELAY_TOKEN: 'exported' }, 'env.example', 'exported'],
    [{ rendezvous: 'Config.example/v1' }, { BATON_RENDEZVOUS: 'env.example' }, 'Config.example/v1', 'stored'],
    [{ rendezvous: 'pasted.example' }, {}, 'pasted.example', undefined],
    [{ relay: 'wss://pasted.example' }, {}, 'wss://config.example', undefined],
  ])('come from %j, then %j, then the config file, with their own token', (flags, env, rendezvous, token) => {
    expect(transferOptions({ ...flags, host: hostWith(env) }, config).servers).toMatchObject({ rendezvous, token });
  });

  test.each(['rendezvous', 'relay'])('are not the public ones when --%s is given empty', (key) => {
    expect(() => transferOptions({ [key]: ' ', host: hostWith() }, {})).toThrow(`--${key} is empty`);
  });

  test.skipIf(lacks('openssl'))('can be one wss:// port, whose certificate is checked', async () => {
    const files = await certificate();
    const tls = { cert: readFileSync(files.cert), key: readFileSync(files.key) };
    const { alex, sam, relay, send } = await twoMachines({ tls, transitPort: false, token: 'open-sesame' });
    for (const each of [alex, sam]) {
      each.env.BATON_RENDEZVOUS = '';
      each.write(
        '.config/baton/config.json',
        JSON.stringify({ relay: `https://localhost:${relay.port}`, token: 'open-sesame' }),
      );
    }
    alex.env.NODE_EXTRA_CA_CERTS = files.cert;
    const { code, ending } = await send('--last', '--no-direct');
    expect((await sam.baton(['receive', code, '--yes'])).stderr).toMatch(/Cannot reach localhost.*certificate/);
    await sam.json(['receive', code], { env: { NODE_EXTRA_CA_CERTS: files.cert } });
    expect(await ending()).toMatchObject({ outcome: 'landed' });
  });

  test.skipIf(lacksNamespaces())('are not needed with --local', async () => {
    const [{ alex, sam, id }, offline] = [await twoMachines(), await namespace()];
    const baton = ({ project, env }, ...args) =>
      offline.run(process.execPath, [CLI, ...args, '--local', '--yes'], { cwd: project, env });
    const sides = [baton(alex, 'send', '--last', '--code', CODE), baton(sam, 'receive', CODE)];
    for (const { done } of sides) expect(await done).toMatchObject({ code: 0 });
    expect(store.text(sam, id)).toContain(sam.project);
  });

  test.skipIf(lacksNamespaces('wormhole'))('on the sender stay up until a stock client has closed', async () => {
    const [{ alex, sam }, offline] = [await twoMachines(), await namespace()];
    const from = offline.run(process.execPath, [CLI, 'send', '--last', '--local', '--yes'], { env: alex.env });
    await printed(from, 'works once');
    const [, line] = /^ {2}wormhole (.*)/m.exec(from.output.stdout);
    const args = ['--transit-helper', 'tcp:127.0.0.1:9', ...line.split(' '), '--accept-file'];
    const to = offline.run('/usr/bin/python3', ['-c', SLOW_TO_CLOSE, ...args], { cwd: sam.project });
    for (const { done } of [from, to]) expect(await done).toMatchObject({ code: 0 });
    expect(readdirSync(sam.project)).toEqual([expect.stringMatching(/^baton-claude-.*\.tar\.zst$/)]);
  });
});

describe.skipIf(lacks('tmux'))('on a terminal', () => {
  test('Tab completes, a typo is corrected, the verifier is compared, and a no reaches the sender', async () => {
    const { sam, send } = await twoMachines();
    const from = await send('--last', '--code', CODE);
    const screen = terminal(sam, [process.execPath, CLI, 'receive', '--verify']);
    await screen.waitFor('Code');
    screen.type('7-octo');
    await screen.waitFor('7-octo');
    screen.press('Tab');
    await screen.waitFor('7-october-');
    screen.press('stromy', 'Enter');
    await screen.waitFor('Which is right');
    screen.press('Enter');
    await printed(from, 'Verifier: ');
    await screen.waitFor(`see ${/Verifier: (\w+)/.exec(from.output.stderr)[1]}`);
    screen.press('y');
    await screen.waitFor('Raise the retention');
    screen.press('Enter');
    await screen.waitFor('Land this');
    screen.press('n');
    await screen.waitFor('[exit 1]');
    expect(await from.ending()).toMatchObject({ code: 1, outcome: 'declined' });
    expect([readdirSync(sam.temp).length, existsSync(join(sam.home, '.claude'))]).toEqual([1, false]);
  });

  test('Ctrl-C leaves the prompt for the code', async () => {
    const screen = terminal((await twoMachines()).sam, [process.execPath, CLI, 'receive']);
    await screen.waitFor('Code');
    screen.press('C-c');
    expect(await screen.waitFor('[exit 1]')).toContain('Cancelled');
  });
});
