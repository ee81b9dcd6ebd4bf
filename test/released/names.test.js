import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import * as library from '../../src/index.ts';
import { machine } from '../support/machine.js';

const read = (path) => readFileSync(new URL(path, import.meta.url), 'utf8');
const { commands, values, types } = JSON.parse(read('fixtures/names.json'));

test('the library keeps its names', () => {
  expect(Object.keys(library)).toEqual(expect.arrayContaining(values.split(' ')));
  const words = new Set(read('../../src/index.ts').match(/\w+(?=,| \})/g));
  expect(types.split(' ').filter((name) => !words.has(name))).toEqual([]);
});

test('every exported error has a code of its own, which the docs give', () => {
  const rows = [...read('../../docs/reference/library.md').matchAll(/^\| `(\w+Error)` \| `(\w+)`/gm)];
  const errors = Object.entries(library).filter(([, value]) => value.prototype instanceof Error);
  const codes = errors.map(([name, Failure]) => [name, new Failure('', [], []).code]);
  expect(Object.fromEntries(codes)).toEqual(Object.fromEntries(rows.map(([, name, code]) => [name, code])));
  expect(new Set(codes.map(([, code]) => code)).size).toBe(errors.length);
});

// The parser names all the flags that it does not know, and with one of them nothing runs.
test.each(Object.entries(commands))('baton %s keeps its flags', async (command, flags) => {
  const { code, stderr } = await machine().baton([...command.split(' '), ...flags.split(' '), '--bogus']);
  expect(stderr).toMatch(/^baton: Unknown argument: bogus$/m);
  expect(code).toBe(2);
});
