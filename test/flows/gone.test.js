import { chmodSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { inspect } from '../../src/flows/inspect.ts';
import { pack } from '../../src/flows/pack/index.ts';
import { createMasker, Secrets } from '../../src/redact/index.ts';
import { store as claude } from '../support/agents/claude.js';
import { agents } from '../support/agents.js';
import { entriesOf, plainTar } from '../support/bundles.js';
import { fakeSecret, filesAndFolders, jsonLines, machine, PNG, parseLines, randomText } from '../support/machine.js';

const TURNS = [
  ['first', 'one'],
  ['second', 'two'],
];
const packed = (sender, options) => pack({ host: sender.host, out: join(sender.root, 'out'), ...options });
const seed = (sender, turns = TURNS, project = sender.project) => claude.seed(sender, { project, turns });
const logOf = (sender, id) => filesAndFolders(sender.home).find(({ path }) => path.endsWith(`${id}.jsonl`)).path;
const sideOf = (sender, id, name) => `${logOf(sender, id).slice(sender.home.length + 1, -'.jsonl'.length)}/${name}`;

function editLastRecord(sender, id, change) {
  const records = parseLines(readFileSync(logOf(sender, id), 'utf8'));
  change(records.findLast(({ type }) => type === 'assistant'));
  writeFileSync(logOf(sender, id), jsonLines(records));
}

/** Every way to put a value at one position of a JSON value: in place of it, within it, and in or beside its keys. */
function* plantings(node, value) {
  yield value;
  if (typeof node === 'string') yield* [node + value, `${value} ${node}`, `${'A'.repeat(70)}\n${value}\n`];
  if (typeof node !== 'object' || node === null) return;
  for (const [key, child] of Object.entries(node)) {
    for (const planted of plantings(child, value))
      yield Array.isArray(node) ? node.with(key, planted) : { ...node, [key]: planted };
  }
  if (Array.isArray(node)) return;
  yield { ...node, [value]: 1 };
  for (const key of ['data', 'result', 'signature']) yield { ...node, [key]: `A=${'b'.repeat(64)}\nB=${value}\n` };
}

test.each(agents)(
  "a value anywhere in $name's records is masked, unless it is part of an id",
  async ({ name, store }) => {
    const sender = machine();
    await store.prepare?.(sender);
    await store.seed(sender, { project: sender.project, turns: TURNS });
    const { path } = await packed(sender, { all: true, agent: name, includeTemp: true });
    const logs = (await entriesOf(path)).filter((entry) => entry.name.endsWith('.jsonl'));
    const records = logs.flatMap(({ text }) => parseLines(text));
    expect(records.length).toBeGreaterThan(0);

    for (const value of ['Winter_2031_Qx', 'nZq7Xw3Kv9Lp2Rt8Ym4B', 'p/a"s s\\W0rd-é91', '4929173650284417']) {
      const mask = createMasker(new Secrets({ known: [{ value, kind: 'password' }] }).table());
      for (const planted of records.flatMap((record) => [...plantings(record, value)])) {
        const line = JSON.stringify(planted);
        const { bytes, passed } = mask(Buffer.from(`${line}\n`), 'json');
        const isLeft = JSON.stringify(JSON.parse(bytes)).includes(JSON.stringify(value).slice(1, -1));
        expect(
          passed.map(({ reason }) => reason),
          line,
        ).toEqual(isLeft ? ['stuck'] : []);
        if (isLeft) expect(line).toMatch(new RegExp(`"[\\w+/=|-]{4,}${value}"`));
      }
    }
  },
);

test('a value goes from loose JSON, numbers, file names and the paths in the manifest', async () => {
  const [password, token, pin] = [`Zx9${randomText(14)}`, fakeSecret(), '4929173650284417'];
  const sender = machine('alex', `work/${password}`);
  sender.write(`work/${password}/.env`, `DB_PASSWORD=${password}\n`);
  const id = seed(sender, [[`see ${sender.project}-old and ${sender.project}/a`, 'ok']]);
  sender.write(sideOf(sender, id, `tool-results/${token}.txt`), 'x');
  sender.write(sideOf(sender, id, 'tool-results/a.json'), `Error: ${password} was "refused\n`);
  sender.write('.claude/skills/AcmeCorp/a.json', `{\n  // old: ${password}\n  "pins": [${pin}]\n}\n`);
  sender.write('.claude/skills/acmecorp/a.json', '{}');
  sender.write('.claude/skills/d/a.pyc', `\0${password}\0`);

  const { path, notes } = await packed(sender, { all: true, includeTemp: true, mask: ['acmecorp', pin] });
  const bytes = plainTar(path).toString().toLowerCase();
  for (const value of [password, token, pin, 'acmecorp']) expect(bytes).not.toContain(value.toLowerCase());
  expect(notes.join()).toMatch(/a\.pyc: a binary file cannot be masked.*holds a mask/);

  const receiver = machine('sam');
  const { extras } = await receiver.json(['import', path, '--trust']);
  // A skill's file that holds a mask is kept aside.
  const aside = extras.flatMap((extra) => extra.aside ?? []);
  expect(aside.map(({ file }) => readFileSync(file, 'utf8'))).toEqual([expect.stringMatching(/"pins": .*REDACTED/)]);
  const landed = filesAndFolders(join(receiver.home, '.claude')).flatMap(
    (file) => /REDACTED-(?:custom|github).*\.\w+$/.exec(file.path)?.[0] ?? [],
  );
  expect(landed.map((name) => name.replace(/\d+/, 'N')).sort()).toEqual([
    'REDACTED-custom-N/a-.json',
    'REDACTED-github-token-N.txt',
  ]);
});

test.each([
  ['an image', (value) => ({ type: 'image', source: { type: 'base64', media_type: 'image/png', data: PNG + value } })],
  ['an id', (value) => ({ type: 'tool_use', id: `toolu_${value}`, name: 'Read', input: {} })],
])('packing fails and names the place if a value stands in %s', async (_, block) => {
  const [sender, value] = [machine(), randomText(24)];
  sender.write('work/app/.env', `API_TOKEN=${value}\n`);
  const id = seed(sender);
  editLastRecord(sender, id, ({ message }) => message.content.push(block(value)));
  const { message } = await packed(sender, { ids: [id] }).catch((error) => error);
  expect(message).toContain(`token#1 in ${id.slice(0, 13)} transcript.jsonl`);
  expect(message).not.toContain(value);
  expect(existsSync(join(sender.root, 'out'))).toBe(false);
});

test('among several sessions, one in which a value cannot be masked costs only itself', async () => {
  const [sender, value] = [machine(), randomText(24)];
  sender.write('work/app/.env', `API_TOKEN=${value}\n`);
  const [stuck, sound] = [seed(sender), seed(sender, [[`Use ${value}`, 'ok']])];
  editLastRecord(sender, stuck, ({ message }) => message.content.push({ type: 'tool_use', id: `toolu_${value}` }));
  const { path, sessions, notes } = await packed(sender, { all: true, includeTemp: true });
  expect(sessions.map(({ id }) => id)).toEqual([sound]);
  expect(notes).toEqual([expect.stringMatching(`^Left out Claude Code session ${stuck}: it holds a secret where no`)]);
  expect(plainTar(path).toString()).not.toMatch(new RegExp(`${value}|${stuck}`));
});

test('the summary of an unmasked bundle shows no secret', async () => {
  const [sender, token] = [machine(), fakeSecret()];
  const ids = [seed(sender, [[`Use ${token}`, 'ok']])];
  const summary = await packed(sender, { ids, redact: false, message: `Take ${token}` });
  expect(plainTar(summary.path).toString()).toContain(`Use ${token}`);
  expect(JSON.stringify(summary)).not.toContain(token);
  expect(summary.sessions[0].title).toBe('Use [REDACTED:github-token#1]');
});

test('a chosen text counts in any case, and one that matches nothing is reported', async () => {
  const sender = machine();
  const id = seed(sender, [['Globex, jane@globex.example, GLOBEX-7, ÉCOLE, École', 'ok']]);
  const summary = await packed(sender, { ids: [id], mask: ['gLobex', 'Initech', 'école', 'GLOBEX'] });
  expect(plainTar(summary.path).toString()).not.toMatch(/globex|cole/i);
  expect(summary.unmatchedMasks).toEqual([2]);
  expect(summary.notes).toEqual(['Text 2 of 4 given to --mask matches nothing. Check its spelling.']);
});

test("inspect judges by packing's rules: the user's own, and none within base64", async () => {
  const [sender, allowed] = [machine(), fakeSecret()];
  const secrets = { allow: [allowed], patterns: [{ kind: 'ticket', pattern: 'TICKET-\\d+' }] };
  sender.write('.config/baton/config.json', JSON.stringify({ secrets }));
  const blob = `${randomText(300)}+${'ATB'}B${randomText(300)}`;
  const ids = [seed(sender, [['hi', `${allowed} TICKET-7 ${blob}`]])];
  const kindsIn = async ({ path }) => (await inspect(path, { host: sender.host })).secrets.map(({ kind }) => kind);

  expect(await kindsIn(await packed(sender, { ids, redact: false }))).toEqual(['ticket']);
  const masked = await packed(sender, { ids });
  expect(masked.masked.map(({ kind }) => kind)).toEqual(['ticket']);
  expect(await kindsIn(masked)).toEqual([]);
});

describe.each([
  ['share', (ids) => ({ ids })],
  ['export', () => ({ all: true, includeTemp: true })],
])('in %s, one bad session costs only itself', (_, choose) => {
  test.each([
    ['a relative directory', (sender) => seed(sender, TURNS, 'relative/dir')],
    ['a NUL in its directory', (sender) => seed(sender, TURNS, '/x/a\0b')],
    [
      'a record past a limit',
      (sender) => {
        const id = seed(sender);
        editLastRecord(sender, id, (record) => (record.deep = JSON.parse('['.repeat(600) + ']'.repeat(600))));
        return id;
      },
    ],
  ])('%s', async (_, seedBad) => {
    const sender = machine();
    const [bad, good] = [seedBad(sender), seed(sender)];
    const { path, sessions, notes } = await packed(sender, choose([bad, good]));
    expect(sessions.map(({ id }) => id)).toEqual([good]);
    expect(notes.join()).toContain(bad);
    const receiver = machine('sam');
    await receiver.json(['import', path]);
    expect(claude.text(receiver, good)).toContain('second');
  });

  test.skipIf(process.getuid?.() === 0)('and an unreadable side file not even its session', async () => {
    const sender = machine();
    const id = seed(sender);
    chmodSync(sender.write(sideOf(sender, id, 'tool-results/closed.txt'), 'x'), 0);
    const { sessions, notes } = await packed(sender, choose([id]));
    expect(sessions).toHaveLength(1);
    expect(notes.join()).toContain('closed.txt');
  });
});

test('a push whose paths and file names were masked is restored into its project', async () => {
  const sender = machine('alex', 'work/acmecorp');
  await sender.git(['init']);
  await sender.git(['commit', '--allow-empty', '-m', 'Start']);
  const id = seed(sender);
  sender.write(sideOf(sender, id, 'tool-results/AcmeCorp.txt'), 'x');
  await sender.json(['sync', 'init']);
  const { unmatchedMasks } = await sender.json(['sync', 'push', '--mask', 'acmecorp', '--mask', 'Initech']);
  expect(unmatchedMasks).toEqual([2]);

  rmSync(join(sender.home, '.claude'), { recursive: true });
  const { sessions } = await sender.json(['sync', 'restore', id]);
  expect(sessions).toMatchObject([{ id, status: 'new', project: sender.project }]);
  const restored = filesAndFolders(join(sender.home, '.claude')).map(({ path }) => path);
  expect(restored.join('\n')).toMatch(/work-acmecorp\/.*\/tool-results\/REDACTED-custom-\d+\.txt/);
});
