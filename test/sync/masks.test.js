import { randomBytes } from 'node:crypto';
import { appendFileSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { syncPush, syncRestore } from '../../src/index.ts';
import { Fingerprinter } from '../../src/redact/fingerprints.ts';
import { assistant, store as claude, user, writeSession } from '../support/agents/claude.js';
import { pair, restoreAll, seed } from '../support/sync.js';

const password = () => `Zq7${randomBytes(8).toString('hex')}`;
const say = (computer, text) => writeSession(computer, [user(text), assistant('Hi')]);

test.each(['ab', 'Orchid', 'pa"ss\\wörd 12/+x', password()])('a fingerprint finds %s in each spelling', (value) => {
  const fingerprinter = new Fingerprinter('salt');
  const prints = fingerprinter.of({ value, kind: 'password' });
  const json = JSON.stringify(value);
  const find = (text) => fingerprinter.find(prints, [Buffer.from(text)]).map((secret) => secret.value);
  const base64 = Buffer.from(value).toString('base64');
  for (const text of [value, json, JSON.stringify(json), encodeURIComponent(value), base64])
    expect([find(text), find(`x ${text} y`)]).toEqual([[value], [value]]);
  expect(find(value.slice(0, -1))).toEqual([]);
  expect(new Fingerprinter('other').find(prints, [Buffer.from(value)])).toEqual([]);
});

test('what a push masked stays masked when its session is gone, under numbers of its own', async () => {
  const { alex, sam, stores } = await pair();
  const [first, second] = [password(), password()];
  const { path } = say(alex, `DB_PASSWORD=${first}`);
  const before = await syncPush({ host: alex.host, mask: ['Bluebird'] });
  rmSync(path);
  const { id } = say(alex, `LATER try ${first} on bluebird, or DB_PASSWORD=${second}`);
  const after = await syncPush({ host: alex.host, message: `with ${first}` });
  const [{ n }] = before.masked;
  expect(after.masked.map((mask) => mask.n > n)).toEqual([true, true, true]);
  await restoreAll(sam);
  const secrets = new RegExp(`${first}|${second}|bluebird`, 'i');
  expect(claude.text(sam, id)).toContain('LATER');
  expect(claude.text(sam, id)).not.toMatch(secrets);
  expect(readFileSync(join(stores[0], 'baton-local.json'), 'utf8')).not.toMatch(secrets);
});

test('learns what the first release masked, and drops its list of texts', async () => {
  const { alex, sam, stores } = await pair();
  const secret = password();
  say(alex, `DB_PASSWORD=${secret}`);
  await syncPush({ host: alex.host });
  const file = join(stores[0], 'baton-local.json');
  writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file)), masked: undefined, masks: ['Bluebird'] }));
  const { id } = say(alex, `LATER try ${secret} on Bluebird`);
  await syncPush({ host: alex.host });
  await restoreAll(sam);
  expect(claude.text(sam, id)).toMatch(/LATER try \[REDACTED\S+ on \[REDACTED/);
  expect(readFileSync(file, 'utf8')).not.toContain('Bluebird');
});

test('a session that cannot be read costs a push only itself, be it stored or new', async () => {
  const { alex, sam } = await pair();
  const old = say(alex, 'Old');
  await syncPush({ host: alex.host });
  const bad = [old, say(alex, 'New')];
  const tooDeep = `{"type":"user","uuid":"x","message":${'['.repeat(600)}${']'.repeat(600)}}\n`;
  for (const { path } of bad) appendFileSync(path, tooDeep);
  const good = await seed(alex);
  const { sessions, notes } = await syncPush({ host: alex.host });
  for (const { id } of bad) expect(JSON.stringify([sessions, notes])).toContain(id);
  expect((await restoreAll(sam)).map(({ id }) => id)).toContain(good.id ?? good);
});

test('a session here that cannot be read costs a restore only itself', async () => {
  const { alex, sam } = await pair();
  const bad = say(alex, 'Old');
  const good = say(sam, 'Good');
  for (const { host } of [alex, sam, alex]) await syncPush({ host });
  appendFileSync(bad.path, `{"type":"user","uuid":"x","message":${'['.repeat(600)}${']'.repeat(600)}}\n`);
  const { sessions, notes } = await syncRestore({ host: alex.host, all: true });
  expect(sessions).toMatchObject([{ id: good.id, status: 'new' }]);
  expect(notes.join()).toContain(bad.id);
});

test('a session in which a value cannot be masked costs only itself, at every push', async () => {
  const { alex, remote } = await pair();
  const value = password();
  const call = { type: 'tool_use', id: `toolu_${value}`, name: 'Bash', input: {} };
  const stuck = writeSession(alex, [user(`DB_PASSWORD=${value}`), assistant([call])]);
  const sound = say(alex, `Try ${value}`);
  const notes = [expect.stringMatching(`^Left out Claude Code session ${stuck.id}: it holds a secret where no`)];
  expect(await syncPush({ host: alex.host })).toMatchObject({ sessions: [{ id: sound.id }], notes, sent: true });
  expect(await syncPush({ host: alex.host })).toMatchObject({ sessions: [], notes, sent: false });
  expect(remote.everything().toString()).not.toMatch(new RegExp(`${value}|${stuck.id}`));
});
