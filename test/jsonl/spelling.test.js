import { expect, test } from 'vitest';
import { Tally } from '../../src/base/collections.ts';
import { sieveFor, sift } from '../../src/session/filtering.ts';

const through = (name, keep, text) =>
  Buffer.concat([...sift([Buffer.from(text)], sieveFor(name, keep, new Tally()))]).toString();

const CASES = [
  ['{"a":\r{"$set":1}\r}', '{"a": {"$set":1} }'],
  ['{"a":"x\u2028y\u2029z\u0085"}', '{"a":"x\\u2028y\\u2029z\\u0085"}'],
  ['{"a":1,"b":2,"a":3}', '{"b":2,"a":3}'],
  ['{"type":1,"t\\u0079pe":2}', '{"t\\u0079pe":2}'],
  ['{"a":[{"b":{"c":1,"c":2},"b":{"d":1,"d":2,"d":3}}]}', '{"a":[{"b":{"d":3}}]}'],
  ['{"a": 1.0, "axbxc":"… Å", "aybyc":{"a":1e3}}', '{"a": 1.0, "axbxc":"… Å", "aybyc":{"a":1e3}}'],
];

test.each([
  ['a.jsonl', Boolean],
  ['a.json', Boolean],
  ['a.jsonl', true],
  ['a.json', true],
])('%s lands as all parsers read it alike (filter: %s)', (name, keep) => {
  for (const [sent, landed] of CASES) expect(through(name, keep, `${sent}\r\n`)).toBe(`${landed}\n`);
});

test('an edit brings no raw separator back', () => {
  const quote = (record) => record.set('a', `> ${record.text('a')}`) ?? true;
  expect(through('a.jsonl', quote, '{"a":"\\u2028"}\n')).toBe('{"a":"> \\u2028"}\n');
});

test('a document that is taken whole keeps its layout, and text stays as it is', () => {
  expect(through('a.json', true, '[\n  {"a": 1,\n   "a": 2}\n]')).toBe('[\n  {"a": 2}\n]');
  expect(through('a.txt', true, '{"a":1,"a":2}\r\u2028')).toBe('{"a":1,"a":2}\r\u2028');
});
