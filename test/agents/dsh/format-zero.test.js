import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { adapter } from '../../../src/agents/dsh/index.ts';
import { convert, land, moveProject } from '../../../src/index.ts';
import * as claude from '../../support/agents/claude.js';
import {
  contextOf,
  eventsOf,
  logOf,
  started,
  store,
  text,
  withClient,
  writeSession,
} from '../../support/agents/dsh.js';
import { itemsOf, migrate, packed, share, spoken, twoMachines } from '../../support/handover.js';
import { machine, PNG, parseLines } from '../../support/machine.js';
import { lacks } from '../../support/programs.js';

/** A forked session with a packed run of chunks, a tool call and a compaction, as DSH 0.1.0-rc.8 stores it. */
function writeOld(who, spoil = (events) => events) {
  const place = { turn: 1, step: 1 };
  const event = (seq, type, data, more) => ({ type, seq, time: 1000 + seq, data, ...more });
  const said = (id, role, source, ...content) => ({ id, role, source, content });
  const append = { surfaceOp: 'append' };
  const call = { type: 'tool-call', id: 'c', name: 'bash', arguments: '{}' };
  const result = { type: 'tool-result', toolCallId: 'c', content: [text('OUTPUT')], isError: false };
  const model = { kind: 'model', provider: 'p', model: 'm' };
  const events = [
    event(0, 'sandbox/mode', { mode: 'danger-full-access' }),
    event(1, 'turn/start', { turn: 1 }),
    event(2, 'step/start', place),
    event(3, 'user/message', said('u', 'user', { kind: 'user' }, text('Hello')), append),
    event(4, 'user/message', said('r', 'user', { kind: 'plugin', plugin: 'runtime' }, text('RUNTIME')), append),
    { type: 'text-chunks', seq0: 5, time0: 1005, data: { ...place, index: 0, dt: [0, 0], texts: ['CH', 'UN', 'K'] } },
    event(
      8,
      'assistant/message',
      { ...place, message: said('a', 'assistant', model, text('Hi'), call) },
      { ...append, sourceEventSeqs: [5, 6, 7] },
    ),
    event(9, 'tool/call', { ...place, callId: 'c', name: 'bash', arguments: '{}' }),
    event(10, 'tool/result', { ...place, message: said('t', 'user', { kind: 'tool', callId: 'c' }, result) }, append),
    event(11, 'step/end', place),
    event(12, 'turn/end', { turn: 1, reason: { kind: 'completed' } }),
    event(13, 'session/end-seed', {}),
    event(14, 'session/title', { title: 'Greeting', messageSeqs: [8], source: { kind: 'fallback' } }),
    event(15, 'user/message', said('s', 'user', { kind: 'plugin', plugin: 'compact' }, text('SUMMARY')), {
      surfaceOp: { op: 'replace', start: 3, end: 4 },
      sourceEventSeqs: [3, 4],
    }),
  ];
  const header = { file: 'session.jsonl.zstd', version: 0, isSeeded: undefined, seedLength: 13 };
  return writeSession(who, { events: spoil(events) }, header);
}

const problemsOn = ({ host }) => adapter.upkeep.diagnose(host).problems.map(({ message }) => message);

describe('a log of format 0', () => {
  test('goes to format 4 without its state, and takes back new turns in its own format', async () => {
    const [alex, sam] = twoMachines();
    started(sam, 4);
    const id = writeOld(alex);
    expect(problemsOn(alex)).toEqual([]);
    await migrate(alex, sam, { trust: true });
    expect(logOf(sam, id)).toMatch(/session\.v4\./);
    expect(store.text(sam, id)).not.toMatch(/danger|RUNTIME|"CH"|storedFormat|plugin/);
    expect(contextOf(eventsOf(sam, id)).map(({ data }) => (data.message ?? data).content[0]?.text)).toEqual([
      undefined,
      'SUMMARY',
      'Hi',
      'OUTPUT',
    ]);

    const before = store.text(alex, id);
    store.addTurn(sam, id, ['Two', 'B']);
    expect((await share(sam, alex, id)).sessions).toMatchObject([{ id, status: 'updated' }]);
    expect(store.text(alex, id).startsWith(before)).toBe(true);
    expect(parseLines(store.text(alex, id).slice(before.length))[0]).toMatchObject({ type: 'turn/start', seq: 16 });
    expect(spoken(await itemsOf(alex, 'dsh', id)).slice(-2)).toEqual(['Two', 'B']);
    expect(problemsOn(alex)).toEqual([]);
  });

  test('keeps its state in a store of format 0, with each reference in the new numbers', async () => {
    const [alex, sam] = twoMachines();
    started(sam, 0);
    const id = writeOld(alex);
    await migrate(alex, sam, { trust: true });
    const [header, ...events] = parseLines(store.text(sam, id));
    expect(header).toMatchObject({ version: 0, seedLength: 10 });
    expect(Object.keys(header)).not.toContain('storedFormat');
    expect(events.map(({ type, data }) => [type, data])).toEqual(
      eventsOf(alex, id)
        .filter(({ type }) => type !== 'text-chunks')
        .map(({ type, data }) => [type, type === 'session/title' ? { ...data, messageSeqs: [5] } : data]),
    );
    expect(events.at(-1).surfaceOp).toEqual({ op: 'replace', start: 3, end: 4 });
  });

  test('with an event missing is named by doctor', () => {
    const alex = machine();
    writeOld(alex, (events) => events.toSpliced(5, 1));
    expect(problemsOn(alex)).toEqual([expect.stringContaining('event 5 is missing')]);
  });
});

test.skipIf(lacks('dsh'))(
  'the real dsh goes on with a conversion into its empty store, which stays put while it runs',
  { timeout: 600_000 },
  async () => {
    const [alex, sam] = twoMachines();
    const image = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: PNG } };
    const source = claude.store.seed(alex, { project: alex.project, turns: [[[text('PLUM-1'), image], 'Seen']] });
    const destination = join(alex.home, 'moved');
    const mv = () => moveProject({ host: alex.host, source: alex.project, destination, ignoreRunning: true });
    const use = async ({ call, prompt, lastTurn }) => {
      const [{ id }] = (await convert({ host: alex.host, ids: [source], to: 'dsh' })).sessions;
      expect((await call('session.list', {})).items).toMatchObject([{ sessionId: id }]);
      await prompt(id, text('WALRUS-9'));
      expect(lastTurn()).toMatch(/PLUM-1.*An image was here.*WALRUS-9/s);
      await expect(mv()).rejects.toMatchObject({ exitCode: 3 });

      // Another store is not held up.
      started(sam, 0);
      await land(await packed(alex, { ids: [id] }), { host: sam.host });
      await moveProject({ host: sam.host, source: sam.project, destination: join(sam.home, 'moved') });
      return id;
    };
    const id = await withClient(alex, use, { cwd: alex.temp, settings: '' });
    expect((await mv()).sessions.map((session) => session.id)).toContain(id);
  },
);
