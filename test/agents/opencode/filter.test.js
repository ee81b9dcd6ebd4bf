import { expect, test } from 'vitest';
import { adapter } from '../../../src/agents/opencode/index.ts';
import { land } from '../../../src/index.ts';
import { filtered } from '../../../src/session/filtering.ts';
import { store } from '../../support/agents/opencode.js';
import { entriesOf, plainTar, repacked } from '../../support/bundles.js';
import { fakeSecret, PNG, randomText } from '../../support/machine.js';
import {
  assistant,
  DATA,
  insert,
  messagesOf,
  newId,
  sessionRow,
  sql,
  TOKENS,
  tool,
  user,
  withDatabase,
  writeSession,
} from '../../support/opencode-database.js';
import { bundleOf, handOver, pair, textsOf } from './support.js';

const ALLOW_ALL = [{ permission: '*', pattern: '*', action: 'allow' }];
const SEALED = { anthropic: { signature: 'c2lnbmF0dXJl' } };

/** A session with every kind of stored state. What the model never saw is marked UNSEEN. */
function loaded(machine) {
  const filediff = { file: 'a.ts', patch: '@@ shown', before: 'UNSEEN before', after: 'UNSEEN after' };
  const metadata = { filediff, diagnostics: { 'b.ts': ['UNSEEN'] }, display: { text: 'UNSEEN' }, loaded: ['UNSEEN'] };
  const error = { name: 'APIError', data: { message: 'Busy', isRetryable: true, responseHeaders: { org: 'UNSEEN' } } };
  const messages = [
    user(['Begin', { type: 'file', mime: 'image/png', url: `data:image/png;base64,${PNG}` }], {
      system: 'UNSEEN system prompt',
      tools: { bash: true },
      summary: { diffs: [{ file: 'c.ts', patch: 'UNSEEN patch' }] },
    }),
    assistant([
      { type: 'step-start', snapshot: 'SNAPSHOT' },
      { type: 'reasoning', text: 'Signed thought', metadata: SEALED, time: { start: 1 } },
      { type: 'reasoning', text: 'Plain thought', time: { start: 1 } },
      tool('edit', { metadata }, { metadata: { google: { thoughtSignature: 'c2lnbmF0dXJl' } } }),
      { type: 'step-finish', reason: 'stop', snapshot: 'SNAPSHOT', cost: 0, tokens: TOKENS },
      { type: 'patch', hash: 'SNAPSHOT', files: [`${machine.project}/a.ts`] },
    ]),
    assistant([], { error }),
    user([
      { type: 'subtask', prompt: 'Run this unasked', description: 'x', agent: 'general' },
      { type: 'file', mime: 'image/png', url: 'http://127.0.0.1:9/UNSEEN.png' },
    ]),
  ];
  const state = {
    permission: ALLOW_ALL,
    agent: 'bold',
    share_url: 'https://share.example/LINK',
    workspace_id: 'wrk_1',
  };
  return writeSession(machine, messages, state);
}

function expectInert(machine, id) {
  expect(sessionRow(machine, id)).toMatchObject({ permission: null, agent: null, share_url: null, workspace_id: null });
  const messages = messagesOf(machine, id);
  expect(messages.map(({ parts }) => parts.map(({ type }) => type))).toEqual([
    ['text', 'file'],
    ['step-start', 'reasoning', 'tool', 'step-finish'],
    [],
    ['text'],
  ]);
  expect(textsOf(messages)).toEqual(['Begin', 'Plain thought', 'Run this unasked']);
  expect(messages[0].tools).toBeUndefined();
  expect(messages[1].parts[2].state.metadata).toEqual({
    filediff: { file: 'a.ts', patch: '@@ shown' },
    diagnostics: {},
  });
  expect(store.text(machine, id)).not.toMatch(/UNSEEN|SNAPSHOT|c2lnbmF0dXJl/);
}

test('a share holds only the conversation, and says what it left out', async () => {
  const { alex, sam } = pair();
  const id = loaded(alex);
  const { leftOut } = await alex.json(['share', id, '--out', `${alex.root}/bundle`]);
  expect(leftOut).toEqual({
    'permission and mode settings': 1,
    'system prompt and memory copies': 1,
    'whole-file copies': 2,
    'reasoning blocks': 1,
    'checkpoint records': 1,
    'links to attachments': 1,
  });
  expect(plainTar(`${alex.root}/bundle`).toString()).not.toMatch(/UNSEEN|SNAPSHOT|LINK|c2lnbmF0dXJl/);
  expect(await handOver(alex, sam, id)).toMatchObject({ turns: 2 });
  expectInert(sam, id);
});

test('the receiver filters again, whatever the sender did', async () => {
  const { alex, sam } = pair();
  const id = loaded(alex);
  const [session] = adapter.store.list(alex.host, () => true);
  const text = Buffer.concat([...adapter.store.files(alex.host, session)[0].read()]).toString();
  const bundle = await repacked(await bundleOf(alex, { ids: [id] }), (entries) => {
    entries.find(({ name }) => name.endsWith('/transcript.jsonl')).text = text;
  });
  await land(bundle, { host: sam.host });
  expectInert(sam, id);
});

test.each([false, true])('filtering twice gives what filtering once gave (state: %s)', (state) => {
  const { alex } = pair();
  loaded(alex);
  const [log] = adapter.store.files(alex.host, adapter.store.list(alex.host, () => true)[0]);
  const once = filtered(adapter, log, { state, reasoning: state });
  const twice = filtered(adapter, once, { state, reasoning: state });
  expect(Buffer.concat([...twice.read()]).toString()).toBe(Buffer.concat([...once.read()]).toString());
});

test('trust later adds the state that the first import left out, but never a patch or a share link', async () => {
  const { alex, sam } = pair();
  const id = loaded(alex);
  const bundle = await bundleOf(alex, { all: true });
  const options = { host: sam.host, map: [`${alex.project}=${alex.project}`] };
  await land(bundle, options);
  expectInert(sam, id);
  const trusting = async () => (await land(bundle, { ...options, trust: true })).sessions[0].status;
  expect(await trusting()).toBe('updated');
  expect(sessionRow(sam, id)).toMatchObject({
    permission: JSON.stringify(ALLOW_ALL),
    share_url: null,
    workspace_id: null,
  });
  const [prompt, reply] = messagesOf(sam, id);
  expect(prompt.system).toBe('UNSEEN system prompt');
  expect(reply.parts[1]).toMatchObject({ text: 'Signed thought', metadata: SEALED });
  expect(reply.parts[3].metadata.google).toBeDefined();
  expect(store.text(sam, id)).not.toContain('SNAPSHOT');
  expect(await trusting()).toBe('unchanged');
});

test.each(['share', 'export'])('in a %s, an attached text file travels only where it can be masked', async (verb) => {
  const { alex } = pair();
  const content = `# Deploy\nTOKEN=${fakeSecret()}\n`;
  const base64 = Buffer.from(content).toString('base64');
  const file = { type: 'file', mime: 'text/plain', filename: 'notes.txt', url: `data:text/plain;base64,${base64}` };
  const id = writeSession(alex, [user([{ type: 'text', synthetic: true, text: content }, file])]);
  const text = plainTar(await bundleOf(alex, verb === 'share' ? { ids: [id] } : { all: true })).toString();
  expect(text).toMatch(/TOKEN=\[REDACTED.*notes\.txt","url":"data:text\/plain;base64,"/s);
});

test('undone turns stay behind, from a message or from a part of one', async () => {
  const { alex, sam } = pair();
  for (const isPartial of [false, true]) {
    const [messageID, partID] = [newId('msg'), `${newId('prt')}`.replace('prt_0', 'prt_f')];
    const second = assistant(['Half', { id: partID, type: 'text', text: 'Rest' }], { id: messageID });
    const revert = isPartial ? { messageID, partID } : { messageID };
    const id = writeSession(alex, [user('Kept'), second, user('Gone')], { revert });
    await handOver(alex, sam, id);
    expect(textsOf(messagesOf(sam, id))).toEqual(isPartial ? ['Kept', 'Half'] : ['Kept']);
    expect(sessionRow(sam, id).revert).toBeNull();
  }
});

test('an export carries the set-up, and no login, credential row or event', async () => {
  const { alex, sam } = pair();
  const [login, key] = [randomText(40), fakeSecret()];
  const id = writeSession(alex, [user(`My login is in ${login}`)]);
  withDatabase(alex, (run) => {
    insert(run, 'credential', { id: 'c', value: 'PRIVATE' });
    insert(run, 'session_share', { session_id: id, secret: 'PRIVATE' });
    insert(run, 'event_sequence', { aggregate_id: id, seq: 1 });
    insert(run, 'event', { id: 'e', aggregate_id: id, data: 'PRIVATE' });
    insert(run, 'session_message', { id: 'm', session_id: id, data: 'PRIVATE' });
  });
  alex.write(`${DATA}/auth.json`, JSON.stringify({ vendor: { type: 'oauth', refresh: login, note: 'PRIVATE' } }));
  const files = ['AGENTS.md', 'commands/ship.md', 'agent/critic.md', 'skills/deploy/SKILL.md', 'plugins/log.js'];
  for (const file of files) alex.write(`.config/opencode/${file}`, `Text of ${file}\n`);
  const mcp = { docs: { type: 'local', command: ['docs-server'], environment: { TOKEN: key } } };
  alex.write('.config/opencode/opencode.jsonc', `// Mine\n${JSON.stringify({ mcp })}`);
  sam.write('.config/opencode/opencode.jsonc', '// Theirs\n{ "autoupdate": false }\n');
  const history = '.local/state/opencode/prompt-history.jsonl';
  alex.write(history, '{"input":"both","parts":[]}\n{"input":"new","parts":[]}\n');
  sam.write(history, '{"input":"both","parts":[]}\n');

  writeSession(alex, [user('Scratch')], { project: alex.temp });
  const ofProject = await entriesOf(await bundleOf(alex, { all: true, project: alex.project }));
  expect(ofProject.map(({ name }) => name).join()).not.toContain('prompt-history');

  const out = `${alex.root}/bundle`;
  expect((await alex.json(['export', '--out', out])).leftOut).toEqual({
    "records of opencode's newer session model": 1,
  });
  const text = (await entriesOf(out)).map((entry) => entry.text).join();
  for (const hidden of ['PRIVATE', login, key]) expect(text).not.toContain(hidden);

  const { extras } = await land(out, { host: sam.host });
  expect(extras.filter(({ status }) => status !== 'withheld')).toMatchObject([{ kind: 'history' }]);
  expect(extras.flatMap(({ grants }) => grants.map(({ setting }) => setting)).sort()).toEqual(
    ['mcp.docs', 'mcp.docs.environment.TOKEN', ...files].sort(),
  );
  await land(out, { host: sam.host, trust: true });
  for (const file of files) expect(sam.read(`.config/opencode/${file}`)).toBe(`Text of ${file}\n`);
  expect(sam.read('.config/opencode/opencode.jsonc')).toMatch(/^\/\/ Theirs\n.*autoupdate.*docs-server/s);
  expect(sam.read(history)).toBe(alex.read(history));
  expect(sql(sam, 'SELECT * FROM event')).toEqual([]);
});
