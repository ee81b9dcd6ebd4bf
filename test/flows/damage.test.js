import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { convert, inspect, pack } from '../../src/index.ts';
import { assistant, chained, recordsOf, store, user, writeSession } from '../support/agents/claude.js';
import { agents } from '../support/agents.js';
import { event, turn, writeRollout } from '../support/codex/rollouts.js';
import { handOver, itemsOf, packed, spoken, twoMachines } from '../support/handover.js';
import { filesAndFolders, jsonLines, parseLines } from '../support/machine.js';

const TURNS = [
  ['First', 'One'],
  ['Second', 'BROKEN'],
  ['Third', 'Three'],
];

/** Rewrites the first line that holds the marker. */
function damage({ home }, change, marker = 'BROKEN') {
  const holds = (path) => readFileSync(path, 'utf8').includes(marker);
  const { path } = filesAndFolders(home).find(({ path }) => path.endsWith('.jsonl') && holds(path));
  writeFileSync(path, readFileSync(path, 'utf8').replace(new RegExp(`^.*${marker}.*$`, 'm'), change));
}
const tear = (line) => line.slice(0, 20);

const LINKS = { claude: ['uuid', 'parentUuid'], qwen: ['uuid', 'parentUuid'], pi: ['id', 'parentId'] };

describe.each(agents.filter(({ name }) => name in LINKS))('$name', ({ name, store }) => {
  test('the turns before a damaged line stay in the conversation', async () => {
    const [alex, sam] = twoMachines();
    const id = store.seed(alex, { project: alex.project, turns: TURNS });
    damage(alex, tear);
    const whole = ['First', 'One', 'Second', 'Third', 'Three'];
    expect(spoken(await itemsOf(alex, name, id))).toEqual(whole);

    expect((await handOver(alex, sam, { ids: [id] })).leftOut['damaged lines']).toBe(1);
    const [own, parent] = LINKS[name];
    const landed = parseLines(store.text(sam, id)).filter((record) => parent in record);
    expect(landed.map((record) => record[parent])).toEqual([null, ...landed.slice(0, -1).map((record) => record[own])]);
    expect(spoken(await itemsOf(sam, name, id))).toEqual(whole);

    store.addTurn(sam, id, ['Fourth', 'Four']);
    expect((await handOver(sam, alex, { ids: [id] })).sessions).toMatchObject([{ id, status: 'updated' }]);
  });
});

test('a rewind after a torn line still abandons its branch', async () => {
  const [alex, sam] = twoMachines();
  const { id, path } = writeSession(alex, [user('Kept'), assistant('Reply'), user('Abandoned')]);
  const parent = recordsOf(alex, id)[1].uuid;
  appendFileSync(
    path,
    `{"type":"assi\n${jsonLines(chained([user('Instead')], { id, project: alex.project, parent }))}`,
  );
  await handOver(alex, sam, { ids: [id] });
  expect(spoken(await itemsOf(sam, 'claude', id))).toEqual(['Kept', 'Reply', 'Instead']);
});

const damagedInConversion = async ({ host }, id) =>
  (await convert({ host, ids: [id], to: 'pi', dryRun: true })).sessions[0].leftOut['damaged lines'];

test('damage inside a string is counted by a conversion and a transcript', async () => {
  const [alex] = twoMachines();
  const id = store.seed(alex, { project: alex.project, turns: [...TURNS, ['C:\\x', '\\u12']] });
  damage(alex, (line) => line.replace('BROKEN', '\\[x]'));
  expect(await damagedInConversion(alex, id)).toBe(1);
  const { notConversation } = await inspect(await packed(alex, { ids: [id] }), { host: alex.host, read() {} });
  expect(notConversation).toEqual({ 'damaged lines': 1 });
});

test('damage is counted in a Codex rollout that has to be flattened', async () => {
  const [alex, sam] = twoMachines();
  const turns = TURNS.flatMap((each) => turn(each, { legacy: true }));
  const { id } = writeRollout(alex, [...turns, event('thread_rolled_back', { num_turns: 1 })], { legacy: true });
  damage(alex, tear);
  expect(await damagedInConversion(alex, id)).toBe(1);
  expect((await handOver(alex, sam, { ids: [id] })).leftOut['damaged lines']).toBe(1);
});

test('an export names a rollout that cannot be read, and counts the damage in a prompt history', async () => {
  const [alex] = twoMachines();
  const { path } = writeRollout(alex, turn(TURNS[0]));
  damage(alex, tear, 'session_meta');
  const history = alex.write('.claude/history.jsonl', '{"display":"a"},\n{"display":"b"}\n');
  expect((await pack({ host: alex.host, all: true, out: alex.root })).notes).toEqual([
    `Left out ${path}: it does not start as a Codex session does.`,
    `Left out 1 damaged line of ${history}.`,
  ]);
});

test('damage is counted in a Gemini CLI log that has to be spelled out', async () => {
  const [alex, sam] = twoMachines();
  const id = agents.find(({ name }) => name === 'gemini').store.seed(alex, { project: alex.project, turns: TURNS });
  damage(alex, () => '{"$set":{"messages":[{"id"');
  expect((await handOver(alex, sam, { ids: [id] })).leftOut['damaged lines']).toBe(1);
});
