import { randomBytes } from 'node:crypto';
import { chacha20poly1305 as theirCipher } from '@noble/ciphers/chacha.js';
import { scrypt as theirScrypt } from '@noble/hashes/scrypt.js';
import { expect, test } from 'vitest';
import { chacha20poly1305, scrypt } from '../../src/bundle/native-ciphers.ts';
import { threadCount } from '../../src/bundle/workers/pool.ts';

test.each([0, 16, 65_536])("Node's cipher agrees with age's own on %i bytes, and refuses damage", (length) => {
  const [key, nonce, plain] = [32, 12, length].map((count) => randomBytes(count));
  const cipher = chacha20poly1305(key, nonce);
  const sealed = Buffer.from(theirCipher(key, nonce).encrypt(plain));
  expect(sealed.equals(cipher.encrypt(plain))).toBe(true);
  expect(plain.equals(cipher.decrypt(sealed))).toBe(true);
  for (const cut of [0, 12, sealed.length - 1]) expect(() => cipher.decrypt(sealed.subarray(0, cut))).toThrow();
  sealed[0] ^= 1;
  expect(() => cipher.decrypt(sealed)).toThrow();
});

test.each([1, 10])("Node's scrypt agrees with age's own at work factor %i", (factor) => {
  const [salt, cost] = [randomBytes(44), { N: 2 ** factor, r: 8, p: 1, dkLen: 32 }];
  const first = ['pa\u0308ss wörd 🔑', salt, cost];
  // The latest key is remembered, and must serve only the same inputs.
  for (const inputs of [first, first, ['other', salt, cost], ['other', randomBytes(44), cost]])
    expect([...scrypt(...inputs)]).toEqual([...theirScrypt(...inputs)]);
});

test('threads are as many as the work, the cores and the memory allow, unless a count is given', () => {
  const laptop = { cores: 8, memory: 16e9 };
  expect(threadCount(1e6, laptop)).toBe(0);
  expect(threadCount(1e9, laptop)).toBe(7);
  expect(threadCount(1e9, { ...laptop, memory: 1e9 })).toBe(1);
  expect(threadCount(1e6, { ...laptop, forced: ' 12 ' })).toBe(12);
  expect(threadCount(1e9, { ...laptop, forced: '0' })).toBe(0);
  expect(threadCount(1e9, { ...laptop, forced: '' })).toBe(7);
  for (const forced of ['many', '-1', '1.5', '65'])
    expect(() => threadCount(1e9, { ...laptop, forced })).toThrow('BATON_THREADS');
});
