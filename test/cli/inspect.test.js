import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { assistant, user, writeSession } from '../support/agents/claude.js';
import { fakeSecret, machine } from '../support/machine.js';
import { writeSample } from '../view/sample.js';

test('--transcript prints the summary, then the conversation with its calls, diffs and subagents', async () => {
  const alex = machine();
  const bundle = await alex.pack(['share', writeSample(alex).id]);
  const { stdout } = await machine('sam').baton(['inspect', bundle, '--transcript']);
  expect(stdout).toMatch(/^Bundle: .*verified\n/);
  expect(stdout).toMatch(/\nUser \d{4}-\d\d-\d\d \d\d:\d\d\n {2}The nightly sync fails/);
  expect(stdout).toContain('Tool Bash\n  command: npm run sync\n  Failed\n    Using token [REDACTED:github-token#1]\n');
  expect(stdout).toContain('  Diff\n    @@ -12,3 +12,4 @@\n');
  expect(stdout).toMatch(/There are none\.\n.*\| {3}Only the sync job calls it\.\n.*The job now/s);
  expect(stdout).toContain('\nImage (image/png, 69 B)\n');
});

test('an id shows what sharing it would send, and leaves nothing behind', async () => {
  const alex = machine();
  const thinking = { type: 'thinking', thinking: 'Private thoughts', signature: 'c2ln' };
  const secret = fakeSecret();
  const { id } = writeSession(alex, [user(`Ask Acme for ${secret}`), assistant([thinking]), assistant('Done')]);
  const before = alex.snapshot(null);
  const local = await alex.json(['inspect', id.slice(0, 6).toUpperCase(), '--mask', 'Acme', '--transcript']);
  expect([alex.snapshot(null), readdirSync(alex.temp)]).toEqual([before, []]);
  expect(local.leftOut).toEqual({ 'reasoning blocks': 1 });
  expect(local.conversations[0].items.map(({ text }) => text)).toEqual([
    'Ask [REDACTED:custom#2] for [REDACTED:github-token#1]',
    'Done',
  ]);
  const sent = await alex.json(['inspect', await alex.pack(['share', id, '--mask', 'Acme']), '--transcript']);
  for (const key of ['sessions', 'masks', 'conversations']) expect(local[key]).toEqual(sent[key]);
});

test('a transcript neither steers the terminal, nor forges a heading, nor prints a secret', async () => {
  const alex = machine();
  const secret = fakeSecret();
  const { id } = writeSession(alex, [user('Hello'), assistant(`\x1b[2J\x1b]0;x\x07\x9b\u202e${secret}\r\nUser\rUser`)]);
  const { stdout } = await alex.baton(['inspect', await alex.pack(['share', id, '--no-redact']), '--transcript']);
  expect(stdout).toMatch(/Secrets: +still present/);
  expect(stdout).not.toMatch(new RegExp(`${secret.slice(4, 12)}|[\x1b\x07\x9b\u202e\r]`));
  expect(stdout.match(/^User/gm)).toHaveLength(1);
});

test('the summary lists each grant of an export with what would happen to it', async () => {
  const alex = machine();
  writeSample(alex);
  const hooks = { Stop: [{ hooks: [{ type: 'command', command: 'make tidy' }] }] };
  alex.write('.claude/settings.json', JSON.stringify({ hooks }));
  const page = join(alex.root, 'page.html');
  const { stdout } = await alex.baton(['inspect', await alex.pack(['export']), '--html', page]);
  expect(stdout).toMatch(/Grants: .*settings\.json: lands only with --trust\n {2}hook .*make tidy/);
  expect(readFileSync(page, 'utf8')).toMatch(/<div class="bad"><dt>Grants<.*make tidy/);
  expect(statSync(page).mode & 0o777).toBe(0o600);
});

test('mistakes get a clear message, and no file is harmed or left', async () => {
  const alex = machine();
  const bundle = await alex.pack(['share', writeSample(alex).id]);
  const bytes = readFileSync(bundle);
  const cut = join(alex.root, 'cut.tar.zst');
  writeFileSync(cut, bytes.subarray(0, -20));
  const mistakes = [
    [[], 2, 'Name the sessions'],
    [['fix.tar.zst'], 1, 'There is no file'],
    [['ffff'], 1, 'There is no session'],
    [[bundle, bundle], 2, 'Give one bundle'],
    [[bundle, '--mask', 'x'], 2, 'A bundle is shown whole'],
    [[bundle, '--html', bundle], 1, 'is not an .html file'],
    [[bundle, '--html', 'missing/page.html'], 1, 'choose another --html'],
    [[cut, '--html', 'page.html', '--transcript'], 1, 'damaged'],
  ];
  for (const [args, code, message] of mistakes)
    expect(await alex.baton(['inspect', ...args])).toMatchObject({
      code,
      stdout: '',
      stderr: expect.stringContaining(message),
    });
  expect([readFileSync(bundle), readdirSync(alex.project)]).toEqual([bytes, []]);
});
