import { readdirSync, readlinkSync } from 'node:fs';
import { expect, test } from 'vitest';
import { release } from '../../src/base/release.ts';
import { eventually } from '../relay/support.js';
import { fetched, linkRelay, linkTo } from './support.js';

test('release empties a buffer, and spares one that shares its memory', () => {
  const whole = Buffer.alloc(100_000, 1);
  release(whole.subarray(1));
  expect(whole[0]).toBe(1);
  release(whole);
  expect(whole).toHaveLength(0);
});

test.runIf(process.platform === 'linux')('a download that is given up leaves no file open on the relay', async () => {
  const [relay, stop] = [await linkRelay(), new AbortController()];
  const { url } = await linkTo(30_000_000, relay);
  const onProgress = () => stop.abort(new Error('stopped'));
  await expect(fetched(url, { onProgress, signal: stop.signal })).rejects.toThrow('stopped');
  const openFiles = () =>
    readdirSync('/proc/self/fd').flatMap((descriptor) => {
      try {
        return readlinkSync(`/proc/self/fd/${descriptor}`);
      } catch {
        return [];
      }
    });
  await eventually(() => openFiles().filter((path) => path.startsWith(relay.links))).toEqual([]);
});
