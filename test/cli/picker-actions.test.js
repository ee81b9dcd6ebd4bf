import { existsSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { startRelay } from '../../relay/index.ts';
import { store as claude, transcriptOf } from '../support/agents/claude.js';
import { CLI, machine } from '../support/machine.js';
import { lacks } from '../support/programs.js';
import { pair, seed } from '../support/sync.js';
import { terminal } from '../support/terminal.js';

const open = (computer) => terminal(computer, [process.execPath, CLI]);

/** Walks down a menu to the entry, and takes it. */
async function choose(tty, entry) {
  const [, above] = new RegExp(`●([^●]*?)${entry}`).exec(await tty.waitFor(new RegExp(`●[^●]*${entry}`)));
  tty.press(...above.split('\n').slice(1).fill('Down'), 'Enter');
}

async function otherAction(computer, entry) {
  const tty = open(computer);
  await tty.waitFor('1/1');
  tty.press('C-o');
  await choose(tty, entry);
  return tty;
}

async function answer(tty, question, text = '') {
  await tty.waitFor(question);
  tty.type(`${text}\r`);
}

describe.skipIf(lacks('tmux'))("from the picker's menu", () => {
  test.each(['Send under a short code', 'Send this machine'])('"%s" reaches "Receive with a code"', async (entry) => {
    const [alex, sam, relay] = [machine('alex'), machine('sam', 'dev/web'), await startRelay()];
    onTestFinished(() => relay.close());
    for (const { env } of [alex, sam]) env.BATON_RENDEZVOUS = `ws://127.0.0.1:${relay.port}/v1`;
    const id = seed(alex);
    const [sender, receiver] = [open(alex), open(sam)];
    await sender.waitFor('1/1');
    sender.press(entry.includes('machine') ? 'C-o' : 'Enter');
    await choose(sender, entry);
    await answer(sender, 'Go ahead?');
    const [code] = /(?<=receive )\d+(-[a-z]+)+/.exec(await sender.waitFor('Waiting for the receiver'));
    expect(code.split('-')).toHaveLength(entry.includes('machine') ? 6 : 3);
    await choose(receiver, 'Receive with a code');
    await answer(receiver, 'Code (Tab', code);
    const aboutExport = entry.includes('machine') ? ['Is this your own export?', 'Do the projects go there?'] : [];
    for (const question of [...aboutExport, 'Raise the retention', 'Land this?']) await answer(receiver, question);
    if (aboutExport.length === 0) await receiver.waitFor(/Resume it now|\[exit/).then(() => receiver.press('n'));
    for (const tty of [receiver, sender]) await tty.waitFor('[exit 0]');
    expect(claude.text(sam, id)).toContain('Hello');
  });

  test('a machine is exported, and the bundle inspected', async () => {
    const alex = machine();
    const id = seed(alex);
    alex.env.BATON_PASSPHRASE = 'lantern-mosaic-tundra-velvet-orbit';
    const [, bundle] = /Wrote (\S+)/.exec(await (await otherAction(alex, 'Export this machine')).waitFor('[exit 0]'));
    const tty = await otherAction(alex, 'Inspect a bundle');
    await answer(tty, 'Which file?', bundle);
    expect(await tty.waitFor('[exit 0]')).toContain(id);
  });

  test('a project is moved, and the move undone', async () => {
    const alex = machine();
    seed(alex);
    const [from, to] = [alex.project, join(alex.home, 'the shop')];
    alex.project = alex.home;
    const moving = await otherAction(alex, 'Move a project');
    await answer(moving, 'Which folder?', '~/work/app/');
    await answer(moving, 'Where to?', '~/the\\ shop');
    await answer(moving, '● Yes');
    await moving.waitFor('[exit 0]');
    expect([from, to].map(existsSync)).toEqual([false, true]);
    const undoing = await otherAction(alex, 'Undo the last change');
    await answer(undoing, '● Yes');
    await undoing.waitFor('[exit 0]');
    expect([from, to].map(existsSync)).toEqual([true, false]);
  });

  test("sync's status and doctor's findings are shown", async () => {
    const { alex } = await pair();
    const id = seed(alex);
    utimesSync(transcriptOf(alex, id), 1e9, 1e9);
    expect(await (await otherAction(alex, 'Show this project')).waitFor('[exit 0]')).toContain(`new  claude  ${id}`);
    expect(await (await otherAction(alex, 'Check for problems')).waitFor('[exit 1]')).toContain('baton doctor --fix');
  });

  test('a line says that sessions are being looked for, until the list is there', async () => {
    const alex = machine();
    seed(alex);
    const log = join(alex.temp, 'output');
    const tty = terminal(alex, ['sh', '-c', 'read go; exec "$@"', 'sh', process.execPath, CLI]);
    tty.tmux('pipe-pane', `cat >'${log}'`);
    tty.press('Enter');
    await tty.waitFor('1/1');
    tty.press('Escape');
    expect(await tty.waitFor('[exit 0]')).not.toContain('Looking');
    await expect.poll(() => alex.read('../tmp/output')).toMatch(/Looking for sessions[\s\S]*1\/1/);
  });
});
