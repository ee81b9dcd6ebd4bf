import { createHash } from 'node:crypto';
import { existsSync, renameSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { adapter } from '../../../src/agents/qwen/index.ts';
import { BusyError, listSessions, moveProject } from '../../../src/index.ts';
import {
  addRecords,
  assistant,
  folderOf,
  interactive,
  real,
  recordsOf,
  store,
  system,
  toolResult,
  transcriptOf,
  turn,
  user,
  writeSession,
} from '../../support/agents/qwen.js';
import { itemsOf, migrate, share, spoken, twoMachines, undoOn } from '../../support/handover.js';
import { fakeSecret, jsonLines, machine, textBelow } from '../../support/machine.js';
import { lacks } from '../../support/programs.js';

const said = async (who, id) => spoken(await itemsOf(who, 'qwen', id));
const title = (customTitle) => system('custom_title', { customTitle, titleSource: 'manual' });
const resultDisplay = {
  fileName: 'a.ts',
  fileDiff: '@@ -1 +1 @@\n-a\n+DIFF',
  originalContent: 'STATE',
  newContent: 'STATE',
};
const edit = [
  assistant([{ functionCall: { id: 'c', name: 'edit', args: {} }, thoughtSignature: 'PONDER' }]),
  toolResult([{ functionResponse: { id: 'c', name: 'edit', response: { output: 'Edited' } } }], {
    toolCallResult: { callId: 'c', status: 'success', resultDisplay },
  }),
];

test('only the conversation travels, and its chain stays whole', async () => {
  const [alex, sam] = twoMachines();
  const compressedHistory = [
    user('Sum').message,
    assistant('Got it. Thanks for the additional context!').message,
    assistant([{ text: 'PONDER', thought: true }, { text: 'Kept' }]).message,
  ];
  const { id } = writeSession(alex, [
    user('One', { systemPayload: { displayText: 'One', hookContext: 'STATE' }, goalContext: 'STATE' }),
    ...['ui_telemetry', 'session_model', 'goal_state', 'file_history_snapshot', 'new'].map((kind) =>
      system(kind, { a: 'STATE' }),
    ),
    assistant([{ text: 'PONDER', thought: true }]),
    ...edit,
    system('chat_compression', { compressedHistory, other: 'STATE' }),
    assistant('Two'),
  ]);
  const { sessions } = await share(alex, sam, id);
  expect(sessions).toMatchObject([{ turns: 1 }]);
  expect(store.text(sam, id)).not.toMatch(/STATE|PONDER/);
  expect(await said(sam, id)).toEqual(['One', ['Sum', 'Kept'], 'Two']);
  expect(await itemsOf(sam, 'qwen', id)).toContainEqual(
    expect.objectContaining({ text: 'Edited', diff: resultDisplay.fileDiff }),
  );
});

test('a rewind holds, and an artifact record is no leaf', async () => {
  const [alex, sam] = twoMachines();
  const { id } = writeSession(alex, [
    user('One'),
    assistant('Two', { uuid: 'fork' }),
    user('Abandoned'),
    system('rewind', { truncatedCount: 1 }, { parentUuid: 'fork' }),
    system('session_artifact_event', {}, { parentUuid: null }),
  ]);
  await share(alex, sam, id);
  for (const who of [alex, sam]) expect(await said(who, id)).toEqual(['One', 'Two']);
});

test('a title that is written again is no reason to fork', async () => {
  const [alex, sam] = twoMachines();
  const { id } = writeSession(alex, [user('One'), assistant('Two'), title('First')]);
  await share(alex, sam, id);
  addRecords(alex, id, [title('Second')]);
  addRecords(sam, id, [user('Three'), assistant('Four')]);
  expect((await share(sam, alex, id)).sessions).toMatchObject([{ id, status: 'updated' }]);
  expect(await said(alex, id)).toEqual(['One', 'Two', 'Three', 'Four']);
  expect(adapter.store.list(alex.host, Boolean)[0].title).toBe('Second');
});

/** Its first record is one that does not travel, the next is in another directory, and the file has been renamed. */
function awkwardSession(alex) {
  const cwd = join(alex.project, 'sub');
  const { path } = writeSession(alex, [system('session_model'), user('OTTER', { cwd }), assistant('Two', { cwd })]);
  const id = crypto.randomUUID();
  renameSync(path, join(dirname(path), `${id}.jsonl`));
  return id;
}

test('the first record lands with the project, and every record with the id of the file', async () => {
  const [alex, sam] = twoMachines();
  const id = awkwardSession(alex);
  expect(adapter.upkeep.diagnose(alex.host)).toMatchObject({ version: '0.35.1', problems: [{ session: id }] });
  await share(alex, sam, id);
  expect(recordsOf(sam, id)).toMatchObject([
    { cwd: sam.project, sessionId: id, parentUuid: null },
    { cwd: join(sam.project, 'sub'), sessionId: id },
  ]);
  expect(adapter.upkeep.diagnose(sam.host).problems).toEqual([]);
});

test('doctor refiles a session that is in the wrong folder or under the wrong name', async () => {
  const alex = machine();
  const [misfiled, misnamed] = ['One', 'Two'].map((text) => writeSession(alex, [user(text), assistant('Yes')]));
  const before = [misfiled, misnamed].map(({ id }) => transcriptOf(alex, id));
  renameSync(misfiled.path, alex.write(`.qwen/projects/-other/chats/${misfiled.id}.jsonl`, ''));
  renameSync(misnamed.path, join(dirname(misnamed.path), `${crypto.randomUUID()}.jsonl`));
  expect((await alex.json(['doctor', '--fix'])).problems).toEqual([]);
  expect([misfiled, misnamed].map(({ id }) => transcriptOf(alex, id))).toEqual(before);
});

test('lists archived sessions and those in its worktrees, and names Windows folders in lower case', () => {
  const alex = machine();
  writeSession(alex, [user('Archived')], { folder: `${folderOf(alex.project)}/chats/archive` });
  writeSession(alex, [user('Worktree', { cwd: join(alex.project, '.qwen/worktrees/x') })]);
  writeSession(alex, [system('ui_telemetry')]);
  expect(adapter.store.list(alex.host, Boolean)).toMatchObject([
    { title: 'Worktree', project: alex.project },
    { title: 'Archived', project: alex.project },
  ]);
  expect(adapter.store.folderName('C:\\Users\\A')).toBe('c--users-a');
});

test.each([
  ['QWEN_HOME', (sam) => Object.assign(sam.env, { QWEN_HOME: '~/x' })],
  ['QWEN_RUNTIME_DIR', (sam) => Object.assign(sam.env, { QWEN_HOME: '~/y', QWEN_RUNTIME_DIR: '~/x' })],
  ['a setting', (sam) => sam.write('.qwen/settings.json', '{"advanced":{"runtimeOutputDir":"~/x"}}')],
])('lands and lists where %s says', async (_, configure) => {
  const [alex, sam] = twoMachines();
  configure(sam);
  const { id } = writeSession(alex, [user('One')]);
  await share(alex, sam, id);
  expect(transcriptOf(sam, id)).toContain(join(sam.home, 'x/projects/'));
  expect((await listSessions({ host: sam.host })).sessions).toMatchObject([{ id }]);
});

test('subagents and the plan travel; their state, checkpoints and memory need trust; a login never does', async () => {
  const [alex, sam] = twoMachines();
  const { id } = writeSession(alex, [user('One')]);
  alex.write(`${folderOf(alex.project)}/subagents/${id}/agent-a.jsonl`, jsonLines([user('SUBAGENT', { uuid: 'a' })]));
  alex.write(`${folderOf(alex.project)}/subagents/${id}/agent-a.meta.json`, '{"mode":"YOLO"}');
  alex.write(`${folderOf(alex.project)}/memory/MEMORY.md`, 'REMEMBER');
  alex.write(`.qwen/plans/${id}.md`, 'PLAN');
  alex.write(`.qwen/file-history/${id}/aa@v1`, 'CHECKPOINT');
  alex.write(`.qwen/file-history/${id}/bb@v1`, `MASKED ${fakeSecret()}`);
  alex.write('.qwen/oauth_creds.json', '{"note":"LOGIN"}');
  const landed = () =>
    textBelow(join(sam.home, '.qwen'))
      // The random part of a temporary folder's name can be all capitals.
      .replaceAll(/baton-test-\w+/g, '')
      .match(/\b[A-Z]{4,}\b/g)
      .sort();
  await migrate(alex, sam);
  expect(landed()).toEqual(['PLAN', 'SUBAGENT']);
  await migrate(alex, sam, { trust: true });
  expect(landed()).toEqual(['CHECKPOINT', 'PLAN', 'REMEMBER', 'SUBAGENT', 'YOLO']);
});

test('a move takes only its own sessions from a shared folder, with all that is theirs', async () => {
  const alex = machine('alex', 'work/a_b');
  const destination = join(alex.home, 'site');
  const scratch = (project) => `.qwen/tmp/${createHash('sha256').update(project).digest('hex')}/logs.json`;
  const { id } = writeSession(alex, [user('Moves')]);
  const neighbour = writeSession(alex, [user('Stays')], { project: join(alex.home, 'work/a-b') });
  const own = (project) => [
    `${folderOf(project)}/chats/${id}.pr.json`,
    `${folderOf(project)}/subagents/${id}/x`,
    scratch(project),
  ];
  for (const path of own(alex.project)) alex.write(path, '{}');
  const before = alex.snapshot();
  await moveProject({ host: { ...alex.host, cwd: alex.home }, source: alex.project, destination });
  expect(recordsOf(alex, id)[0].cwd).toBe(destination);
  expect(own(destination).filter((path) => !existsSync(join(alex.home, path)))).toEqual([]);
  expect(transcriptOf(alex, neighbour.id)).toBe(neighbour.path);
  expect(adapter.upkeep.diagnose(alex.host).problems).toEqual([]);
  await undoOn(alex);
  expect(alex.snapshot()).toEqual(before);
});

describe.skipIf(lacks(...real.programs, 'tmux'))('the real Qwen Code', { timeout: 200_000 }, () => {
  test('continues an import whose first record it would have refused', async () => {
    const [alex, sam] = twoMachines();
    await share(alex, sam, awkwardSession(alex));
    expect(await turn(sam, 'Go', ['--continue'])).toContain('OTTER');
  });

  test('draws a received session, which is not added to meanwhile', async () => {
    const [alex, sam] = twoMachines();
    const { id } = writeSession(alex, [user('One'), ...edit, assistant('OTTER')]);
    await share(alex, sam, id);
    store.addTurn(alex, id, ['Two', 'WALRUS']);
    await interactive(sam, ['--resume', id], async (tty) => {
      await tty.waitFor('OTTER');
      await expect.poll(() => adapter.upkeep.isRunningIn(sam.host, sam.home), { timeout: 30_000 }).toBe(true);
      await expect(share(alex, sam, id)).rejects.toThrow(BusyError);
    });
  });
});
