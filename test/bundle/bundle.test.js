import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { encodeFrame, OPENING } from '../../src/bundle/frames.ts';
import { toTar } from '../../src/bundle/tar.ts';
import { loadZstd } from '../../src/bundle/zstd.ts';
import { BatonError, inspect, land, pack } from '../../src/index.ts';
import { assistant, store, user, writeSession } from '../support/agents/claude.js';
import { entriesOf, fileOf, plainTar, repacked, withManifest } from '../support/bundles.js';
import { machine, textBelow } from '../support/machine.js';
import { lacks } from '../support/programs.js';

async function shared(records) {
  const sender = machine();
  const { id } = writeSession(sender, records ?? [user(`Open ${sender.project}/a.ts`), assistant('PELICAN')]);
  return { sender, id, ...(await pack({ host: sender.host, ids: [id], out: join(sender.root, 'bundle') })) };
}

async function expectRefusal(path, message) {
  const receiver = machine('sam');
  const before = receiver.snapshot(null);
  const error = await land(path, { host: receiver.host }).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(BatonError);
  expect(error.message).toMatch(message);
  expect(receiver.snapshot(null)).toEqual(before);
}

describe('a bundle', () => {
  test("is private, opens with its manifest, ends with its inventory and keeps the sender's roots out of the rest", async () => {
    const { sender, path, id } = await shared();
    expect(statSync(path).mode & 0o777).toBe(0o600);
    const entries = await entriesOf(path);
    expect(entries.map(({ name }) => name)).toEqual([
      'manifest.json',
      `sessions/claude/${id}/transcript.jsonl`,
      'inventory.json',
    ]);
    expect(JSON.parse(entries[0].text)).toMatchObject({
      version: 1,
      roots: expect.arrayContaining([expect.objectContaining({ path: sender.project })]),
    });
    expect(entries[1].text).not.toContain(sender.home);
  });

  test.skipIf(lacks('zstd', 'tar'))(
    'opens with stock zstd and tar, and lands again once they have repacked it',
    async () => {
      const { sender, path, id } = await shared();
      const shell = (script) => execFileSync('bash', ['-c', script, 'bash', path], { cwd: sender.temp });
      shell('zstd -dc "$1" | tar x');
      expect(textBelow(sender.temp)).toContain('PELICAN');
      const receiver = machine('sam');
      await land(fileOf(shell('tar c manifest.json sessions inventory.json | zstd')), { host: receiver.host });
      expect(store.text(receiver, id)).toContain(`${receiver.project}/a.ts`);
    },
  );

  test('stores a large file in parts that are cut between records, on worker threads', async () => {
    const sender = machine();
    const records = Array.from({ length: 300 }, (_, n) =>
      user(`${n} ${sender.project}/x ${'lorem ipsum '.repeat(9000)}`),
    );
    const { id } = writeSession(sender, records);
    const path = await sender.pack(['share', id]);
    const parts = (await entriesOf(path)).slice(1, -1);
    expect(parts.length).toBeGreaterThan(6);
    for (const { name, text } of parts)
      expect([name, text.at(-1)]).toEqual([expect.stringMatching(/\.jsonl\.part-\d{6}$/), '\n']);
    const receiver = machine('sam');
    await receiver.json(['import', path]);
    expect(store.text(receiver, id) === store.text(sender, id).replaceAll(sender.project, receiver.project)).toBe(true);

    const bytes = readFileSync(path);
    bytes[bytes.length >> 1] ^= 1;
    expect(await machine('kim').baton(['import', fileOf(bytes), '--yes'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('damaged'),
    });
  });

  test('can be encrypted, and then opens only with its passphrase', async () => {
    const sender = machine();
    const id = store.seed(sender, { project: sender.project, turns: [['Hello', 'PELICAN']] });
    const path = await sender.pack(['export', '--encrypt'], { input: 'open sesame\r\n' });
    expect(readFileSync(path, 'latin1')).toMatch(/^age-encryption.org\/v1\n-> scrypt \S+ 18\n/);
    const receiver = machine('sam');
    const wrong = await receiver.baton(['import', path, '--yes'], { env: { BATON_PASSPHRASE: 'other' } });
    expect(wrong).toMatchObject({ code: 1, stderr: expect.stringContaining('passphrase does not open') });
    await receiver.json(['import', path], { env: { BATON_PASSPHRASE: 'open sesame' } });
    expect(store.text(receiver, id)).toContain('PELICAN');
  });
});

describe('a bad bundle is refused, and changes nothing', () => {
  test('cut or flipped anywhere', async () => {
    const bytes = readFileSync((await shared()).path);
    const refuses = (at, bit, isCut) => {
      const copy = Buffer.from(bytes);
      copy[at] ^= 1 << bit;
      return expectRefusal(fileOf(isCut ? bytes.subarray(0, at) : copy), /damaged|not a baton bundle/);
    };
    await fc.assert(fc.asyncProperty(fc.nat(bytes.length - 1), fc.nat(7), fc.boolean(), refuses), {
      seed: 5,
      numRuns: 150,
    });
  });

  test('or, if its tar was garbled before compression, lands exactly what was sent', async () => {
    const { path, id, sender } = await shared();
    const [tar, zstd] = [plainTar(path), await loadZstd()];
    const isRefusedOrWhole = async (at, byte) => {
      const copy = Buffer.from(tar).fill(byte, at, at + 1);
      const receiver = machine('sam');
      const result = await land(fileOf(zstd.compress(copy)), { host: receiver.host }).catch((error) => error);
      if (result instanceof Error) expect(result).toBeInstanceOf(BatonError);
      const whole = store.text(sender, id).replaceAll(sender.project, receiver.project);
      expect(store.text(receiver, id)).toBe(result instanceof Error ? '' : whole);
    };
    await fc.assert(fc.asyncProperty(fc.nat(tar.length - 1), fc.nat(255), isRefusedOrWhole), { seed: 5, numRuns: 150 });
  });

  const added = (entry) => (entries) => [...entries, entry];
  test.each([
    ['a link', added({ name: 'link', type: 'symlink', linkname: '/etc/passwd' }), /unsafe.*symlink/],
    ['a hard link', added({ name: 'link', type: 'link', linkname: 'manifest.json' }), /unsafe.*link/],
    ['an entry that climbs out', added({ name: 'sessions/../../x', text: 'x' }), /unsafe/],
    ['an absolute entry', added({ name: '/tmp/x', text: 'x' }), /unsafe/],
    ['a Windows climb', added({ name: 'sessions/..\\..\\x', text: 'x' }), /unsafe/],
    ['a repeated entry', (entries) => [...entries, entries[1]], /repeated/],
    ['a missing transcript', ([manifest]) => [manifest], /transcript.jsonl is missing/],
    ['no manifest first', (entries) => entries.reverse(), /first entry/],
  ])('%s', async (_, change, message) => expectRefusal(await repacked((await shared()).path, change), message));

  test.each([
    [
      'edited content',
      ([, log]) => void Object.assign(log, { text: log.text.replace('PELICAN', 'PENGUIN') }),
      /does not match its hash/,
    ],
    ['an entry that the inventory lacks', added({ name: 'more.txt', text: 'x' }), /not in its inventory/],
  ])('%s', async (_, change, message) =>
    expectRefusal(await repacked((await shared()).path, change, { rehash: false }), message),
  );

  test.each([
    [
      'a newer format',
      (manifest) => Object.assign(manifest, { version: 2, roots: null }),
      /newer format version 2.*Upgrade/,
    ],
    ['an id that is a path', ({ sessions }) => Object.assign(sessions[0], { id: '../../x' }), /not a session id/],
    ['a project that is not listed', ({ sessions }) => Object.assign(sessions[0], { project: 99 }), /project/],
    [
      'a manifest past the limit',
      (manifest) => Object.assign(manifest, { tool: 'x'.repeat(65 * 2 ** 20) }),
      /over 64 MiB/,
    ],
  ])('%s', async (_, change, message) => expectRefusal(await withManifest((await shared()).path, change), message));

  test('a frame that holds more than it declares', async () => {
    const frame = encodeFrame(
      await loadZstd(),
      await toTar([{ name: 'manifest.json', bytes: Buffer.alloc(2 ** 20) }], 0),
    );
    frame.writeUInt32LE(1000, 12);
    await expectRefusal(fileOf(Buffer.concat([OPENING, frame])), /declared size/);
  });

  test('more than the disk has free', async () => {
    const label = encodeFrame(await loadZstd(), Buffer.alloc(1));
    label.writeUInt32LE(256 * 2 ** 20, 12);
    await expectRefusal(
      fileOf(Buffer.concat([readFileSync((await shared()).path), ...new Array(200_000).fill(label)])),
      /has .* free/,
    );
  });

  test('a record past the limit, within a capped heap', async () => {
    const path = await repacked(
      (await shared()).path,
      ([, log]) => void Object.assign(log, { text: Buffer.alloc(257 * 2 ** 20, 'x') }),
    );
    const receiver = machine('sam');
    const { code, stderr } = await receiver.baton(['import', path, '--yes'], {
      env: { NODE_OPTIONS: '--max-old-space-size=128' },
    });
    expect([code, stderr]).toEqual([1, expect.stringContaining('record over 256 MiB')]);
    expect(readdirSync(receiver.home)).toEqual(['work']);
  });

  test.each([
    ['', /not a baton bundle/],
    ['just text', /not a baton bundle/],
  ])('a file that holds %j', (text, message) => expectRefusal(fileOf(text), message));
});

test("inspect counts what the entries hold, whatever the manifest's title claims", async () => {
  const { path, sender } = await shared();
  const forged = await repacked(path, (entries) => {
    entries[1].text += `${JSON.stringify(user(`key ${['ghp', 'a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8'].join('_')} [REDACTED:password#4]`))}\n{"type":"permission-mode"}\n`;
    return [...entries, { name: 'stray.sh', text: 'echo' }];
  });
  expect(await inspect(forged, { host: sender.host })).toMatchObject({
    sessions: [{ turns: 2, project: sender.project }],
    masks: { password: 1 },
    secrets: [{ count: 1, place: expect.stringContaining('transcript.jsonl') }],
    notConversation: { 'permission and mode settings': 1, 'unlisted entries': 1 },
  });
});
