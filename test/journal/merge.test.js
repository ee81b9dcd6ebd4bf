import fc from 'fast-check';
import { expect, test } from 'vitest';
import { withoutEdit } from '../../src/journal/merge.ts';

test("edits to different lines: ours go, and the others' stay", () => {
  const block = fc.record({ by: fc.constantFrom('ours', 'theirs'), old: fc.nat(2), added: fc.nat(2) });
  const lines = (count, label) => Array.from({ length: count }, (_, index) => `${label}.${index}\n`).join('');
  const version = (blocks, editors) =>
    blocks
      .map(
        ({ by, old, added }, at) => `key ${at}\n${editors.includes(by) ? lines(added, by + at) : lines(old, at)}},\n`,
      )
      .join('');
  fc.assert(
    fc.property(fc.array(block), (blocks) => {
      const [original, edited, current] = [[], ['ours'], ['ours', 'theirs']].map((by) => version(blocks, by));
      expect(withoutEdit(original, edited, current)).toBe(version(blocks, ['theirs']));
    }),
    { seed: 1 },
  );
});

test.each([
  ['the same line', 'a\nb\n', 'a\nB\n', 'a\nC\n', undefined],
  ['a line among ours', 'a\nz\n', 'a\nb\nc\nz\n', 'a\nb\nnew\nc\nz\n', undefined],
  ['a key added to our table', 'a = 1\n', 'a = 1\n[t]\nb = 1\n', 'a = 1\n[t]\nb = 1\nc = 1\n', undefined],
  ['a table added after ours', 'a = 1\n', 'a = 1\n[t]\n', 'a = 1\n[t]\n\n[u]\n', 'a = 1\n\n[u]\n'],
  ['neighbouring lines', 'a\r\nb', 'a\r\nB', 'A\r\nb', undefined],
  ['a file only saved again', 'a\r\nb', 'a\r\nB', 'a\r\nB', 'a\r\nb'],
])('%s', (_, original, edited, current, expected) => {
  expect(withoutEdit(original, edited, current)).toBe(expected);
});
