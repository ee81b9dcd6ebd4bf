import { chmodSync, readFileSync, utimesSync } from 'node:fs';
import { dirname, join } from 'node:path';
import widthOf from 'fast-string-width';
import { describe, expect, test } from 'vitest';
import { assistant, user, writeSession } from '../support/agents/claude.js';
import { CLI, fakeSecret, machine } from '../support/machine.js';
import { lacks } from '../support/programs.js';
import { terminal } from '../support/terminal.js';

const open = (alex, args = [], options = {}) =>
  terminal(alex, [process.execPath, CLI, ...args], { columns: 100, rows: 24, ...options });
const flagsOf = (tty) => tty.tmux('display', '-p', '#{alternate_on} #{cursor_flag} #{wrap_flag}').trim();
const down = (count) => Array(count).fill('Down');

/** This project's session is the oldest. */
function withSessions() {
  const alex = machine();
  const other = { project: join(alex.home, 'work/shop') };
  const here = writeSession(alex, [user('Fix the login'), assistant('It was the cookie.')]);
  const cart = writeSession(alex, [user('Speed up the cart'), assistant('Added an index.')], other);
  const tax = writeSession(alex, [user('Round the tax'), assistant('Now half to even.')], other);
  [here, cart, tax].forEach(({ path }, index) => {
    utimesSync(path, 1e9 + index, 1e9 + index);
  });
  return { alex, here, cart, tax };
}

describe.skipIf(lacks('tmux'))('the picker', () => {
  test("lists this project's sessions first, previews, searches, and leaves the terminal as it was", async () => {
    const { alex, cart } = withSessions();
    const tty = open(alex);
    expect(await tty.waitFor('It was the cookie.')).toMatch(
      /> .*Fix the login *\n.*Round the tax *\n.*Speed up the cart/,
    );
    tty.press('Down');
    await tty.waitFor('Now half to even.');
    tty.type('CART shop');
    expect(await tty.waitFor('Added an index.')).toContain('1/3');
    tty.press('C-u');
    tty.type(cart.id.slice(0, 20));
    await tty.waitFor(new RegExp(`${cart.id.slice(0, 20)} +1/3`));
    tty.press('C-w');
    tty.type('HALF to even');
    await tty.waitFor('No match');
    tty.press('C-f');
    await tty.waitFor(/1\/3 *\n> .*Round the tax/);
    tty.press('Escape');
    expect((await tty.waitFor('[exit')).trim()).toBe('[exit 0]');
    expect(flagsOf(tty)).toBe('0 1 1');
  });

  test('runs an action on the marked sessions, as the command that it prints', async () => {
    const { alex, here, tax } = withSessions();
    const tty = open(alex, [], { columns: 140, rows: 50 });
    await tty.waitFor('3/3');
    tty.press('Tab', 'Tab', 'Enter');
    await tty.waitFor('Save as a bundle');
    tty.press('Up', 'Enter');
    await tty.waitFor('2 marked');
    tty.press('Enter');
    await tty.waitFor('● Send under');
    tty.press(...down(2), 'Enter');
    expect(await tty.waitFor('Go ahead?')).toContain(`$ baton share ${here.id} ${tax.id}`);
    tty.press('Enter');
    const [, bundle] = /Wrote (\S+)/.exec(await tty.waitFor('[exit 0]'));
    expect((await alex.json(['inspect', bundle])).sessions.map(({ id }) => id)).toEqual([here.id, tax.id]);
  });

  test.each([
    [3, /Assistant .*\n {2}It was the cookie\./],
    [4, /Wrote \S+baton-\w{8}\.html/],
    [6, /To resume:\n {2}claude --resume /],
  ])('action %i of the menu gives %s', async (steps, output) => {
    const tty = open(withSessions().alex, [], { rows: 50 });
    await tty.waitFor('3/3');
    tty.press('Enter');
    await tty.waitFor('Other actions');
    tty.press(...down(steps), 'Enter');
    expect(await tty.waitFor('[exit 0]')).toMatch(output);
  });

  test('opens for a command that names no session, and keeps its flags and its stdout', async () => {
    const { alex, here } = withSessions();
    writeSession(alex, [user('A copy elsewhere')], { id: here.id, project: join(alex.home, 'copy') });
    const result = join(alex.root, 'result.json');
    const command = [
      'sh',
      '-c',
      'exec "$@" >"$0"',
      result,
      process.execPath,
      CLI,
      'share',
      '--json',
      '--mask',
      'copy e',
    ];
    const tty = terminal(alex, command);
    await tty.waitFor('4/4');
    tty.type('elsewhere\r');
    await tty.waitFor('Go ahead?');
    tty.press('Enter');
    await tty.waitFor('[exit 0]');
    expect(JSON.parse(readFileSync(result, 'utf8')).sessions).toMatchObject([
      { id: here.id, title: 'A [REDACTED:custom#1]lsewhere' },
    ]);

    const sending = open(alex, ['send', '--local']);
    await sending.waitFor('4/4');
    sending.press('C-c');
    await sending.waitFor(/Cancelled.*\n\[exit 1\]/);
    await open(alex, ['share', '--yes']).waitFor(/Name the sessions.*\[exit 2\]/s);
  });

  test('converts, from the menu and from a convert that names no session', async () => {
    const { alex, here } = withSessions();
    const programs = ['claude', 'codex', 'pi'].map((name) =>
      alex.write(`bin/${name}`, `#!/bin/sh\necho "${name} started: $*"\n`),
    );
    for (const program of programs) chmodSync(program, 0o755);
    const options = { rows: 50, env: { PATH: `${dirname(programs[0])}:/usr/bin:/bin` } };
    const tty = open(alex, [], options);
    await tty.waitFor('3/3');
    tty.press('Enter');
    await tty.waitFor('Other actions');
    tty.press(...down(5), 'Enter');
    expect(await tty.waitFor(/Which agent\?.*○ pi/s)).not.toMatch(/claude|opencode/);
    tty.press('Enter');
    await tty.waitFor(`$ baton convert ${here.id} --to codex`);

    const direct = open(alex, ['convert', '--to', 'pi', '--dir', alex.project], options);
    await direct.waitFor('3/3');
    direct.type('tax\r');
    await direct.waitFor('Convert this?');
    direct.press('Enter');
    await direct.waitFor('Resume it now?');
    direct.press('Enter');
    await direct.waitFor(/pi started: --session .*\[exit 0\]/s);
    expect(await alex.json(['sessions', '--agent', 'pi'])).toMatchObject([{ title: expect.stringContaining('tax') }]);
  });

  test('on a new laptop it offers to import, and takes a path as a terminal pastes it', async () => {
    const { alex, here } = withSessions();
    const bundle = await alex.pack(['share', here.id]);
    const tty = open(machine('sam'), [], { rows: 50 });
    await tty.waitFor('Import a bundle');
    tty.press(...down(2), 'Enter');
    await tty.waitFor('Which file?');
    tty.type(`'${bundle}' \r`);
    await tty.waitFor('Raise the retention');
    tty.press('Enter');
    expect(await tty.waitFor('Land this?')).toMatch(/Fix the login.*\n.*as a new session/);
  });

  test('fits any size with wide characters, obeys NO_COLOR, and shows neither secrets nor control codes', async () => {
    const alex = machine();
    const secret = fakeSecret();
    const noise = '\x1b]2;taken\x07\x1b[31m\x1b[?1049l';
    writeSession(alex, [user(`${noise}迁移数据库🚀 ${'表'.repeat(80)}`), assistant(`${noise}key ${secret}`)]);
    const tty = open(alex, [], { env: { NO_COLOR: '1' } });
    await tty.waitFor('key [REDACTED:');
    for (const [columns, rows] of [
      [41, 20],
      [24, 6],
      [120, 30],
    ]) {
      tty.tmux('resize-window', '-x', String(columns), '-y', String(rows));
      const screen = await tty.waitFor(new RegExp(`^Search: {${columns - 11}}1/1 *\n> .*迁移数据库🚀 表+…`));
      const lines = screen.trimEnd().split('\n');
      expect(lines).toHaveLength(rows);
      expect(lines.at(-1)).toContain('Enter choose');
      for (const line of lines) expect(widthOf(line.trimEnd()), line).toBeLessThan(columns);
    }
    expect(tty.screen('-e')).not.toMatch(new RegExp(`\x1b|${secret.slice(4, 12)}`));
    expect(tty.tmux('display', '-p', '#{pane_title}')).not.toContain('taken');
    expect(flagsOf(tty)).toBe('1 1 0');
  });

  test('finds one session among 10,000', async () => {
    const alex = machine();
    for (let n = 0; n < 10_000; n++)
      writeSession(alex, [user(`Task n${n}.`)], { project: join(alex.home, `work/p${n % 50}`) });
    const tty = open(alex);
    await tty.waitFor('10000/10000');
    tty.press('End', 'PageUp');
    tty.type('n7777.');
    await tty.waitFor(/ 1\/10000.*you +Task n7777\./s);
  });
});
