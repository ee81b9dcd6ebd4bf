import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { loadAdapter } from '../../src/agents/index.ts';
import { Tally } from '../../src/base/collections.ts';
import { Converter } from '../../src/flows/convert/converter.ts';
import { commitPlanned, planOnStage } from '../../src/flows/land/operation.ts';
import { planIncoming } from '../../src/flows/land/sessions.ts';
import { convert, land, listSessions, pack } from '../../src/index.ts';
import { planUndo, undo } from '../../src/journal/index.ts';
import { fromShared } from '../../src/session/tools.ts';
import { withExample } from '../example-agent/support.js';
import { agents as builtIn } from '../support/agents.js';
import { machine } from '../support/machine.js';
import { lacks } from '../support/programs.js';
import { toolsIn } from '../support/requests.js';

const agents = withExample(builtIn);
const MAIN = ['claude', 'codex', 'opencode'];

/** Among the main three, and to and from Claude Code. directions.test.js has every pair of real agents. */
const isCovered = (...names) => names.includes('claude') || names.every((name) => MAIN.includes(name));
const directions = agents.flatMap((from) =>
  agents
    .filter((to) => to !== from && isCovered(from.name, to.name))
    .map((to) => ({ from, to, title: `${from.name} to ${to.name}` })),
);

const idsOf = async ({ host }, agent) => (await listSessions({ host, agent })).sessions.map(({ id }) => id);

async function messagesOf({ host }, agent, id) {
  const adapter = await loadAdapter(agent);
  const [session] = adapter.store.list(host, (candidate) => candidate === id);
  const items = [...adapter.format.readConversation(adapter.store.files(host, session)[0])];
  return items.flatMap(({ kind, role, text }) => (kind === 'message' ? `${role}: ${text}` : [])).join('\n');
}

describe.each(directions)('$title', ({ from, to }) => {
  async function setUp() {
    const alex = machine();
    for (const { store } of [from, to]) await store.prepare?.(alex);
    const id = await from.store.seed(alex, {
      project: alex.project,
      turns: [
        ['Plant a PLUM', 'Planted'],
        ['Feed the OTTER', 'Fed'],
      ],
    });
    const run = async (more) =>
      (await convert({ host: alex.host, ids: [id], agent: from.name, to: to.name, ...more })).sessions[0];
    return { alex, id, run };
  }

  test('carries the conversation once, keeps the source, and is undone', async () => {
    const { alex, id, run } = await setUp();
    const source = await from.store.text(alex, id);
    const made = await run();
    expect(made).toMatchObject({ status: 'new', agent: to.name, project: alex.project });
    expect(await messagesOf(alex, to.name, made.id)).toMatch(
      /^user: \[Converted by baton from .*Plant a PLUM\nassistant: Planted\nuser: Feed the OTTER\nassistant: Fed$/s,
    );
    const landed = await to.store.dump(alex);
    expect(await run()).toMatchObject({ status: 'unchanged', id: made.id });
    expect(await to.store.dump(alex)).toEqual(landed);
    expect(await from.store.text(alex, id)).toBe(source);
    await undo(alex.host, planUndo(alex.host));
    expect(await idsOf(alex, to.name)).toEqual([]);
  });

  test("gains the source's new turns, and keeps both once both went on", async () => {
    const { alex, id, run } = await setUp();
    const made = await run();
    await from.store.addTurn(alex, id, ['Call the HERON', 'Called']);
    expect(await run()).toMatchObject({ status: 'updated', id: made.id });
    expect(await messagesOf(alex, to.name, made.id)).toMatch(/Fed\nuser: Call the HERON\nassistant: Called$/);
    await to.store.addTurn(alex, made.id, ['Left', 'WALRUS']);
    expect(await run()).toMatchObject({ status: 'unchanged', id: made.id });
    await from.store.addTurn(alex, id, ['Right', 'BADGER']);
    const fork = await run();
    expect(fork).toMatchObject({ status: 'forked', forkedFrom: made.id });
    expect(await messagesOf(alex, to.name, made.id)).toMatch(/WALRUS$/);
    expect(await messagesOf(alex, to.name, fork.id)).toMatch(/Called\nuser: Right\nassistant: BADGER$/);
    expect(await run()).toMatchObject({ status: 'unchanged', id: fork.id });
  });

  test('goes back and forth between the same two sessions, until both go on', async ({ skip }) => {
    const adapters = await Promise.all([from, to].map(({ name }) => loadAdapter(name)));
    skip(!adapters.every(({ format }) => format.dialect?.continues), 'one of them cannot be continued');
    const { alex, id, run } = await setUp();
    const made = await run();
    const back = () => run({ ids: [made.id], agent: to.name, to: from.name });
    for (const lap of ['first', 'second']) {
      await to.store.addTurn(alex, made.id, [`There, ${lap}`, 'WALRUS']);
      expect(await back()).toMatchObject({ status: 'updated', id });
      expect(await back()).toMatchObject({ status: 'unchanged', id });
      expect(await run()).toMatchObject({ status: 'unchanged', id: made.id });
      await from.store.addTurn(alex, id, [`Here, ${lap}`, 'BADGER']);
      expect(await run()).toMatchObject({ status: 'updated', id: made.id });
    }
    const laps = ['first', 'second'].map(
      (lap) => `\nuser: There, ${lap}\nassistant: WALRUS\nuser: Here, ${lap}\nassistant: BADGER`,
    );
    const whole = `user: Plant a PLUM\nassistant: Planted\nuser: Feed the OTTER\nassistant: Fed${laps.join('')}`;
    expect(await messagesOf(alex, from.name, id)).toBe(whole);
    expect((await messagesOf(alex, to.name, made.id)).replace(/^user: \[Converted.*\]\s+(user: )?/, 'user: ')).toBe(
      whole,
    );

    await to.store.addTurn(alex, made.id, ['Left', 'Went left']);
    await from.store.addTurn(alex, id, ['Right', 'Went right']);
    const fork = await back();
    expect(fork).toMatchObject({ status: 'forked', forkedFrom: id });
    expect((await messagesOf(alex, from.name, fork.id)).match(/Converted by|Went \w+/g)).toEqual([
      'Converted by',
      'Went left',
    ]);
  });

  test('--move removes the sources, and one undo brings them back', async () => {
    const { alex } = await setUp();
    await from.store.seed(alex, { project: alex.project, turns: [['Second', 'Session']] });
    const before = await from.store.dump(alex);
    const { sessions } = await convert({ host: alex.host, project: '.', to: to.name, move: true });
    expect(sessions.map(({ source, detail }) => detail ?? source.removed)).toEqual([true, true]);
    expect(await idsOf(alex, from.name)).toEqual([]);
    expect(await idsOf(alex, to.name)).toHaveLength(2);
    await alex.json(['undo']);
    expect(await from.store.dump(alex)).toEqual(before);
    expect(await idsOf(alex, to.name)).toEqual([]);
  });

  test('reads and writes the stores that it is given', async () => {
    const { alex, run } = await setUp();
    const [sam, kim] = [machine('sam'), machine('kim')];
    await to.store.prepare?.(sam);
    const [source, target] = await Promise.all(
      [
        [from, alex],
        [to, sam],
      ].map(async ([{ name }, { host }]) => ({ root: (await loadAdapter(name)).store.dataDir(host) })),
    );
    const before = kim.snapshot();
    const made = await run({ host: kim.host, source, target });
    expect(made).toMatchObject({ status: 'new' });
    expect(await idsOf(sam, to.name)).toEqual([made.id]);
    expect(kim.snapshot()).toEqual(before);
  });

  test('--out writes a file that converts back, and registers nothing', async ({ skip }) => {
    skip(!(await loadAdapter(to.name)).store.openTranscript, 'it has no transcript file');
    const { alex, run } = await setUp();
    const out = join(alex.root, 'out');
    const { path } = await run({ out });
    expect(await run({ out })).toMatchObject({ status: 'unchanged', path });
    expect(readdirSync(out)).toHaveLength(1);
    expect(await idsOf(alex, to.name)).toEqual([]);
    const back = await run({ ids: [path], agent: undefined, to: from.name });
    const isWayBack = (await loadAdapter(from.name)).format.dialect?.continues;
    expect(back).toMatchObject({
      status: isWayBack ? 'unchanged' : 'new',
      project: alex.project,
      source: { agent: to.name },
    });
    expect(await messagesOf(alex, from.name, back.id)).toMatch(/Feed the OTTER\nassistant: Fed$/);
  });

  test('import --to converts on arrival, once', async () => {
    const { alex, id } = await setUp();
    const sam = machine('sam', 'dev/web');
    await to.store.prepare?.(sam);
    await from.store.addTurn(alex, id, [`Open ${alex.project}/x.ts`, 'Opened']);
    const { path } = await pack({ host: alex.host, ids: [id], out: join(alex.root, 'bundle') });
    const [made] = (await land(path, { host: sam.host, to: to.name })).sessions;
    expect(made).toMatchObject({
      status: 'new',
      agent: to.name,
      project: sam.project,
      convertedFrom: { agent: from.name, id },
    });
    expect(await messagesOf(sam, to.name, made.id)).toContain(`Open ${sam.project}/x.ts`);
    expect((await land(path, { host: sam.host, to: to.name })).sessions).toMatchObject([
      { id: made.id, status: 'unchanged' },
    ]);
    expect(await idsOf(sam, from.name)).toEqual([]);
  });
});

const runnable = agents.filter(({ real }) => real && !lacks(...real.programs));
const written = new Map();

/** Has the real agent write a session, and keeps its items for the targets. */
async function realSession({ name, real }) {
  const alex = machine();
  writeFileSync(join(alex.project, 'notes.txt'), `HERON-${name}.\n`);
  const id = await real.create(alex, { opening: `Begin with PLUM-${name}.`, closing: `Remember OTTER-${name}.` });
  const { store, format } = await loadAdapter(name);
  const [transcript] = store.files(alex.host, store.list(alex.host, (each) => each === id)[0]);
  written.set(name, [...format.readConversation(transcript)]);
  return { alex, id };
}

/** Converts all the sources' sessions as one, so that the target is started once. Only the first compaction is kept. */
async function convertAsOne({ host, project }, sources, to) {
  for (const source of sources) if (!written.has(source.name)) await realSession(source);
  const items = sources.flatMap(({ name }, index) =>
    written.get(name).filter(({ kind }) => index === 0 || kind !== 'compaction'),
  );
  const adapters = await Promise.all(sources.map(({ name }) => loadAdapter(name)));
  const tools = adapters.flatMap(({ format }) => format.dialect?.tools ?? []);
  const adapter = { ...adapters[0], format: { dialect: { tools }, readConversation: () => items } };
  const files = [{ name: 'transcript.jsonl', read: () => [] }];
  return planOnStage(host, {}, async (stage) => {
    const context = { host, stage, dryRun: false, settings: {} };
    const original = { adapter, id: 'all', title: 'All of them', project, updatedAt: Date.now(), files, bytes: 0 };
    const { incoming } = await new Converter(await loadAdapter(to), context, {}).convert(original, new Tally());
    const plan = await planIncoming([incoming], context);
    await commitPlanned(host, { kind: 'convert', summary: '', sessions: [] }, plan, {});
    stage.discard();
    return plan.sessions[0];
  });
}

/** Each with an argument of another agent's, and with all shared ones or only those that it needs. */
const SHARED_CALLS = [
  ['shell', { command: 'ls' }, { directory: 'src', description: 'List' }],
  ['read', { path: 'a' }, { offset: 3, limit: 4 }],
  ['write', { path: 'a', content: 'b' }],
  ['edit', { path: 'a', old: 'b', new: 'c' }, { all: true }],
  ['search', { pattern: 'x' }, { path: 'src', include: '*.ts' }],
  ['find', { pattern: '*' }, { path: 'src' }],
  ['todo', { todos: [{ content: 'x', status: 'pending' }] }],
].flatMap(([tool, needed, more]) => [needed, { ...needed, ...more, foreign: 1 }].map((args) => ({ tool, args })));

/** The arguments that baton would write and a tool in the request does not take, or needs and would not get. */
async function misfitsIn(request, agent) {
  const offered = toolsIn(request);
  const { dialect } = (await loadAdapter(agent)).format;
  return SHARED_CALLS.flatMap((call) => fromShared(dialect, call) ?? []).flatMap(({ name, input }) => {
    const { properties, required = [] } = offered.get(name) ?? {};
    const strays = Object.keys(input).filter((key) => properties && !(key in properties));
    return [...strays, ...required.filter((key) => !(key in input))].map((key) => `${key} of ${name}`);
  });
}

test.each(runnable)('the real $name goes on with turns that come back to it', { timeout: 600_000 }, async (from) => {
  const { alex, id } = await realSession(from);
  const to = agents.find(({ name }) => name === (from.name === 'pi' ? 'claude' : 'pi'));
  const run = async (ids, agent, to) => (await convert({ host: alex.host, ids, agent, to })).sessions[0];
  const made = await run([id], from.name, to.name);
  await to.store.addTurn(alex, made.id, ['Now note WALRUS-9', 'Noted']);
  expect(await run([made.id], to.name, from.name)).toMatchObject({ status: 'updated', id });
  const request = await from.real.resume(alex, id, 'Also BADGER-3');
  expect(request).toMatch(/OTTER-.*HERON-.*WALRUS-9.*BADGER-3/s);
  expect(request).not.toContain('Converted by');
  expect(await run([id], from.name, to.name)).toMatchObject({ status: 'updated', id: made.id });
  expect(await messagesOf(alex, to.name, made.id)).toMatch(/WALRUS-9\nassistant: Noted\nuser: Also BADGER-3/);
});

test.each(runnable.length > 1 ? runnable : [])(
  'the real $name lists and resumes the compactions and images of every other real agent',
  { timeout: 900_000 },
  async (to) => {
    const sam = machine('sam');
    await to.real.configure?.(sam);
    const sources = runnable.filter((from) => from !== to);
    const { id, status } = await convertAsOne(sam, sources, to.name);
    expect(status).toBe('new');
    expect(await to.real.lists(sam, id)).toBe(true);
    if (MAIN.includes(to.name)) expect(await to.real.shows(sam, id)).toContain(`OTTER-${sources.at(-1).name}`);
    const request = await to.real.resume(sam, id, 'Now note WALRUS-9');
    const wanted = [
      'Converted by baton',
      'image/png',
      'WALRUS-9',
      ...sources.flatMap(({ name }) => [`OTTER-${name}.`, `HERON-${name}.`]),
    ];
    expect(wanted.filter((text) => !request.includes(text))).toEqual([]);
    expect(await misfitsIn(JSON.parse(request), to.name)).toEqual([]);
    // Each call and its result name one id, as the vendor's own do.
    expect(request.match(/[0-9a-f]{24}ba70c0de"/g).length).toBeGreaterThanOrEqual(2 * sources.length);
  },
);
