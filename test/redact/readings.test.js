import { expect, test } from 'vitest';
import { printable } from '../../src/base/text.ts';
import { createMasker, createScanner, MASK_PATTERN, Secrets } from '../../src/redact/index.ts';
import { fill, redact, redactNested } from './support.js';

const blanked = (text) => text.replace(new RegExp(MASK_PATTERN, 'g'), '■');
const key = fill('ghp_{a:36}');
const own = fill('Q7{a:22}');
const known = [{ value: own, kind: 'token' }];

function redactBytes(bytes, syntax = 'text') {
  const secrets = new Secrets({ known });
  secrets.add(createScanner()(bytes, syntax));
  return createMasker(secrets.table())(bytes, syntax).bytes;
}

test.each([
  '\x1b[01;31m\x1b[K',
  '\x1b[38:5:9m',
  '\x1b(B',
  '\x1b]8;;\x07',
  '\x9b0m',
  '\0',
  '\x07',
  '\x7f',
  '\u200b',
  '\u202c',
])('masks a key and a known value with %j at any place in them', (hidden) => {
  for (const value of [key, own]) {
    for (let at = 1; at < value.length; at++) {
      const text = `one ${value.slice(0, at)}${hidden}${value.slice(at)} two`;
      for (const depth of [0, 1, 2]) expect(blanked(redactNested(text, depth, { known }))).toBe('one ■ two');
    }
  }
});

test.each(['\b', '\f', '\r', '\x1b', '\x1bM', '\x1b7'])(
  'leaves no key for a view to put together from %j',
  (hidden) => {
    for (const value of [key, own]) {
      const text = `one ${value.slice(0, 9)}${hidden}${value.slice(9)} two`;
      for (const depth of [0, 1]) expect(blanked(printable(redactNested(text, depth, { known })))).toBe('one ■ two');
    }
  },
);

test('keeps the colours and the words around a key, and the variables after it', () => {
  for (const text of [`\x1b[1m${key}\x1b[0mDone`, `A=1\0TOKEN=${own}\0HOME=/srv\0`]) {
    expect(blanked(redactNested(text, 1))).toBe(text.replace(key, '■').replace(own, '■'));
  }
});

const script = `# 上海 😀\r\n$env:GITHUB_TOKEN="${key}"\r\nDB_PASSWORD=пароль42я\r\necho ${own}\r\n`;
const maskedScript = '# 上海 😀\r\n$env:GITHUB_TOKEN="■"\r\nDB_PASSWORD=■\r\necho ■\r\n';

test.each([
  ['little', '\ufeff'],
  ['little', ''],
  ['big', '\ufeff'],
  ['big', ''],
])('masks a UTF-16 file in %s-endian order with the mark %j, which stays UTF-16', (order, mark) => {
  const inOrder = (bytes) => (order === 'big' ? bytes.swap16() : bytes);
  const masked = redactBytes(inOrder(Buffer.from(mark + script, 'utf16le')));
  expect(createScanner()(masked, 'text')).toMatchObject({ findings: [], highestMask: 3 });
  expect(blanked(inOrder(masked).toString('utf16le'))).toBe(mark + maskedScript);
});

test('masks a JSON file in UTF-16, and UTF-16 that was appended to a log', () => {
  const json = redactBytes(Buffer.from(`\ufeff${JSON.stringify({ note: key })}`, 'utf16le'), 'json');
  expect(blanked(json.toString('utf16le'))).toBe('\ufeff{"note":"■"}');
  const log = 'plain text\n'.repeat(51);
  const masked = redactBytes(Buffer.concat([Buffer.from(log), Buffer.from(`a ${key} b`, 'utf16le')]));
  expect(blanked(masked.subarray(log.length).toString('utf16le'))).toBe('a ■ b');
});

test('masks UTF-16 that a tool printed as if it were UTF-8', () => {
  const printed = Buffer.from(`\ufeffPASSWORD=swordfish\r\n${key}\r\n${own}\r\n`, 'utf16le').toString();
  for (const depth of [1, 2]) {
    expect(blanked(printable(redactNested(printed, depth, { known })))).toBe('\ufffd\ufffdPASSWORD=■\n■\n■\n');
  }
});

test.each(['\n', '\r\n', '\n    ', ' │\n│ ', '\n    12\t', '\n+', '\\\n'])(
  'masks a known value that %j wraps',
  (gap) => {
    const long = fill('{a:86}');
    const options = { known: [...known, { value: long, kind: 'token' }] };
    const cuts = [own, long].flatMap((value) =>
      [...value].slice(1).map((_, at) => [value.slice(0, at + 1), value.slice(at + 1)]),
    );
    for (const chunks of [...cuts, [long.slice(0, 54), long.slice(54, 70), long.slice(70)], long.match(/.{1,32}/g)]) {
      const masked = redactNested(`see ${chunks.join(gap)} here`, 1, options);
      expect(blanked(masked)).toBe(`see ${chunks.map(() => '■').join(gap)} here`);
    }
  },
);

test.each(['\x1b[', '\x1b]', 'a\0', '\\u00', `${own.slice(0, 12)}\n`])('finishes a long run of %j', (unit) => {
  const text = JSON.stringify([unit.repeat(100_000 / unit.length), key]);
  expect(redact(text, 'json', { known })).toMatch(/"\[REDACTED:github-token#\d+\]"\]$/);
});
