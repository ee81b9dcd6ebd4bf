import { appendFileSync, existsSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { FileCache } from '../../src/base/caches.ts';
import { listSessions } from '../../src/flows/list.ts';
import { assistant, chained, recordsOf, user, writeSession } from '../support/agents/claude.js';
import { fakeSecret, jsonLines, machine, randomText, textBelow } from '../support/machine.js';

/** A file that has only just changed is not cached. */
const settle = () => setTimeout(40);

/** A home with enough sessions for a cache, after one listing. */
async function listedHome(records, options) {
  const alex = machine();
  const session = writeSession(alex, records);
  const filler = [user('Other'), assistant('rate limit'), assistant('and so on '.repeat(options?.search ? 20_000 : 1))];
  for (let n = 0; n < 55; n++) writeSession(alex, filler);
  const folder = join(alex.home, '.cache/baton');
  async function titleNow(more = options) {
    await settle();
    const { sessions, problems } = await listSessions({ host: alex.host, ...more });
    expect(problems).toEqual([]);
    return sessions.find(({ id }) => id === session.id)?.title;
  }
  await titleNow();
  return { alex, ...session, folder, file: join(folder, 'sessions.json'), titleNow };
}

test('the cache is private, is used, and may be deleted, damaged or of another build', async () => {
  const { folder, file, titleNow } = await listedHome([user('HERON')]);
  expect([folder, file].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
  const marked = readFileSync(file, 'utf8').replace('HERON', 'CACHED');
  writeFileSync(file, marked);
  expect(await titleNow()).toBe('CACHED');
  for (const text of [JSON.stringify({ ...JSON.parse(marked), build: 'other' }), marked.slice(0, -9), 'null', '']) {
    writeFileSync(file, text);
    expect(await titleNow()).toBe('HERON');
  }
  rmSync(folder, { recursive: true });
  writeFileSync(folder, 'a file in its way');
  expect(await titleNow()).toBe('HERON');
});

test('a search also caches the sessions that it does not find', async () => {
  const { file, titleNow } = await listedHome([user('HERON')], { search: 'walrus' });
  writeFileSync(file, readFileSync(file, 'utf8').replace('HERON', 'CACHED'));
  expect(await titleNow({})).toBe('CACHED');
});

test('a few sessions leave no cache', async () => {
  const alex = machine();
  writeSession(alex, [user('HERON')]);
  await settle();
  await listSessions({ host: alex.host, search: 'x' });
  expect(existsSync(join(alex.home, '.cache'))).toBe(false);
});

test('a rewrite of the same size and time, a title beside the log and a deletion all show', async () => {
  const { alex, id, path, folder, titleNow } = await listedHome([user('HERON')]);
  for (const [old, word] of [
    ['HERON', 'EGRET'],
    ['EGRET', 'STORK'],
  ]) {
    writeFileSync(path, readFileSync(path, 'utf8').replace(old, word));
    utimesSync(path, 1e9, 1e9);
    expect(await titleNow()).toBe(word);
  }
  alex.write(relative(alex.home, join(dirname(path), id, 'custom-title.json')), '{"customTitle":"WALRUS"}');
  expect(await titleNow()).toBe('WALRUS');
  rmSync(path);
  expect(await titleNow()).toBeUndefined();
  expect(textBelow(folder)).not.toContain('WALRUS');
});

test('a file is not cached while its coarse time could hide a second change', async () => {
  const alex = machine();
  const paths = Array.from({ length: 55 }, (_, n) => alex.write(`logs/${n}`, ''));
  const second = Math.ceil(Date.now() / 1000) + 100;
  utimesSync(paths[0], second, second);
  const clock = vi.spyOn(Date, 'now').mockReturnValue(second * 1000 + 1500);
  onTestFinished(() => clock.mockRestore());
  const cache = new FileCache(alex.host, 'test');
  for (const path of paths) {
    cache.lookUp(path);
    cache.remember(path, 'read');
  }
  cache.save();
  clock.mockReturnValue(second * 1000 + 9000);
  const later = new FileCache(alex.host, 'test');
  expect(paths.slice(0, 2).map((path) => later.lookUp(path))).toEqual([undefined, 'read']);
});

test('a title with a secret is never cached, even by a listing that does not show it', async () => {
  const secret = fakeSecret();
  const { folder, titleNow } = await listedHome([user(`Use ${secret}`)]);
  expect(await titleNow()).toMatch(/^Use \[REDACTED:/);
  await titleNow({ search: 'other' });
  expect(textBelow(folder)).toContain('Other');
  expect(textBelow(folder)).not.toContain(secret.slice(4));
});

test.each([
  ['.env', (word) => ['work/app/.env', `DB_PASSWORD=${word}\n`]],
  [
    'configuration',
    (word) => [
      '.config/baton/config.json',
      JSON.stringify({ secrets: { patterns: [{ kind: 'own', pattern: word }] } }),
    ],
  ],
])('a cached title is masked and forgotten once the %s makes it a secret', async (_, fileFor) => {
  const word = randomText(12);
  const { alex, folder, titleNow } = await listedHome([user(`Try ${word}`)]);
  expect(textBelow(folder)).toContain(word);
  alex.write(...fileFor(word));
  expect(await titleNow()).toMatch(/^Try \[REDACTED:/);
  expect(textBelow(folder)).not.toContain(word);
});

test('a search stops finding a turn once it is rewound, on any thread', async () => {
  const turns = [user('Hi'), assistant('Hello'), user('On rate limits'), assistant('Well '.repeat(40_000))];
  const { alex, id, path, folder, titleNow } = await listedHome(turns, { search: 'rate limit' });
  expect(readFileSync(join(folder, 'branched-logs.json'), 'utf8')).toContain(id);
  expect(await titleNow()).toBe('Hi');
  const parent = recordsOf(alex, id)[1].uuid;
  appendFileSync(path, jsonLines(chained([user('No'), assistant('Fine')], { id, project: alex.project, parent })));
  expect([await titleNow(), await titleNow()]).toEqual([undefined, undefined]);
  const onThreads = await alex.json(['sessions', '--search', 'rate limit'], { env: { BATON_THREADS: '4' } });
  expect(onThreads.map(({ title }) => title)).toEqual(Array(55).fill('Other'));
});
