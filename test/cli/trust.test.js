import { spawnSync } from 'node:child_process';
import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { planLines } from '../../src/cli/parts/plan-report.ts';
import { commandLine } from '../../src/cli/parts/printing.ts';
import { land, pack } from '../../src/index.ts';
import { folderOf, user, writeSession } from '../support/agents/claude.js';
import { CLI, fakeSecret, machine } from '../support/machine.js';
import { lacks } from '../support/programs.js';
import { terminal } from '../support/terminal.js';

test('the plan, inspect and its page show all that --trust would add', async () => {
  const [alex, sam, secret] = [machine(), machine('sam'), fakeSecret()];
  const state = [
    { type: 'permission-mode', permissionMode: 'bypassPermissions' },
    { type: 'of-a-later-version', run: 'LATER-RECORD' },
  ];
  const { path: log } = writeSession(alex, [{ ...user('Hello'), laterKey: 'LATER-KEY' }]);
  alex.write(
    log.slice(alex.home.length + 1),
    readFileSync(log, 'utf8') + state.map((each) => `${JSON.stringify(each)}\n`).join(''),
  );
  const hooks = { Stop: [{ command: 'true', hooks: [{ command: 'sh', args: ['-c', 'HOOK-ARGS'] }] }] };
  alex.write('.claude/settings.json', JSON.stringify({ hooks, unheardOf: 'one\nLanded: two\rthree\x1b[2K' }));
  const server = { url: 'http://127.0.0.1:9', headersHelper: 'HELPER', env: { NODE_OPTIONS: 'ENV-CODE', KEY: secret } };
  alex.write('.claude.json', JSON.stringify({ mcpServers: { server } }));
  alex.write('.claude/skills/a/SKILL.md', '---\nallowed-tools: FRONT-MATTER\n---\n!`SHELL-LINE`\n');
  alex.write('.claude/hooks/run.png', 'export DB_PASSWORD="x9$(DISGUISED)Qz7"\n');
  alex.write('.claude/hooks/program', Buffer.from([127, 69, 0, 1]));
  const [bundle, page] = [await alex.pack(['export', '--no-redact']), join(sam.root, 'page.html')];

  const plan = (await sam.baton(['import', bundle, '--trust', '--dry-run'])).stdout;
  const inspection = (await sam.baton(['inspect', bundle, '--html', page])).stdout;
  const json = JSON.stringify(await sam.json(['inspect', bundle]));
  const expected =
    'bypassPermissions LATER-RECORD LATER-KEY HOOK-ARGS HELPER ENV-CODE FRONT-MATTER SHELL-LINE DISGUISED';
  const [summary] = readFileSync(page, 'utf8').split('<section class="session">');
  for (const shown of [plan, inspection, json, summary]) {
    expect(expected.split(' ').filter((word) => !shown.includes(word))).toEqual([]);
    expect(shown).toContain('a binary file of 4 B');
    expect(shown).not.toContain(secret);
  }
  for (const shown of [plan, inspection, summary])
    expect(shown).toMatch(/\| one\n +\| Landed: two\\u\{d\}three\\u\{1b\}\[2K/);
  expect((await land(bundle, { host: sam.host, dryRun: true })).state).toEqual([]);
});

test('--with-context lands no script, and nothing executable', async () => {
  const [alex, sam] = [machine(), machine('sam')];
  writeSession(alex, [user('Hello')]);
  for (const name of ['MEMORY.md', 'run.sh'])
    chmodSync(alex.write(`${folderOf(alex.project)}/memory/${name}`, 'id\n'), 0o755);
  const { path } = await pack({ host: alex.host, last: true, withContext: true, out: alex.root });
  await land(path, { host: sam.host, withContext: true });
  const memory = join(sam.home, folderOf(sam.project), 'memory');
  expect([readdirSync(memory), statSync(join(memory, 'MEMORY.md')).mode & 0o111]).toEqual([['MEMORY.md'], 0]);
});

test("a change to one of the user's own sessions is never folded away", () => {
  const session = (status, id) => ({ status, id, agent: 'claude', project: '/private', title: '', turns: 1 });
  const sessions = ['new', 'updated'].flatMap((status) =>
    Array.from({ length: 40 }, (_, n) => session(status, `s${n}`)),
  );
  const lines = planLines({ sessions, projects: [], extras: [], leftOut: {}, cleanUps: [], notes: [] }, {});
  expect(lines.filter((line) => /added to.*yours, in \/private/.test(line))).toHaveLength(40);
  expect(lines).toContain('  new  claude  40 sessions  in /private');
});

const MARKS = ["'", '"', '\\', '’', '”', '$(id)', '`id`', '!', ' ', '; echo RAN; #', '*', '{a,b}', '~', '@'];
const WORDS = MARKS.flatMap((a) => MARKS.flatMap((b) => [a + b, `/a${a}${b}; echo RAN; #`]));

for (const shell of ['sh', 'fish']) {
  test.skipIf(lacks(shell))(`${shell} reads every word of a printed command as it was meant`, () => {
    const { home, env } = machine();
    const run = (os) => {
      const script = WORDS.map((word) => commandLine(['printf', '%s\\n', word], os)).join('\n');
      return spawnSync(shell, ['-c', script], { cwd: home, env, encoding: 'utf8' }).stdout;
    };
    expect(run('linux')).toBe(`${WORDS.join('\n')}\n`);
    expect(run('windows')).not.toMatch(/^RAN|uid=/m);
  });
}

test('a printed command is one line, with no escape sequence', () => {
  expect(commandLine(['cd', '/a\nb\x1b[0m'], 'linux')).toBe("cd '/a\uFFFDb\uFFFD[0m'");
});

async function checkoutBesideAnotherProject() {
  const alex = machine();
  const git = (...args) => alex.run('git', ['-c', 'user.name=a', '-c', 'user.email=a@example.com', ...args]);
  await git('init', '-q');
  await git('commit', '-qm', 'first', '--allow-empty');
  const other = join(alex.home, 'private');
  mkdirSync(other);
  writeSession(alex, [user('SALARY')], { project: other });
  return { alex, git, other, out: join(alex.root, 'out.zst') };
}

test("--last takes a session of the repository's worktrees, and never another project's", async () => {
  const { alex, git, other, out } = await checkoutBesideAnotherProject();
  const last = () => pack({ host: alex.host, last: true, out });
  await expect(last()).rejects.toMatchObject({ code: 'BATON_OTHER_PROJECT', project: other });
  const worktree = join(alex.home, 'feature');
  await git('worktree', 'add', '-q', worktree);
  const { id } = writeSession(alex, [user('Feature')], { project: worktree });
  writeSession(alex, [user('Newer')], { project: other });
  expect((await last()).sessions).toMatchObject([{ id }]);
});

test.skipIf(lacks('tmux'))('on a terminal --last asks, naming the other project, and Enter declines', async () => {
  const { alex, out } = await checkoutBesideAnotherProject();
  const screen = terminal(alex, [process.execPath, CLI, 'share', '--last', '--out', out]);
  expect(await screen.waitFor('private?')).toContain('This checkout has no session');
  screen.press('Enter');
  await screen.waitFor('[exit 1]');
  expect(existsSync(out)).toBe(false);
});

test.each([
  ['shows a short', 1],
  ['only names a long', 2000],
])('a plan %s stored system prompt, and shows the permissions beside it; JSON has both', async (_, lines) => {
  const [alex, sam] = [machine(), machine('sam')];
  const snapshot = {
    type: 'attachment',
    attachment: { type: 'prompt_snapshot', systemPrompt: `${'You are\n'.repeat(lines)}SYSTEM-PROMPT` },
  };
  for (const permissionMode of ['acceptEdits', 'dontAsk'])
    writeSession(alex, [user('Hello'), snapshot, { type: 'permission-mode', permissionMode }]);
  const args = ['import', await alex.pack(['export']), '--trust', '--dry-run'];
  const { stdout } = await sam.baton(args);
  expect(stdout).toMatch(/permissionMode: (acceptEdits {2}\| {2}dontAsk|dontAsk {2}\| {2}acceptEdits)\n/);
  expect(stdout).toContain(lines === 1 ? 'SYSTEM-PROMPT' : 'system prompts');
  expect(stdout.split('\n').length).toBeLessThan(40);
  expect(JSON.stringify((await sam.json(args)).state)).toContain('SYSTEM-PROMPT');
});
