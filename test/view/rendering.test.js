import { expect, test } from 'vitest';
import { changesOf, countLines, linesOfDiff } from '../../src/view/diffs.ts';
import { entriesOf } from '../../src/view/entries.ts';
import { preformatted, visible } from '../../src/view/html.ts';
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

test('zero-width characters and selectors are named, but not where they draw an emoji or spell a word', () => {
  expect(visible('a\u200bb\u200d\u2060\ufeff\u00adc\ufe0f\u{e0100}\u3164')).toBe(
    'a‹U+200B›b‹U+200D›‹U+2060›‹U+FEFF›‹U+00AD›c‹U+FE0F›‹U+E0100›‹U+3164›',
  );
  const ordinary = '⚠\ufe0f 👩\u200d💻 1\ufe0f\u20e3 می\u200cخواهم';
  expect(visible(`${ordinary}😀\ufe01\ufe02`)).toBe(`${ordinary}😀‹U+FE01›‹U+FE02›`);
});

test('a formatted reply keeps names, globs, backslashes and numbers', () => {
  for (const text of [
    '__init__.py and _private_',
    'src/*.ts and lib/**/*.ts',
    '*.ts or *.js, a*b*c',
    'C:\\_a\\\\b\\.c',
  ])
    expect(textOf(rendered(text))).toBe(`${text}\n`);
  expect(rendered('2. yes\n5. no\n9. maybe').match(/value="\d"/g)).toEqual(['value="2"', 'value="5"', 'value="9"']);
});

test.each([
  [
    'the diffs that Codex logs',
    '--- /p/a.ts\n+++ /p/a.ts\n@@ -1,2 +1,2 @@\n same\n-old\n+new\n--- /p/b.ts\n+++ /p/b.ts\n+one\n+two\n--- /p/c.sql\n+++ /p/c.sql\n--- gone',
  ],
  ['the patch itself', undefined],
])('a patch of several files is counted for each, from %s', (_, diff) => {
  const input =
    '*** Begin Patch\n*** Update File: a.ts\n@@\n same\n-old\n+new\n*** Add File: b.ts\n+one\n+two\n*** Update File: c.sql\n--- gone\n*** End Patch';
  const changes = changesOf({ call: { name: 'apply_patch', input }, result: { diff } }, { project: '/p' });
  expect(changes.map(({ path, lines }) => ({ path, ...countLines(lines) }))).toEqual([
    { path: 'a.ts', added: 1, removed: 1 },
    { path: 'b.ts', added: 2, removed: 0 },
    { path: 'c.sql', added: 0, removed: 1 },
  ]);
});

test('a long text is cut into pieces without loss', () => {
  for (const text of ['a line\n'.repeat(10_000).trim(), '😀'.repeat(40_000), `${'x'.repeat(31_990)} [REDACTED:a#1]`]) {
    const pieces = preformatted(text).split('<pre class="text">\n').slice(1);
    expect(pieces.length).toBeGreaterThan(1);
    expect(pieces.every((piece) => piece.isWellFormed())).toBe(true);
    expect(textOf(pieces.join(''))).toBe(text);
  }
});

test('a diff tells file headings from changed lines', () => {
  expect(
    countLines(linesOfDiff('--- a/q.sql\n+++ b/q.sql\n@@ -1 +1,2 @@\n--- a comment\n+++ one\n+two\n')),
  ).toMatchObject({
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
