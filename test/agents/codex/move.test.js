import { appendFileSync, mkdirSync, readFileSync, renameSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { decompress } from 'fzstd';
import { describe, expect, test } from 'vitest';
import { adapter } from '../../../src/agents/codex/index.ts';
import { commit } from '../../../src/journal/index.ts';
import { Stage } from '../../../src/journal/stage.ts';
import { words } from '../../support/codex/handover.js';
import { exec, server } from '../../support/codex/program.js';
import {
  compress,
  createIndex,
  index,
  recordsOf,
  rolloutOf,
  rolloutsOf,
  spawnedBy,
  sql,
  turn,
  writeRollout,
} from '../../support/codex/rollouts.js';
import { machine, parseLines } from '../../support/machine.js';
import { lacks } from '../../support/programs.js';

async function apply({ host }, plan) {
  const stage = new Stage(host);
  try {
    await commit(host, { kind: 'move', summary: '', sessions: [] }, await plan({ host, stage }));
  } finally {
    stage.discard();
  }
}

const move = (who, from, to) => apply(who, (context) => adapter.upkeep.move({ from, to }, context));
const contentOf = (path) =>
  Buffer.from(path.endsWith('.zst') ? decompress(readFileSync(path)) : readFileSync(path)).toString();
const stateOf = (who) => ({
  rollouts: rolloutsOf(who).map((path) => [path, contentOf(path), Math.round(statSync(path).mtimeMs)]),
  threads: sql(who, 'SELECT * FROM threads'),
  turns: sql(who, 'SELECT * FROM thread_turns', 'thread_history_1'),
  projected: sql(who, 'SELECT * FROM thread_history_projection_state', 'thread_history_1'),
});

test('changes only locations, in every kind of rollout, and moving back restores them', async () => {
  const alex = machine();
  const [from, to] = [alex.project, join(alex.home, 'née "app"')];
  const write = (cwd, options) => writeRollout(alex, turn([`See ${from}/a`, 'ok'], { cwd }), { cwd, ...options });
  createIndex(alex);
  const [parent, below, archived] = [write(from), write(`${from}/web`), write(from, { folder: 'archived_sessions' })];
  const sibling = write(`${from}-2`);
  const fork = write('/elsewhere', { base: { ...parent, records: 8 } });
  const forkOfFork = write('/elsewhere', { base: { ...fork, records: 8 } });
  appendFileSync(below.path, '\r\n{"torn');
  index(alex, { id: parent.id, path: parent.path });
  await compress(archived);
  for (const path of rolloutsOf(alex)) utimesSync(path, 1000, 1000);
  const config = `# Mine\n[projects."${from}"] # why\ntrust_level = "trusted"\n[projects."${from}-2"]\n`;
  alex.write('.codex/config.toml', config);
  const before = stateOf(alex);

  await move(alex, from, to);
  const projects = Object.fromEntries(
    adapter.store.list(alex.host, () => true).map(({ id, project }) => [id, project]),
  );
  expect(projects).toMatchObject({
    [parent.id]: to,
    [below.id]: `${to}/web`,
    [archived.id]: to,
    [sibling.id]: `${from}-2`,
  });
  expect(parseLines(contentOf(`${archived.path}.zst`))[2].payload.cwd).toBe(to);
  expect(contentOf(parent.path).split(`See ${from}/a`)).toHaveLength(3);
  for (const [child, { path }] of [
    [fork, parent],
    [forkOfFork, fork],
  ]) {
    expect(recordsOf(alex, child.id)[0].payload.history_base.end_byte_offset).toBe(statSync(path).size);
  }
  expect(alex.read('.codex/config.toml')).toBe(config.replace(`"${from}"`, JSON.stringify(to)));

  await move(alex, to, from);
  expect(stateOf(alex)).toEqual(before);
  expect(alex.read('.codex/config.toml')).toBe(config);
});

test("points an index that was copied from another machine at this one's rollouts", async () => {
  const alex = machine();
  createIndex(alex);
  const { id, path } = writeRollout(alex, turn(['Q', 'A']), { cwd: 'C:\\work\\app' });
  index(alex, { id, path: `C:\\Users\\alex\\.codex\\${path.split('/').at(-1)}` }, { cwd: '\\\\?\\C:\\work\\app' });
  await move(alex, 'C:\\work\\app', alex.project);
  expect(sql(alex, 'SELECT cwd, rollout_path FROM threads')).toEqual([{ cwd: alex.project, rollout_path: path }]);
});

test('removes a thread with its reverts, subagents and rows, but not while a fork rests on it', async () => {
  const alex = machine();
  createIndex(alex);
  const [thread, other] = [writeRollout(alex, turn(['Q', 'A'])), writeRollout(alex, turn(['Q', 'A']))];
  const base = { ...thread, records: 8 };
  index(alex, writeRollout(alex, turn(['Revert', 'A']), { id: thread.id, base }));
  writeRollout(alex, turn(['Subagent', 'A']), { header: spawnedBy(thread.id) });
  const fork = writeRollout(alex, turn(['Fork', 'A']), { base });
  const remove = (wanted) =>
    apply(alex, (context) => adapter.upkeep.remove(adapter.store.list(alex.host, (id) => id === wanted)[0], context));
  await expect(remove(thread.id)).rejects.toThrow(fork.id);
  await remove(fork.id);
  await remove(thread.id);
  expect([rolloutsOf(alex), sql(alex, 'SELECT id FROM threads')]).toEqual([[other.path], []]);
});

describe.skipIf(lacks('codex'))('the real Codex', () => {
  test('lists, shows and resumes a moved thread and its fork in the new place', { timeout: 300_000 }, async () => {
    const alex = machine();
    const [from, cwd] = [alex.project, join(alex.home, 'a much longer name/app')];
    const [id, fork] = await server(alex, { sandbox: 'workspace-write' }, async (codex) => {
      const threadId = await codex.start();
      await codex.turn(threadId, 'SHARED-1');
      await codex.turn(threadId, 'SHARED-2');
      const { thread } = await codex.call('thread/fork', { threadId });
      await codex.turn(threadId, 'PARENT-3');
      await codex.turn(thread.id, 'FORK-3');
      return [threadId, thread.id];
    });
    const before = stateOf(alex);
    await move(alex, from, cwd);
    const settings = recordsOf(alex, id).filter(({ type, payload }) =>
      /session_meta|turn_context|thread_settings/.test(type + payload.type),
    );
    expect(JSON.stringify([settings, sql(alex, 'SELECT * FROM threads')])).not.toContain(from);
    await move(alex, cwd, from);
    expect(stateOf(alex)).toEqual(before);

    await compress({ path: rolloutOf(alex, id) });
    await move(alex, from, cwd);
    mkdirSync(join(cwd, '..'));
    renameSync(from, cwd);
    const request = await exec(alex, ['resume', '--last', 'LAST-4'], { cwd });
    expect(words(request)).toEqual(['SHARED-1', 'SHARED-2', 'FORK-3', 'LAST-4']);
    expect(request).toContain(`<cwd>${cwd}</cwd>`);
    await server(alex, { cwd }, async (codex) => {
      expect((await codex.listed(cwd)).map((thread) => thread.id)).toEqual([fork, id]);
      expect(words(await codex.shown(fork))).toEqual(['SHARED-1', 'SHARED-2', 'FORK-3', 'LAST-4']);
      await codex.shown(id);
      await codex.turn(id, 'MOVED-4');
      expect(words(await codex.shown(id))).toEqual(['SHARED-1', 'SHARED-2', 'PARENT-3', 'MOVED-4']);
    });
  });
});
