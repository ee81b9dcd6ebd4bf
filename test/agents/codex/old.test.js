import { randomUUID } from 'node:crypto';
import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { adapter } from '../../../src/agents/codex/index.ts';
import { land } from '../../../src/index.ts';
import { real, store } from '../../support/agents/codex.js';
import { handOver, packed, words } from '../../support/codex/handover.js';
import { exec, providerOf, server } from '../../support/codex/program.js';
import { message, rolloutsOf, turn, writeRollout } from '../../support/codex/rollouts.js';
import { machine } from '../../support/machine.js';
import { lacks } from '../../support/programs.js';

const SLOW = { timeout: 300_000 };
const listed = ({ host }) => adapter.store.list(host, () => true);

/** As the Codex of spring 2025 saved a session. */
function writeDocument(on, { id = randomUUID(), day = '2025-05-16', more = [] } = {}) {
  const action = { type: 'exec', command: ['ls'], env: {}, working_directory: on.project };
  const items = [
    message('user', 'FIRST-1'),
    { type: 'reasoning', id: 'rs_1', summary: [], duration_ms: 12 },
    { type: 'local_shell_call', id: 'lsh_1', call_id: 'call_1', status: 'completed', action },
    { type: 'local_shell_call_output', call_id: 'call_1', output: 'LISTING-1' },
    message('system', 'NOTICE-1'),
    message('assistant', 'REPLY-1'),
    ...more,
  ];
  const document = { session: { timestamp: `${day}T10:00:00.000Z`, id, instructions: '' }, items };
  return { id, path: on.write(`.codex/sessions/rollout-${day}-${id}.json`, JSON.stringify(document, null, 2)) };
}

describe('a rollout that is one document', () => {
  test('is listed once, by its last save, in the directory where its commands ran', () => {
    const alex = machine();
    const { id } = writeDocument(alex);
    const { path } = writeDocument(alex, { id, day: '2025-05-17', more: [message('user', 'SECOND-2')] });
    expect(listed(alex)).toMatchObject([{ id, path, project: alex.project, title: 'FIRST-1' }]);
    expect(adapter.store.strays(alex.host)).toEqual([]);
  });

  test('takes back new turns, as a rollout of today', async () => {
    const [alex, sam] = [machine(), machine('sam', 'dev/web')];
    const { id, path } = writeDocument(alex);
    await handOver(alex, sam, id);
    expect((await handOver(sam, alex, id)).sessions).toMatchObject([{ status: 'unchanged' }]);
    store.addTurn(sam, id, ['SECOND-2', 'REPLY-2']);
    expect((await handOver(sam, alex, id)).sessions).toMatchObject([{ status: 'updated' }]);
    expect(existsSync(path)).toBe(false);
    expect(rolloutsOf(alex)).toEqual([expect.stringMatching(/2025\/05\/1\d\/rollout-[\d-]+T.*\.jsonl$/)]);
    expect(words(store.text(alex, id))).toEqual(expect.arrayContaining(['FIRST-1', 'LISTING-1', 'REPLY-2']));
  });

  test('follows its project when that moves', async () => {
    const alex = machine();
    const { id } = writeDocument(alex);
    const to = join(alex.home, 'moved');
    await alex.json(['mv', alex.project, to], { cwd: alex.home });
    expect(listed(alex)).toMatchObject([{ id, project: to, title: 'FIRST-1' }]);
  });
});

describe.skipIf(lacks('codex'))('the real Codex', () => {
  test('resumes a document that was handed over, and one that doctor has mended', SLOW, async () => {
    const [alex, sam] = [machine(), machine('sam', 'dev/web')];
    for (const each of [alex, sam]) await real.use(each);
    const { id } = writeDocument(alex);
    await handOver(alex, sam, id);
    expect(words(await exec(sam, ['resume', '--last', 'NEXT-2']))).toEqual([
      'FIRST-1',
      'LISTING-1',
      'REPLY-1',
      'NEXT-2',
    ]);
    expect(await alex.json(['doctor', '--fix'])).toMatchObject({ problems: [] });
    await server(alex, {}, async (codex) => {
      expect(await codex.listed()).toContainEqual(expect.objectContaining({ id }));
      expect(words(await codex.shown(id))).toEqual(['FIRST-1', 'REPLY-1']);
    });
    expect(await exec(alex, ['resume', id, 'NEXT-2'])).toContain('LISTING-1');
  });

  test(
    'takes a provider that is set after landing if it was never used, and the landing can be undone',
    SLOW,
    async () => {
      const [alex, sam] = [machine(), machine('sam', 'dev/web')];
      await server(sam, {}, (codex) => codex.listed());
      rmSync(join(sam.home, '.codex/config.toml'));
      const { id } = writeRollout(alex, turn(['FIRST-1', 'ok']));
      await handOver(alex, sam, id);
      await server(sam, {}, async (codex) =>
        expect(await codex.listed()).toMatchObject([{ id, modelProvider: providerOf(sam) }]),
      );
      await sam.json(['undo']);
      expect(rolloutsOf(sam)).toEqual([]);
    },
  );

  test.each([[undefined], ['Its name']])(
    'resumes on a provider that is set after landing, name %s',
    SLOW,
    async (name) => {
      const [alex, sam, laptop] = [machine(), machine('sam', 'dev/web'), machine('sam', 'dev/web')];
      const ids = ['FIRST-1', 'OTHER-1'].map((prompt) => writeRollout(alex, turn([prompt, 'ok'])).id);
      if (name) alex.write('.codex/session_index.jsonl', `${JSON.stringify({ id: ids[0], thread_name: name })}\n`);
      for (const id of ids) await handOver(alex, sam, id);
      expect(words(await exec(sam, ['resume', ids[1], 'NEXT-2']))).toEqual(['OTHER-1', 'NEXT-2']);
      await server(sam, {}, async (codex) => {
        const modelProvider = providerOf(sam);
        expect(await codex.listed()).toContainEqual(
          expect.objectContaining({ id: ids[0], name: name ?? null, modelProvider }),
        );
        expect(await codex.call('thread/resume', { threadId: ids[0] })).toMatchObject({ modelProvider });
      });
      const { notes } = await land(await packed(sam, { all: true }), { host: laptop.host, trust: true });
      expect(notes.join()).not.toContain('cannot go on');
      expect(store.text(laptop, ids[1])).toContain('turn_context');
    },
  );
});
