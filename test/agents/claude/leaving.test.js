import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { land } from '../../../src/index.ts';
import { assistant, attachment, folderOf, recordsOf, store, user, writeSession } from '../../support/agents/claude.js';
import { plainTar, repacked } from '../../support/bundles.js';
import { handOver, packed, share, twoMachines } from '../../support/handover.js';
import { jsonLines } from '../../support/machine.js';

const shared = async (from, id) => plainTar(await packed(from, { ids: [id] })).toString();
const call = (id, more) => {
  const record = assistant([{ type: 'tool_use', id, name: 'Agent', input: {} }], more);
  return { ...record, message: { ...record.message, id: more.reply ?? id } };
};
const result = (id, content, more) => user([{ type: 'tool_result', tool_use_id: id, content }], more);

test('the files of a rewound turn stay behind, and parallel results and compacted turns go', async () => {
  const [alex, sam] = twoMachines();
  const { id } = writeSession(alex, [
    user('LIVE-compacted'),
    call('toolu_1', { uuid: 'one', reply: 'both' }),
    call('toolu_2', { uuid: 'two', reply: 'both' }),
    result('toolu_1', 'LIVE-parallel, see tool-results/kept.txt', { parentUuid: 'one' }),
    result('toolu_2', 'Interrupted', { parentUuid: 'two', uuid: 'fork' }),
    user('DEAD-prompt'),
    call('toolu_3', {}),
    result('toolu_3', 'Done', { toolUseResult: { agentId: 'a3333' } }),
    { type: 'system', subtype: 'compact_boundary', parentUuid: null, logicalParentUuid: 'fork', compactMetadata: {} },
    user('A summary', { isCompactSummary: true }),
  ]);
  const beside = (name, text) => alex.write(`${folderOf(alex.project)}/${id}/${name}`, text);
  beside('tool-results/kept.txt', 'LIVE-output');
  beside('tool-results/nested.txt', 'DEAD-output');
  beside('subagents/agent-a2222.jsonl', jsonLines([user('LIVE-subagent', { uuid: 's' })]));
  beside('subagents/agent-a2222.meta.json', '{"toolUseId":"toolu_2"}');
  beside('subagents/agent-a3333.jsonl', jsonLines([user('DEAD-subagent, see nested.txt', { uuid: 's' })]));
  beside('subagents/agent-a3333.meta.json', '{"toolUseId":"toolu_3","description":"DEAD-task"}');
  alex.write(`.claude/tasks/${id}/1.json`, '{"subject":"DEAD-todo"}');

  const marks = new Set((await shared(alex, id)).match(/(LIVE|DEAD)-\w+/g));
  expect([...marks].sort()).toEqual(['LIVE-compacted', 'LIVE-output', 'LIVE-parallel', 'LIVE-subagent']);
  const { leftOut } = await handOver(alex, sam, { ids: [id] });
  expect(leftOut).toMatchObject({ 'rewound turns': 1, 'files of rewound turns': 4 });
});

test("another session's title stays behind, and the session's own goes", async () => {
  const [alex] = twoMachines();
  const summary = (text, leafUuid) => ({ type: 'summary', summary: text, leafUuid });
  const { id } = writeSession(alex, [summary('OWN', 'a'), summary('FOREIGN', 'b'), user('Hello', { uuid: 'a' })]);
  const bundle = await shared(alex, id);
  expect(bundle).toContain('"summary":"OWN"');
  expect(bundle).not.toContain('FOREIGN');
});

test('account records keep only their known fields', async () => {
  const [alex] = twoMachines();
  const { id } = writeSession(alex, [
    { type: 'session-owner', accountUuid: 'KNOWN-1', note: 'PRIVATE' },
    user('Hello'),
    attachment('credential_org', { organizationUuid: 'KNOWN-2', note: 'PRIVATE' }),
  ]);
  expect((await shared(alex, id)).match(/KNOWN-\d|PRIVATE/g)).toEqual(['KNOWN-1', 'KNOWN-2']);
});

test.each([true, false])('a received slug does not reach an own plan (written already: %s)', async (isWritten) => {
  const [alex, sam] = twoMachines();
  const plan = (machine, slug) => join(machine.home, `.claude/plans/${slug}.md`);
  writeSession(sam, [user('Mine', { slug: 'calm-otter' })]);
  if (isWritten) sam.write('.claude/plans/calm-otter.md', 'PRIVATE');
  const { id } = writeSession(alex, [user('Hello', { slug: 'calm-otter' }), user('More', { slug: '../../x' })]);
  alex.write('.claude/plans/calm-otter.md', 'SENT');
  const bundle = await repacked(await packed(alex, { ids: [id] }), (entries) => [
    ...entries,
    { name: `sessions/claude/${id}/plans/unnamed.md`, text: 'PLANTED' },
  ]);
  await land(bundle, { host: sam.host });

  const slugs = recordsOf(sam, id).flatMap(({ slug }) => slug ?? []);
  expect(slugs.map((slug) => readFileSync(plan(sam, slug), 'utf8'))).toEqual(['SENT']);
  expect([existsSync(plan(sam, 'calm-otter')), existsSync(plan(sam, 'unnamed'))]).toEqual([isWritten, false]);
  expect((await land(bundle, { host: sam.host })).sessions).toMatchObject([{ status: 'unchanged' }]);
  sam.write('.claude/plans/calm-otter.md', 'PRIVATE');
  store.addTurn(sam, id, ['Back', 'Yes']);
  expect(await shared(sam, id)).not.toContain('PRIVATE');
  expect((await share(sam, alex, id)).sessions).toMatchObject([{ status: 'updated' }]);
});
