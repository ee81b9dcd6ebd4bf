import { chmodSync, existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { AGENTS } from '../../src/agents/index.ts';
import { convert, land, listSessions, syncPush, syncRestore } from '../../src/index.ts';
import { bubblesOf, requestOf, seedComposer, seedVsCodeChat } from '../support/editors.js';
import { itemsOf, packed, spoken, twoMachines } from '../support/handover.js';
import { CLI } from '../support/machine.js';
import { lacks } from '../support/programs.js';
import { fleet, pair, seed } from '../support/sync.js';
import { terminal } from '../support/terminal.js';

const TEXTS = ['Ask PLUM', 'Answer PLUM', 'Ask OTTER', 'Answer OTTER'];
const statuses = ({ sessions }) => Object.fromEntries(sessions.map(({ agent, status }) => [agent, status]));

function installPi(machine) {
  chmodSync(machine.write('bin/pi', '#!/bin/sh\n'), 0o755);
  machine.env.PATH = `${machine.home}/bin:/usr/bin:/bin`;
}

test('the registry knows which adapters have no landing', async () => {
  for (const { name, isOnlyRead = false, load } of AGENTS)
    expect(!(await load()).adapter.landing, name).toBe(isOnlyRead);
});

test('in a bundle it waits while the others land, and the flags that are named land it', async () => {
  const [alex, sam] = twoMachines();
  installPi(sam);
  const id = seedComposer(alex, bubblesOf(`Open ${alex.project}/a.ts`, 'Done'));
  const bundle = await packed(alex, { ids: [id, await seed(alex)] });
  expect((await sam.baton(['inspect', bundle])).stdout).toContain('lands 1 conversation; --to AGENT lands 1');
  const { code, stdout } = await sam.baton(['import', bundle, '--yes']);
  expect([code, stdout]).toEqual([0, expect.stringMatching(/1 new.*--agent cursor --to pi/s)]);
  const { sessions } = await land(bundle, { host: sam.host, agent: 'cursor', to: 'pi' });
  expect(spoken(await itemsOf(sam, 'pi', sessions[0].id))).toContain(`Open ${sam.project}/a.ts`);
  expect(statuses(await land(bundle, { host: alex.host }))).toEqual({ cursor: 'unchanged', claude: 'unchanged' });
});

test.skipIf(lacks('tmux'))('a terminal offers another agent, for those sessions alone', async () => {
  const [alex, sam] = twoMachines();
  const { id } = seedVsCodeChat(alex, [requestOf('Hello', 'Hi')]);
  const bundle = await packed(alex, { ids: [id, await seed(alex)] });
  installPi(sam);
  chmodSync(sam.write('bin/claude', '#!/bin/sh\n'), 0o755);
  const screen = terminal(sam, [process.execPath, CLI, 'import', bundle, '--keep']);
  await screen.waitFor(/cannot write to VS Code.*Continue in pi/s);
  screen.press('Down', 'Enter');
  await screen.waitFor('Land this?');
  screen.type('y');
  await screen.waitFor('[exit 0]');
  const { sessions } = await listSessions({ host: sam.host });
  expect(sessions.map(({ agent }) => agent).sort()).toEqual(['claude', 'pi']);
});

test.skipIf(lacks('tmux'))('for an export, Enter converts nothing', async () => {
  const [alex, sam] = twoMachines();
  seedComposer(alex, bubblesOf(...TEXTS));
  const bundle = await alex.pack(['export', '--no-encrypt']);
  installPi(sam);
  const screen = terminal(sam, [process.execPath, CLI, 'import', bundle, '--trust']);
  for (const question of ['Do the projects go there?', 'Continue in pi']) {
    await screen.waitFor(question);
    screen.press('Enter');
  }
  await screen.waitFor(/Nothing was changed.*--agent cursor --to pi.*\[exit 1\]/s);
});

test('chosen turns are shared, and nothing is converted into it or removed from it', async () => {
  const [alex, sam] = twoMachines();
  const id = seedComposer(alex, bubblesOf(...TEXTS));
  const { sessions } = await land(await packed(alex, { ids: [id], lastTurns: 1 }), { host: sam.host, to: 'pi' });
  const texts = spoken(await itemsOf(sam, 'pi', sessions[0].id)).join();
  expect([texts.includes('Answer OTTER'), texts.includes('PLUM')]).toEqual([true, false]);
  const options = { host: alex.host, ids: [id] };
  await expect(convert({ ...options, to: 'vscode' })).rejects.toThrow(/cannot write any/);
  expect((await convert({ ...options, to: 'pi', move: true })).sessions[0].detail).toMatch(/Leave out --move/);
  expect(existsSync(`${alex.home}/.pi`)).toBe(false);
});

test("a project's sync lands the others, and restore --to follows it as it grows", async () => {
  const { alex, sam } = await pair();
  const id = seedComposer(alex, bubblesOf(...TEXTS.slice(0, 2)));
  await seed(alex);
  await syncPush({ host: alex.host });
  const { received, waiting } = await sam.json(['sync']);
  expect(received).toMatchObject([{ agent: 'claude' }]);
  expect(waiting).toMatchObject([{ reason: expect.stringContaining('sync restore --all --agent cursor --to') }]);
  const restore = () => syncRestore({ host: sam.host, all: true, agent: 'cursor', to: 'pi' });
  expect(statuses(await restore())).toEqual({ pi: 'new' });
  seedComposer(alex, bubblesOf(...TEXTS), { id });
  await syncPush({ host: alex.host });
  const [grown] = (await restore()).sessions;
  expect(grown.status).toBe('updated');
  expect(spoken(await itemsOf(sam, 'pi', grown.id)).slice(1)).toEqual(TEXTS);
  expect(statuses(await syncRestore({ host: alex.host, all: true })).cursor).toBe('unchanged');
});

test("the machine's sync backs it up as it grows, and another machine is told how to continue it", async () => {
  const [alex, sam] = [twoMachines()[0], twoMachines()[0]];
  await fleet(alex, sam);
  const id = seedComposer(alex, bubblesOf(...TEXTS.slice(0, 2)));
  await seed(alex);
  await alex.json(['sync']);
  seedComposer(alex, bubblesOf(...TEXTS), { id, name: 'Renamed' });
  expect((await alex.json(['sync'])).sent).toContainEqual(expect.objectContaining({ id, status: 'grown' }));
  const { received, notes } = await sam.json(['sync']);
  expect(received).toMatchObject([{ agent: 'claude' }]);
  expect(notes.join()).toContain('sync restore --machine --all --agent cursor --to');
  const { sessions } = await sam.json(['sync', 'restore', '--machine', '--all', '--agent', 'cursor', '--to', 'pi']);
  expect(spoken(await itemsOf(sam, 'pi', sessions[0].id)).slice(1)).toEqual(TEXTS);
});
