// The threads that Codex starts for itself, whose source names no parent.
import { randomUUID } from 'node:crypto';
import { expect, test, vi } from 'vitest';
import { adapter } from '../../../src/agents/codex/index.ts';
import { land, listSessions } from '../../../src/index.ts';
import { real, store } from '../../support/agents/codex.js';
import { handOver, markers, packed } from '../../support/codex/handover.js';
import { calls, says, server } from '../../support/codex/program.js';
import { createIndex, recordsOf, rolloutsOf, sql, turn, writeRollout } from '../../support/codex/rollouts.js';
import { machine } from '../../support/machine.js';
import { lacks } from '../../support/programs.js';

function family() {
  const [alex, sam] = [machine(), machine('sam', 'dev/web')];
  createIndex(sam);
  const { id } = writeRollout(alex, [...turn(['FIRST', 'Yes']), ...turn(['SECOND', 'Yes'])]);
  const child = (prompt, header) => writeRollout(alex, turn([prompt, 'Fine']), { header }).id;
  const review = child('REVIEW', { source: { subagent: 'review' }, session_id: id });
  const judge = child('JUDGE', { source: { subagent: { other: 'guardian' } }, parent_thread_id: id });
  return { alex, sam, id, review, judge };
}

const headerOf = (who, id) => recordsOf(who, id)[0].payload;

test('travel with their parent and stay out of lists, and a stranger supplies no judge of approvals', async () => {
  const { alex, sam, id, review, judge } = family();
  expect(adapter.store.strays(alex.host)).toEqual([]);
  await handOver(alex, sam, id);
  expect(headerOf(sam, review)).toMatchObject({ source: { subagent: 'review' }, parent_thread_id: id });
  expect(headerOf(sam, judge)).toMatchObject({ source: { subagent: { other: 'imported' } }, parent_thread_id: id });
  expect(sql(sam, 'SELECT * FROM thread_spawn_edges')).toEqual([]);
  expect((await listSessions({ host: sam.host })).sessions).toMatchObject([{ id }]);
  expect((await handOver(alex, sam, id)).sessions).toMatchObject([{ status: 'unchanged' }]);

  const kim = machine('kim');
  await handOver(sam, kim, id);
  expect([review, judge].map((each) => markers(store.text(kim, each)))).toEqual([['REVIEW'], ['JUDGE']]);
});

test('keep their kind in a trusted export, which names one whose parent is gone', async () => {
  const { alex, sam, judge } = family();
  const header = { source: { subagent: 'review' }, parent_thread_id: randomUUID() };
  const orphan = writeRollout(alex, turn(['Review', 'Fine']), { header });
  expect(adapter.store.strays(alex.host)).toEqual([orphan.path]);
  await land(await packed(alex, { all: true }), { host: sam.host, trust: true });
  expect(headerOf(sam, judge).source).toEqual({ subagent: { other: 'guardian' } });
});

test('stay behind with an excerpt that does not name them, since they may repeat any turn', async () => {
  const { alex, sam, id } = family();
  await sam.json(['import', await alex.pack(['share', id, '--last-turns', '1'])]);
  expect(rolloutsOf(sam)).toEqual([expect.any(String)]);
});

test.skipIf(lacks('codex'))("the real Codex reads a received review's thread, and lists only its parent", async () => {
  const [alex, sam] = [machine(), machine('sam', 'dev/web')];
  const script = [[says('Begun.')], [calls('exec_command', { cmd: 'echo LOOKED' })], [says('FINDING')]];
  const id = await server(alex, { script }, async (codex) => {
    const threadId = await codex.start();
    await codex.turn(threadId, 'Begin');
    await codex.call('review/start', { threadId, target: { type: 'custom', instructions: 'The parser' } });
    await vi.waitFor(() => expect(store.text(alex, threadId)).toContain('ExitedReviewMode'), { timeout: 60_000 });
    return threadId;
  });
  const [{ id: review }] = sql(alex, `SELECT id FROM threads WHERE id != '${id}'`);
  await real.use(sam);
  await handOver(alex, sam, id);
  await server(sam, {}, async (codex) => {
    const listed = (await codex.listed()).map((thread) => thread.id);
    expect([id, review].filter((each) => listed.includes(each))).toEqual([id]);
    const { thread } = await codex.call('thread/read', { threadId: review });
    expect(thread).toMatchObject({ source: { subAgent: 'review' }, parentThreadId: id, cwd: sam.project });
  });
  expect(store.text(sam, review)).toContain('echo LOOKED');
  expect(await real.resume(sam, id, 'Go on')).toContain('FINDING');
});
