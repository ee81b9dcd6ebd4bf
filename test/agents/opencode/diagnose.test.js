import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { adapter } from '../../../src/agents/opencode/index.ts';
import { repair } from '../../../src/flows/doctor.ts';
import { machine } from '../../support/machine.js';
import { assistant, sql, user, writeSession } from '../../support/opencode-database.js';

const TURN = [user('Hello'), assistant('Hi')];

async function inRepository(alex) {
  await alex.git(['init']);
  await alex.git(['commit', '--allow-empty', '-m', 'First']);
  const project = join(alex.project, "it's ?");
  mkdirSync(project);
  return writeSession(alex, TURN, { project });
}

test.each([
  ['whole number', (alex) => writeSession(alex, TURN, { time_created: 1.5 })],
  ['session that is gone', (alex) => writeSession(alex, TURN, { parent_id: 'gone' })],
  ['workspace is gone', (alex) => writeSession(alex, TURN, { workspace_id: 'wrk_1' })],
  ['in the future', (alex) => writeSession(alex, [...TURN, user('Soon', { time: { created: Date.now() + 1e7 } })])],
  ['another project or path', (alex) => writeSession(alex, TURN, { path: '' })],
  ['another project or path', inRepository],
])('"%s" is found, and its fix mends it', async (words, seed) => {
  const alex = machine();
  const session = await seed(alex);
  const { version, problems } = adapter.upkeep.diagnose(alex.host);
  expect(version).toBe('1.19.5');
  expect(problems.at(-1)).toMatchObject({ session, message: expect.stringContaining(words) });
  await repair(problems, alex);
  expect(adapter.upkeep.diagnose(alex.host).problems).toEqual([]);
});

test('a newer schema is named, and its sessions are still listed', () => {
  const alex = machine();
  writeSession(alex, TURN);
  sql(alex, "INSERT INTO migration VALUES ('20990101000000_next')");
  expect(adapter.upkeep.diagnose(alex.host).problems).toMatchObject([{ message: expect.stringContaining('000_next') }]);
  expect(adapter.store.list(alex.host, () => true)).toHaveLength(1);
});
