import { existsSync, readdirSync, readFileSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { store, user, writeSession } from '../support/agents/claude.js';
import { plainTar } from '../support/bundles.js';
import { CLI, fakeSecret, machine, randomText } from '../support/machine.js';
import { lacks } from '../support/programs.js';
import { terminal } from '../support/terminal.js';

const idOf = (start) => `${start}${'00000000-0000-4000-8000-000000000000'.slice(start.length)}`;

test("--version is the package's, and with no terminal a bare command prints help", async () => {
  const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
  expect((await machine().baton(['--version'])).stdout).toBe(`${version}\n`);
  expect(await machine().baton([])).toMatchObject({ code: 0, stdout: expect.stringContaining('baton share') });
});

test.each([
  [['shar'], 2, /Did you mean share/],
  [['share'], 2, /give ids, --project or --last/],
  [['share', 'aa', '--colour'], 2, /Unknown argument/],
  [['share', 'aa', '--agent', 'vim'], 2, /no agent "vim"/],
  [['share', 'aa1', '--out', 'a', '--out', 'b'], 2, /more than once/],
  [['share', 'ff'], 1, /no session with an id that starts with "ff"/],
  [['share', 'aa'], 1, /ambiguous.*\n.*aa.*\n.*aa/],
  [['share', 'aa1', '--out', 'missing/x'], 1, /does not exist/],
  [['share', 'aa1'], 1, /no terminal.*--yes/],
  [['import', 'nothing.zst'], 1, /no file/],
  [['import', '.'], 1, /not a plain file/],
])('%j ends with %i and changes nothing', async (args, code, message) => {
  const alex = machine();
  for (const start of ['aa1', 'aa2']) writeSession(alex, [user('Hi')], { id: idOf(start) });
  const before = alex.snapshot(null);
  expect(await alex.baton(args)).toMatchObject({ code, stderr: expect.stringMatching(message) });
  expect(alex.snapshot(null)).toEqual(before);
  expect(readdirSync(alex.temp)).toEqual([]);
});

test('ids are taken as people paste them, and --last prefers this project', async () => {
  const alex = machine();
  utimesSync(writeSession(alex, [user('Here')], { id: idOf('1e10') }).path, 1e9, 1e9);
  writeSession(alex, [user('Newer')], { id: idOf('bb'), project: '/srv/other' });
  const chosen = async (args, options) =>
    (await alex.json(['share', ...args, '--out', alex.temp], options)).sessions[0].title;
  expect(await chosen([' 1E10 ', '--tool', 'Claude-Code'])).toBe('Here');
  expect(await chosen(['--last'])).toBe('Here');
  expect(await chosen(['--last'], { cwd: alex.temp })).toBe('Newer');
});

test('no output shows a secret or lets a title steer the terminal, and the resume command is exact', async () => {
  const [alex, sam, secret] = [machine(), machine('sam', "it's here"), fakeSecret()];
  const { id } = writeSession(alex, [user(`\x1b]0;owned\x07\x1b[2J\x9b1m use ${secret}`)]);
  const out = join(alex.root, 'bundle');
  const shared = await alex.baton(['share', id, '--out', out, '--yes']);
  expect(shared.stdout).toMatch(/Masked: +1 secret\n.*#1 .*transcript.jsonl/);
  await alex.baton(['share', id, '--out', out, '--yes', '--no-redact']);
  expect(plainTar(out).toString()).toContain(secret);
  const before = sam.snapshot(null);
  const outputs = [shared, await sam.baton(['inspect', out]), await sam.baton(['import', out, '--dry-run'])];
  expect(sam.snapshot(null)).toEqual(before);
  outputs.push(await sam.baton(['import', out, '--yes', '--dir', sam.project], { cwd: sam.home }));
  for (const { stdout, stderr } of outputs)
    expect(stdout + stderr).not.toMatch(new RegExp(`${secret.slice(4, 10)}|[\x1b\x07\x9b]`));
  expect(outputs.at(-1).stdout).toContain(`cd "${sam.home}/it's here" && claude --resume ${id}\n`);
});

test("the sender's own secrets, --mask and the config file all apply", async () => {
  const alex = machine();
  const [fromEnv, fromFile, allowed] = [randomText(24), randomText(24), fakeSecret()];
  alex.write('work/app/.env', `\uFEFFAPP_SECRET=${fromFile}\r\n`);
  alex.write(
    '.config/baton/config.json',
    JSON.stringify({ secrets: { patterns: [{ kind: 'ticket', pattern: 'TICKET-\\d+' }], allow: [allowed] } }),
  );
  writeSession(alex, [user(`${fromEnv} ${fromFile} TICKET-4417 Bluebird ${allowed}`)]);
  const text = plainTar(
    await alex.pack(['share', '--last', '--mask', 'Bluebird'], { env: { DEPLOY_TOKEN: fromEnv } }),
  ).toString();
  expect(text).not.toMatch(new RegExp(`${fromEnv}|${fromFile}|4417 |Bluebird`));
  expect(text).toContain(allowed);
  alex.write('.config/baton/config.json', '{"secret": {}}');
  expect((await alex.baton(['share', '--last', '--yes'])).stderr).toMatch(/config.json, "secret" is not a setting/);
});

test('Ctrl-C while packing or landing leaves nothing behind', async () => {
  const [alex, sam] = [machine(), machine('sam')];
  writeSession(
    alex,
    Array.from({ length: 4000 }, (_, n) => user(`${n} ${randomText(100).repeat(200)}`)),
  );
  async function interrupt(who, args, hasBegun) {
    const before = who.snapshot(null);
    const { child, finished } = who.start(process.execPath, [CLI, ...args, '--yes']);
    while (!hasBegun()) await setTimeout(2);
    child.kill('SIGINT');
    expect(await finished).toMatchObject({ code: 1, stderr: expect.stringContaining('Interrupted') });
    expect(who.snapshot(null)).toEqual(before);
    expect(readdirSync(who.temp)).toEqual([]);
  }
  await interrupt(alex, ['share', '--last'], () => readdirSync(alex.project).length > 0);
  await interrupt(sam, ['import', await alex.pack(['share', '--last'])], () => existsSync(join(sam.home, '.local')));
});

describe.skipIf(lacks('tmux'))('on a terminal', () => {
  const run = (who, ...args) => terminal(who, [process.execPath, CLI, ...args]);
  async function answer(tty, question, ...keys) {
    await tty.waitFor(question);
    tty.press(...keys);
  }

  test('the sender can keep a false alarm and mask something more', async () => {
    const [alex, harmless] = [machine(), randomText(20)];
    writeSession(alex, [user(`DEMO_PASSWORD=${harmless} at Bluebird`)]);
    const tty = run(alex, 'share', '--last', '--out', 'bundle');
    await answer(tty, 'Go ahead?', 'Down', 'Enter');
    await answer(tty, /not secrets.*\n.*DEMO_PASSWORD=\[/, 'Space', 'Enter');
    await answer(tty, /no secrets found[\s\S]*Cancel/, 'Down', 'Enter');
    await answer(tty, 'Text to mask', 'Bluebird', 'Enter');
    await answer(tty, /custom#[\s\S]*Cancel/, 'Enter');
    await tty.waitFor('[exit 0]');
    expect(plainTar(join(alex.project, 'bundle')).toString()).toContain(`${harmless} at [REDACTED:custom#`);
  });

  test('export writes the whole copy, offers a passphrase and refuses a weak one', async () => {
    const [alex, sam, secret] = [machine(), machine('sam'), fakeSecret()];
    const { id } = writeSession(alex, [user(secret)]);
    const tty = run(alex, 'export', '--out', 'all');
    const [, offered] = /this one: (\S+)/.exec(await tty.waitFor(/this one: \S+\s/));
    tty.press('Password2027!', 'Enter');
    await answer(tty, 'too easy to guess', 'C-u', 'Enter');
    await answer(tty, 'Write it down', offered, 'Enter');
    await tty.waitFor(/read it back[\s\S]*Stays behind[\s\S]*\[exit 0\]/);
    expect(readFileSync(join(alex.project, 'all'), 'latin1')).toMatch(/^age-encryption/);
    await sam.json(['import', join(alex.project, 'all')], { input: offered });
    expect(store.text(sam, id)).toContain(secret);
  });

  test('import of an export asks whose it is, and lets rows be corrected and unticked', async () => {
    const [alex, sam] = [machine(), machine('sam')];
    const [kept, dropped] = ['a', 'bb'].map(
      (name) => writeSession(alex, [user('Hi')], { project: join(alex.home, name) }).id,
    );
    alex.write('.claude/CLAUDE.md', 'Be brief');
    const tty = run(sam, 'import', await alex.pack(['export']));
    await answer(tty, 'your own export', 'y');
    await answer(tty, 'Untick rows', 'Up', 'Enter');
    await answer(tty, 'Space unticks', 'Down', 'Space', 'Enter');
    await answer(tty, /unticks[\s\S]*Correct a row/, 'Down', 'Enter');
    await answer(tty, 'Which?', 'Enter');
    await answer(tty, 'Where does it go?', '2', 'Enter');
    await answer(tty, /not there yet[\s\S]*a2 +\(not there yet\)[\s\S]*Correct a row/, 'Enter');
    await answer(tty, 'retention setting', 'Enter');
    await answer(tty, /raised to 3650[\s\S]*Land this/, 'y');
    await tty.waitFor('[exit 0]');
    expect([store.text(sam, kept), store.text(sam, dropped)]).toEqual([expect.stringContaining(`${sam.home}/a2`), '']);
    expect([sam.read('.claude/CLAUDE.md'), JSON.parse(sam.read('.claude/settings.json'))]).toEqual([
      'Be brief',
      { cleanupPeriodDays: 3650 },
    ]);
  });

  test('a no changes nothing', async () => {
    const [alex, sam] = [machine(), machine('sam')];
    writeSession(alex, [user('Hi')]);
    const before = sam.snapshot(null);
    const tty = run(sam, 'import', await alex.pack(['share', '--last']));
    await answer(tty, 'retention setting', 'Enter');
    await answer(tty, 'Land this?', 'n');
    await tty.waitFor('[exit 1]');
    expect(sam.snapshot(null)).toEqual(before);
  });
});
