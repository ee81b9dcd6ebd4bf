import { closeSync, fstatSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { openTemporary, writeAllDurably } from '../../src/base/disk.ts';
import { MIB } from '../../src/base/limits.ts';
import { readAt } from '../../src/jsonl/lines.ts';

function temporary() {
  const descriptor = openTemporary();
  onTestFinished(() => closeSync(descriptor));
  return descriptor;
}

async function* chunks(count, failure) {
  for (let index = 0; index < count; index++) yield Buffer.alloc(10 * MIB, index);
  if (failure) throw failure;
}

test('a file that is flushed as it grows is whole and in order', async () => {
  const descriptor = temporary();
  expect(await writeAllDurably(descriptor, chunks(9))).toBe(90 * MIB);
  expect(fstatSync(descriptor).size).toBe(90 * MIB);
  expect([0, 4, 8].map((index) => readAt(descriptor, index * 10 * MIB, 1)[0])).toEqual([0, 4, 8]);
});

test('a failure of the source is the one that the caller sees', async () => {
  const failure = new Error('masking failed');
  await expect(writeAllDurably(temporary(), chunks(4, failure))).rejects.toBe(failure);
});
