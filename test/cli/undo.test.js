import { expect, test } from 'vitest';
import { store, transcriptOf } from '../support/agents/claude.js';
import { machine } from '../support/machine.js';

async function imported() {
  const [alex, sam] = [machine('alex'), machine('sam')];
  const id = store.seed(alex, { project: alex.project, turns: [['Fix the login', 'Done.']] });
  const before = sam.snapshot();
  await sam.json(['import', await alex.pack(['share', id])]);
  return { sam, id, before, landed: sam.snapshot() };
}

test('with no past, history is empty, undo says so, and neither leaves a trace', async () => {
  const sam = machine('sam');
  const before = sam.snapshot(null);
  expect(await sam.json(['history'])).toEqual([]);
  expect(await sam.baton(['undo', '--yes'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('nothing to undo'),
  });
  expect(sam.snapshot(null)).toEqual(before);
});

test('undo shows its plan, needs consent, and is listed in the history', async () => {
  const { sam, id, before, landed } = await imported();
  expect((await sam.baton(['history'])).stdout).toMatch(/^1 +\d{4}-\d\d-\d\d \d\d:\d\d +import +done +Fix the login$/m);
  expect(await sam.json(['undo', '--dry-run'])).toMatchObject({
    operation: { id: '1', status: 'done', sessions: [{ id, agent: 'claude' }] },
    actions: [{ action: 'remove', path: transcriptOf(sam, id) }],
    dryRun: true,
  });
  const unasked = await sam.baton(['undo']);
  expect(unasked).toMatchObject({ code: 1, stdout: expect.stringContaining(`remove  ${transcriptOf(sam, id)}`) });
  expect(sam.snapshot()).toEqual(landed);

  expect((await sam.baton(['undo', '1', '--yes'])).stdout).toContain('Undid import 1.');
  expect(sam.snapshot()).toEqual(before);
  expect(await sam.json(['history'])).toMatchObject([{ id: '1', kind: 'import', status: 'undone' }]);
});

test('a session that has gone on is named, and stays', async () => {
  const { sam, id } = await imported();
  store.addTurn(sam, id, ['And the logout', 'Done too.']);
  const { code, stderr } = await sam.baton(['undo', '--yes']);
  expect([code, stderr]).toEqual([1, expect.stringContaining(`${id}.jsonl has grown`)]);
  expect(store.text(sam, id)).toContain('And the logout');
});

test('a session that the agent has open is not taken from under it', async () => {
  const { sam, id } = await imported();
  sam.write(`.claude/sessions/${process.pid}.json`, JSON.stringify({ pid: process.pid, sessionId: id }));
  expect(await sam.baton(['undo', '--yes'])).toMatchObject({ code: 3, stderr: expect.stringContaining(`${id} open`) });
  expect(store.text(sam, id)).toContain('Fix the login');
});
