import { appendFileSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { land, listSessions } from '../../../src/index.ts';
import { planUndo, undo } from '../../../src/journal/index.ts';
import { store } from '../../support/agents/codex.js';
import { entangleBundle, plainTar, repacked } from '../../support/bundles.js';
import { handOver, markers, packed } from '../../support/codex/handover.js';
import {
  compress,
  createIndex,
  index,
  item,
  numbered,
  recordsOf,
  rolloutOf,
  rolloutsOf,
  spawnedBy,
  sql,
  turn,
  writeRollout,
} from '../../support/codex/rollouts.js';
import { fakeSecret, jsonLines, machine, textBelow } from '../../support/machine.js';

const undoLast = async ({ host }) => undo(host, await planUndo(host));
const ordinalsOf = (who, id) => recordsOf(who, id).map(({ ordinal }) => ordinal);
const isCounting = (numbers) => numbers.every((number, at) => number === numbers[0] + at);

function pair() {
  const [alex, sam] = [machine(), machine('sam', 'dev/web')];
  for (const each of [alex, sam]) createIndex(each);
  return { alex, sam };
}

test("lands indexed and named, on the receiver's provider, with its subagents", async () => {
  const [{ alex, sam }, secret] = [pair(), fakeSecret()];
  sam.write(
    '.codex/config.toml',
    'model_provider = "unused"\nprofile = "work"\n[profiles.work]\nmodel_provider = "azure"\n',
  );
  const thread = writeRollout(alex, turn(['Hello', 'Hi']), {
    header: { model_provider: 'private' },
    folder: 'archived_sessions',
  });
  index(alex, thread, { name: `Rotate ${secret}` });
  const child = writeRollout(alex, turn(['Count', 'Three']), { header: spawnedBy(thread.id) });
  const grandchild = writeRollout(alex, turn(['Look', secret]), { header: spawnedBy(child.id) });

  const { notes } = await handOver(alex, sam, thread.id);
  expect(notes.join()).toContain('"azure"');
  expect(sql(sam, `SELECT * FROM threads WHERE id = '${thread.id}'`)).toMatchObject([
    {
      rollout_path: rolloutOf(sam, thread.id),
      cwd: sam.project,
      model_provider: 'azure',
      preview: 'Hello',
      history_mode: 'paginated',
      archived: 0,
      name: expect.stringMatching(/^Rotate \[REDACTED:/),
    },
  ]);
  const edges = sql(sam, 'SELECT * FROM thread_spawn_edges').map((edge) => [
    edge.child_thread_id,
    edge.parent_thread_id,
  ]);
  expect(Object.fromEntries(edges)).toEqual({ [child.id]: thread.id, [grandchild.id]: child.id });
  expect(rolloutsOf(sam).map((path) => /\/sessions\/2027\/01\/0\d\/rollout-/.test(path))).toEqual([true, true, true]);
  expect(textBelow(sam.home)).not.toContain(secret.slice(4, 14));
  expect((await listSessions({ host: sam.host })).sessions).toHaveLength(1);
});

test("a bundle cannot reach another of the receiver's threads through an id", async () => {
  const { alex, sam } = pair();
  const own = writeRollout(sam, []);
  const { id } = writeRollout(alex, turn(['Hello', 'Hi']));
  writeRollout(alex, turn(['PLANTED', 'ok']), { id: own.id, header: spawnedBy(id) });
  const bundle = await repacked(await packed(alex, { ids: [id] }), (entries) => {
    const transcript = entries.find(({ name }) => name.endsWith('/transcript.jsonl'));
    transcript.text = transcript.text.replaceAll(id, own.id);
  });
  const before = readFileSync(own.path, 'utf8');
  await land(bundle, { host: sam.host });
  expect(readFileSync(own.path, 'utf8')).toBe(before);
  expect(recordsOf(sam, id)[0].payload).toMatchObject({ id, session_id: id });
  expect(rolloutsOf(sam)).toHaveLength(3);
  expect((await land(bundle, { host: sam.host })).sessions).toMatchObject([{ status: 'unchanged' }]);
});

test('a fork gets subagents of its own', async () => {
  const { alex, sam } = pair();
  const { id } = writeRollout(alex, turn(['Hello', 'Hi']));
  const child = writeRollout(alex, turn(['Count', 'Three']), { header: spawnedBy(id) });
  await handOver(alex, sam, id);
  for (const each of [alex, sam]) store.addTurn(each, id, ['On', `Asked ${child.id}`]);
  const [fork] = (await handOver(sam, alex, id)).sessions;
  const [{ child_thread_id: copy }] = sql(
    alex,
    `SELECT * FROM thread_spawn_edges WHERE parent_thread_id = '${fork.id}'`,
  );
  expect(copy).not.toBe(child.id);
  expect(store.text(alex, fork.id)).toContain(`Asked ${copy}`);
  expect((await handOver(sam, alex, id)).sessions).toMatchObject([{ id: fork.id, status: 'unchanged' }]);
});

test('a subagent that first arrived with only what it inherited gains its own records above that', async () => {
  const { alex, sam } = pair();
  const { id } = writeRollout(alex, turn(['Hello', 'Hi']));
  const header = { ...spawnedBy(id), subagent_history_start_ordinal: 40 };
  const child = writeRollout(alex, turn(['Hello', 'Hi']), { header });
  await handOver(alex, sam, id);
  const inherited = ordinalsOf(sam, child.id).length;
  appendFileSync(child.path, numbered(turn(['Count', 'Three']), 40));
  await handOver(alex, sam, id);
  expect(ordinalsOf(sam, child.id)[inherited]).toBe(40);
});

test('replaces the rows that a deleted rollout left behind', async () => {
  const { alex, sam } = pair();
  const { id } = writeRollout(alex, turn(['Hello', 'Hi']));
  index(sam, { id, path: '/gone' }, { cwd: '/old' });
  sql(
    sam,
    `CREATE TABLE thread_items (thread_id); INSERT INTO thread_items VALUES ('${id}'), ('other')`,
    'thread_history_1',
  );
  await handOver(alex, sam, id);
  expect(sql(sam, 'SELECT cwd FROM threads')).toEqual([{ cwd: sam.project }]);
  expect(sql(sam, 'SELECT * FROM thread_items', 'thread_history_1')).toEqual([{ thread_id: 'other' }]);
});

test('waits for a damaged rollout with the same id to be moved away', async () => {
  const { alex, sam } = pair();
  const { id } = writeRollout(alex, turn(['Hello', 'Hi']));
  await handOver(alex, sam, id);
  const path = rolloutOf(sam, id);
  writeFileSync(path, 'damaged\n');
  expect((await handOver(alex, sam, id)).sessions).toMatchObject([
    { status: 'pending', detail: expect.stringContaining(path) },
  ]);
  rmSync(path);
  expect((await handOver(alex, sam, id)).sessions).toMatchObject([{ status: 'new' }]);
});

test.each([
  ['state_6.sqlite', (sam) => sam.write('.codex/state_6.sqlite', '')],
  ['threads.approval_mode', (sam) => sql(sam, 'ALTER TABLE threads DROP COLUMN approval_mode')],
  ['threads.tenant', (sam) => sql(sam, 'ALTER TABLE threads ADD COLUMN tenant TEXT NOT NULL')],
])('an unknown index is refused by name, with nothing written: %s', async (name, alter) => {
  const { alex, sam } = pair();
  alter(sam);
  const before = sam.snapshot();
  await expect(handOver(alex, sam, writeRollout(alex, turn(['Hello', 'Hi'])).id)).rejects.toThrow(name);
  expect(sam.snapshot()).toEqual(before);
});

test('a named thread lands where Codex is not installed', async () => {
  const [{ alex }, sam] = [pair(), machine('sam')];
  const thread = writeRollout(alex, turn(['Hello', 'Hi']));
  index(alex, thread, { name: 'Its name' });
  const host = { ...sam.host, env: { PATH: sam.temp } };
  expect((await handOver(alex, { host }, thread.id)).notes.join()).toContain('not by name');
  expect((await listSessions({ host })).sessions).toMatchObject([{ title: 'Its name' }]);
});

describe('a return trip', () => {
  async function roundTrip({ alex, sam }, id, meanwhile) {
    await handOver(alex, sam, id);
    store.addTurn(sam, id, ['BACK', 'ok']);
    await meanwhile?.();
    const before = alex.snapshot(/^\.local|sqlite/);
    expect((await handOver(sam, alex, id)).sessions).toMatchObject([{ id, status: 'updated' }]);
    expect((await handOver(sam, alex, id)).sessions).toMatchObject([{ id, status: 'unchanged' }]);
    return before;
  }

  test('extends only the live file of a fork, with ordinals that go on', async () => {
    const { alex, sam } = pair();
    const parent = writeRollout(alex, turn(['PARENT', 'ok']));
    const { id } = writeRollout(alex, turn(['FORK', 'ok']), { base: { ...parent, records: 8 } });
    await roundTrip({ alex, sam }, id);
    expect([markers(store.text(alex, parent.id)), markers(store.text(alex, id))]).toEqual([
      ['PARENT'],
      ['FORK', 'BACK'],
    ]);
    expect(isCounting(ordinalsOf(alex, id))).toBe(true);
    expect(store.text(alex, id).match(/task_complete/g)).toHaveLength(2);
  });

  test('finishes a turn that was shared half done', async () => {
    const { alex, sam } = pair();
    const records = turn(['HALF', 'DONE']);
    const { id, path } = writeRollout(alex, records.slice(0, 3));
    await handOver(alex, sam, id);
    appendFileSync(path, numbered(records.slice(3), 4));
    await handOver(alex, sam, id);
    const kinds = (who) => recordsOf(who, id).flatMap(({ payload }) => payload.item?.type ?? payload.type ?? []);
    expect(kinds(sam)).toEqual(kinds(alex));
  });

  test('unpacks a compressed thread that has a torn line, and undo packs it again', async () => {
    const { alex, sam } = pair();
    const thread = writeRollout(alex, turn(['FIRST', 'ok']));
    const before = await roundTrip({ alex, sam }, thread.id, () => {
      appendFileSync(thread.path, '{"torn');
      return compress(thread);
    });
    expect(rolloutsOf(alex)).toEqual([thread.path]);
    expect(store.text(alex, thread.id)).toMatch(/\{"torn\n\{.*"ordinal":8,/);
    await undoLast(alex);
    expect(alex.snapshot(/^\.local|sqlite/)).toEqual(before);
  });
});

describe('an export', () => {
  const reasoning = item({ type: 'reasoning', id: 'rs_1', encrypted_content: 'SEALED' });
  const CONFIG = 'model_provider = "own"\n[model_providers.own]\nname = "Own"\n';

  function owner() {
    const alex = machine();
    alex.write('.codex/config.toml', CONFIG);
    const { id } = writeRollout(alex, turn(['FIRST', 'ok'], { between: [reasoning] }), {
      header: { model_provider: 'own' },
    });
    return { alex, id };
  }

  test('carries the set-up and never a login, and lands it only with trust', async () => {
    const [{ alex, id }, laptop, token] = [owner(), machine(), `tok${crypto.randomUUID()}`];
    const setUp = [
      'AGENTS.md',
      'prompts/a.md',
      'skills/b/SKILL.md',
      'rules/default.rules',
      'memories/MEMORY.md',
      '../.agents/skills/c/SKILL.md',
    ];
    for (const name of setUp) alex.write(`.codex/${name}`, `Text of ${name}\n`);
    alex.write('.codex/auth.json', JSON.stringify({ tokens: { refresh_token: token } }));
    for (const name of ['installation_id', 'shell_snapshots/a.sh', 'skills/.system/d/SKILL.md'])
      alex.write(`.codex/${name}`, 'NEVER');
    alex.write('.codex/history.jsonl', jsonLines([{ session_id: id, ts: 1, text: `Use ${token}` }]));
    laptop.write('.codex/config.toml', '# Mine\nmodel = "m"\n');
    const before = laptop.snapshot();
    const bundle = await packed(alex, { all: true });
    expect(plainTar(bundle).toString()).not.toMatch(new RegExp(`${token}|NEVER`));

    await land(bundle, { host: laptop.host });
    expect(textBelow(laptop.home)).not.toMatch(/Text of|model_providers/);
    await land(bundle, { host: laptop.host, trust: true });
    for (const name of setUp) expect(laptop.read(`.codex/${name}`)).toBe(`Text of ${name}\n`);
    expect(laptop.read('.codex/config.toml')).toMatch(/^# Mine\nmodel = "m"\n[\s\S]*\[model_providers.own\]/);
    expect(laptop.read('.codex/history.jsonl')).toMatch(/^[^\n]*Use \[REDACTED:[^\n]*\n$/);
    await undoLast(laptop);
    await undoLast(laptop);
    expect(laptop.snapshot()).toEqual(before);
  });

  test('a later trusted import adds the settings and reasoning, and keeps the turns made since', async () => {
    const { alex, id } = owner();
    const bundle = await packed(alex, { all: true });
    rmSync(`${alex.home}/.codex`, { recursive: true });
    createIndex(alex);
    await land(bundle, { host: alex.host });
    store.addTurn(alex, id, ['SINCE', 'ok']);
    expect(markers(store.text(alex, id))).toEqual(['FIRST', 'SINCE']);
    for (const status of ['updated', 'unchanged']) {
      expect((await land(bundle, { host: alex.host, trust: true })).sessions).toMatchObject([{ status }]);
      expect(markers(store.text(alex, id))).toEqual(['FIRST', 'SEALED', 'SINCE']);
    }
    expect(isCounting(ordinalsOf(alex, id))).toBe(true);
    expect(sql(alex, 'SELECT model_provider FROM threads')).toEqual([{ model_provider: 'own' }]);
  });

  test("lands inert, even with trust, if the thread's provider is not defined", async () => {
    const { alex, id } = owner();
    writeFileSync(`${alex.home}/.codex/config.toml`, '');
    const bundle = await packed(alex, { all: true });
    rmSync(rolloutOf(alex, id));
    const { notes } = await land(bundle, { host: alex.host, trust: true });
    expect(notes.join()).toMatch(/"own".*the provider that is set when it next starts/);
    expect(store.text(alex, id)).not.toMatch(/SEALED|turn_context|"own"/);
  });
});

test("entangle's share lands indexed and inert", async () => {
  const { alex, sam } = pair();
  const { id, path } = writeRollout(alex, turn([`In ${alex.project}/a`, 'ok'], { legacy: true }), { legacy: true });
  const manifest = { kind: 'session', agent: 'codex', projectPath: alex.project, source: { os: 'linux' } };
  await land(await entangleBundle(manifest, { 'agents/codex/rollout.jsonl': readFileSync(path, 'utf8') }), {
    host: sam.host,
  });
  expect(sql(sam, 'SELECT id, preview, history_mode FROM threads')).toEqual([
    { id, preview: `In ${sam.project}/a`, history_mode: 'legacy' },
  ]);
  expect(store.text(sam, id)).not.toContain('danger');
});
