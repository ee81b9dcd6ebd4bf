import { renameSync } from 'node:fs';
import { expect, test } from 'vitest';
import { repair } from '../../src/flows/doctor.ts';
import { checkUp, convert } from '../../src/index.ts';
import { itemsOf, migrate, share, twoMachines } from '../support/handover.js';
import { jsonLines, machine, PNG, textBelow } from '../support/machine.js';
import { store, transcriptOf, withExample, writeSession } from './support.js';

// What the conformance suites, which run for the example too, do not try.

withExample();

const images = [{ mimeType: 'image/png', data: PNG }];
const RECORDS = [
  { type: 'mode', allow: 'STATE' },
  { type: 'prompt', text: 'Look', images, hook: 'STATE' },
  { type: 'thought', text: 'PONDER', signature: 'x' },
  { type: 'reply', text: 'Looking', calls: [{ id: 'c', name: 'run', input: { command: 'ls' } }] },
  { type: 'result', call: 'c', text: 'Asked helper-1', failed: false, images },
  { type: 'summary', text: 'We looked' },
];

test('lands inert with its subagents, and with its state only on trust', async () => {
  const [alex, sam] = twoMachines();
  const kim = machine('kim');
  const { id, path } = writeSession(alex, RECORDS);
  const helper = path.slice(alex.home.length).replace('.jsonl', '/helper-1.jsonl');
  alex.write(helper, jsonLines([{ type: 'prompt', id: 'a', text: 'SUBAGENT' }]));
  const { sessions } = await share(alex, sam, id);
  expect(sessions).toMatchObject([{ turns: 1, resume: ['acme', '--resume', id] }]);
  expect(store.dump(sam)).toContain('SUBAGENT');
  expect(textBelow(sam.home)).not.toMatch(/STATE|PONDER/);
  await migrate(alex, kim, { trust: true });
  expect(store.text(kim, id)).toContain('"allow":"STATE"');
});

test('calls, images and summaries come back from another agent', async () => {
  const [alex, sam] = twoMachines();
  const { id } = writeSession(alex, RECORDS);
  const [there] = (await share(alex, sam, id, { to: 'claude' })).sessions;
  expect(await itemsOf(sam, 'claude', there.id)).toContainEqual(expect.objectContaining({ name: 'Bash' }));
  const [back] = (await convert({ host: sam.host, ids: [there.id], to: 'acme' })).sessions;
  const items = await itemsOf(sam, 'acme', back.id);
  expect(items.filter(({ kind }) => kind !== 'message')).toMatchObject([
    { kind: 'image', role: 'user', base64: PNG },
    { kind: 'call', name: 'run', input: { command: 'ls' } },
    { kind: 'result', text: 'Asked helper-1' },
    { kind: 'image', role: 'tool', base64: PNG },
    { kind: 'compaction', summary: expect.stringContaining('We looked') },
  ]);
});

test('doctor tells its version, and refiles a session that is in the wrong folder', async () => {
  const alex = machine();
  const { id, path } = writeSession(alex, RECORDS);
  renameSync(path, alex.write(`.acme/projects/-other/${id}.jsonl`, ''));
  const checkup = await checkUp({ host: alex.host });
  expect(checkup).toMatchObject({ agents: [{ version: '1.0.0' }], problems: [{ session: id }] });
  await repair(checkup.problems, { host: alex.host });
  expect(transcriptOf(alex, id)).toBe(path);
});
