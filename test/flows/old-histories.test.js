import { createHash, randomUUID } from 'node:crypto';
import { appendFileSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { folderName } from '../../src/agents/claude/layout.ts';
import { loadAdapter } from '../../src/agents/index.ts';
import { checkUp } from '../../src/flows/doctor.ts';
import { land, listSessions, pack } from '../../src/index.ts';
import { forEachRecord, mapRecords } from '../../src/jsonl/records.ts';
import { Drift } from '../../src/session/drift.ts';
import * as claude from '../support/agents/claude.js';
import * as qwen from '../support/agents/qwen.js';
import * as codex from '../support/codex/rollouts.js';
import { CLI, filesAndFolders, jsonLines, machine, textBelow } from '../support/machine.js';

const timestamp = '2025-10-01T10:00:00.000Z';
const listed = async ({ host }) => (await listSessions({ host })).sessions;
const exported = (from) => pack({ host: from.host, all: true, out: join(from.root, randomUUID()) });
const notesOf = (result) => JSON.stringify(result);

function claudeSession(on, contents, more = {}) {
  const id = randomUUID();
  const records = contents.map((content) => ({
    ...{ type: 'user', uuid: randomUUID(), sessionId: id, cwd: on.project, timestamp },
    message: { role: 'user', content },
    ...more,
  }));
  const folder = `.claude/projects/${folderName(on.project)}`;
  return { id, folder, path: on.write(`${folder}/${id}.jsonl`, jsonLines(records)) };
}

const piLog = (cwd, content) =>
  jsonLines([
    { type: 'session', version: 3, id: randomUUID(), timestamp, cwd },
    { type: 'message', id: 'a1', parentId: null, timestamp, message: { role: 'user', content } },
  ]);

test.each([
  [['<ide_opened_file>a.ts is open</ide_opened_file>\nfix it'], 'fix it'],
  [['<command-message>init</command-message>\n<command-name>/init</command-name>'], '/init'],
  [['<command-name>/model</command-name><command-args>opus</command-args>', 'fix it'], 'fix it'],
  [
    ['<command-message>x</command-message><command-name>/review</command-name><command-args>7</command-args>', 'ok'],
    '/review 7',
  ],
  [['<teammate-message teammate_id="lead">\nfix it\n</teammate-message>'], 'fix it'],
  [['<bash-input>ls</bash-input>'], '! ls'],
  [['<div>why</div> is this red'], '<div>why</div> is this red'],
])('a Claude Code session of %j is titled %j', async (contents, title) => {
  const alex = machine();
  claudeSession(alex, contents);
  expect(await listed(alex)).toMatchObject([{ title }]);
});

test("Claude Code's folder name is composed only on macOS", () => {
  expect(folderName('/Users/a/é'.normalize('NFD'))).toBe('-Users-a--');
  expect(folderName('/home/a/é'.normalize('NFD'))).toBe('-home-a-e-');
});

test("carries Claude Code 2.0's subagent logs, and names links and files that it does not understand", async () => {
  const [alex, sam] = [machine(), machine('sam')];
  const { id, folder } = claudeSession(alex, ['survey']);
  const subagent = (sessionId) =>
    jsonLines([{ type: 'user', uuid: randomUUID(), sessionId, isSidechain: true, message: { content: 'FINDING' } }]);
  alex.write(`${folder}/agent-ab12.jsonl`, subagent(id));
  alex.write(`${folder}/agent-orphan.jsonl`, subagent(randomUUID()));
  const output = alex.write(`${folder}/${id}/tool-results/a.txt`, 'output');
  symlinkSync(alex.write('private.txt', 'PRIVATE'), join(dirname(output), 'linked.txt'));
  const bundle = await exported(alex);
  expect(notesOf(bundle)).toMatch(/does not understand: \S+agent-orphan\.jsonl\./);
  expect(notesOf(bundle)).toContain('linked.txt: it is a link');
  await land(bundle.path, { host: sam.host });
  expect(sam.read(`.claude/projects/${folderName(sam.project)}/${id}/subagents/agent-ab12.jsonl`)).toContain('FINDING');
  expect(textBelow(sam.home)).not.toContain('PRIVATE');
  const before = alex.snapshot();
  await land(bundle.path, { host: alex.host });
  expect(alex.snapshot()).toEqual(before);
});

test('carries the sessions that a pi extension keeps below a session, whose title is the skill as typed', async () => {
  const [alex, sam] = [machine(), machine('sam')];
  alex.write(
    '.pi/agent/sessions/--a--/one.jsonl',
    piLog(alex.project, '<skill name="tidy" location="/s">\nx\n</skill>\n\ngo'),
  );
  alex.write('.pi/agent/sessions/--a--/one/f00d/run-0/session.jsonl', piLog(alex.project, 'CHILD'));
  expect(await listed(alex)).toMatchObject([{ title: '/skill:tidy go' }]);
  await land((await exported(alex)).path, { host: sam.host });
  const [{ id }] = await listed(sam);
  expect(filesAndFolders(sam.home).some(({ path }) => path.endsWith(`_${id}/f00d/run-0/session.jsonl`))).toBe(true);
  expect(textBelow(join(sam.home, '.pi'))).toContain('CHILD');
});

test('works out the projects of hashed Gemini folders, and keeps the others apart', async () => {
  const [alex, sam] = [machine(), machine('sam')];
  const hash = (path) => createHash('sha256').update(path).digest('hex');
  const near = join(alex.home, 'code/blog');
  mkdirSync(near, { recursive: true });
  const known = {
    [alex.home]: 'hi',
    [near]: 'hi',
    '/srv/my shop': 'see /srv/my shop/a.md',
    'c:\\Dev\\x': 'C:/Dev/x/a',
  };
  const lost = ['/gone/a', '/gone/b'];
  for (const [project, content] of [...Object.entries(known), ...lost.map((path) => [path, 'hi'])]) {
    const sessionId = randomUUID();
    const chat = { sessionId, projectHash: hash(project), messages: [{ id: 'm', timestamp, type: 'user', content }] };
    alex.write(`.gemini/tmp/${hash(project)}/chats/session-1-${sessionId.slice(0, 8)}.json`, JSON.stringify(chat));
  }
  const apart = lost.map((path) => `/(unknown)/${hash(path)}`);
  expect((await listed(alex)).map(({ project }) => project).sort()).toEqual([...Object.keys(known), ...apart].sort());
  const { stdout } = await sam.baton(['import', (await exported(alex)).path, '--yes']);
  expect(stdout).not.toContain("cd '/(unknown)");
  for (const path of lost) expect(textBelow(join(sam.home, '.gemini/tmp', hash(path)))).toContain(hash(path));
  expect(new Set((await listed(sam)).map(({ project }) => project)).size).toBe(6);
});

test('a whole record after zeros is read, also after a torn one', () => {
  const log = Buffer.from('{"a":"1"}\n\0\0\0{"a":"2"}\n{"a":"to\0\0{"a":"3"}\n\0\0');
  let damaged = 0;
  expect([
    ...mapRecords(
      [log],
      (record) => record.text('a'),
      () => damaged++,
    ),
  ]).toEqual(['1', '2', '3']);
  expect(damaged).toBe(1);
});

test.skipIf(process.platform !== 'linux')('output on a full disk gets one line and exit code 1', async () => {
  const alex = machine();
  claudeSession(alex, ['hi']);
  const { code, stderr } = await alex.run('sh', ['-c', '"$0" "$1" sessions >/dev/full', process.execPath, CLI]);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/^baton: The output could not be written: ENOSPC.*\n$/)]);
});

test('names unknown records of a newer version only, in the preview and in doctor', async () => {
  const alex = machine();
  const { path } = claudeSession(alex, ['hi']);
  appendFileSync(
    path,
    jsonLines([
      { type: 'bygone', version: '1.0.0' },
      { type: 'novelty', version: '2.10.0' },
    ]),
  );
  const said = 'Claude Code 2.10.0 wrote records that baton does not know: novelty.';
  expect(notesOf(await pack({ host: alex.host, last: true, out: join(alex.root, 'out') }))).toContain(said);
  expect((await checkUp({ host: alex.host })).notes).toEqual([expect.stringContaining(said)]);
});

test.each([
  ['dsh', 'turn/start'],
  ['workbuddy', 'message'],
])('names a kind of record that %s has gained', async (agent, usual) => {
  const drift = new Drift(await loadAdapter(agent));
  forEachRecord([Buffer.from(jsonLines([{ type: usual }, { type: 'novelty' }]))], drift.watching(Boolean));
  expect(drift.notes()).toEqual([expect.stringContaining('does not know: novelty.')]);
});

test("mv takes Qwen Code's side files along, with the new path", async () => {
  const alex = machine();
  const { id } = qwen.writeSession(alex, [qwen.user('hi')]);
  alex.write(`${qwen.folderOf(alex.project)}/chats/${id}.cwd.json`, JSON.stringify({ version: 1, cwd: alex.project }));
  const to = join(alex.home, 'moved');
  await alex.json(['mv', alex.project, to], { cwd: alex.home });
  expect(JSON.parse(alex.read(`${qwen.folderOf(to)}/chats/${id}.cwd.json`)).cwd).toBe(to);
});

test("Qwen Code's title and bookmarks travel, but not the start of a prompt that stands in for a title", async () => {
  const [alex, sam] = [machine(), machine('sam')];
  const beside = (on, id, name) => `${qwen.folderOf(on.project)}/chats/${id}.${name}.json`;
  const [named, unnamed] = ['manual', 'prompt'].map((source) => {
    const { id } = qwen.writeSession(alex, [qwen.user('the whole prompt')]);
    alex.write(beside(alex, id, 'title'), JSON.stringify({ version: 1, displayName: `By ${source}`, source }, null, 2));
    return id;
  });
  alex.write(beside(alex, named, 'bookmarks'), JSON.stringify({ version: 1, bookmarks: [{ turnId: 'TURN' }] }));
  alex.write(beside(alex, named, 'pr'), JSON.stringify({ prs: [{ number: 7 }] }));
  const bundle = await exported(alex);
  await land(bundle.path, { host: sam.host });
  const titles = Object.fromEntries((await listed(sam)).map(({ id, title }) => [id, title]));
  expect(titles).toEqual({ [named]: 'By manual', [unnamed]: 'the whole prompt' });
  expect(sam.read(beside(sam, named, 'bookmarks'))).toContain('TURN');
  expect(textBelow(join(sam.home, '.qwen'))).not.toMatch(/By prompt|prs/);
  await land(bundle.path, { host: sam.host, trust: true });
  expect(sam.read(beside(sam, named, 'pr'))).toContain('prs');
});

test.each([
  ['DSH', '.dsh/sessions/--a--/notes.txt'],
  ['WorkBuddy', '.workbuddy/projects/a/notes.txt'],
  ['Codex', '.codex/sessions/2025/notes.txt'],
  ['Qwen Code', '.qwen/tmp/0a1b/chats/session-1.json'],
])("names a file among %s's sessions that it does not understand", async (label, name) => {
  const alex = machine();
  claudeSession(alex, ['hi']);
  const path = alex.write(name, 'x');
  expect(notesOf(await exported(alex))).toContain(`among ${label}'s sessions that baton does not understand: ${path}.`);
});

const sidechain = { isSidechain: true };
const talk = [claude.user('FIRST-1', { uuid: 'first' }), claude.assistant('REPLY-1'), claude.user('SECOND-2')];

test.each([
  ['opens with a warm-up', [claude.user('Warmup', sidechain), { ...talk[0], parentUuid: null }, ...talk.slice(1)]],
  [
    "ends with a hook's progress below an earlier turn",
    [...talk, { type: 'progress', uuid: 'late', parentUuid: 'first' }],
  ],
  [
    'ends with an error below an earlier turn',
    [...talk, { type: 'system', subtype: 'api_error', parentUuid: 'first' }],
  ],
])('a Claude Code session that %s is shared and shown whole', async (_, records) => {
  const alex = machine();
  const bundle = await alex.pack(['share', claude.writeSession(alex, records).id]);
  expect((await alex.baton(['inspect', bundle, '--transcript'])).stdout).toMatch(/FIRST-1.*REPLY-1.*SECOND-2/s);
});

test("a warm-up is neither a session nor a title, and nor is another session's summary", async () => {
  const alex = machine();
  const warmUp = [claude.user('Warmup', sidechain), claude.assistant('Ready', sidechain)];
  claude.writeSession(alex, warmUp);
  const summary = (text, leafUuid) => jsonLines([{ type: 'summary', summary: text, leafUuid }]);
  for (const before of ['', summary('Its own', 'first')]) {
    const { path } = claude.writeSession(alex, [...warmUp, ...talk]);
    writeFileSync(path, before + summary('Other work', 'elsewhere') + readFileSync(path));
  }
  expect((await listed(alex)).map(({ title }) => title).sort()).toEqual(['FIRST-1', 'Its own']);
  expect(notesOf(await exported(alex))).not.toContain('does not understand');
});

test('a named pipe among the rollouts does not hold up the removal of a Codex thread', async () => {
  const alex = machine();
  const { id, path } = codex.writeRollout(alex, codex.turn(['fix it', 'ok']));
  await alex.run('mkfifo', [path.replace(id, randomUUID())]);
  await alex.json(['convert', id, '--to', 'pi', '--move']);
  expect(await listed(alex)).toMatchObject([{ agent: 'pi' }]);
});

test('an old Codex thread is titled by what was typed, and shared without the events that repeat its instructions', async () => {
  const [alex, sam] = [machine(), machine('sam')];
  const instructions = codex.event('user_message', { message: 'PRIVATE', kind: 'user_instructions' });
  const typed = codex.turn(['# Selected text:\n\nx\n\n## My request:\nfix it', 'ok'], { legacy: true });
  const { id } = codex.writeRollout(alex, [instructions, ...typed], { legacy: true });
  expect(await listed(alex)).toMatchObject([{ title: 'fix it' }]);
  await land(await alex.pack(['share', id]), { host: sam.host });
  expect(textBelow(join(sam.home, '.codex'))).toContain('fix it');
  expect(textBelow(join(sam.home, '.codex'))).not.toContain('PRIVATE');
});

test('of old Gemini chats, an earlier part of a session is named, and one without a prompt is not', async () => {
  const alex = machine();
  const folder = `.gemini/tmp/${createHash('sha256').update(alex.project).digest('hex')}/chats`;
  function chat(hour, sessionId, type, ...contents) {
    const messages = contents.map((content) => ({ id: randomUUID(), type, content }));
    const document = { sessionId, lastUpdated: `2025-10-01T${hour}:00:00Z`, messages };
    return alex.write(`${folder}/session-${hour}-${sessionId}.json`, JSON.stringify(document, null, 2));
  }
  const earlier = chat(10, 'aaaaaaaa', 'user', 'before');
  chat(11, 'aaaaaaaa', 'user', '/model', 'after');
  chat(12, 'bbbbbbbb', 'info', 'An update is available');
  expect(await listed(alex)).toMatchObject([{ title: 'after' }]);
  expect(notesOf(await exported(alex))).toContain(`does not understand: ${earlier}."`);
});

test("an old Gemini chat travels with its subagents' chats", async () => {
  const [alex, sam, id] = [machine(), machine('sam'), randomUUID()];
  const projectHash = createHash('sha256').update(alex.project).digest('hex');
  function chat(name, sessionId, content) {
    const document = {
      sessionId,
      projectHash,
      lastUpdated: timestamp,
      messages: [{ id: randomUUID(), type: 'user', content }],
    };
    alex.write(`.gemini/tmp/${projectHash}/chats/${name}.json`, JSON.stringify(document, null, 2));
  }
  chat(`session-10-${id.slice(0, 8)}`, id, 'Delegate it');
  chat(`${id}/helper`, 'helper', `Look in ${alex.project}/src`);
  await sam.json(['import', await alex.pack(['share', id])]);
  expect(textBelow(join(sam.home, '.gemini'))).toContain(`Look in ${sam.project}/src`);
  const back = await alex.json(['import', await sam.pack(['share', id])]);
  expect(back.sessions).toMatchObject([{ status: 'unchanged' }]);
});
