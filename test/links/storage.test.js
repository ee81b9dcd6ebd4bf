import { createDecipheriv, hkdfSync } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { SEGMENT_BYTES, TAG_BYTES } from '../../src/base/link-protocol.ts';
import { listLinks, revokeLink } from '../../src/flows/links.ts';
import { eventually } from '../relay/support.js';
import { filesAndFolders, machine } from '../support/machine.js';
import { lacks } from '../support/programs.js';
import { scratch } from '../support/scratch.js';
import { forward, serve } from '../transfer/support.js';
import { fetched, linkRelay, linkTo, s3Server, through } from './support.js';

const filesIn = (folder) => filesAndFolders(folder).flatMap(({ path, isFile }) => (isFile ? path : []));

async function onDisk() {
  const links = scratch();
  return { links, keys: () => filesIn(links) };
}

/** A way to the relay that cuts each connection after so many bytes in either direction. */
async function flaky(relay, limit) {
  const door = await serve((client) => {
    let passed = 0;
    const count = (chunk) => {
      passed += chunk.length;
      return passed > limit && client.destroy();
    };
    forward(client, relay.port, (chunk, server) => count(chunk) || server.write(chunk)).on('data', count);
  });
  return { ...door, rendezvous: `ws://127.0.0.1:${door.port}/v1` };
}

for (const [name, storage, isSkipped] of [
  ['a folder', onDisk, false],
  ['S3', s3Server, lacks('weed')],
]) {
  test.skipIf(isSkipped)(
    `replicas share ${name}: through cuts, counting uses, across a restart, until expiry`,
    async () => {
      const { keys, ...place } = await storage();
      const options = { ...place, limits: { idleSeconds: 2 } };
      const replicas = [await linkRelay(options), await linkRelay(options), await linkRelay(options)];
      const door = await flaky(replicas[0], 1.6 * SEGMENT_BYTES);
      const events = [];
      const onEvent = ({ event }) => events.push(event);
      const large = await linkTo(7_000_000, door, { uses: 1, onEvent });
      expect(events.splice(0)).toEqual(expect.arrayContaining(['progress', 'reconnecting']));
      expect((await fetched(large.url, { onEvent })).equals(large.bytes)).toBe(true);
      expect(events).toEqual(expect.arrayContaining(['progress', 'reconnecting']));
      expect(await listLinks(large)).toMatchObject([{ uses: 1, state: 'used up' }]);
      expect((await keys()).filter((key) => key.includes('bundle-'))).toEqual([]);
      await revokeLink(large.url, large);

      const limited = await linkTo(1000, replicas[0], { uses: 5 });
      const tries = Array.from({ length: 18 }, (_, index) => fetched(through(limited.url, replicas[index % 3])));
      const results = await Promise.allSettled(tries);
      expect(results.filter(({ value }) => value?.equals(limited.bytes))).toHaveLength(5);
      expect(results.filter(({ reason }) => reason?.code === 'BATON_LINK_GONE')).toHaveLength(13);

      const lasting = await linkTo(1000, replicas[0]);
      for (const replica of replicas) await replica.close();
      const restarted = await linkRelay({ ...options, port: replicas[0].port });
      expect(await fetched(lasting.url)).toEqual(lasting.bytes);
      expect(await listLinks(lasting)).toMatchObject([{ url: lasting.url, uses: 1, state: 'active' }]);
      for (const link of [lasting, limited]) await revokeLink(link.url, link);
      await expect(fetched(lasting.url)).rejects.toThrow('expired or was revoked');

      await linkTo(1000, restarted, { expires: 3 });
      await eventually(keys).toEqual([]);
      expect([...replicas, restarted].flatMap(({ logs }) => logs).filter(({ event }) => event === 'error')).toEqual([]);
      if (!place.env) return;
      const env = { ...place.env, AWS_SECRET_ACCESS_KEY: 'wrong' };
      await expect(linkRelay({ ...place, env })).rejects.toThrow(/Cannot store links.*403 SignatureDoesNotMatch/);
    },
  );
}

test.each([1, SEGMENT_BYTES - TAG_BYTES, SEGMENT_BYTES - TAG_BYTES + 1])('%i bytes come back exactly', async (size) => {
  const { url, bytes } = await linkTo(size, await linkRelay());
  expect((await fetched(url)).equals(bytes)).toBe(true);
});

describe('what is stored', () => {
  test('has the documented form, which earlier links have too', async () => {
    const relay = await linkRelay();
    const { url, id, bytes } = await linkTo(1_500_000, relay);
    const key = Buffer.from(hkdfSync('sha256', url.split('#')[1], id, 'baton link 1 bundle', 32));
    const plain = ['000000000000000000000000', '000000000000000000000101'].map((nonce, index) => {
      const segment = readFileSync(join(relay.links, 'data', id, `bundle-${index}`));
      const decipher = createDecipheriv('aes-256-gcm', key, Buffer.from(nonce, 'hex')).setAuthTag(
        segment.subarray(-16),
      );
      return Buffer.concat([decipher.update(segment.subarray(0, -16)), decipher.final()]);
    });
    expect(plain[0]).toHaveLength(2 ** 20 - 16);
    expect(Buffer.concat(plain).equals(bytes)).toBe(true);
  });

  const edit = (path, change) => writeFileSync(path, change(readFileSync(path)));
  test.each(
    Object.entries({
      altered: (at) => edit(at('bundle-1'), (bytes) => bytes.fill(0, 100, 120)),
      cut: (at) => truncateSync(at('bundle-2'), 100),
      missing: (at) => rmSync(at('bundle-1')),
      'cut at a segment, with its size changed to match': (at) =>
        edit(at('record'), (text) => String(text).replace(/"bundle":\d+/, `"bundle":${2 * SEGMENT_BYTES}`)),
      reordered(at) {
        for (const [from, to] of ['0x', '10', 'x1']) renameSync(at(`bundle-${from}`), at(`bundle-${to}`));
      },
    }),
  )('is refused when %s, and nothing is kept', async (_, damage) => {
    const [relay, sam] = [await linkRelay(), machine('sam')];
    const { url, id } = await linkTo(2_500_000, relay);
    damage((name) => join(relay.links, 'data', id, name));
    await expect(fetched(url, sam)).rejects.toThrow('damaged');
    expect(readdirSync(sam.project)).toEqual([]);
  });

  test('is removed when its upload is abandoned, or its removal was interrupted', async () => {
    const [links, stop] = [scratch(), new AbortController()];
    const relay = await linkRelay({ links, limits: { idleSeconds: 1, uploadIdleSeconds: 1 } });
    const door = await serve((client) => forward(client, relay.port));
    const onProgress = () => door.stop() ?? stop.abort(new Error('gone'));
    const upload = linkTo(9_000_000, { rendezvous: `127.0.0.1:${door.port}` }, { onProgress, signal: stop.signal });
    await expect(upload).rejects.toThrow('gone');
    const remnant = join(links, 'data', 'a'.repeat(24));
    mkdirSync(remnant);
    writeFileSync(join(remnant, 'bundle-0'), 'x');
    await eventually(() => filesIn(links)).toEqual([]);
  });
});

describe('access', () => {
  test('uploading needs the token, reading only the link, and revoking the sender', async () => {
    const relay = await linkRelay({ token: 'open-sesame' });
    await expect(linkTo(10, relay)).rejects.toThrow('needs an access token');
    const { url, bytes } = await linkTo(10, relay, { token: 'open-sesame', uses: 1 });
    expect(url).not.toContain('sesame');
    const status = async (path, method, headers) => (await fetch(url.split('#')[0] + path, { method, headers })).status;
    const token = { authorization: 'Bearer open-sesame' };
    expect([
      await status('', 'PUT'),
      await status('/bundle/0', 'PUT'),
      await status('/bundle/0', 'PUT', token),
    ]).toEqual([401, 401, 403]);
    expect([await status('', 'DELETE', token), await status('/use', 'PUT'), await status('/bundle')]).toEqual([
      403, 403, 403,
    ]);
    await expect(revokeLink(url, machine('sam'))).rejects.toThrow('no link of yours');
    await expect(fetched(url.replace(/#.*/, `#${'0'.repeat(32)}`))).rejects.toThrow('not the right one');
    await expect(fetched(url.slice(0, -3))).rejects.toThrow('cut short');
    expect(await fetched(`Here it is:\r\n baton receive “${url.toUpperCase()}”.`)).toEqual(bytes);
  });

  test('a download that is started again spends no second use', async () => {
    const [sam, stop] = [machine('sam'), new AbortController()];
    const { url, bytes } = await linkTo(9_000_000, await linkRelay(), { uses: 1 });
    const onProgress = () => stop.abort(new Error('stopped'));
    await expect(fetched(url, { ...sam, onProgress, signal: stop.signal })).rejects.toThrow('stopped');
    await expect(fetched(url)).rejects.toThrow('as often as');
    expect((await fetched(url, sam)).equals(bytes)).toBe(true);
    await expect(fetched(url, sam)).rejects.toThrow('as often as');
  });

  test('a link lasts 7 days, and then leaves the list', async () => {
    const link = await linkTo(10, await linkRelay());
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 6.9 * 86_400_000 });
    onTestFinished(() => vi.useRealTimers());
    expect(await fetched(link.url)).toEqual(link.bytes);
    vi.setSystemTime(Date.now() + 0.2 * 86_400_000);
    await expect(fetched(link.url)).rejects.toThrow('expired');
    expect(await listLinks(link)).toEqual([]);
  });
});

test('the relay limits size, space, time and rate', async () => {
  const limits = { maxLinkMegabytes: 2, maxStorageMegabytes: 3, maxLinkDays: 1, maxLinksPerHour: 3 };
  const relay = await linkRelay({ limits });
  await expect(linkTo(2_000_000, relay)).rejects.toThrow('stores up to 2.0 MB');
  await expect(linkTo(10, relay, { expires: 90_000 })).rejects.toThrow('1 day at most');
  const first = await linkTo(1_900_000, relay);
  await expect(linkTo(1_900_000, relay)).rejects.toThrow('--max-storage-megabytes 3');
  await revokeLink(first.url, first);
  await linkTo(1_900_000, relay);
  await expect(linkTo(10, relay)).rejects.toThrow('--max-links-per-hour 3');
});
