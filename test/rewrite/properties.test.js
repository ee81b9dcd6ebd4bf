import fc from 'fast-check';
import { expect, test } from 'vitest';
import { BatonError } from '../../src/base/errors.ts';
import { joinPath, toFileUrl } from '../../src/rewrite/index.ts';
import { mover, nest } from './support.js';

const check = (...parts) =>
  fc.assert(fc.property(...parts), { seed: 4, numRuns: Number(process.env.BATON_TEST_RUNS ?? 400) });
const oneOf = fc.constantFrom;

const anyName = oneOf(
  'app',
  'new',
  'u0041',
  'Café',
  'my app',
  'R&D',
  "it's",
  '日本',
  '(v2)',
  '100%25',
  '$&',
  '.x',
  'q"t',
  '😀',
  '{{baton#0}}',
);
const plainName = oneOf('src', 'new', 'test', 'u0041', 'Café', '日本', 'a.ts', '.git', '[id]');
const folder = (tops, name) =>
  fc.tuple(oneOf(...tops), fc.array(name, { minLength: 1, maxLength: 3 })).map(([top, names]) => joinPath(top, names));
const TOPS = ['/home/alex', '/Users/alex', 'C:\\Users\\alex', 'D:\\', '\\\\nas\\team', '/mnt/c/Users/alex'];
const anyRoot = fc.oneof({ weight: 9, arbitrary: folder(TOPS, anyName) }, oneOf('/', 'C:\\', '/app'));

const SPELLINGS = [
  (path) => path,
  (path) => path.toUpperCase(),
  (path) => path.normalize('NFD'),
  (path) => path.replaceAll('\\', '/'),
  (path) => path.replace('\\', '/'),
  (path) => path.replaceAll('/', '\\/'),
  (path) => path.replace(/[ &'()]/g, '\\$&'),
  (path) => path.replaceAll('&', '&amp;'),
  (path) => path.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`),
  (path) => `\\\\?\\${path}`,
  (path) => nest(path, 1),
  (path) => nest(path, 2),
  toFileUrl,
  encodeURIComponent,
];
const NOISE = [
  ...' "\'`\\/\n\r\t:,.[]{}()%&é',
  '\\n',
  '\\"',
  '\\u00',
  '"path":"',
  'x = ',
  '/a b',
  '\\new',
  '{{baton#',
  '{{baton#0}}',
  '}}',
  '/-home-alex-app',
];

/** Roots with their targets, and lines in which the roots stand in every spelling among awkward characters. */
const scene = fc.array(fc.tuple(anyRoot, anyRoot), { minLength: 1, maxLength: 3 }).chain((pairs) => {
  const spelled = fc.tuple(oneOf(...pairs), oneOf(...SPELLINGS)).map(([[from], spell]) => spell(from));
  const line = fc
    .array(fc.oneof(spelled, oneOf(...NOISE), oneOf(...NOISE)), { maxLength: 12 })
    .map((parts) => parts.join(''));
  return fc.record({
    move: fc.constant([...pairs, ['-home-alex-app', 'D--web']]),
    texts: fc.array(line, { minLength: 1, maxLength: 4 }),
  });
});
const records = (texts) =>
  texts.map((text) => `${JSON.stringify({ text, path: text, keys: { [text]: [text] } })}\n`).join('');

test('the same roots give the same bytes back, also for broken JSON and invalid UTF-8', () => {
  check(scene, fc.uint8Array({ maxLength: 4 }), oneOf('json', 'text'), ({ move, texts }, junk, syntax) => {
    const bytes = Buffer.concat([...texts, records(texts)].flatMap((text) => [Buffer.from(text), junk]));
    expect(mover(move).back(bytes, syntax).toString('latin1')).toBe(bytes.toString('latin1'));
  });
});

test('JSON stays valid and keeps its shape, with tokens and after them', () => {
  const shapes = (bytes) =>
    `${bytes}`
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line))
      .map((record) => [Object.keys(record), Object.values(record.keys).flat().length]);
  check(scene, ({ move, texts }) => {
    const { neutralise, bytes } = mover(move);
    const input = Buffer.from(records(texts));
    expect(shapes(neutralise(input, 'json'))).toEqual(shapes(input));
    expect(shapes(bytes(input, 'json'))).toEqual(shapes(input));
  });
});

test('a forged token is refused or stays inside its string', () => {
  const part = oneOf(
    ...'*_^@=+!|/?',
    'C:',
    'file:',
    'wsl$',
    '%5C',
    '~5cn',
    '~5c~22',
    '~5c/',
    '~5cu002F',
    '~22',
    '|/'.repeat(40),
  );
  const pattern = fc.array(part, { minLength: 1, maxLength: 6 }).map((parts) => parts.join(''));
  check(anyRoot, anyRoot, pattern, oneOf('', '/a', '\\a\\', '"'), (from, to, spelling, tail) => {
    const input = Buffer.from(JSON.stringify({ cwd: `{{baton#0:${spelling}}}${tail}`, next: 1 }));
    let output;
    try {
      output = mover([[from, to]]).localise(input, 'json');
    } catch (error) {
      return error instanceof BatonError;
    }
    return Object.keys(JSON.parse(output)).join() === 'cwd,next';
  });
});

test('the result does not depend on where the input is cut', () => {
  check(scene, oneOf('json', 'text'), ({ move, texts }, syntax) => {
    const text = syntax === 'json' ? records(texts) + JSON.stringify({ paths: texts }, null, 1) : texts.join('\n');
    const byLine = text.split(/(?<=\n)/).map((line) => mover(move).bytes(Buffer.from(line), syntax));
    expect(byLine.join('')).toBe(`${mover(move).bytes(Buffer.from(text), syntax)}`);
  });
});

test('a large input is rewritten like its lines', () => {
  const { text } = mover([['/srv/a', 'D:\\a much longer\\target']]);
  const [quiet, busy] = ['nothing here\n', '/srv/a/b\n'];
  expect(text(quiet.repeat(9000) + busy.repeat(40_000))).toBe(quiet.repeat(9000) + text(busy).repeat(40_000));
});

test('A to B gives the paths of B, and back to A restores them', () => {
  const name = fc.oneof(plainName, oneOf('my app', 'R&D', '(v2)'));
  const settings = oneOf(
    (path) => ({ cwd: path }),
    (path) => ({ changes: { [path]: 1 } }),
    (path) => ({ text: `see ${path} and/or a\\b` }),
    (path) => ({ text: `open "${path}"\n${path}:1:2` }),
    (path) => ({ text: toFileUrl(path) }),
    (path) => ({ arguments: JSON.stringify({ cmd: `ls ${path}\necho a/b` }) }),
    (path) => ({ text: nest(path, 3) }),
  );
  const tail = fc.array(plainName, { maxLength: 3 });
  check(folder(TOPS, name), folder(TOPS, name), tail, settings, (a, b, names, setting) => {
    const [here, there] = [a, b].map((root) => setting(joinPath(root, names)));
    expect(mover([[a, b]]).record(here)).toEqual(there);
    expect(mover([[b, a]]).record(there)).toEqual(here);
  });
});
