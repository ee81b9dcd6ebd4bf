import { expect, test } from 'vitest';
import { entriesOf } from '../../src/view/entries.ts';
import { diffOf, preformatted } from '../../src/view/html.ts';
import { rendered } from '../../src/view/markdown.ts';

const textOf = (html) => html.replace(/<[^>]*>/g, '');

test.each([
  '[here](https://example.com/unseen)',
  '[here](https://example.com "unseen")',
  '![unseen](a.png)',
  '[note]: unseen',
  '<!-- unseen -->',
  '```js unseen\n```',
  '| a |\n| - |\n| b | unseen |',
  `${'> '.repeat(200)}unseen`,
  '\x1b]0;unseen\x07',
])('Markdown hides nothing of %j', (source) => {
  expect(textOf(rendered(source))).toContain('unseen');
});

test('invisible characters are named, and colours dropped', () => {
  expect(textOf(rendered('a\u202eb\u{e0041} \x1b[31mred\x1b[0m'))).toBe('a‹U+202E›b‹U+E0041› red\n');
});

test.each(['M(x)', 'M: x', '`M`', '```\nM\n```', '**M**', '[a](https://u:M@example.com)', '<https://example.com/M>'])(
  'a mask is highlighted in %j',
  (source) => {
    const html = rendered(source.replace('M', '[REDACTED:password#1]'));
    expect(html.split('<mark>[REDACTED:password#1]</mark>')).toHaveLength(2);
    expect(html).not.toContain('href');
  },
);

test('a long text is cut into pieces without loss', () => {
  for (const text of ['a line\n'.repeat(10_000).trim(), '😀'.repeat(40_000), `${'x'.repeat(31_990)} [REDACTED:a#1]`]) {
    const pieces = preformatted(text).split('<pre class="text">\n').slice(1);
    expect(pieces.length).toBeGreaterThan(1);
    expect(pieces.every((piece) => piece.isWellFormed())).toBe(true);
    expect(textOf(pieces.join(''))).toBe(text);
  }
});

test('a diff tells file headings from changed lines', () => {
  expect(diffOf('--- a/q.sql\n+++ b/q.sql\n@@ -1 +1,2 @@\n--- a comment\n+one\n+two\n')).toMatchObject({
    added: 2,
    removed: 1,
  });
});

test('parallel calls get their own results and images, and nothing is dropped', () => {
  const [a, b, c] = ['a', 'b', 'c'].map((id) => ({ kind: 'call', id }));
  const [forA, forB, stray] = ['a', 'b', 'z'].map((id) => ({ kind: 'result', id }));
  const picture = { kind: 'image', role: 'tool' };
  const prompt = { kind: 'message', role: 'user', text: 'Stop' };
  expect([...entriesOf([a, b, forB, picture, forA, stray, c, prompt])]).toEqual([
    { kind: 'tool', call: a, result: forA, images: [] },
    { kind: 'tool', call: b, result: forB, images: [picture] },
    { kind: 'tool', result: stray, images: [] },
    { kind: 'tool', call: c, images: [] },
    prompt,
  ]);
});
