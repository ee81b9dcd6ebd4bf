import { createHash } from 'node:crypto';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { folderName } from '../../../src/agents/kimi/layout.ts';
import { moveProject } from '../../../src/index.ts';
import {
  addRecords,
  keyOf,
  message,
  recordsOf,
  step,
  store,
  transcriptOf,
  turnRecords,
  user,
  writeSession,
} from '../../support/agents/kimi.js';
import { plainTar } from '../../support/bundles.js';
import { handOver, itemsOf, migrate, packed, share, spoken, twoMachines } from '../../support/handover.js';
import { jsonLines, machine, PNG } from '../../support/machine.js';

const image = (url) => ({ type: 'image_url', imageUrl: { url } });
const result = (output) =>
  step([
    { type: 'tool.call', toolCallId: 'c', name: 'T', args: {} },
    { type: 'tool.result', toolCallId: 'c', result: { output } },
  ]);
const undo = (count) => [
  { type: 'agent.switched', base: { branch: 'main', line: 3 } },
  { type: 'context.undo', count },
  { type: 'context.undone' },
];

test.each([
  ['/home/alex/work/dashboard/', /^wd_dashboard_ea7ec8d219a5$/],
  ['C:\\Work\\My App!', /^wd_my-app_/],
  ['/home/日本語', /^wd_workspace_/],
])('files %s as Kimi Code does', (project, name) => expect(folderName(project)).toMatch(name));

test('nothing that acts on resume lands without trust, and each reminder leaves its place', async () => {
  const [alex, sam] = twoMachines();
  const types = `permission.set_mode permission.rules.add permission.record_approval_result profile.bind config.update
    cron.add goal.create plan_mode.enter tools.settled environment.set_binding agent.input.submitted never.heard_of`;
  const records = [
    ...types.split(/\s+/).map((type) => ({ type, value: 'STATE' })),
    ...user([{ type: 'text', text: 'Hello' }, image('file:///STATE/id_rsa')]),
    message('STATE', { kind: 'injection', variant: 'STATE' }),
    message('STATE', undefined, { role: 'system' }),
    ...step([{ type: 'content.part', part: { type: 'think', think: 'STATE' } }]),
  ];
  const id = writeSession(alex, records, {
    state: { additionalDirs: ['/STATE'], environmentCwd: '/STATE', custom: { a: 'STATE' } },
  });
  await migrate(alex, sam);
  expect(store.dump(sam)).not.toContain('STATE');
  expect(recordsOf(sam, id).filter((record) => record.message?.origin.kind === 'injection')).toHaveLength(1);
});

test('images that lie in files travel inside the log', async () => {
  const [alex, sam] = twoMachines();
  const [hash, bytes] = ['a'.repeat(64), Buffer.from(PNG, 'base64')];
  const files = {
    [`agents/main/blobs/${hash}`]: bytes,
    'media/f_1.png': bytes,
    'media/meta/f_1.json': JSON.stringify({ key: 'f_1.png', mediaType: 'image/png' }),
  };
  const id = writeSession(
    alex,
    [...user([image('kimi-file://f_1')]), ...result([image(`blobref:image/png;${hash}`)])],
    { files },
  );
  await share(alex, sam, id);
  const images = (await itemsOf(sam, 'kimi', id)).filter(({ kind }) => kind === 'image');
  expect(images).toMatchObject([
    { role: 'user', base64: PNG },
    { role: 'tool', base64: PNG },
  ]);
});

test('undone turns stay behind with their subagents and their title, and the return trip appends', async () => {
  const [alex, sam] = twoMachines();
  const delegating = (prompt, agent) => [...user(prompt), ...result(`agent_id: ${agent}\nDone`)];
  const files = {
    'agents/agent-1/wire.jsonl': jsonLines(step('REGRETTED')),
    'agents/agent-10/wire.jsonl': jsonLines(step('CHILD')),
  };
  const records = [
    ...delegating('REGRETTED', 'agent-1'),
    ...turnRecords(['REGRETTED too', 'Hi']),
    ...undo(1),
    ...turnRecords(['REGRETTED again', 'Hi']),
    ...undo(2),
    ...delegating('Instead', 'agent-10'),
  ];
  const id = writeSession(alex, records, { files, state: { title: 'REGRETTED', lastPrompt: 'REGRETTED' } });
  expect(plainTar(await packed(alex, { ids: [id] })).toString()).not.toContain('REGRETTED');
  expect((await handOver(alex, sam, { ids: [id] })).leftOut).toMatchObject({
    'rewound turns': 3,
    'files of rewound turns': 1,
  });
  expect(store.dump(sam)).toContain('CHILD');

  store.addTurn(sam, id, ['Returned', 'Good']);
  expect((await share(sam, alex, id)).sessions).toMatchObject([{ id, status: 'updated' }]);
  expect(spoken(await itemsOf(alex, 'kimi', id))).toEqual(['Instead', 'Returned', 'Good']);
});

test('trust puts no line in before an undo that names lines by number', async () => {
  const [alex, sam] = twoMachines();
  const id = writeSession(alex, [{ type: 'permission.set_mode', mode: 'auto' }, ...turnRecords(['Hello', 'Hi'])]);
  await migrate(alex, sam);
  addRecords(sam, id, undo(1));
  const before = store.text(sam, id);
  await migrate(alex, sam, { trust: true });
  expect(store.text(sam, id)).toBe(before);
});

test("a move reaches the registry, the index, the project's trust and its prompt history", async () => {
  const alex = machine();
  const id = store.seed(alex, { project: alex.project, turns: [['Hello', 'Hi']] });
  const to = join(alex.home, 'work/shop');
  const filesFor = (root) =>
    Object.entries({
      'projects.json': { projects: { [keyOf(root)]: { root } } },
      'session_index.jsonl': { sessionDir: join(alex.home, '.kimi-code/sessions', keyOf(root), id), workDir: root },
      [`workspace-trust/${keyOf(root)}`]: { root },
      [`user-history/${createHash('md5').update(root).digest('hex')}.jsonl`]: { content: 'Hello' },
    });
  for (const [name, value] of filesFor(alex.project)) alex.write(`.kimi-code/${name}`, jsonLines([value]));
  await moveProject({ host: alex.host, source: alex.project, destination: to });
  for (const [name, value] of filesFor(to)) expect(JSON.parse(alex.read(`.kimi-code/${name}`))).toEqual(value);
  expect(dirname(transcriptOf(alex, id))).toContain(keyOf(to));
});

test('a plan that only an undone turn wrote stays behind', async () => {
  const alex = machine();
  const planning = (name) => [...user([{ type: 'text', text: 'Plan' }]), ...result(`Wrote plans/${name}.md`)];
  const id = writeSession(alex, [...planning('kept'), ...planning('regretted'), ...undo(1)]);
  const plans = join(dirname(transcriptOf(alex, id)), 'plans').slice(alex.home.length + 1);
  for (const name of ['kept', 'regretted']) alex.write(`${plans}/${name}.md`, `The ${name} plan`);
  const sent = plainTar(await packed(alex, { ids: [id] })).toString();
  expect(sent).toContain('The kept plan');
  expect(sent).not.toContain('regretted');
});
