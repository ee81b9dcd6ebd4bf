import { appendFileSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { listSessions } from '../../src/agents/claude/store.ts';
import { jobsOf, readBundle } from '../../src/bundle/archive.ts';
import { encodeFrame, OPENING } from '../../src/bundle/frames.ts';
import { inventoryOf } from '../../src/bundle/inventory.ts';
import { digestEntry, toTar } from '../../src/bundle/tar.ts';
import { loadZstd } from '../../src/bundle/zstd.ts';
import { inspect, land, pack } from '../../src/index.ts';
import { assistant, user, writeSession } from '../support/agents/claude.js';
import { entriesOf, fileOf, repacked } from '../support/bundles.js';
import { fakeSecret, machine, randomText } from '../support/machine.js';

const exported = async (from, options) =>
  (await pack({ all: true, host: from.host, out: join(from.root, 'all.tar.zst'), ...options })).path;

/** Each turn has 200 kB. */
const turns = (count) => Array.from({ length: count }, () => user(randomText(50).repeat(4000)));

test('a bundle is cut where sessions start, and lands the same on any number of threads', async () => {
  const alex = machine();
  const state = user(`Open ${alex.project}/a.ts with ${fakeSecret()}`, { permissionMode: 'plan' });
  for (const count of [0, 6, 50]) writeSession(alex, [state, ...turns(count), assistant('Done')]);
  const path = await exported(alex);

  const bundle = await readBundle(openSync(path));
  onTestFinished(bundle.close);
  const jobs = [];
  for await (const { frames, isWhole } of jobsOf(bundle)) jobs.push(isWhole ? frames.length : 'batch');
  expect(jobs.filter((frames) => frames > 1)).toHaveLength(1);
  expect(jobs.filter((frames) => frames === 'batch').length).toBeGreaterThanOrEqual(10);

  onTestFinished(vi.unstubAllEnvs);
  const results = [];
  for (const [threads, source] of [
    [0, path],
    [4, path],
    [1, await repacked(path, () => {})],
  ]) {
    vi.stubEnv('BATON_THREADS', String(threads));
    const sam = machine('sam');
    const { sessions, state, leftOut } = await land(source, { host: sam.host, trust: true });
    const again = await land(source, { host: sam.host, trust: true });
    expect(again.sessions.map(({ status }) => status)).toEqual(Array(3).fill('unchanged'));
    const atHome = await land(source, { host: alex.host });
    expect(atHome.operation).toBeUndefined();
    expect(state.map(({ grants }) => grants[0].value)).toEqual(Array(3).fill('plan'));
    const { bytes: _, ...inspection } = await inspect(source, { host: sam.host });
    expect(inspection.masked.map(({ turns }) => turns.length)).toEqual([3]);
    const logs = listSessions(sam.host).map((session) => readFileSync(session.path, 'utf8'));
    results.push(JSON.stringify({ sessions, state, leftOut, inspection, logs }).replaceAll(sam.home, '~'));
  }
  expect(new Set(results).size).toBe(1);
});

test('a bundle that says that a session starts in its middle is refused', async () => {
  const [alex, sam] = [machine(), machine('sam')];
  writeSession(alex, turns(6));
  const entries = (await entriesOf(await exported(alex))).map(({ name, text }) => ({ name, bytes: Buffer.from(text) }));
  const { name, bytes } = inventoryOf(entries.slice(0, -1).map((entry) => [digestEntry(entry)]));
  entries[3] = { name, bytes: Buffer.from(bytes.toString().replace('"starts":[0,1]', '"starts":[0,1,2]')) };
  const zstd = await loadZstd();
  const frames = await Promise.all(entries.map(async (entry) => encodeFrame(zstd, await toTar([entry], 0))));
  await expect(land(fileOf(Buffer.concat([OPENING, ...frames])), { host: sam.host })).rejects.toThrow('out of order');
});

test('a mask in the very first record gives way to the real value, and later turns stay', async () => {
  const [alex, sam, secret] = [machine(), machine('sam'), fakeSecret()];
  writeSession(alex, [user(`Use ${secret}`), assistant('Done')]);
  await land(await exported(alex), { host: sam.host, trust: true });
  const [{ path }] = listSessions(sam.host);
  appendFileSync(path, '{"type":"custom-title","customTitle":"Mine"}\n');
  await land(await exported(alex, { redact: false }), { host: sam.host, trust: true });
  expect(readFileSync(path, 'utf8')).toContain(secret);
  expect(readFileSync(path, 'utf8')).toContain('Mine');
});
