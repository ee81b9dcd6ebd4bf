import { randomUUID } from 'node:crypto';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { fieldOf, withFields } from '../../../src/agents/copilot/store.ts';
import { convert, listSessions, listTurns, moveProject, pack } from '../../../src/index.ts';
import { assistant, event, recordsOf, store, user, writeSession } from '../../support/agents/copilot.js';
import { handOver, itemsOf, migrate, share, spoken, twoMachines } from '../../support/handover.js';
import { fakeSecret, machine, PNG, randomText } from '../../support/machine.js';

const folderOf = (id) => `.copilot/session-state/${id}`;
const asset = event('session.binary_asset', { assetId: 'sha256:1', type: 'image', mimeType: 'image/png', data: PNG });
const attached = {
  type: 'file',
  path: '/STATE/a.png',
  displayName: 'a.png',
  assetId: 'sha256:1',
  mimeType: 'image/png',
};

test('nothing that acts on resume lands without trust', async () => {
  const [alex, sam] = twoMachines();
  const types = `session.permissions_changed session.schedule_created session.mode_changed session.model_change
    session.context_changed session.remote_steerable_changed session.resume permission.completed skill.invoked hook.start
    system.message external_tool.requested never.heard_of`;
  const id = writeSession(alex, [
    ...types.split(/\s+/).map((type) => event(type, { value: 'STATE' })),
    asset,
    user('Hello', {
      transformedContent: 'STATE',
      agentMode: 'STATE',
      attachments: [attached, { type: 'file', path: '/STATE/id_rsa', displayName: 'key' }],
    }),
    assistant('Hi', { model: 'STATE', reasoningOpaque: 'STATE' }),
    { ...user('STATE'), id: 'no-uuid' },
    event('session.start', { sessionId: 'STATE', context: { cwd: '/STATE' } }),
  ]);
  await migrate(alex, sam);
  expect(store.text(sam, id)).not.toMatch(/STATE|theirs/);
  expect((await itemsOf(sam, 'copilot', id)).map(({ kind }) => kind)).toEqual(['message', 'image', 'message']);
});

test('a command lands with the prompt that it stood for, where both are shown', async () => {
  const [alex, sam] = twoMachines();
  const sent = (text) => ({
    transformedContent: `<current_datetime>noon</current_datetime>\n\n${text}\n\n<system_reminder>STATE</system_reminder>`,
  });
  const id = writeSession(alex, [
    user('/init', sent('Describe the project.')),
    user('/tmp is full', sent('/tmp is full')),
  ]);
  await share(alex, sam, id);
  expect(store.text(sam, id)).not.toMatch(/STATE|transformedContent/);
  for (const on of [alex, sam])
    expect(spoken(await itemsOf(on, 'copilot', id))).toEqual(['/init\n\nDescribe the project.', '/tmp is full']);
});

test("a subagent's prompts are shown, but are no turns", async () => {
  const [alex, sam] = twoMachines();
  const agentId = randomUUID();
  const id = writeSession(alex, [
    user('Hello'),
    { ...user('CHILD'), agentId },
    { ...assistant('Found'), agentId },
    assistant('Hi'),
  ]);
  expect((await share(alex, sam, id)).sessions).toMatchObject([{ turns: 1 }]);
  const items = await itemsOf(sam, 'copilot', id);
  expect(spoken(items)).toEqual(['Hello', 'Hi']);
  expect(items.filter(({ kind }) => kind === 'note').map(({ text }) => text)).toEqual(['CHILD', 'Found']);
});

test('a compaction keeps what was said while it ran', async () => {
  const alex = machine();
  const done = (success) => event('session.compaction_complete', { success, summaryContent: 'SUMMARY' });
  const id = writeSession(alex, [
    user('Hello'),
    done(false),
    event('session.compaction_start'),
    assistant('Hi'),
    done(true),
  ]);
  expect(spoken(await itemsOf(alex, 'copilot', id))).toEqual(['Hello', 'Hi', ['SUMMARY', 'Hi']]);
});

test('an excerpt has the images that it uses, and no other', async () => {
  const [alex, sam] = twoMachines();
  const turns = [
    [asset, user('One', { attachments: [attached] })],
    [user('Two')],
    [user('Three', { attachments: [attached] })],
  ];
  const id = writeSession(
    alex,
    turns.flatMap((events) => [...events, assistant('Seen')]),
  );
  const excerpt = async (turns) => store.text(sam, (await handOver(alex, sam, { ids: [id], turns })).sessions[0].id);
  expect(await excerpt('1-1')).toContain(PNG);
  expect(await excerpt('2-2')).not.toContain(PNG);
  expect(await excerpt('3-3')).toContain(PNG);
});

test('a name that Copilot cut inside a secret is not the title', async () => {
  const [alex, sam] = twoMachines();
  const prompt = `Deploy with ${fakeSecret()}`;
  const id = writeSession(alex, [user(prompt)], { yaml: `name: ${prompt.slice(0, 28)}...\n` });
  await share(alex, sam, id);
  expect(sam.read(`${folderOf(id)}/workspace.yaml`)).toContain('name: "Deploy with [REDACTED:');
});

test.each([
  ['name: Plain words\r\nid: 1\r\n', 'Plain words'],
  ["name: 'It''s: here'\n", "It's: here"],
  ['name: "Two\\nlines"\n', 'Two\nlines'],
  ['name: |-\n  One\n\n  cwd: /two\nid: 1\n', 'One cwd: /two'],
  ['id: 1\n', undefined],
])('reads and replaces the name in %j', (yaml, name) => {
  expect(fieldOf(yaml, 'name')).toBe(name);
  const title = 'A $& title\ncwd: /elsewhere';
  const edited = withFields(yaml, { name: title });
  expect([fieldOf(edited, 'name'), fieldOf(edited, 'cwd')]).toEqual([title, undefined]);
});

test('a move reaches trust, approvals and the paths to which a rewind writes', async () => {
  const alex = machine();
  const id = writeSession(alex, [user('Hello')]);
  const to = join(alex.home, 'work/shop #2');
  const filesFor = (project) => {
    const path = join(project, 'a.js');
    const preimage = { resolvedPath: path, encodedPath: { data: Buffer.from(path).toString('hex') } };
    return Object.entries({
      '.copilot/config.json': { trustedFolders: [project, '/other'] },
      '.copilot/permissions-config.json': { locations: { [project]: {} } },
      [`${folderOf(id)}/rewind-file-snapshots/index.json`]: { snapshots: [{ files: { a: { path, preimage } } }] },
    });
  };
  for (const [name, value] of filesFor(alex.project)) alex.write(name, JSON.stringify(value));
  await moveProject({ host: alex.host, source: alex.project, destination: to });
  for (const [name, value] of filesFor(to)) expect(JSON.parse(alex.read(name))).toEqual(value);
  expect(recordsOf(alex, id)[0].data.context.cwd).toBe(to);
  expect((await listSessions({ host: alex.host })).sessions).toMatchObject([{ project: to }]);
});

test('a session that a live process has locked is not appended to', async () => {
  const [alex, sam] = twoMachines();
  const id = writeSession(alex, [user('Hello')]);
  await share(alex, sam, id);
  store.addTurn(sam, id, ['More', 'WALRUS']);
  const lock = alex.write(`${folderOf(id)}/inuse.${process.pid}.lock`, '');
  await share(sam, alex, id).catch(() => {});
  expect(store.text(alex, id)).not.toContain('WALRUS');
  rmSync(lock);
  expect((await share(sam, alex, id)).sessions).toMatchObject([{ status: 'updated' }]);
});

test('doctor gives a session its directory back', async () => {
  const alex = machine();
  const id = writeSession(alex, [user('Hello')]);
  rmSync(join(alex.home, folderOf(id), 'workspace.yaml'));
  await alex.json(['doctor', '--fix']);
  expect(alex.read(`${folderOf(id)}/workspace.yaml`)).toBe(`id: ${id}\ncwd: ${alex.project}\n`);
});

test('a search index that cannot be read is named, and does not stop a move', async () => {
  const alex = machine();
  store.seed(alex, { project: alex.project, turns: [['Hello', 'Hi']] });
  const index = alex.write('.copilot/session-store.db', 'This is not a database at all.');
  const { sessions, notes } = await moveProject({
    host: alex.host,
    source: alex.project,
    destination: `${alex.project}2`,
  });
  expect([sessions.length, notes]).toEqual([1, [expect.stringContaining(`${index} are not updated`)]]);
});

test("a value from the project's .env is not printed in a title, though the session stays unmasked", async () => {
  const [alex, value] = [machine(), randomText(24)];
  alex.write('work/app/.env', `API_TOKEN=${value}\n`);
  const options = {
    host: alex.host,
    ids: [store.seed(alex, { project: alex.project, turns: [[`Try ${value}`, 'Hi']] })],
  };
  const { sessions: packed } = await pack({ ...options, redact: false, out: alex.root });
  const { sessions: converted } = await convert({ ...options, to: 'claude' });
  const [{ prompt }] = await listTurns(options);
  expect([packed[0].title, converted[0].title, prompt]).toEqual(Array(3).fill('Try [REDACTED:token#1]'));
});
