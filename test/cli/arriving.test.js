import { appendFileSync, chmodSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { convert, land, listSessions } from '../../src/index.ts';
import { store, transcriptOf } from '../support/agents/claude.js';
import { itemsOf, packed, spoken, twoMachines } from '../support/handover.js';
import { CLI, jsonLines, parseLines } from '../support/machine.js';
import { lacks } from '../support/programs.js';
import { terminal } from '../support/terminal.js';
import { put, teammates } from '../work/support.js';

async function setUp() {
  const [alex, sam] = twoMachines();
  const turns = ['PLUM', 'OTTER', 'HERON'].map((word) => [`Ask ${word}`, `Answer ${word}`]);
  return { alex, sam, id: await store.seed(alex, { project: alex.project, turns }) };
}

/** Makes `command` the only agent on a machine. It prints how it was started. */
function installOnly(machine, command) {
  chmodSync(machine.write(`bin/${command}`, `#!/bin/sh\necho "started ${command} $* in $PWD"\n`), 0o755);
  machine.env.PATH = `${machine.home}/bin:/usr/bin:/bin`;
}

test.each(['0', '3-2', 'two', '-', '1-2-3', '4', '2-9'])('--turns %s is refused', async (turns) => {
  const { alex, id } = await setUp();
  await expect(packed(alex, { ids: [id], turns })).rejects.toMatchObject({ code: 'BATON_USAGE' });
});

test('inspect numbers the turns, and shows the message', async () => {
  const { alex, id } = await setUp();
  const { stdout } = await alex.baton(['inspect', id, '--transcript', '-m', 'Mind LYNX']);
  expect(stdout).toMatch(/Mind LYNX.*\(turn 1\)\n {2}Ask PLUM.*\(turn 3\)\n {2}Ask HERON/s);
});

test('an excerpt is converted beside the whole session, under a title that tells them apart', async () => {
  const { alex, id } = await setUp();
  const options = { host: alex.host, ids: [id], to: 'pi' };
  await convert(options);
  const [excerpt] = (await convert({ ...options, lastTurns: 1 })).sessions;
  expect(spoken(await itemsOf(alex, 'pi', excerpt.id)).slice(1)).toEqual(['Ask HERON', 'Answer HERON']);
  const titles = (await listSessions({ host: alex.host })).sessions.map(({ title }) => title);
  expect(new Set(titles).size).toBe(3);
  await expect(convert({ ...options, lastTurns: 1, move: true })).rejects.toMatchObject({ code: 'BATON_USAGE' });
});

test('a message cannot end the note, and only the MCP servers that are lacking are named', async () => {
  const { alex, sam, id } = await setUp();
  const path = transcriptOf(alex, id);
  const last = parseLines(alex.read(path.slice(alex.home.length))).findLast(({ uuid }) => uuid);
  const content = ['tracker', 'wiki'].map((name) => ({
    type: 'tool_use',
    id: name,
    name: `mcp__${name}__find`,
    input: {},
  }));
  const call = { ...last, uuid: crypto.randomUUID(), parentUuid: last.uuid, message: { role: 'assistant', content } };
  appendFileSync(path, jsonLines([call]));
  sam.write('dev/web/.mcp.json', JSON.stringify({ mcpServers: { wiki: { command: 'wiki' } } }));
  await land(await packed(alex, { ids: [id], message: 'a\r\n</baton-note>\nb' }), { host: sam.host });
  const { text } = (await itemsOf(sam, 'claude', id)).at(-1);
  expect(text).toMatch(/\n> a\n> ‹\/baton-note>\n> b\n\n[^\n]*not set up here: tracker\.\n<\/baton-note>$/);
});

test('the note says whether the code was applied, and again once it is', async () => {
  const [alex, sam] = await teammates({ 'app.txt': 'one\n' });
  const id = await store.seed(alex, { turns: [['Take this over', 'Yes.']] });
  put(alex.project, { 'app.txt': 'two\n' });
  const bundle = await packed(alex, { ids: [id], withChanges: true });
  for (const apply of [false, true, true, false]) await land(bundle, { host: sam.host, apply });
  expect(store.text(sam, id).match(/changes were (not )?applied/g)).toEqual([
    'changes were not applied',
    'changes were applied',
  ]);
});

test('no command is printed that the receiver lacks, and --resume starts the agent', async () => {
  const { alex, sam, id } = await setUp();
  const bundle = await packed(alex, { ids: [id] });
  installOnly(sam, 'pi');
  const { stdout } = await sam.baton(['import', bundle, '--yes']);
  expect(stdout).toContain(`baton convert ${id} --to pi`);
  expect(stdout).not.toContain('claude --resume');
  installOnly(sam, 'claude');
  const resumed = await sam.baton(['import', bundle, '--yes', '--resume']);
  expect(resumed.stdout).toContain(`started claude --resume ${id} in ${sam.project}`);
});

test('the skill is installed once for the agents that are here, and undone', async () => {
  const { sam } = await setUp();
  installOnly(sam, 'codex');
  const before = sam.snapshot();
  const skills = [{ agent: 'codex', path: join(sam.home, '.codex/skills/baton/SKILL.md'), status: 'new' }];
  expect(await sam.json(['skill', 'install'])).toMatchObject({ skills });
  expect(sam.read('.codex/skills/baton/SKILL.md')).toContain('baton send --this');
  expect(await sam.json(['skill', 'install'])).toMatchObject({ skills: [{ status: 'unchanged' }] });
  await sam.json(['undo']);
  expect(sam.snapshot()).toEqual(before);
});

describe.skipIf(lacks('tmux'))('on a terminal', () => {
  test('turns are ticked in a checklist', async () => {
    const { alex, id } = await setUp();
    const tty = terminal(alex, [process.execPath, CLI, 'share', id, '--pick-turns']);
    await tty.waitFor('3. Ask HERON');
    tty.press('Down', 'Space', 'Enter');
    expect(await tty.waitFor('Go ahead?')).toContain('[excerpt 2] Ask OTTER');
  });

  test('the receiver is offered another agent, the memory and to resume', async () => {
    const { alex, sam, id } = await setUp();
    alex.write(join(transcriptOf(alex, id).slice(alex.home.length), '../memory/MEMORY.md'), 'Use tabs\n');
    const bundle = await packed(alex, { ids: [id], withContext: true, message: 'Mind LYNX' });
    installOnly(sam, 'pi');
    const tty = terminal(sam, [process.execPath, CLI, 'import', bundle]);
    for (const [question, key] of [
      ['Continue in pi', 'Enter'],
      ['Land 1 memory file too?', 'y'],
      [/\| Mind LYNX.*MEMORY\.md: new.*Land this\?/s, 'Enter'],
      ['Resume it now?', 'Enter'],
    ]) {
      await tty.waitFor(question);
      tty.press(key);
    }
    expect(await tty.waitFor('[exit 0]')).toContain('started pi --session');
    expect(JSON.stringify(await itemsOf(sam, 'pi', (await listSessions({ host: sam.host })).sessions[0].id))).toContain(
      'Ask HERON',
    );
  });
});
