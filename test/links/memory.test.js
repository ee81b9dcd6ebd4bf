import { readdirSync, readlinkSync } from 'node:fs';
import { expect, test } from 'vitest';
import { release } from '../../src/base/release.ts';
import { seal, unseal } from '../../src/carriers/link/cipher.ts';
import { eventually } from '../relay/support.js';
import { fetched, linkRelay, linkTo } from './support.js';

test('release empties a buffer, and spares one that shares its memory', () => {
  const whole = Buffer.alloc(100_000, 1);
  release(whole.subarray(1));
  expect(whole[0]).toBe(1);
  release(whole);
  expect(whole).toHaveLength(0);
});

test('a segment opens however it is cut, even within its tag', () => {
  const [key, nonce] = [Buffer.alloc(32, 1), Buffer.alloc(12, 2)];
  const sealed = Buffer.concat(seal(key, nonce, Buffer.from('plain')));
  const bytes = Array.from(sealed, (byte) => Uint8Array.of(byte));
  expect(Buffer.concat(unseal(key, nonce, bytes)).toString()).toBe('plain');
  expect(() => unseal(key, nonce, [sealed.subarray(0, 10)])).toThrow();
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
