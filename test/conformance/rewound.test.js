import { randomUUID } from 'node:crypto';
import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { loadAdapter } from '../../src/agents/index.ts';
import { land, syncPush, syncStatus } from '../../src/index.ts';
import { filtered } from '../../src/session/filtering.ts';
import * as claude from '../support/agents/claude.js';
import * as codex from '../support/agents/codex.js';
import * as gemini from '../support/agents/gemini.js';
import * as pi from '../support/agents/pi.js';
import * as qwen from '../support/agents/qwen.js';
import * as workbuddy from '../support/agents/workbuddy.js';
import { plainTar, repacked } from '../support/bundles.js';
import { event, spawnedBy, turn, writeRollout } from '../support/codex/rollouts.js';
import { handOver, itemsOf, migrate, packed, share, spoken, twoMachines } from '../support/handover.js';
import { jsonLines, parseLines } from '../support/machine.js';
import * as opencode from '../support/opencode-database.js';
import { lacks } from '../support/programs.js';
import { pair, restoreAll } from '../support/sync.js';

const FIRST = ['Hello', 'Hi'];
const REGRETTED = ['REGRETTED question', 'REGRETTED answer'];
const INSTEAD = ['Instead', 'Fine'];
const RETURNED = ['Returned', 'Good'];

/** Hangs the last turn from where the regretted one hung. */
const branching = (agent, parent) => async (machine, before) => {
  const id = await agent.store.seed(machine, { project: machine.project, turns: [...before, REGRETTED, INSTEAD] });
  const path = agent.transcriptOf(machine, id);
  const records = parseLines(readFileSync(path, 'utf8'));
  const prompt = ([text]) => records.find((record) => JSON.stringify(record).includes(text));
  prompt(INSTEAD)[parent] = prompt(REGRETTED)[parent];
  writeFileSync(path, jsonLines(records));
  return id;
};

/** Each writes the turns `before`, one that is given up, and one in its place. Returns the session's id. */
const REWIND = {
  claude: branching(claude, 'parentUuid'),
  pi: branching(pi, 'parentId'),
  qwen: branching(qwen, 'parentUuid'),
  workbuddy: branching(workbuddy, 'parentId'),
  gemini(machine, before) {
    const id = gemini.store.seed(machine, { project: machine.project, turns: [...before, REGRETTED] });
    const regretted = gemini.recordsOf(machine, id).find((record) => JSON.stringify(record).includes(REGRETTED[0]));
    appendFileSync(gemini.transcriptOf(machine, id), jsonLines([{ $rewindTo: regretted.id }]));
    gemini.store.addTurn(machine, id, INSTEAD);
    return id;
  },
  codex(machine, before) {
    const options = { cwd: machine.project, legacy: true };
    const turns = (...all) => all.flatMap((each) => turn(each, options));
    const records = [...turns(...before, REGRETTED), event('thread_rolled_back', { num_turns: 1 }), ...turns(INSTEAD)];
    return writeRollout(machine, records, options).id;
  },
};

const STORES = { claude, codex, gemini, pi, qwen, workbuddy };
/** Codex's store is read as its live branch, whoever it is for. */
const IN_ONE_LOG = ['claude', 'gemini', 'pi', 'qwen', 'workbuddy'];

async function setUp(name, before = [FIRST]) {
  const [alex, sam] = twoMachines();
  const { store } = STORES[name];
  for (const each of [alex, sam]) await store.prepare?.(each);
  return { alex, sam, store, id: await REWIND[name](alex, before) };
}

async function expectReturnTrip(name, { alex, sam, store, id }) {
  await store.addTurn(sam, id, RETURNED);
  expect((await share(sam, alex, id)).sessions).toMatchObject([{ id, status: 'updated' }]);
  expect(spoken(await itemsOf(alex, name, id))).toEqual([...FIRST, ...INSTEAD, ...RETURNED]);
  expect(await store.text(alex, id)).toContain('REGRETTED');
  expect((await share(sam, alex, id)).sessions).toMatchObject([{ id, status: 'unchanged' }]);

  await store.addTurn(alex, id, ['Again', 'Sure']);
  expect((await share(alex, sam, id)).sessions).toMatchObject([{ id, status: 'updated' }]);
  expect(spoken(await itemsOf(sam, name, id))).toEqual([...FIRST, ...INSTEAD, ...RETURNED, 'Again', 'Sure']);
}

describe.each(Object.keys(REWIND))('%s', (name) => {
  test('a rewound turn stays behind and is counted, and the return trip appends', async () => {
    const scene = await setUp(name);
    const { alex, sam, id } = scene;
    expect(plainTar(await packed(alex, { ids: [id] })).toString()).not.toContain('REGRETTED');
    const { sessions, leftOut } = await handOver(alex, sam, { ids: [id] });
    expect(sessions).toMatchObject([{ status: 'new', turns: 2 }]);
    expect(leftOut['rewound turns']).toBe(1);
    await expectReturnTrip(name, scene);
  });

  test('a rewound first prompt is not the title', async () => {
    const { alex, id } = await setUp(name, []);
    expect(plainTar(await packed(alex, { ids: [id] })).toString()).not.toContain('REGRETTED');
  });
});

describe.each(IN_ONE_LOG)('%s', (name) => {
  test('an export keeps a rewound turn', async () => {
    const { alex, sam, store, id } = await setUp(name);
    await migrate(alex, sam, { trust: true });
    expect(await store.text(sam, id)).toContain('REGRETTED');
    expect(spoken(await itemsOf(sam, name, id))).toEqual([...FIRST, ...INSTEAD]);
  });

  test('turns go both ways after a share that held the dead branch, as the first release made them', async () => {
    const scene = await setUp(name);
    const { alex, sam, store, id } = scene;
    const adapter = await loadAdapter(name);
    const [session] = adapter.store.list(alex.host, (each) => each === id);
    const whole = Buffer.concat([...filtered(adapter, adapter.store.files(alex.host, session)[0]).read()]).toString();
    const bundle = await repacked(await packed(alex, { ids: [id] }), (entries) => {
      entries.find((entry) => entry.name.endsWith('/transcript.jsonl')).text = whole.replaceAll(
        alex.project,
        sam.project,
      );
    });
    await land(bundle, { host: sam.host });
    expect(await store.text(sam, id)).toContain('REGRETTED');
    await expectReturnTrip(name, scene);
  });
});

test("a project's sync leaves a rewound turn out, and carries growth both ways", async () => {
  const { alex, sam } = await pair();
  const id = await REWIND.claude(alex, [FIRST]);
  await syncPush({ host: alex.host });
  await restoreAll(sam);
  expect(claude.store.text(sam, id)).not.toContain('REGRETTED');
  claude.store.addTurn(sam, id, RETURNED);
  expect((await syncPush({ host: sam.host })).sessions).toMatchObject([{ id, status: 'grown' }]);
  expect(await restoreAll(alex)).toMatchObject([{ id, status: 'updated' }]);
  for (const { host } of [alex, sam]) expect(await syncStatus({ host })).toMatchObject({ local: [], store: [] });
});

const marksIn = async (from, id) => {
  const bundle = plainTar(await packed(from, { ids: [id] })).toString();
  return [...new Set(bundle.match(/(LIVE|DEAD)-\w+/g))];
};

test('the subagent of a turn that Codex rolled back stays behind', async () => {
  const [alex] = twoMachines();
  const options = { cwd: alex.project, legacy: true };
  const [id, live, dead] = [randomUUID(), randomUUID(), randomUUID()];
  const turns = [live, dead].flatMap((child) => turn(['Delegate', `Started ${child}`], options));
  writeRollout(alex, [...turns, event('thread_rolled_back', { num_turns: 1 })], { ...options, id });
  for (const [child, mark] of [
    [live, 'LIVE-child'],
    [dead, 'DEAD-child'],
  ])
    writeRollout(alex, turn([mark, 'Done'], options), { ...options, id: child, header: spawnedBy(id) });
  expect(await marksIn(alex, id)).toEqual(['LIVE-child']);
});

test('the subagent of a turn that opencode reverted stays behind', async () => {
  const [alex] = twoMachines();
  opencode.makeDatabase(opencode.databaseOf(alex));
  const id = opencode.writeSession(alex, []);
  for (const mark of ['LIVE-child', 'DEAD-child']) {
    const sessionId = opencode.writeSession(alex, [opencode.user(mark)], { parent_id: id });
    const task = opencode.tool('task', { metadata: { sessionId } });
    opencode.addMessages(alex, id, [opencode.user('Delegate'), opencode.assistant([task])]);
  }
  const revert = { messageID: opencode.messagesOf(alex, id)[2].id };
  opencode.sql(alex, 'UPDATE session SET revert = ? WHERE id = ?', JSON.stringify(revert), id);
  expect(await marksIn(alex, id)).toEqual(['LIVE-child']);
});

describe.each(['claude', 'pi'])('the real %s', (name) => {
  const { real } = STORES[name];
  test.skipIf(lacks(...real.programs))(
    'is given only the live branch, on both sides',
    { timeout: 120_000 },
    async () => {
      const { alex, sam, id } = await setUp(name);
      await share(alex, sam, id);
      const there = await real.resume(sam, id, 'WALRUS');
      expect((await share(sam, alex, id)).sessions).toMatchObject([{ id, status: 'updated' }]);
      for (const request of [there, await real.resume(alex, id, 'Go on')]) {
        expect(request).toMatch(/Hello.*Instead.*WALRUS/s);
        expect(request).not.toContain('REGRETTED');
      }
    },
  );
});
