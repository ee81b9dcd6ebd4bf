import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { land } from '../../src/index.ts';
import { folderOf, store, user } from '../support/agents/claude.js';
import { numbered, rolloutOf, rolloutsOf, spawnedBy, turn, writeRollout } from '../support/codex/rollouts.js';
import { packed, share, twoMachines } from '../support/handover.js';
import { fakeSecret, jsonLines } from '../support/machine.js';

const step = (text) => jsonLines([user(text, { uuid: crypto.randomUUID(), isSidechain: true })]);

test('a session forks when both sides continued one of its subagents', async () => {
  const [alex, sam] = twoMachines();
  const id = store.seed(alex, { project: alex.project, turns: [['Delegate', 'Started']] });
  const log = ({ project }, session = id) => `${folderOf(project)}/${session}/subagents/agent-a1.jsonl`;
  alex.write(log(alex), step('Shared'));
  await share(alex, sam, id);
  appendFileSync(join(alex.home, log(alex)), step('OURS'));
  appendFileSync(join(sam.home, log(sam)), step('THEIRS'));
  store.addTurn(sam, id, ['And now?', 'Finished']);
  const [before, bundle] = [alex.read(log(alex)), await packed(sam, { ids: [id] })];

  const [fork] = (await land(bundle, { host: alex.host })).sessions;
  expect(fork).toMatchObject({ status: 'forked', forkedFrom: id });
  expect(alex.read(log(alex, fork.id))).toContain('THEIRS');
  expect(alex.read(log(alex))).toBe(before);

  store.addTurn(alex, id, ['Meanwhile', 'Yes']);
  expect((await land(bundle, { host: alex.host })).sessions).toMatchObject([{ id: fork.id, status: 'unchanged' }]);
});

test('so does a Codex thread, whose subagents are threads of their own', async () => {
  const [alex, sam] = twoMachines();
  const { id } = writeRollout(alex, turn(['Delegate', 'Started']));
  const child = writeRollout(alex, turn(['Shared', 'Yes']), { header: spawnedBy(id) });
  await share(alex, sam, id);
  for (const [who, text] of [
    [alex, 'OURS'],
    [sam, 'THEIRS'],
  ])
    appendFileSync(rolloutOf(who, child.id), numbered(turn([text, 'Yes']), 100));
  for (const status of ['forked', 'unchanged'])
    expect((await share(sam, alex, id)).sessions).toMatchObject([{ status }]);
  const endings = rolloutsOf(alex).flatMap((path) => /OURS|THEIRS/.exec(readFileSync(path, 'utf8'))?.[0] ?? []);
  expect(endings.sort()).toEqual(['OURS', 'THEIRS']);
});

test('the plan names the tasks that came back changed, and not those that only came back masked', async () => {
  const [alex, sam] = twoMachines();
  const id = store.seed(alex, { project: alex.project, turns: [['Plan it', 'Planned']] });
  const task = (n) => `.claude/tasks/${id}/${n}.json`;
  alex.write(task(1), '{"status":"pending"}');
  alex.write(task(2), JSON.stringify({ subject: `Rotate ${fakeSecret()} in ${alex.project}` }));
  await share(alex, sam, id);
  sam.write(task(1), '{"status":"completed"}');
  store.addTurn(sam, id, ['Do it', 'Done']);
  const { notes } = await share(sam, alex, id);
  expect(notes).toEqual([`Session ${id} has another version of tasks/1.json in the bundle. Yours is kept.`]);
  expect(alex.read(task(1))).toBe('{"status":"pending"}');
});
