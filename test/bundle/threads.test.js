import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Spool } from '../../src/bundle/workers/spool.ts';
import { DamagedBundleError, inspect, pack } from '../../src/index.ts';
import { assistant, user, writeSession } from '../support/agents/claude.js';
import { store as codex } from '../support/agents/codex.js';
import { entriesOf } from '../support/bundles.js';
import { fakeSecret, machine, randomText } from '../support/machine.js';

function useThreads(count) {
  vi.stubEnv('BATON_THREADS', String(count));
  onTestFinished(vi.unstubAllEnvs);
}

const thinking = () => assistant([{ type: 'thinking', thinking: 'Hm', signature: randomText(80) }]);

test('any number of threads packs the same bundle', async () => {
  const [alex, secret] = [machine(), fakeSecret()];
  const long = (turns) => Array.from({ length: turns }, () => user(randomText(50).repeat(4000)));
  writeSession(alex, [user('Nothing to hide'), thinking()]);
  writeSession(alex, [user(`Use ${secret}`), thinking()]);
  // One is more than a thread holds in memory, and one is more than its share of all.
  writeSession(alex, [...long(14), thinking(), user(`Again ${secret}`)]);
  writeSession(alex, [thinking(), ...long(50), user(`And ${secret}`)]);
  writeSession(alex, [user('New'), { type: 'hologram', version: '99.0.0' }]);
  writeSession(alex, [user('Too deep'), user(JSON.parse(`${'['.repeat(600)}${']'.repeat(600)}`)), ...long(1)]);
  codex.seed(alex, { project: alex.project, turns: [[`Take ${secret}`, 'Taken']] });

  const packed = [];
  for (const count of [0, 1, 4]) {
    useThreads(count);
    const { path, bytes, ...summary } = await pack({ host: alex.host, all: true, out: join(alex.root, 'all') });
    const files = (await entriesOf(path)).filter(({ name }) => name.startsWith('sessions/'));
    packed.push({ summary, text: files.map(({ text }) => text).join('') });
  }
  const [{ summary, text }, ...others] = packed;
  expect(summary).toMatchObject({
    masked: [{ count: expect.any(Number) }],
    leftOut: { 'reasoning blocks': 3 },
    unscanned: { 'signed reasoning blocks': 1 },
  });
  expect(summary.sessions).toHaveLength(6);
  expect(summary.notes.join('\n')).toMatch(/nested more than 500[\s\S]*Claude Code 99\.0\.0 wrote .*hologram/);
  expect(text.includes(secret)).toBe(false);
  for (const other of others) {
    expect(other.summary).toEqual(summary);
    expect(other.text === text).toBe(true);
  }
});

test('an error on a worker keeps its class and its code', async () => {
  const alex = machine();
  writeSession(alex, [user(randomText(4000))]);
  const { path } = await pack({ host: alex.host, all: true, out: join(alex.root, 'all') });
  const bytes = readFileSync(path);
  bytes[bytes.length >> 1] ^= 1;
  writeFileSync(path, bytes);
  useThreads(4);
  const error = await inspect(path, { host: alex.host }).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(DamagedBundleError);
  expect(error.code).toBe('BATON_DAMAGED_BUNDLE');
});

test('a spool gives back what was added, however much of it waits in memory', () => {
  const files = fc.array(fc.array(fc.uint8Array({ maxLength: 40 }), { maxLength: 4 }), { maxLength: 6 });
  const property = fc.property(files, fc.nat(100), (contents, mostHeld) => {
    const spool = new Spool(undefined, mostHeld);
    const other = new Spool();
    const added = contents.map((batches) => {
      const extents = [...spool.add(batches.map((batch) => Buffer.from(batch)))];
      expect(Buffer.concat([...spool.read(extents)])).toEqual(Buffer.concat(batches));
      return extents;
    });
    spool.flush();
    expect(Buffer.concat([...other.read(added.flat())])).toEqual(Buffer.concat(contents.flat()));
    spool.close();
    other.close();
  });
  fc.assert(property, { seed: 23, numRuns: 200 });
});
