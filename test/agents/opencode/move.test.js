import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { adapter } from '../../../src/agents/opencode/index.ts';
import { store } from '../../support/agents/opencode.js';
import { machine } from '../../support/machine.js';
import {
  assistant,
  DATA,
  insert,
  messagesOf,
  sessionRow,
  sql,
  user,
  withDatabase,
  writeSession,
} from '../../support/opencode-database.js';
import { apply, undoLast } from './support.js';

const sha1 = (text) => createHash('sha1').update(text).digest('hex');
const move = (owner, from, to) =>
  apply(owner, (context) => [...adapter.upkeep.move({ from, to }, context), { kind: 'move', from, to }]);

async function repository() {
  const alex = machine();
  await alex.git(['init']);
  await alex.git(['commit', '--allow-empty', '-m', 'First']);
  const project_id = await alex.git(['rev-parse', 'HEAD']);
  const patch = { type: 'patch', hash: 'h', files: [join(alex.project, 'a.ts')] };
  const id = writeSession(alex, [user(`See ${alex.project}`), assistant(patch)], { project_id, path: '' });
  withDatabase(alex, (run) => insert(run, 'project_directory', { project_id, directory: alex.project }));
  const snapshotOf = (worktree) => `${DATA}/snapshot/${project_id}/${sha1(worktree)}`;
  alex.write(`${snapshotOf(alex.project)}/config`, `[core]\n\tworktree = ${alex.project}\n\tbare = false\n`);
  alex.write(`${snapshotOf(alex.project)}/objects/info/alternates`, `${alex.project}/.git/objects\n`);
  return { alex, id, project_id, snapshotOf, patched: () => messagesOf(alex, id)[1].parts[0].files };
}

test('a repository takes its sessions, project rows and snapshot along, and moving back restores them', async () => {
  const { alex, id, project_id, snapshotOf, patched } = await repository();
  const below = writeSession(alex, [user('Below')], { project_id, project: join(alex.project, 'ui'), path: 'ui' });
  const beside = writeSession(alex, [user('Beside')], { project: `${alex.project}-old` });
  const state = () => [store.dump(alex), alex.snapshot(/^\.local\/state|opencode\.db/)];
  const [before, besideBefore] = [state(), store.text(alex, beside)];
  const to = join(alex.home, 'work/site #2');
  await move(alex, alex.project, to);

  expect(sessionRow(alex, id)).toMatchObject({ project_id, directory: to, path: '' });
  expect(sessionRow(alex, below)).toMatchObject({ project_id, directory: join(to, 'ui'), path: 'ui' });
  expect(store.text(alex, beside)).toBe(besideBefore);
  expect(messagesOf(alex, id)[0].parts[0].text).toBe(`See ${alex.project}`);
  expect(sql(alex, 'SELECT worktree, directory FROM project JOIN project_directory ON id = project_id')).toEqual([
    { worktree: to, directory: to },
  ]);
  expect(patched()).toEqual([join(to, 'a.ts')]);
  const config = join(alex.home, snapshotOf(to), 'config');
  expect(await alex.git(['config', '--file', config, 'core.worktree'], to)).toBe(to);
  expect(alex.read(`${snapshotOf(to)}/objects/info/alternates`)).toBe(`${to}/.git/objects\n`);

  await move(alex, to, alex.project);
  expect(state()).toEqual(before);
});

test('after a plain mv and a start of opencode, patches are not pointed at files that no snapshot holds', async () => {
  const { alex, id, project_id, snapshotOf, patched } = await repository();
  const [from, to] = [alex.project, join(alex.home, 'moved')];
  renameSync(from, to);
  alex.write(`${snapshotOf(to)}/config`, '');
  sql(alex, 'UPDATE project SET sandboxes = ?', JSON.stringify([to]));
  withDatabase(alex, (run) => insert(run, 'project_directory', { project_id, directory: to }));
  await apply(alex, (context) => adapter.upkeep.move({ from, to }, context));
  expect(sessionRow(alex, id)).toMatchObject({ project_id, directory: to, path: '' });
  expect(sql(alex, 'SELECT worktree, sandboxes FROM project')).toEqual([{ worktree: to, sandboxes: '[]' }]);
  expect(sql(alex, 'SELECT directory FROM project_directory')).toEqual([{ directory: to }]);
  expect(patched()).toEqual([join(from, 'a.ts')]);
  expect(existsSync(join(alex.home, snapshotOf(from)))).toBe(true);
});

test('a folder that crosses the edge of a repository changes project, and undo changes it back', async () => {
  const { alex, project_id } = await repository();
  const [outside, inside] = [join(alex.home, 'notes'), join(alex.project, 'docs')];
  mkdirSync(outside);
  const id = writeSession(alex, [user('Notes')], { project: outside });
  const before = store.dump(alex);
  await move(alex, outside, inside);
  expect(sessionRow(alex, id)).toMatchObject({ project_id, directory: inside, path: 'docs' });
  await move(alex, inside, `${outside}2`);
  expect(sessionRow(alex, id)).toMatchObject({ project_id: 'global', path: `${outside.slice(1)}2` });
  await undoLast(alex);
  await undoLast(alex);
  expect(store.dump(alex)).toEqual(before);
});

test('a history from Windows is attached to a folder here', async () => {
  const alex = machine();
  const id = writeSession(alex, [user('Hello')], { project: 'C:/Users/kim/app', path: 'Users/kim/app' });
  const [{ fix }] = adapter.upkeep.diagnose(alex.host).problems;
  expect(fix.slice(0, 4)).toEqual(['baton', 'mv', '--state-only', 'C:\\Users\\kim\\app']);
  await apply(alex, (context) => adapter.upkeep.move({ from: fix[3], to: alex.project }, context));
  expect(sessionRow(alex, id)).toMatchObject({ directory: alex.project, path: alex.project.slice(1) });
  expect(adapter.upkeep.diagnose(alex.host).problems).toEqual([]);
});
