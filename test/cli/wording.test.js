import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { counted } from '../../src/base/text.ts';
import { outcomeLines } from '../../src/cli/parts/landing-report.ts';
import { planLines } from '../../src/cli/parts/plan-report.ts';
import { previewLines } from '../../src/cli/parts/preview.ts';
import { planLanding } from '../../src/flows/land/index.ts';
import { pack } from '../../src/index.ts';
import { store, user, writeSession } from '../support/agents/claude.js';
import * as codex from '../support/agents/codex.js';
import { CLI, fakeSecret, machine } from '../support/machine.js';
import { lacks } from '../support/programs.js';
import { seed } from '../support/sync.js';
import { terminal } from '../support/terminal.js';
import { commit, put, teammates } from '../work/support.js';

async function planOf(path, { host }) {
  const plan = await planLanding(path, { host, dryRun: true });
  plan.discard();
  return plan.report;
}

test('a hand-off is previewed and planned in few lines, with only the losses that a person would miss', async () => {
  const [alex, sam] = [machine(), machine('sam')];
  seed(alex);
  const packed = await pack({ host: alex.host, last: true, out: alex.root });
  const preview = previewLines({ ...packed, leftOut: { 'request copies': 36, 'damaged lines': 1, 'new things': 2 } });
  expect(preview).toContain('Left out:    1 damaged line; 2 new things');
  expect(preview.length).toBeLessThan(10);
  const plan = planLines(await planOf(packed.path, sam), sam.host);
  expect(plan[0]).toContain('--keep');
  expect(plan.length).toBeLessThan(10);
});

test('an export names each of 14 sessions, and the files that stay out as they would lie on disk', async () => {
  const [alex, sam] = [machine(), machine('sam')];
  const ids = Array.from({ length: 14 }, () => seed(alex));
  alex.write('.claude/commands/tidy.md', 'Tidy up');
  const { path } = await pack({ host: alex.host, all: true, includeTemp: true, out: alex.root });
  const report = await planOf(path, sam);
  const plan = planLines(report, sam.host);
  for (const id of ids) expect(plan.join('\n')).toContain(id);
  expect(plan.join('\n')).toMatch(/add --trust\n {2}~.\.claude.commands.tidy\.md/);
  expect(plan.length).toBeLessThan(25);
  expect(outcomeLines({ ...report, operation: '1' }, sam.host)[0]).toContain('Landed 14 new sessions.');
});

test('a code given to import leads to receive', async () => {
  const { stderr } = await machine().baton(['import', '7', 'October', 'stormy']);
  expect(stderr).toContain('baton receive 7-october-stormy');
});

test('one of a kind is named in the singular', () => {
  expect(counted({ 'turns that were not chosen': 1, 'links to attachments': 1, 'encrypted summaries': 1 })).toBe(
    '1 turn that was not chosen; 1 link to attachments; 1 encrypted summary',
  );
});

test.skipIf(lacks('tmux'))('a terminal is told what each secret is, and Enter replaces no file', async () => {
  const alex = machine();
  writeSession(alex, [user(`Run it with GH_TOKEN=${fakeSecret()}`)]);
  const out = alex.write('notes.txt', 'mine');
  const screen = terminal(alex, [process.execPath, CLI, 'share', '--last', '--out', out]);
  expect(await screen.waitFor('Go ahead?')).toContain('  GH_TOKEN, from a prompt, turn 1 (github-token#1)');
  screen.press('Enter');
  await screen.waitFor('Replace');
  screen.press('Enter');
  await screen.waitFor('[exit 1]');
  expect(alex.read('notes.txt')).toBe('mine');
});

test('an earlier bundle does not go along as work, and a commit that came along is not to be fetched', async () => {
  const [alex, sam] = await teammates({ 'app.txt': 'one\n' });
  store.seed(alex, { turns: [['Take this over', 'Yes.']] });
  await commit(alex, { 'app.txt': 'two\n' }, 'Two');
  put(alex.project, { 'new.txt': 'new\n', 'other.zst': 'no bundle, though long enough\n' });
  const earlier = await pack({ host: alex.host, last: true });
  await pack({ host: alex.host, last: true, out: 'fix.tar.zst' });
  const { path, work, notes } = await pack({ host: alex.host, last: true, withChanges: true, out: alex.root });
  expect(work[0].files.map((file) => file.path)).toEqual(['app.txt', 'new.txt', 'other.zst']);
  expect(notes.join()).toContain('Left out fix.tar.zst');
  expect(notes.join()).toContain(earlier.path.slice(alex.project.length + 1));
  expect(await planOf(path, sam)).toMatchObject({ notes: [], work: [{ status: 'withheld' }] });
});

test('a folder whose sessions all went is not said to stay behind', async () => {
  const alex = machine();
  seed(alex);
  alex.write('.claude/.credentials.json', '{}');
  const { staysBehind } = await pack({ host: alex.host, all: true, out: alex.root });
  expect(staysBehind).toEqual(['Claude Code, logins (sign in again): ~/.claude/.credentials.json']);
});

test('a missing directory is one problem, however many agents worked there', async () => {
  const alex = machine();
  for (const each of [store, codex.store]) each.seed(alex, { project: alex.project, turns: [['Hello', 'Hi.']] });
  renameSync(alex.project, join(alex.home, 'elsewhere'));
  const { stdout } = await alex.baton(['doctor'], { cwd: alex.home });
  expect(stdout.match(/^.* is missing.*/gm)).toEqual([expect.stringMatching(/^ {2}claude, codex: .* its 2 sessions/)]);
});

test('a passphrase opens its file however it was piped', async () => {
  const alex = machine();
  seed(alex);
  const path = await alex.pack(['export', '--encrypt'], { input: '\uFEFFotter plüm gravel window sonata \r\n' });
  const input = 'otter plüm gravel window sonata\r'.normalize('NFD');
  expect((await alex.json(['inspect', path], { input })).sessions).toHaveLength(1);
});

test.each([
  ['export --out -', '--out takes the name of a file here'],
  ['inspect --last --markdown -', '--markdown takes the name of a file here'],
  ['send --last --expires 2d', '--expires goes with --link.'],
  ['import', 'An argument is missing.'],
])('"%s" is refused in plain words', async (line, words) => {
  expect(await machine().baton(line.split(' '))).toMatchObject({ code: 2, stderr: expect.stringContaining(words) });
});

test("a return trip's plan lists only what the teammate added", async () => {
  const [alex, sam] = await teammates({ 'app.txt': 'one\n' });
  store.seed(alex, { turns: [['Take this over', 'Yes.']] });
  await commit(alex, { 'alex.txt': 'a\n' }, 'By Alex');
  await sam.json(['import', await alex.pack(['share', '--last', '--with-changes']), '--apply']);
  await commit(sam, { 'sam.txt': 's\n' }, 'By Sam');
  const back = await sam.pack(['share', '--last', '--with-changes']);
  const { stdout } = await alex.baton(['import', back, '--apply', '--dry-run']);
  expect(stdout).toContain('1 file to merge\n  commit  By Sam\n  merged  sam.txt\nApplies');
});
