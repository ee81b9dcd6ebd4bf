import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { loadAdapter } from '../../src/agents/index.ts';
import { convert, listSessions } from '../../src/index.ts';
import { fromShared } from '../../src/session/tools.ts';
import { agents } from '../support/agents.js';
import { machine, PNG } from '../support/machine.js';
import { noisyPng } from '../support/png.js';
import { lacks } from '../support/programs.js';
import { callsIn, toolsIn } from '../support/requests.js';

// Each real agent does one piece of work with its own tools, and each other one resumes a conversion of it.

const SLOW = { timeout: 900_000 };
const withProgram = agents.filter(({ real }) => real);
const runnable = withProgram.filter(({ real }) => !lacks(...real.programs));

/** Steps of calls that are made together. `asks` is in a call's arguments, and `gets` only in its result. */
const workIn = (project) => [
  [{ tool: 'todo', args: { todos: [{ content: 'Count the STORKS', status: 'in_progress' }] }, asks: 'STORKS' }],
  [
    { tool: 'read', args: { path: join(project, 'notes.txt') }, asks: 'notes.txt', gets: 'HERON' },
    { tool: 'shell', args: { command: 'echo $((6 * 7))-CRANES | tee ran.txt' }, asks: 'CRANES', gets: '42-CRANES' },
  ],
  [{ tool: 'write', args: { path: join(project, 'made.txt'), content: 'A "FINCH"\n' }, asks: 'FINCH' }],
  [{ tool: 'edit', args: { path: join(project, 'notes.txt'), old: 'A HERON', new: 'A ROBIN' }, asks: 'ROBIN' }],
  [{ tool: 'shell', args: { command: 'echo $((7 * 7))-CROWS >&2; exit 3' }, asks: 'CROWS', gets: '49-CROWS' }],
];

const sources = new Map();
let shelf;
beforeAll(() => {
  shelf = mkdtempSync(join(tmpdir(), 'baton-test-'));
});
afterAll(() => rmSync(shelf, { recursive: true }));

/**
 * Has the agent do the work, once. Gives what selects that session in a copy of its data, the calls that it made, and
 * the tools that its model was offered.
 */
async function sourceBy({ name, real }) {
  if (sources.has(name)) return sources.get(name);
  const alex = machine();
  writeFileSync(join(alex.project, 'notes.txt'), 'A HERON\n');
  const { store, format } = await loadAdapter(name);
  const own = (call) => fromShared(format.dialect, call) ?? [];
  const steps = workIn(alex.project).filter((calls) => calls.every((call) => own(call).length > 0));
  const spelt = steps.map((calls) => calls.flatMap(own).map(({ name, input }) => ({ name, args: input })));
  const tools = [...toolsIn(JSON.parse(await real.work(alex, `Watch the birds with ${name}.`, spelt))).keys()];
  // So the real tools take the calls as baton spells them.
  const texts = ['notes', 'ran', 'made'].map((file) => readFileSync(join(alex.project, `${file}.txt`), 'utf8'));
  expect(texts, name).toEqual(['A ROBIN\n', '42-CRANES\n', 'A "FINCH"\n']);

  const [{ id }] = (await listSessions({ host: alex.host, agent: name })).sessions;
  const data = store.dataDir(alex.host);
  const root = join(shelf, name, relative(alex.home, data));
  cpSync(data, root, { recursive: true });
  const source = { name, selection: { ids: [id], agent: name, source: { root } }, made: steps.flat(), tools };
  sources.set(name, source);
  return source;
}

/** Converts each selection, and gives the bodies of the requests with which the real target goes on. */
async function resumed(to, selections) {
  const sam = machine('sam');
  await to.real.configure?.(sam);
  const ids = [];
  for (const selection of selections) {
    const [made] = (await convert({ host: sam.host, to: to.name, dir: sam.project, ...selection })).sessions;
    expect(made).toMatchObject({ status: 'new' });
    ids.push(made.id);
  }
  const requests = (await to.real.resumeEach?.(sam, ids, 'Now note WALRUS-9')) ?? [];
  for (const id of ids.slice(requests.length)) requests.push(await to.real.resume(sam, id, 'Now note WALRUS-9'));
  expect(readdirSync(sam.project), 'a call ran again').not.toContain('ran.txt');
  return requests.map((request) => JSON.parse(request));
}

test.for(withProgram)('the real $name carries on the work of each other', SLOW, async (to, { skip }) => {
  skip(!runnable.includes(to) || runnable.length === 1);
  const others = [];
  for (const from of runnable) if (from !== to) others.push(await sourceBy(from));
  const requests = await resumed(
    to,
    others.map(({ selection }) => selection),
  );
  // Several agents offer their to-do tool only if a setting asks for it, and some have none.
  const todo = (await loadAdapter(to.name)).format.dialect.tools.find(({ tool }) => tool === 'todo');
  const own = [...(await sourceBy(to)).tools, todo?.name];

  for (const [index, { name, made }] of others.entries()) {
    const [request, direction] = [requests[index], `${name} to ${to.name}`];
    const said = JSON.stringify(request).match(/Converted by baton|Watch the birds with \w+|WALRUS-9/g);
    expect.soft(said, direction).toEqual(['Converted by baton', `Watch the birds with ${name}`, 'WALRUS-9']);
    const calls = callsIn(request);
    const wanted = made.map(({ asks, gets = '' }) => [expect.stringContaining(asks), expect.stringContaining(gets)]);
    expect
      .soft(
        calls.map(({ input, output }) => [JSON.stringify(input), output]),
        direction,
      )
      .toEqual(wanted);
    const strangers = calls.filter((call, at) => !own.includes(call.name) && (todo || made[at]?.tool !== 'todo'));
    expect
      .soft(
        strangers.map((call) => call.name),
        direction,
      )
      .toEqual([]);
  }
});

const says = (role, text) => ({ kind: 'message', role, text });
const image = (role, mediaType, bytes) => ({ kind: 'image', role, mediaType, base64: bytes.toString('base64') });
const call = (id, name, input) => ({ kind: 'call', id, name, input });
const result = (id, text, failed) => ({ kind: 'result', id, text, failed });
const GIF = Buffer.from('R0lGODlhAQABAIAAAP8AAAAAACwAAAAAAQABAAACAkQBADs=', 'base64');

/** What one agent's vendor took, or a crash left, and another vendor would refuse. */
const awkward = () => [
  says('assistant', 'Unasked \n'),
  says('user', 'Half a character \ud83d and PLUM'),
  image('user', 'image/jpeg', Buffer.from(PNG, 'base64')),
  image('user', 'image/gif', GIF),
  image('user', 'image/png', Buffer.from('No image at all')),
  image('user', 'image/png', noisyPng(1, 8001)),
  says('assistant', ' \n'),
  call('a|b', `9 files.read/${'x'.repeat(200)}`, {}),
  result('a|b', ''),
  call('a|b', 'screenshot', { '\udc00': '\0' }),
  result('a|b', 'OTTER'),
  image('tool', 'image/png', noisyPng(1200)),
  ...Array.from({ length: 21 }, () => image('tool', 'image/png', noisyPng(1, 2001))),
  call('c', 'screenshot'),
  result('c', 'BADGER', true),
  image('tool', 'image/png', noisyPng()),
  says('assistant', 'First'),
  says('assistant', 'Second'),
  call('d', 'shell', { command: 'touch ran.txt' }),
];

/** Some 400,000 tokens. */
const long = () =>
  Array.from({ length: 40 }, (_, turn) => [
    says('user', `Prompt ${turn}.`),
    call(`${turn}`, 'shell', { command: `make ${turn}` }),
    result(`${turn}`, `${'A line of output.\n'.repeat(2200)}End ${turn}.`),
    says('assistant', 'Made.'),
  ]).flat();

test.for(withProgram)(
  'the real $name resumes an awkward conversation, and one beyond its window',
  SLOW,
  async (to, { skip }) => {
    skip(!runnable.includes(to));
    const alex = machine();
    const fileOf = (items, index) =>
      alex.write(`${index}.json`, JSON.stringify({ format: 'baton-conversation', version: 1, items }));
    const [mended, fitted] = await resumed(
      to,
      [awkward(), long()].map((items, index) => ({ ids: [fileOf(items, index)] })),
    );
    expect.soft(JSON.stringify(mended)).toMatch(/Unasked.*PLUM.*OTTER.*BADGER.*First.*Second.*WALRUS-9/);
    expect.soft(JSON.stringify(mended)).toContain('An image was here');
    expect.soft(callsIn(mended)).toHaveLength(4);
    expect
      .soft(JSON.stringify(fitted).match(/Prompt \d+\./g))
      .toEqual(expect.arrayContaining(Array.from({ length: 40 }, (_, turn) => `Prompt ${turn}.`)));
    expect.soft(callsIn(fitted).at(-1).output).toContain('End 39.');
  },
);
