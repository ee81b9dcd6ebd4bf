import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { createMasker, Secrets } from '../../src/redact/index.ts';
import { custom, fill, redact, redactNested } from './support.js';

const MASK = '[REDACTED:custom#1]';
const maskerOf = (options) => createMasker(new Secrets(options).table());
const redactRecord = (record, options) => JSON.parse(redact(JSON.stringify(record), 'json', options));

test('returns the same buffer when nothing changes, and counts what does', () => {
  const mask = maskerOf(custom('pelican', 'heron'));
  const bytes = Buffer.from('no birds');
  expect(mask(bytes, 'text').bytes).toBe(bytes);
  expect(mask(Buffer.from('heron heron'), 'text').masked).toEqual([{ n: 2, kind: 'custom', count: 2 }]);
});

describe.each([fill('é/{a:12}+"\\ &<😀'), 'a/é+"\\ &<😀', fill('{a:9}/{a:20}+{a:9}==')])('the value %j', (value) => {
  const json = JSON.stringify(value).slice(1, -1);
  const asUnit = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;

  test.each([
    ['as it is', value],
    ['in a URL', encodeURIComponent(value)],
    ['in a form', new URLSearchParams({ v: value }).toString().slice(2)],
    ['with escaped slashes', json.replaceAll('/', '\\/')],
    ['in ASCII', json.replace(/[^ -~]/g, asUnit)],
    ['escaped for HTML', json.replace(/[&<>]/g, asUnit)],
    ['in XML', value.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('"', '&quot;')],
  ])('is found %s', (_, spelling) => {
    for (const depth of [0, 1, 2, 4]) expect(redactNested(`(${spelling})`, depth, custom(value))).toBe(`(${MASK})`);
  });
});

test('finds a value in base64', () => {
  const value = fill('{a:21}');
  expect(redact(`x: ${btoa(value)}`, 'text', custom(value))).toBe(`x: ${MASK}`);
});

test('finds either end of a token that was cut', () => {
  const token = fill('{a:60}');
  const text = `API_TOKEN=${token} title ${token.slice(0, 25)}… tail …${token.slice(30)}`;
  expect(redact(text).replaceAll('[REDACTED:token#1]', '■')).toBe('API_TOKEN=■ title ■… tail …■');
});

test('finds the start of a short token where a title ends inside it', () => {
  const [token, key] = [fill('q7{a:20}'), fill('sk-ant-api03-q7{a:93}')];
  const record = {
    text: `API_TOKEN=${token} ${key}`,
    titles: [`Try ${token.slice(0, 21)}`, `Try ${token.slice(0, 8)}…`, `Try ${key.slice(0, 22)}... now`],
    others: ['Keys start with sk-ant-api03-...', `${token.slice(0, 8)}-is-another`],
  };
  const { titles, others } = redactRecord(record);
  expect(titles.map((title) => title.replace(/\[REDACTED:.*\]/, '■'))).toEqual(['Try ■', 'Try ■…', 'Try ■... now']);
  expect(others).toEqual(record.others);
});

test('finds each of 10,000 values that share their start and end', () => {
  const values = Array.from({ length: 10_000 }, (_, i) => `shared-start-of-all-${i}-shared-end-of-every-value`);
  const { bytes, masked } = maskerOf(custom(...values))(Buffer.from(values.join(' ')), 'text');
  expect(bytes.toString()).toBe(values.map((_, i) => `[REDACTED:custom#${i + 1}]`).join(' '));
  expect(masked).toHaveLength(values.length);
});

test('leaves nothing of values that overlap', () => {
  expect(redact('abcdefgh', 'text', custom('abcde', 'cdefgh', 'd'))).toBe(MASK);
});

test('masks an ordinary word only as a whole value in its context', () => {
  expect(redact('DB_PASSWORD=postgres psql -U postgres', 'text')).toBe(
    'DB_PASSWORD=[REDACTED:password#1] psql -U postgres',
  );
  expect(redact('A_PASSWORD=root\nA_PASSWORD=root_password_file()', 'text')).toMatch(/\nA_PASSWORD=root_password_file/);
});

describe('what the agent reads back stays', () => {
  test('keys, types, roles and ids', () => {
    const record = (word) => ({
      type: 'user',
      userType: 'external_user',
      uuid: '00000000-1234-4000-a000-000000000000',
      timestamp: '2027-01-02T00:00:00.1234Z',
      message: {
        role: 'user',
        content: [{ tool_use_id: 'toolu_user1234', name: 'ask_user', input: { type: word }, text: `a ${word}` }],
      },
    });
    expect(redactRecord(record('user'), custom('user', '1234'))).toEqual(record(MASK));
  });

  test('a session id that is also used as a secret', () => {
    const sessionId = fill('{uuid}');
    expect(redactRecord({ sessionId, text: `API_TOKEN=${sessionId}` })).toEqual({
      sessionId,
      text: 'API_TOKEN=[REDACTED:token#1]',
    });
  });

  test('signatures, encrypted content and images', () => {
    const key = fill('AKIA{U:16}');
    const blob = fill(`{b:40}/${key}/{b:200}`);
    const sealed = {
      signature: blob,
      encrypted_content: blob,
      source: { data: blob },
      url: `data:image/png;base64,${blob}`,
    };
    expect(redactRecord({ ...sealed, text: key })).toEqual({ ...sealed, text: '[REDACTED:aws-access-key#1]' });
  });

  test('but not a secret under a key that is merely named so', () => {
    const [token, uuid, long] = fill('ghp_{a:36} {uuid} {a:64}').split(' ');
    const input = { id: uuid, data: long, signature: token, [token]: 1 };
    const masked = redact(JSON.stringify({ id: token, input, text: `A_TOKEN=${uuid} B_TOKEN=${long}` }), 'json');
    for (const secret of [token, uuid, long]) expect(masked).not.toContain(secret);
  });

  test('roots, in their usual spellings', () => {
    const options = { ...custom('alex'), protect: ['/home/alex/app', 'C:\\Users\\alex'] };
    const roots = String.raw`/home/alex/app -home-alex-app C:\Users\alex c:/users/alex /c/Users/alex`;
    expect(redactNested(`${roots}/alex.txt`, 2, options)).toBe(`${roots}/${MASK}.txt`);
  });

  test('earlier masks, above which new ones are numbered', () => {
    expect(redact('[REDACTED:token#41] token', 'text', custom('token', '] t'))).toBe(
      '[REDACTED:token#41] [REDACTED:custom#42]',
    );
  });
});

describe('JSON stays valid', () => {
  test('a number is masked only as a credential, and becomes a string', () => {
    const record = (password) => ({ password, input_tokens: 424_242, arguments: JSON.stringify({ password }) });
    expect(redactRecord(record(424_242))).toEqual(record('[REDACTED:password#1]'));
  });

  test("a named number stays a number in the agent's own fields", () => {
    const record = (own, given) => JSON.stringify({ seq: 481_516, usage: { tokens: own }, input: { code: given } });
    const [text, mask] = [record(481_516, 481_516), '[REDACTED:custom#1]'];
    expect(redact(text, 'json', { ...custom('481516'), isSession: true })).toBe(record(0, mask));
    expect(redact(text, 'json', custom('481516'))).toBe(record(mask, mask));
  });

  test('a value does not match the tail of an escape', () => {
    const text = String.raw`["\name","\u00e9"]`;
    expect(redact(text, 'json', custom('name', '00e9', 'u00'))).toBe(text);
  });

  const unit = fc.constantFrom(...'"\\/nu0é😀 \n,:{}[]a1', 'true', 'password=', 'token: ', '%22', '\u0001');
  const text = fc.string({ unit, maxLength: 14 });

  test('whatever the texts and the values', () => {
    const shape = (value) => (Array.isArray(value) ? value.map(shape) : typeof value === 'string' ? '' : value);
    const lists = fc.array(
      fc.oneof(
        text,
        text.map((inner) => JSON.stringify({ inner })),
        fc.nat(),
        fc.boolean(),
      ),
    );
    fc.assert(
      fc.property(lists, fc.array(fc.string({ unit, maxLength: 3 }), { maxLength: 3 }), (list, values) => {
        const masked = redact(JSON.stringify(list), 'json', custom(...values));
        expect(masked).not.toContain('\ufffd');
        expect(shape(JSON.parse(masked))).toEqual(shape(list));
      }),
      { seed: 4, numRuns: 2000 },
    );
  });

  test('and a value goes from between any two texts', () => {
    fc.assert(
      fc.property(text, text, text, fc.nat(3), (before, middle, after, depth) => {
        const value = `Zq7Xw${middle}Kv9`;
        expect(redactNested(`${before} ${value}${after}`, depth, custom(value))).not.toMatch(/Zq7Xw|Kv9/);
      }),
      { seed: 4, numRuns: 1000 },
    );
  });
});
