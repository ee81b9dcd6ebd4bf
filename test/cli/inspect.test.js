import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import MarkdownIt from 'markdown-it';
import { expect, test } from 'vitest';
import { assistant, folderOf, user, writeSession } from '../support/agents/claude.js';
import { fakeSecret, machine } from '../support/machine.js';
import { used, writeSample } from '../view/sample.js';

test('--transcript prints the summary, then the conversation with its calls, diffs and subagents', async () => {
  const alex = machine();
  const bundle = await alex.pack(['share', writeSample(alex).id]);
  const { stdout } = await machine('sam').baton(['inspect', bundle, '--transcript']);
  expect(stdout).toMatch(/\nBundle: .*verified\n/);
  expect(stdout).toMatch(/\nUser \d{4}-\d\d-\d\d \d\d:\d\d \(turn 1\)\n {2}The nightly sync fails/);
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

test('the summary starts with what a teammate needs, and lists each secret once', async () => {
  const alex = machine();
  const password = fakeSecret().slice(4, 24);
  const address = `postgres://app:${password}@db.internal/app`;
  const file_path = join(alex.project, 'src/db.ts');
  const { id } = writeSession(alex, [
    user('Why no connection?'),
    ...used('Read', { file_path: join(alex.project, '.env') }, `1\tDATABASE_URL=${address}`, { stdout: address }),
    user(`Try this: ${fakeSecret()}`),
    ...used('Bash', { command: `psql ${address}` }, 'Connected'),
    ...used('Edit', { file_path, old_string: 'a', new_string: 'b\nc' }, 'Done'),
    ...used('Edit', { file_path: 'refused.ts', old_string: 'a', new_string: 'b' }, 'No', { failed: true }),
  ]);
  const { stdout } = await alex.baton(['inspect', await alex.pack(['share', id, '-m', 'Over to you'])]);
  expect(stdout).toMatch(
    /^Message: .*\n {2}\| Over to you\nEdited: +1 file\n {2}src\/db.ts \+2 −1\nCode: .*\nImport: +lands 1 conversation; no code/,
  );
  expect(stdout).toMatch(
    /Secrets: +2 masked.*\n {2}DATABASE_URL, from \.env, turn 1; also in turn 2 \(\S+#\d\)\n {2}github-token, from a prompt, turn 2 /,
  );
  expect(stdout).not.toContain(password);
});

test('the summary says whether uncommitted changes travel', async () => {
  const alex = machine();
  const git = (...args) =>
    execFileSync('git', ['-c', 'user.name=a', '-c', 'user.email=a@example.com', ...args], { cwd: alex.project });
  git('init', '-qb', 'fix');
  writeFileSync(join(alex.project, 'a.txt'), 'one\n');
  git('add', '.');
  git('commit', '-qm', 'Start');
  writeFileSync(join(alex.project, 'a.txt'), 'two\n');
  const { id } = writeSession(alex, [user('Hello')]);
  expect((await alex.baton(['inspect', id])).stdout).toMatch(
    /Code: +fix at \w{10}; its uncommitted changes are not in the bundle\n/,
  );
  expect((await alex.baton(['inspect', id, '--with-changes'])).stdout).toMatch(
    /; with uncommitted changes\nChanges: .*a\.txt.*the code needs --apply/s,
  );
});

test.each([[[]], [['--no-redact']]])('a secret that no conversation shows is listed too, with %j', async (flags) => {
  const alex = machine();
  const { id } = writeSession(alex, [
    user(fakeSecret()),
    ...used('Bash', { command: 'env' }, 'Cut', { stdout: fakeSecret() }),
  ]);
  const { masked } = await alex.json(['inspect', id, ...flags]);
  expect(masked.map(({ source }) => source)).toEqual(['a prompt', expect.stringMatching(/^the records of /)]);
});

test('--markdown folds the calls, keeps text as text, and has no secret, project path or home', async () => {
  const alex = machine();
  const secret = fakeSecret();
  const output = `${alex.home}/.npmrc\n${alex.home}/${folderOf(alex.project)}\n\`\`\`\n</details>`;
  const { id } = writeSession(alex, [
    user(`Fix ${alex.project}/__init__.py with ${secret}`),
    ...used('Bash', { command: `cd ${alex.project} && ls` }, output),
    ...used('Write', { file_path: join(alex.project, 'src/a.py'), content: 'pass\n' }, 'Written'),
    ...['<img src=x>', '![a](http://127.0.0.1:1/a.png)', '```\nnever closed', 'It is **fixed**.'].map((text) =>
      assistant(text),
    ),
  ]);
  const { markdown } = await alex.json(['inspect', id, '--no-redact', '--markdown', 'session.md']);
  const text = readFileSync(markdown, 'utf8');
  for (const unwanted of [secret.slice(4, 14), basename(alex.root)]) expect(text).not.toContain(unwanted);
  const html = new MarkdownIt({ html: true }).render(text);
  expect(html).toContain('>Fix __init__.py with [REDACTED:exposed-github-token#1]\n</code>');
  expect(html.match(/<summary>.*/g)).toEqual([
    '<summary><b>Bash</b> <code>cd . &amp;&amp; ls</code></summary>',
    '<summary><b>Write</b> <code>src/a.py</code> +1 −0</summary>',
  ]);
  expect(html).toContain('~/.npmrc\n~/.claude/projects/PROJECT\n');
  expect(html.match(/<\/details>|<img/g)).toEqual(['</details>', '</details>']);
  expect(html).toMatch(/<p>It is <strong>fixed<\/strong>.<\/p>\n$/);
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
    [[bundle, '--markdown', bundle], 1, 'is not an .md file'],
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
