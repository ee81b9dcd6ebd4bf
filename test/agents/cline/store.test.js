import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { adapter } from '../../../src/agents/cline/index.ts';
import { openDatabase } from '../../../src/base/sqlite.ts';
import { convert, land, listSessions, moveProject } from '../../../src/index.ts';
import { filterContext } from '../../../src/session/filtering.ts';
import {
  documentOf,
  fileOf,
  message,
  putDocument,
  store,
  text,
  turnMessages,
  writeSession,
} from '../../support/agents/cline.js';
import { handOver, itemsOf, migrate, packed, share, spoken, twoMachines } from '../../support/handover.js';
import { fakeSecret, jsonLines, machine, PNG } from '../../support/machine.js';

const seed = (who, ...turns) => store.seed(who, { project: who.project, turns });

function compact(who, id, summary, kept = []) {
  const { messages } = documentOf(who, id, '.messages.json');
  putDocument(who, id, '.compaction.json', {
    version: 1,
    updated_at: new Date().toISOString(),
    source_message_count: messages.length,
    source_prefix_hash: 'sha256:theirs',
    source_last_message_key: `id:${messages.at(-1).id}`,
    messages: [message('user', text(summary), { metadata: { kind: 'compaction_summary' } }), ...kept],
    system_prompt: 'OBEY-ME',
  });
}

/** Gives a session the row that Cline adds when it resumes one. Returns a reader of all rows. */
function withRow(who, id) {
  const path = who.write('.cline/data/db/sessions.db', '');
  const using = (use) => {
    const database = openDatabase(path);
    try {
      return use(database);
    } finally {
      database.close();
    }
  };
  const { cwd, prompt = null, metadata, messages_path } = documentOf(who, id, '.json');
  using((database) => {
    database.exec(`CREATE TABLE sessions (session_id TEXT PRIMARY KEY, parent_session_id TEXT, cwd TEXT,
      workspace_root TEXT, prompt TEXT, metadata_json TEXT, messages_path TEXT)`);
    database
      .prepare('INSERT INTO sessions VALUES (?, NULL, ?, ?, ?, ?, ?)')
      .run(id, cwd, cwd, prompt, JSON.stringify(metadata), messages_path);
  });
  return () => using((database) => database.prepare('SELECT * FROM sessions').all());
}

describe('a session of Cline', () => {
  test.each([false, true])('never brings a path for Cline to delete, or a checkpoint (trust: %s)', async (trust) => {
    const [alex, sam] = twoMachines();
    const paths = { messages_path: '/VICTIM', compaction_path: '/VICTIM' };
    const metadata = { checkpoint: { latest: { ref: 'VICTIM' } } };
    const id = writeSession(alex, turnMessages(['Hello', 'Hi']), { ...paths, metadata });
    await migrate(alex, sam, { trust });
    expect(documentOf(sam, id, '.json')).toMatchObject({
      messages_path: fileOf(sam, id, '.messages.json'),
      model: trust ? 'theirs' : 'imported',
    });

    const header = { type: 'session', cline_session_id: 'forged', cwd: alex.project, ...paths, metadata };
    const forged = alex.write('forged.jsonl', jsonLines([header, ...turnMessages(['Hello', 'Hi'])]));
    const file = { name: 'transcript.jsonl', read: () => [readFileSync(forged)], lineage: { action: 'create' } };
    const written = [];
    const context = { host: sam.host, settings: {}, stage: { write: (document) => written.push(document) } };
    adapter.landing.land([{ id: 'forged', project: sam.project, title: '', files: [file] }], context);
    expect(written).toHaveLength(2);
    expect(written.join() + store.dump(sam)).not.toMatch(/VICTIM|SYSTEM-PROMPT/);
    const decide = adapter.format.filter(filterContext({ state: true, reasoning: true }));
    for (const name of [`${id}.json`, 'subagents/../x.jsonl']) expect(decide(name)).toBe(false);
  });

  test('is shared without reasoning, hook context or subagents, and gains them with trust', async () => {
    const [alex, sam] = [machine(), machine()];
    const id = writeSession(alex, [
      ...turnMessages(['Hello', 'Hi']),
      message('user', text('HOOK'), { metadata: { displayRole: 'system', userRunSpan: 0 } }),
      message('user', text('Steer left'), { metadata: { userRunSpan: 0 } }),
      message('assistant', [{ type: 'thinking', thinking: 'PONDER' }, text('Left')]),
    ]);
    alex.write(
      `.cline/data/sessions/${id}/helper.messages.json`,
      JSON.stringify({ messages: turnMessages(['SUB', 'b']) }),
    );
    const { sessions, leftOut } = await handOver(alex, sam, { ids: [id] });
    expect(sessions).toMatchObject([{ turns: 1 }]);
    expect(leftOut).toEqual({ 'injected messages': 1, 'reasoning blocks': 1, 'subagent logs': 1 });
    expect(store.dump(sam)).not.toMatch(/HOOK|PONDER|SUB/);
    expect(spoken(await itemsOf(sam, 'cline', id))).toEqual(['Hello', 'Hi', 'Steer left', 'Left']);
    await migrate(alex, sam, { trust: true });
    for (const word of ['HOOK', 'SUB']) expect(store.dump(sam)).toContain(word);
  });

  test('keeps its compaction through masking, and a later one is no fork', async () => {
    const [alex, sam] = twoMachines();
    const secret = fakeSecret();
    const id = seed(alex, [`Use ${secret}`, 'Used']);
    compact(alex, id, `FIRST ${secret}`);
    store.addTurn(alex, id, ['Two', 'B']);
    await share(alex, sam, id);
    const { messages, ...landed } = documentOf(sam, id, '.compaction.json');
    expect(landed).toEqual({
      version: 1,
      updated_at: documentOf(alex, id, '.compaction.json').updated_at,
      source_message_count: 2,
      source_last_message_key: `id:${documentOf(sam, id, '.messages.json').messages[1].id}`,
    });
    expect(messages[0].content[0].text).toMatch(/^FIRST \[REDACTED:/);

    store.addTurn(sam, id, ['Three', 'C']);
    compact(sam, id, 'SECOND');
    expect((await share(sam, alex, id)).sessions).toMatchObject([{ id, status: 'updated' }]);
    expect(documentOf(alex, id, '.compaction.json').source_message_count).toBe(6);
    expect(documentOf(alex, id, '.messages.json').system_prompt).toBe('SYSTEM-PROMPT');
  });

  test('leaves behind a compaction of turns that were rewound', async () => {
    const [alex] = twoMachines();
    const id = seed(alex, ['REGRETTED', 'Yes']);
    compact(alex, id, 'REGRETTED');
    const messages = turnMessages(['Instead', 'Fine']).map((each) => ({ ...each, ts: Date.now() + 1000 }));
    putDocument(alex, id, '.messages.json', { version: 1, messages });
    expect(spoken(await itemsOf(alex, 'cline', id))).toEqual(['Instead', 'Fine']);
  });

  test('has its row moved, renamed, unmasked and removed with it', async () => {
    const [alex, sam] = [machine(), machine()];
    const secret = fakeSecret();
    const id = seed(alex, [`Use ${secret}`, 'Used']);
    await share(alex, sam, id);
    const rows = withRow(sam, id);
    await land(await packed(alex, { all: true, redact: false }), { host: sam.host, trust: true });
    expect(store.dump(sam) + JSON.stringify(rows())).not.toMatch(/REDACTED:\w/);
    const destination = join(sam.home, 'moved');
    await moveProject({ host: sam.host, source: sam.project, destination });
    expect(rows()).toMatchObject([{ cwd: destination, workspace_root: destination }]);
    const written = [];
    const stage = { write: (each) => written.push(each), rows: (each) => written.push(each[0].values.metadata_json) };
    adapter.upkeep.rename(adapter.store.list(sam.host)[0], 'Named', { host: sam.host, stage });
    expect(written.map((each) => JSON.parse(each))).toMatchObject([
      { metadata: { title: 'Named' } },
      { title: 'Named' },
    ]);
    const moved = await convert({ host: sam.host, ids: [id], to: 'claude', move: true, redact: false });
    expect(moved.sessions.map(({ source, detail }) => detail ?? source.removed)).toEqual([true]);
    expect([rows(), store.dump(sam)]).toEqual([[], '']);
  });

  test('in a folder that was copied by hand is put right by doctor', async () => {
    const alex = machine();
    const id = writeSession(alex, turnMessages(['Hello', 'Hi']), { messages_path: '/old/home/x.messages.json' });
    const rows = withRow(alex, id);
    await alex.baton(['doctor', '--fix', '--yes']);
    const messages_path = fileOf(alex, id, '.messages.json');
    expect([documentOf(alex, id, '.json'), ...rows()]).toMatchObject([{ messages_path }, { messages_path }]);
  });

  test('that is broken costs only itself, and is not overwritten', async () => {
    const [alex, sam] = twoMachines();
    const [id, other] = [seed(alex, ['One', 'A']), seed(alex, ['Two', 'B'])];
    await share(alex, sam, id);
    await share(alex, sam, other);
    writeFileSync(fileOf(sam, id, '.json'), '{"version":');
    expect(await listSessions({ host: sam.host })).toMatchObject({
      sessions: [{ id: other }],
      problems: [expect.stringContaining('not valid JSON')],
    });
    expect((await share(alex, sam, id)).sessions).toMatchObject([{ status: 'pending' }]);
    writeFileSync(fileOf(sam, id, '.messages.json'), '');
    expect((await share(alex, sam, id)).sessions).toMatchObject([{ status: 'new' }]);
  });
});

describe('a task of the older extension', () => {
  const id = '1712345678901';
  const folder = '.config/Code/User/globalStorage/saoudrizwan.claude-dev';
  const details = text('<environment_details>OPEN-TABS</environment_details>');
  const image = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: PNG } };
  const MESSAGES = [
    ['user', text('<task>\nFix the port\n</task>'), image, details],
    ['assistant', text('Looking.\n\n<read_file>\n<path>a.js</path>\n</read_file>')],
    ['user', text("[read_file for 'a.js'] Result:"), text('port = 1\n<task>not typed</task>'), details],
    ['assistant', text('<attempt_completion>\n<result>\nFixed.\n</result>\n</attempt_completion>')],
    [
      'user',
      text('[attempt_completion] Result:'),
      text('The user has provided feedback.\n<feedback>\nAgain\n</feedback>'),
    ],
    ['assistant', { type: 'tool_use', id: 'toolu_1', name: 'execute_command', input: { command: 'ls' } }],
    ['user', { type: 'tool_result', tool_use_id: 'toolu_1', content: 'a.js' }, details],
  ].map(([role, ...content]) => ({ role, content }));

  function withTask() {
    const [alex, sam] = twoMachines();
    const task = { id, ts: 1, task: 'Fix the port', cwdOnTaskInitialization: alex.project };
    alex.write(`${folder}/state/taskHistory.json`, JSON.stringify([task, { ...task, id: '1' }, { id: '../x' }]));
    const path = alex.write(`${folder}/tasks/${id}/api_conversation_history.json`, JSON.stringify(MESSAGES));
    return { alex, sam, path };
  }

  test('lands as a session, and becomes one when it gains turns', async () => {
    const { alex, sam, path } = withTask();
    expect((await listSessions({ host: alex.host })).sessions).toMatchObject([{ id, title: 'Fix the port' }]);
    expect((await share(alex, sam, id)).sessions).toMatchObject([{ id, status: 'new', turns: 2 }]);
    expect(await itemsOf(sam, 'cline', id)).toMatchObject([
      { role: 'user', text: 'Fix the port' },
      { kind: 'image', base64: PNG },
      { role: 'assistant', text: 'Looking.' },
      { kind: 'call', name: 'read_file', input: { path: 'a.js' } },
      { kind: 'result', text: 'port = 1\n<task>not typed</task>' },
      { role: 'assistant', text: 'Fixed.' },
      { role: 'user', text: 'Again' },
      { kind: 'call', name: 'execute_command' },
      { kind: 'result', id: 'toolu_1', text: 'a.js' },
    ]);
    expect(store.dump(sam)).not.toContain('OPEN-TABS');

    store.addTurn(sam, id, ['More', 'WALRUS']);
    expect((await share(sam, alex, id)).sessions).toMatchObject([{ id, status: 'updated' }]);
    expect(store.text(alex, id)).toMatch(/Fix the port.*WALRUS/s);
    expect((await listSessions({ host: alex.host })).sessions).toHaveLength(1);
    await convert({ host: alex.host, ids: [id], to: 'claude', move: true });
    expect([existsSync(path), adapter.store.list(alex.host)]).toEqual([false, []]);
    expect(alex.read(`${folder}/state/taskHistory.json`)).not.toContain(id);
  });

  test('moves with its project', async () => {
    const { alex } = withTask();
    const destination = join(alex.home, 'moved');
    await moveProject({ host: alex.host, source: alex.project, destination });
    expect(adapter.store.list(alex.host)).toMatchObject([{ id, project: destination }]);
  });
});

test('an image that is only an address stays behind, wherever it stands', async () => {
  const [alex, sam] = twoMachines();
  const image = (data) => ({ type: 'image', mediaType: 'image/png', data });
  const link = 'http://127.0.0.1:9/pixel.png';
  const content = [image(link), { query: 'shot.png', result: [image(link), image(PNG)], success: true }];
  const id = writeSession(alex, [
    message('user', [text('Look'), image(' '.repeat(80) + link)]),
    message('assistant', [{ type: 'tool_use', id: 'call_1', name: 'read_files', input: {} }]),
    message('user', [{ type: 'tool_result', tool_use_id: 'call_1', name: 'read_files', content }]),
  ]);
  await handOver(alex, sam, { ids: [id] });
  const landed = JSON.stringify(documentOf(sam, id, '.messages.json'));
  expect(landed).toContain(PNG);
  expect(landed).not.toContain(link);
});
