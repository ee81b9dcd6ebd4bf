import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { VERBS } from '../../src/cli/verbs.ts';
import { store as claude } from '../support/agents/claude.js';
import { CLI, fakeSecret, machine } from '../support/machine.js';
import { lacks } from '../support/programs.js';
import { pair, seed } from '../support/sync.js';
import { terminal } from '../support/terminal.js';

// They keep no history, which they would write while the home is being removed.
const SHELLS = {
  bash: [['bash', '--norc'], 'source <(baton completion bash)'],
  zsh: [['zsh', '-f'], 'autoload compinit; compinit -u; source <(baton completion zsh)'],
  fish: [['fish', '--no-config', '--private'], 'baton completion fish | source'],
};

describe.skipIf(lacks('tmux', ...Object.keys(SHELLS)))('completion', () => {
  test.each(Object.keys(SHELLS))('%s completes commands, flags, values, session ids and files', async (shell) => {
    const alex = machine();
    const id = claude.seed(alex, { project: alex.project, turns: [['Fix: $(it) `now`', 'Done']] });
    writeFileSync(join(alex.project, 'bundle.tar.zst'), '');
    mkdirSync(join(alex.root, 'bin'));
    symlinkSync(CLI, join(alex.root, 'bin/baton'));
    const [argv, setUp] = SHELLS[shell];
    const screen = terminal(alex, argv, { env: { HISTFILE: '', PATH: `${join(alex.root, 'bin')}:${alex.env.PATH}` } });
    screen.type(`${setUp}; echo RE''ADY\n`);
    await screen.waitFor('READY');
    for (const [typed, completed] of [
      ['baton sha', 'baton share'],
      [`baton send --agent claude ${id.slice(0, 3)}`, `claude ${id}`],
      ['baton export --incl', 'export --include-temp'],
      ['baton sessions --agent openc', '--agent opencode'],
      ['baton sync rest', 'sync restore'],
      ['baton import bun', 'import bundle.tar.zst'],
    ]) {
      screen.type(`${typed}\t`);
      await screen.waitFor(completed);
      screen.press('C-u');
    }
  });
});

test('a candidate shows no secret', async () => {
  const [alex, secret] = [machine(), fakeSecret()];
  const id = claude.seed(alex, { project: alex.project, turns: [[`Use ${secret}`, 'Done']] });
  expect((await alex.baton(['__complete', 'share', ''])).stdout).toMatch(new RegExp(`^${id}\tclaude: Use \\[REDACTED`));
});

test('inspect completes the ids of local sessions, and sync those of stored ones', async () => {
  const { alex, sam } = await pair();
  const id = seed(alex);
  await alex.json(['sync', 'push']);
  await sam.json(['sync', 'pull']);
  const offered = async (computer, ...words) => (await computer.baton(['__complete', ...words])).stdout;
  expect(await offered(alex, 'inspect', id[0])).toBe(`${id}\tclaude: Hello\n`);
  expect(await offered(sam, 'sync', 'restore', '')).toBe(`${id}\tclaude: Hello\n`);
  expect(await offered(sam, 'sync', 'init', '')).toBe('');
});

test.each(VERBS.map(({ usage }) => usage.split(' ')[0]))('the help of %s has examples', async (name) => {
  expect((await machine().baton([name, '--help'])).stdout).toMatch(new RegExp(`Examples:\n.*baton ${name}`));
});
