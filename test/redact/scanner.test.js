import { generateKeyPairSync } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { createScanner, MASK_PATTERN } from '../../src/redact/index.ts';
import { findMasks } from '../../src/redact/masks.ts';
import { FORMATS } from '../../src/redact/scan/vendors.ts';
import { HARMLESS_TEXTS, SECRET_TEXTS } from './secret-texts.js';
import { fill, redact, redactNested } from './support.js';

const DEPTHS = [0, 1, 2, 3];
const blanked = (text) => text.replace(new RegExp(MASK_PATTERN, 'g'), '■');
const scan = (text, syntax = 'text', options = {}) => createScanner(options)(Buffer.from(text), syntax);
const base64 = (text) => Buffer.from(text).toString('base64');

test.each(SECRET_TEXTS)('masks %j under any layers of JSON, and finds nothing after', (template) => {
  for (const depth of DEPTHS) {
    const text = fill(template, depth);
    const masked = redactNested(text.replace(/[«»]/g, ''), depth);
    expect(blanked(masked)).toBe(text.replace(/«[^»]*»/g, '■'));
    expect(scan(masked).findings).toEqual([]);
  }
});

test.each(HARMLESS_TEXTS)('keeps %j', (template) => {
  for (const depth of DEPTHS) expect(redactNested(fill(template, depth), depth)).toBe(fill(template, depth));
});

test('masks a password that a sentence without spaces follows', () => {
  const password = fill('Tq7{a:9}');
  expect(redact(`DB_PASSWORD=${password}，然后重启，再试`)).not.toContain(password);
});

test('knows 150 kinds by their format, each with a name that fits in a mask', () => {
  const kinds = new Set(FORMATS.map(([kind]) => kind));
  expect(kinds.size).toBeGreaterThanOrEqual(150);
  const masks = [...kinds].map((kind) => `[REDACTED:${kind}#1]`).join(' ');
  expect([...new Set(Array.from(findMasks(Buffer.from(masks)), ({ kind }) => kind))]).toEqual([...kinds]);
});

test('no marker is a secret by itself', () => {
  expect(scan(FORMATS.map(([, markers]) => markers).join(' \n')).findings).toEqual([]);
});

test('names the vendor where the context would only say token', () => {
  const { findings } = scan(fill('x TOKEN=ghp_{a:36}'));
  expect(findings).toMatchObject([{ kind: 'github-token', offset: 8 }]);
});

test('finds a token at every offset, across blocks and batches', () => {
  const token = fill('hf_{a:34}');
  for (const offset of [0, 1, 2, 3, 8189, 8190, 8191, 8192, 8193]) {
    expect(scan(' '.repeat(offset) + token).findings).toMatchObject([{ offset, value: token }]);
  }
  const lines = `${'{"text":"filler"}\n'.repeat(10_000)}{"text":"${token}"}\n`;
  expect(scan(lines, 'json').findings).toMatchObject([{ offset: lines.indexOf(token) }]);
  expect(redact(lines, 'json')).toBe(lines.replace(token, '[REDACTED:hugging-face-token#1]'));
});

test('decodes a line of any length', () => {
  const token = fill('{a:20}');
  const values = scan(`${'x%20'.repeat(262_140)}api_key%3D${token}%26x%3D1`).findings.map(({ value }) => value);
  expect(values).toContain(token);
});

test('takes real JSON members and argument lists as context', () => {
  const settings = (key, token, password) => ({
    env: { API_KEY: key },
    args: ['--token', token],
    command: ['sshpass', '-p', password, 'ssh'],
  });
  const text = fill(JSON.stringify(settings('{a:20}', '{a:20}', 'swordfish'), null, 2));
  expect(JSON.parse(blanked(redact(text, 'json')))).toEqual(settings('■', '■', '■'));
});

test('does not take the next member for the value of a prompt', () => {
  const record = fill('{"text":"Password: ","other":"{a:20}","credential":"key","callId":"{a:24}"}');
  expect(scan(record, 'json').findings).toEqual([]);
});

describe('real private keys', () => {
  const pems = [
    ['rsa', 'pkcs1', { modulusLength: 1024 }],
    ['ec', 'sec1', { namedCurve: 'prime256v1' }],
    ['ed25519', 'pkcs8', {}],
  ].map(([name, type, options]) => generateKeyPairSync(name, options).privateKey.export({ type, format: 'pem' }));

  test.each(pems.map((pem) => [pem.split('\n')[0], pem]))('%s goes plain, escaped and wrapped', (_, pem) => {
    const lines = pem.trim().split('\n');
    expect(blanked(redactNested(pem, 1))).toBe(`${lines[0]}\n■\n${lines.at(-1)}\n`);
    expect(redact(encodeURIComponent(pem))).not.toContain(encodeURIComponent(lines[1]));
    for (const wrapped of [
      pem,
      ` ${pem}`,
      `  ${pem}`,
      JSON.stringify({ type: 'account', private_key: pem }, null, 2),
    ]) {
      expect(blanked(redactNested(`data ${base64(wrapped)} end`, 1))).toBe('data ■ end');
    }
    expect(blanked(redactNested(base64(pem).replace(/.{76}(?!$)/g, '$&\n'), 1))).toBe('■');
  });
});

test('leaves base64 that holds no secret', () => {
  const certificate = fill('-----BEGIN CERTIFICATE-----\nMIID{b:60}\n-----END CERTIFICATE-----');
  expect(scan(`${base64(certificate)} ${base64('{"name":"alex"}')}`).findings).toEqual([]);
});

test('learns the password inside a Basic header', () => {
  const password = fill('{a:12}');
  expect(blanked(redact(`Basic ${base64(`alex:${password}`)} was ${password}`))).toBe('Basic ■ was ■');
});

describe('options', () => {
  test('patterns see the text without its escapes, and never the masks', () => {
    const patterns = [
      { kind: 'Staff ID', pattern: String.raw`(?i)\bstaff/(\S+)` },
      { kind: 'x', pattern: 'RED\\w+' },
    ];
    expect(redactNested('a\nSTAFF/é77', 2, { patterns: [{ ...patterns[0], pattern: '\\bSTAFF/(é\\d+)' }] })).toBe(
      'a\nSTAFF/[REDACTED:staff-id#1]',
    );
    expect(redactNested('a\nSTAFF/771', 1, { patterns })).toBe('a\nSTAFF/[REDACTED:staff-id#1]');
    expect(scan('STAFF/[REDACTED:staff-id#1]', 'text', { patterns }).findings).toEqual([]);
  });

  test.each([
    [{ kind: 'a', pattern: '(' }, /"a" is not a regular expression \(Unterminated group\)/],
    [{ kind: 'a', pattern: 'x*' }, /matches empty text/],
    [{ kind: 'a"b', pattern: 'x' }, /needs a name/],
  ])('refuses the pattern %j', (pattern, message) => {
    expect(() => createScanner({ patterns: [pattern] })).toThrow(message);
  });

  test('an allowed value is no finding', () => {
    expect(scan('DB_PASSWORD=hunter22 PASS=hunter33', 'text', { allow: ['hunter22'] }).findings).toMatchObject([
      { value: 'hunter33' },
    ]);
  });
});

test.each([
  (n) => `ghp_${'aB3'.repeat(10)}${n}Zq`,
  (n) => `password=commonword!${n}`,
  () => 'API_KEY=efe21f5c691d41969f536eba2cf86277'.repeat(2),
])('finishes thousands of values that are nearly alike', (line) => {
  const lines = Array.from({ length: 8000 }, (_, n) => line(100_000 + n));
  expect(blanked(redact(lines.join('\n')))).toMatch(/^(?:(?:\w+=)?■\n?){8000}$/);
});

// Quadratic work on any of these would take hours, and so runs into the time limit of the test.
test.each(['key=', 'password="', '\\', '-eyJ', 'sk-', '://a:', '%3D', 'PRIVATE KEY-----', 'cookie: a=', 'mysql ', '"'])(
  'finishes a long run of %j',
  (unit) => {
    const run = unit.repeat(200_000 / unit.length);
    expect(redact(JSON.stringify([run, fill('ghp_{a:36}')]), 'json')).toMatch(/"\[REDACTED:github-token#\d+\]"\]$/);
  },
);

// A line that could be read in several ways once made the search for `kind: Secret` exponential.
test.each([(n) => `   ${n}→  size: 1\n`, () => '+  size: 1\n', () => '  size: 1\r\n'])(
  'finishes lines with a margin below `data:`',
  (line) => {
    const text = `if data:\n${Array.from({ length: 30 }, (_, n) => line(1000 + n)).join('')}`.repeat(500);
    for (const depth of [0, 1]) expect(redactNested(text, depth)).toBe(text);
  },
);

test.each(['\n', '\r\n'])('finishes a command that is continued over many lines with %j', (lineBreak) => {
  const text = `mysql${` \\${lineBreak}`.repeat(60)} app`;
  for (const depth of DEPTHS) expect(redactNested(text, depth)).toBe(text);
});

describe('a message of the user that is one word', () => {
  const messages = (text) =>
    [text, [{ type: 'text', text }], [{ type: 'input_text', text: `${text}\n` }]].map((content) =>
      JSON.stringify({ role: 'user', content }),
    );

  test.each(['Tq7{a:29}', 'Otter@{d:4}'])('is masked if it is like %s', (template) => {
    for (const message of messages(fill(template))) expect(redact(message, 'json')).not.toContain(fill(template));
  });

  test.each(['DB_PASSWORD=', 'password:', 'token='])('gives only the value after %s', (name) => {
    const value = fill('Tq7{a:29}');
    for (const message of messages(name + value)) expect(scan(message, 'json').findings).toMatchObject([{ value }]);
  });

  test.each(['{h:40}', '{uuid}', 'continue', 'useOAuth2CallbackHandler', 'src/Page2/Index.tsx', 'toolu_01{a:22}'])(
    'stays if it is like %s',
    (template) => {
      for (const message of messages(fill(template))) expect(redact(message, 'json')).toBe(message);
    },
  );
});
