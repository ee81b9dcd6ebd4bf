import { describe, expect, test } from 'vitest';
import { BatonError } from '../../src/base/errors.ts';
import { mover } from './support.js';

const r = String.raw;
const P = '/home/alex/app';
const D = r`D:\web`;
const toWindows = mover([
  [P, D],
  ['/home/alex', r`C:\Users\sam`],
]);

describe('fields', () => {
  const [path, whole, free] = [`${P}/my docs, old/a`, r`${D}\my docs, old\a`, r`${D}\my docs, old/a`];

  test.each([
    'cwd',
    'path',
    'file_path',
    'filePath',
    'workdir',
    'directory',
    'realParentDir',
    'outputFile',
    'filename',
  ])('%s is converted whole, at any depth', (key) => {
    const record = (value) => ({ a: { [key]: value }, arguments: JSON.stringify({ [key]: value }) });
    expect(toWindows.record(record(path))).toEqual(record(whole));
  });

  test('so are object keys and the items of a list of paths', () => {
    const record = (value) => ({ changes: { [value]: 1 }, writable_roots: ['/x', value, value] });
    expect(toWindows.record(record(path))).toEqual(record(whole));
    expect(toWindows.bytes(Buffer.from(JSON.stringify(record(path), null, 2)), 'json').toString()).toBe(
      JSON.stringify(record(whole), null, 2),
    );
  });

  test('text that only starts with a root is free text', () => {
    const record = (value) => ({ path: 'x', text: value, command: ['sh', value], title: value });
    expect(toWindows.record(record(path))).toEqual(record(free));
  });

  test.each([' 2', ' old and unused', ',v', '(1)'])('a field that goes on with %j names another folder', (rest) => {
    expect(toWindows.record({ cwd: P + rest }).cwd).toBe(r`C:\Users\sam\app${rest}`);
  });

  test('quotes and brackets in a field belong to the name', () => {
    expect(toWindows.record({ path: `${P}/a "b") 'c'/d` }).path).toBe(r`${D}\a "b") 'c'\d`);
  });

  test('image data stays, even where it spells a root', () => {
    const data = `${P}/${'iVBORw0K'.repeat(9)}+${P}/AAAA${P}+A==`;
    const record = { source: { data }, url: `data:image/png;base64,${data}` };
    expect(toWindows.record(record)).toEqual(record);
  });
});

describe('tokens', () => {
  test('show the spelling but not the names', () => {
    const { neutralise } = mover([[r`C:\Users\alex`, P]]);
    expect(neutralise(Buffer.from(r`C:\Users\alex\a file:///c%3A/Users/ALEX/b`), 'text').toString()).toBe(
      r`{{baton#0}}\a {{baton#0:file:///c%3A/*/^}}/b`,
    );
  });

  test('the same Buffer comes back when there is nothing to do', () => {
    const bytes = Buffer.from('{"a":"/usr/bin"}\n'.repeat(10_000));
    expect(toWindows.bytes(bytes, 'json')).toBe(bytes);
  });

  test('of two equal roots the first wins', () => {
    expect(
      mover([
        [P, '/first'],
        [`${P}/`, '/second'],
      ]).text(P),
    ).toBe('/first');
  });

  test('names that differ only in case keep their own targets', () => {
    const move = mover([
      ['C--Users-alex-app', '-A-b-c'],
      ['c--users-alex-app', '-a-b-c'],
    ]);
    expect(move.text('x/c--users-alex-app x/C--Users-alex-app')).toBe('x/-a-b-c x/-A-b-c');
  });

  test('each of thousands of roots reaches its own target', () => {
    const pairs = Array.from({ length: 5000 }, (_, i) => [`/srv/p${i}`, `/opt/q${i}`]);
    expect(mover(pairs).text(pairs.map(([from]) => from).join(' '))).toBe(pairs.map(([, to]) => to).join(' '));
  });

  test.each([
    ['an unknown root', '{{baton#7}}'],
    ['an unknown alias', '{{baton#0.1}}'],
    ['a hidden quote', '{{baton#0:~22~2c~22admin~22:~22}}'],
    ['a hidden backslash', '{{baton#0:*~5c}}'],
    ['a hidden line feed', '{{baton#0:~0a}}'],
    ['a backslash before it', r`\{{baton#0}}`],
  ])('one with %s is refused', (_, token) => {
    for (const target of [P, D]) {
      expect(() => mover([[P, target]]).localise(Buffer.from(`{"a":"${token}"}`), 'json')).toThrow(BatonError);
    }
  });

  test('one whose separator is half an escape stays inside its string', () => {
    const forged = Buffer.from('{"a":"{{baton#0:C:~5cn}}"}');
    expect(JSON.parse(mover([['C:\\app', 'D:\\']]).localise(forged, 'json'))).toEqual({ a: 'D:\\' });
  });

  test('a root or target full of JSON stays inside its string', () => {
    const hostile = '/a","b":"\\';
    for (const pair of [
      [hostile, hostile],
      [P, hostile],
    ]) {
      expect(JSON.parse(mover([pair]).localise(Buffer.from('{"a":"{{baton#0}}"}'), 'json'))).toEqual({ a: hostile });
    }
  });

  test('a tail of a million backslashes is read once', () => {
    const tail = '\\'.repeat(1e6);
    expect(mover([[D, P]]).text(D + tail)).toBe(P + '/'.repeat(1e6));
  });

  test('growth is bounded', () => {
    const long = `/${'a'.repeat(4000)}`;
    const many = Buffer.from('{{baton#0}} '.repeat(10_000));
    expect(() => mover([[long, long]]).localise(many, 'text')).toThrow(/grow/);
    const deep = Buffer.from(`${'\\'.repeat(2 ** 14 - 1)}"{{baton#0}}${'/a'.repeat(10_000)}`);
    expect(() => toWindows.localise(deep, 'text')).toThrow(/grow/);
  });
});

describe('maps', () => {
  const pairs = [
    [P, '/srv/web'],
    ['/home/alex', '/home/sam'],
  ];
  const text = `${P}/a ${P}/lib/b /home/alex/c /opt/tools/d {{baton#0}}`;

  test.each([
    ['at a root', [[`${P}/`, '/x']], '/x/a /x/lib/b /home/sam/c /opt/tools/d'],
    ['above the roots', [['/home', '/x']], '/x/alex/app/a /x/alex/app/lib/b /x/alex/c /opt/tools/d'],
    ['below a root', [[`${P}/lib`, 'E:\\lib']], r`/srv/web/a E:\lib\b /home/sam/c /opt/tools/d`],
    ['outside the roots', [['/opt/tools', '/x']], '/srv/web/a /srv/web/lib/b /home/sam/c /x/d'],
    [
      'on a target, which it does not match',
      [['/srv/web', '/x']],
      '/srv/web/a /srv/web/lib/b /home/sam/c /opt/tools/d',
    ],
    [
      'longest first',
      [
        ['/home', '/x'],
        [P, '/y'],
      ],
      '/y/a /y/lib/b /x/alex/c /opt/tools/d',
    ],
  ])('%s', (_, maps, want) => {
    expect(mover(pairs, maps).message(text)).toBe(`${want} {{baton#0}}`);
  });
});
