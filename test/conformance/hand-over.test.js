import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { loadAdapter, registrationOf } from '../../src/agents/index.ts';
import { land, listSessions, listTurns, undoOperation } from '../../src/index.ts';
import { withExample } from '../example-agent/support.js';
import { agents as builtIn } from '../support/agents.js';
import { itemsOf, packed, spoken, twoMachines } from '../support/handover.js';
import { fakeSecret, machine } from '../support/machine.js';
import { lacks } from '../support/programs.js';

const agents = withExample(builtIn);
const WORDS = ['PLUM', 'OTTER', 'HERON', 'WALRUS'];
const adapters = Object.fromEntries(await Promise.all(agents.map(async ({ name }) => [name, await loadAdapter(name)])));
const titlesOn = async ({ host }) => (await listSessions({ host })).sessions.map(({ title }) => title);
const handOver = async (from, to, options, landing) => land(await packed(from, options), { host: to.host, ...landing });

describe.each(agents)('$name', ({ name, store, real }) => {
  const { format, upkeep } = adapters[name];
  const { program } = registrationOf(name);
  const variable = program?.sessionVariable ?? program?.insideVariable;

  async function setUp() {
    const [alex, sam] = twoMachines();
    for (const each of [alex, sam]) await store.prepare?.(each);
    const turns = WORDS.map((word) => [`Ask ${word}`, `Answer ${word}`]);
    return { alex, sam, id: await store.seed(alex, { project: alex.project, turns }) };
  }

  test.skipIf(!format.writeNote)('a note is added once, does not travel on, and makes no fork', async () => {
    const { alex, sam, id } = await setUp();
    const secret = fakeSecret();
    const bundle = await packed(alex, { ids: [id], message: `LYNX is in ${alex.project}/a.ts, with ${secret}` });
    const { message } = await land(bundle, { host: sam.host });
    expect(message).toContain(`LYNX is in ${sam.project}/a.ts, with [REDACTED:`);
    expect(await store.text(sam, id)).toContain('> LYNX');
    const landed = await store.dump(sam);
    expect((await land(bundle, { host: sam.host })).sessions).toMatchObject([{ status: 'unchanged' }]);
    expect(await store.dump(sam)).toEqual(landed);

    expect((await handOver(sam, alex, { ids: [id] })).sessions).toMatchObject([{ status: 'unchanged', turns: 4 }]);
    await handOver(alex, sam, { ids: [id], message: 'BADGER' });
    expect(await store.text(sam, id)).toContain('> BADGER');
    await store.addTurn(alex, id, ['Ask IBIS', 'Answer IBIS']);
    expect((await handOver(alex, sam, { ids: [id], message: 'STOAT' })).sessions).toMatchObject([
      { status: 'updated' },
    ]);
    expect(await store.text(sam, id)).toMatch(/Answer IBIS.*> STOAT/s);
    await store.addTurn(sam, id, ['Ask CRANE', 'Answer CRANE']);
    expect((await handOver(sam, alex, { ids: [id] })).sessions).toMatchObject([{ id, status: 'updated', turns: 6 }]);
    expect(spoken(await itemsOf(alex, name, id)).slice(-4)).toEqual([
      'Ask IBIS',
      'Answer IBIS',
      'Ask CRANE',
      'Answer CRANE',
    ]);
    expect(await store.text(alex, id)).not.toContain('baton-note');
  });

  test.skipIf(!format.cut)('an excerpt holds only its turns, under an id and a title of its own', async () => {
    const { alex, sam, id } = await setUp();
    expect(await listTurns({ host: alex.host, ids: [id] })).toEqual(
      WORDS.map((word, at) => ({ turn: at + 1, prompt: `Ask ${word}` })),
    );
    const [excerpt] = (await handOver(alex, sam, { ids: [id], turns: '2, 4-' })).sessions;
    expect(excerpt).toMatchObject({ status: 'new', turns: 2 });
    expect(excerpt.id).not.toBe(id);
    const said = spoken(await itemsOf(sam, name, excerpt.id)).filter((text) => !text.startsWith('<baton-note>'));
    expect(said).toEqual(['Ask OTTER', 'Answer OTTER', 'Ask WALRUS', 'Answer WALRUS']);
    expect(JSON.stringify(await store.dump(sam))).not.toMatch(/PLUM|HERON/);
    expect(await titlesOn(sam)).toEqual(['[excerpt 2,4] Ask OTTER']);
    await store.addTurn(alex, id, ['Ask IBIS', 'Answer IBIS']);
    const { sessions } = await handOver(alex, sam, { ids: [id], turns: '2,4-' });
    expect(sessions).toMatchObject([{ id: excerpt.id, status: 'updated', turns: 3 }]);
  });

  test.skipIf(!variable)('the turn that hands a session over stays behind, and its return is no fork', async () => {
    const { alex, sam, id } = await setUp();
    const inside = { host: { ...alex.host, env: { ...alex.env, [variable]: id } }, this: true };
    for (const [trip, word] of ['IBIS', 'CRANE'].entries()) {
      await store.addTurn(alex, id, ['Hand this over to Sam', 'LYNX']);
      const { sessions } = await handOver(alex, sam, inside);
      expect(sessions).toMatchObject([{ id, status: trip ? 'unchanged' : 'new', turns: 4 + trip }]);
      await store.addTurn(sam, id, [`Ask ${word}`, `Answer ${word}`]);
      for (const status of ['updated', 'unchanged'])
        expect((await handOver(sam, alex, { ids: [id] })).sessions).toMatchObject([{ id, status }]);
      expect(spoken(await itemsOf(alex, name, id)).slice(-2)).toEqual([`Ask ${word}`, `Answer ${word}`]);
    }
    await store.addTurn(alex, id, ['Real work', 'Done']);
    expect((await handOver(alex, sam, inside)).sessions).toMatchObject([{ id, status: 'updated', turns: 7 }]);
    expect(await store.text(sam, id)).not.toContain('LYNX');
  });

  test.skipIf(!upkeep)('a fork has a title of its own', async () => {
    const { alex, sam, id } = await setUp();
    await handOver(alex, sam, { ids: [id] });
    await store.addTurn(alex, id, ['Left', 'LYNX']);
    await store.addTurn(sam, id, ['Right', 'IBIS']);
    const [fork] = (await handOver(sam, alex, { ids: [id] })).sessions;
    expect((await titlesOn(alex)).filter((title) => title.startsWith(`[fork ${fork.id.slice(-4)}] `))).toHaveLength(1);
  });

  test.skipIf(!upkeep)('dir moves a session that landed in the wrong folder, until it is continued', async () => {
    const { alex, sam, id } = await setUp();
    const dir = join(sam.home, 'right');
    mkdirSync(dir);
    const bundle = await packed(alex, { ids: [id] });
    const places = async () => (await listSessions({ host: sam.host })).sessions.map((each) => [each.id, each.project]);
    await land(bundle, { host: sam.host });
    expect((await land(bundle, { host: sam.host, dir })).sessions).toMatchObject([{ id, movedFrom: sam.project }]);
    expect(await places()).toEqual([[id, dir]]);
    await undoOperation({ host: sam.host });
    expect(await places()).toEqual([[id, sam.project]]);
    await store.addTurn(sam, id, ['Mine', 'Yours']);
    await land(bundle, { host: sam.host, dir });
    expect(await places()).toEqual([[id, sam.project]]);
    // The sender's own session holds what no bundle does.
    expect((await land(bundle, { host: alex.host, dir: alex.home })).sessions).toMatchObject([
      { project: alex.project },
    ]);
  });

  if (!real) return;
  test.skipIf(lacks(...real.programs))(
    'the real agent resumes an excerpt, and its model reads the note',
    { timeout: 600_000 },
    async () => {
      const [alex, sam] = [machine('alex', 'work/app'), machine('sam', 'dev/web')];
      alex.write('work/app/notes.txt', `HERON-NOTES ${fakeSecret()}\n`);
      // Copilot hides a token in a tool's output by itself, so the prompt has one too.
      const closing = `Look at ${join(alex.project, 'notes.txt')} and remember OTTER-7 and ${fakeSecret()}`;
      const id = await real.create(alex, { opening: 'Begin with PLUM-1', closing });
      await real.configure?.(sam);
      const [excerpt] = (await handOver(alex, sam, { ids: [id], lastTurns: 1, message: 'Mind LYNX-3' })).sessions;
      expect(await store.text(sam, excerpt.id)).not.toContain('PLUM-1');
      const request = await real.resume(sam, excerpt.id, 'Now note WALRUS-9');
      expect(request).toMatch(/OTTER-7.*HERON-NOTES.*This is an excerpt.*> Mind LYNX-3.*is a placeholder.*WALRUS-9/s);

      const [back] = (await handOver(sam, alex, { ids: [excerpt.id] })).sessions;
      expect(back).toMatchObject({ status: 'new', turns: 2 });
      expect(await store.text(alex, back.id)).toContain('WALRUS-9');
      expect(await store.text(alex, back.id)).not.toContain('LYNX-3');
    },
  );
});
