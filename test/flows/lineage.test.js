import { appendFileSync, existsSync, readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { adapter as claude } from '../../src/agents/claude/index.ts';
import { loadAdapter } from '../../src/agents/index.ts';
import { BusyError, land, pack, planLanding } from '../../src/index.ts';
import { fileAt } from '../../src/session/files.ts';
import {
  assistant,
  chained,
  folderOf,
  recordsOf,
  store,
  transcriptOf,
  user,
  writeSession,
} from '../support/agents/claude.js';
import { agents } from '../support/agents.js';
import { turn, writeRollout } from '../support/codex/rollouts.js';
import { fakeSecret, filesAndFolders, jsonLines, machine, parseLines, randomText } from '../support/machine.js';

const pair = () => [machine('alex', 'work/app'), machine('sam', 'dev/web')];
const packed = async (from, ...ids) => (await pack({ host: from.host, out: join(from.root, randomText(8)), ids })).path;
const hand = async (from, to, ...ids) => (await land(await packed(from, ...ids), { host: to.host })).sessions;
const seed = (who, ...prompts) => store.seed(who, { project: who.project, turns: prompts.map((each) => [each, 'ok']) });

/** The prompts with which the session would be resumed. */
function prompts(who, id) {
  const items = [...claude.format.readConversation(fileAt('transcript.jsonl', transcriptOf(who, id)))];
  return items.filter(({ role }) => role === 'user').map(({ text }) => text);
}

/** Rewinds the last turn, and types another in its place. */
function retype(who, id, prompt) {
  const { parentUuid: parent } = recordsOf(who, id).findLast(({ type }) => type === 'user');
  const records = chained([user(prompt), assistant('ok')], { id, project: who.project, parent });
  const leaf = { type: 'last-prompt', leafUuid: records[1].uuid, sessionId: id };
  appendFileSync(transcriptOf(who, id), jsonLines([...records, leaf]));
}

const open = (who, sessionId) => who.write('.claude/sessions/1.json', JSON.stringify({ pid: process.pid, sessionId }));

describe('with rewound turns', () => {
  test.each([false, true])('a return trip appends (the receiver has the dead branch: %s)', async (hasDeadBranch) => {
    const [alex, sam] = pair();
    const id = seed(alex, 'one', 'DEAD');
    retype(alex, id, 'two');
    if (hasDeadBranch)
      sam.write(`${folderOf(sam.project)}/${id}.jsonl`, store.text(alex, id).replaceAll(alex.project, sam.project));
    store.addTurn(alex, id, ['three', 'ok']);
    const first = await packed(alex, id);
    expect((await land(first, { host: sam.host })).sessions).toMatchObject([
      { status: hasDeadBranch ? 'updated' : 'new' },
    ]);

    store.addTurn(sam, id, ['ALSO-DEAD', 'ok']);
    retype(sam, id, 'four');
    expect(await hand(sam, alex, id)).toMatchObject([{ id, status: 'updated' }]);
    expect(prompts(alex, id)).toEqual(['one', 'two', 'three', 'four']);
    expect(store.text(alex, id)).toContain('DEAD');
    expect(await hand(sam, alex, id)).toMatchObject([{ id, status: 'unchanged' }]);
    retype(alex, id, 'five');
    expect(await hand(sam, alex, id)).toMatchObject([{ id, status: 'unchanged' }]);
  });

  /** What each agent writes between a turn that is given up and the one that takes its place. */
  const MARKERS = {
    qwen: () => [],
    pi: () => [],
    gemini: (dead) => [{ $rewindTo: dead.find(({ id }) => id).id }],
    codex: ([{ timestamp }]) => [
      { timestamp, type: 'event_msg', payload: { type: 'thread_rolled_back', num_turns: 1 } },
    ],
  };

  test.each(agents.filter(({ name }) => name in MARKERS))('a return trip appends in $name', async ({ name, store }) => {
    const adapter = await loadAdapter(name);
    const [alex, sam] = pair();
    for (const each of [alex, sam]) await store.prepare?.(each);
    // Only Codex's legacy rollouts keep undone turns.
    const id =
      name === 'codex'
        ? writeRollout(alex, turn(['one', 'ok'], { legacy: true }), { legacy: true }).id
        : await store.seed(alex, { project: alex.project, turns: [['one', 'ok']] });
    const sessionOn = ({ host }) => adapter.store.list(host, (each) => each === id)[0];
    async function addAfterRewind(who, prompt) {
      const { path } = sessionOn(who);
      const base = readFileSync(path, 'utf8');
      await store.addTurn(who, id, ['DEAD', 'ok']);
      const dead = readFileSync(path, 'utf8').slice(base.length);
      writeFileSync(path, base);
      await store.addTurn(who, id, [prompt, 'ok']);
      const live = readFileSync(path, 'utf8').slice(base.length);
      writeFileSync(path, base + dead + jsonLines(MARKERS[name](parseLines(dead))).trimStart() + live);
    }
    await addAfterRewind(alex, 'two');
    await hand(alex, sam, id);
    await addAfterRewind(sam, 'three');
    expect(await hand(sam, alex, id)).toMatchObject([{ id, status: 'updated' }]);
    const [log] = adapter.store.files(alex.host, sessionOn(alex));
    const typed = [...adapter.format.readConversation(log)].filter(({ role }) => role === 'user');
    expect(typed.map(({ text }) => text)).toEqual(['one', 'two', 'three']);
    expect(await hand(sam, alex, id)).toMatchObject([{ id, status: 'unchanged' }]);
    expect(await hand(alex, sam, id)).toMatchObject([{ id, status: 'unchanged' }]);
  });

  test('going on from a turn that was rewound here makes a fork', async () => {
    const [alex, sam] = pair();
    const id = seed(alex, 'one', 'two');
    await hand(alex, sam, id);
    retype(alex, id, 'other');
    store.addTurn(sam, id, ['three', 'ok']);
    const [fork] = await hand(sam, alex, id);
    expect([prompts(alex, id), prompts(alex, fork.id)]).toEqual([
      ['one', 'other'],
      ['one', 'two', 'three'],
    ]);
  });
});

test('a bundle that shares only an id or a slug with a session changes nothing of it', async () => {
  const [alex, sam] = pair();
  const { id } = writeSession(sam, [user('mine', { slug: 'calm-otter' })]);
  const own = store.text(sam, id);
  writeSession(alex, [user('theirs', { slug: 'calm-otter' })], { id });
  alex.write(`.claude/tasks/${id}/1.json`, '{}');
  alex.write('.claude/plans/calm-otter.md', 'PLANTED');
  expect(await hand(alex, sam, id)).toMatchObject([{ status: 'forked' }]);
  expect(store.text(sam, id)).toBe(own);
  for (const name of [`tasks/${id}`, 'plans/calm-otter.md'])
    expect(existsSync(join(sam.home, '.claude', name))).toBe(false);
});

test('after an append, a value keeps its mask and no other value has it', async () => {
  const [alex, sam] = pair();
  const [first, second] = [fakeSecret(), fakeSecret()];
  const [other, id] = [seed(alex, `other ${fakeSecret()}`), seed(alex, `first ${first}`)];
  await hand(alex, sam, other, id);
  store.addTurn(alex, id, [`second ${second}`, 'ok']);
  store.addTurn(alex, id, [`again ${first}`, 'ok']);
  await hand(alex, sam, id);
  const masks = prompts(sam, id).map((text) => text.split(' ')[1]);
  expect(masks[2]).toBe(masks[0]);
  expect(masks[1]).not.toBe(masks[0]);
});

describe('a session that is open', () => {
  async function grown() {
    const [alex, sam] = pair();
    const ids = [seed(alex, 'one'), seed(alex, 'two')];
    await hand(alex, sam, ...ids);
    for (const id of ids) store.addTurn(alex, id, ['MORE', 'ok']);
    return { alex, sam, ids };
  }

  test('costs only itself', async () => {
    const { alex, sam, ids } = await grown();
    open(sam, ids[0]);
    const sessions = await hand(alex, sam, ...ids);
    expect(sessions.find(({ id }) => id === ids[0])).toMatchObject({ status: 'pending', cause: 'busy' });
    expect(ids.map((id) => store.text(sam, id).includes('MORE'))).toEqual([false, true]);
  });

  test('is noticed when it was opened after the plan was made', async () => {
    const { alex, sam, ids } = await grown();
    const plan = await planLanding(await packed(alex, ids[0]), { host: sam.host });
    open(sam, ids[0]);
    await expect(plan.commit()).rejects.toThrow(BusyError);
    plan.discard();
    expect(store.text(sam, ids[0])).not.toContain('MORE');
  });
});

test('a session whose local log cannot be read costs only itself', async () => {
  const [alex, sam] = pair();
  const ids = [seed(alex, 'one'), seed(alex, 'two')];
  sam.write(`${folderOf(sam.project)}/${ids[0]}.jsonl/in-the-way`, '');
  const sessions = await hand(alex, sam, ...ids);
  expect(ids.map((id) => sessions.find((each) => each.id === id))).toMatchObject([
    { status: 'pending', cause: 'error' },
    { status: 'new' },
  ]);
});

describe('after a power cut', () => {
  const cuts = {
    empty: (path) => truncateSync(path),
    short: (path) => truncateSync(path, (statSync(path).size >> 1) - 3),
    zeroed: (path) => writeFileSync(path, Buffer.alloc(statSync(path).size)),
  };
  const withFiles = agents.filter(({ name }) => !/opencode|kilo|antigravity|cline/.test(name));

  test.each(withFiles.flatMap((agent) => ['empty', 'short'].map((cut) => ({ ...agent, cut }))))(
    'a repeat mends a log of $name that is $cut',
    async ({ store, cut }) => {
      const [alex, sam] = pair();
      for (const each of [alex, sam]) await store.prepare?.(each);
      const id = await store.seed(alex, { project: alex.project, turns: [['Question', 'WALRUS']] });
      const bundle = await packed(alex, id);
      await land(bundle, { host: sam.host });
      const logs = filesAndFolders(sam.home).filter(
        ({ path, isFile }) => isFile && path.includes(id.slice(0, 8)) && path.includes('.jsonl'),
      );
      expect(logs).toHaveLength(1);
      cuts[cut](logs[0].path);
      await land(bundle, { host: sam.host });
      expect(await store.text(sam, id)).toMatch(/Question.*WALRUS/s);
      expect((await land(bundle, { host: sam.host })).sessions).toMatchObject([{ id, status: 'unchanged' }]);
    },
  );

  test.each(Object.keys(cuts))('a repeat mends a side file that is %s', async (cut) => {
    const [alex, sam] = pair();
    const id = seed(alex, 'one');
    const [name, text] = [`.claude/tasks/${id}/1.json`, '{"subject":"Ship the release"}'];
    alex.write(name, text);
    await hand(alex, sam, id);
    cuts[cut](join(sam.home, name));
    expect(await hand(alex, sam, id)).toMatchObject([{ status: 'updated' }]);
    expect(readFileSync(join(sam.home, name), 'utf8')).toBe(text);
  });
});
