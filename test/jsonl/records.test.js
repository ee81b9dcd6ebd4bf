import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { readBatches, toBatches } from '../../src/jsonl/lines.ts';
import { editRecords, filterDocument, filterRecords, mapRecords } from '../../src/jsonl/records.ts';
import { scratch } from '../support/scratch.js';

const SEEDED = { seed: 7, numRuns: 400 };
const filter = (text, keep) => filterRecords(Buffer.from(text), keep).toString();
const read = (text, reader) => [...mapRecords([Buffer.from(text)], reader)];
const objects = fc.dictionary(
  fc.oneof(fc.constantFrom('a', 'b', 'é', 'c"'), fc.string()),
  fc.jsonValue({ stringUnit: 'binary' }),
);
const spaced = (value) => JSON.stringify(value, null, 1).replaceAll('\n', ' ');

describe('reading', () => {
  test('gives every member the value that JSON.parse gives it', () => {
    const agrees = (object, write) => {
      const text = write(object);
      const values = (record) => Object.keys(object).map((key) => [record.value(key), record.text(key)]);
      const expected = Object.values(JSON.parse(text)).map((value) => [
        value,
        typeof value === 'string' ? value : undefined,
      ]);
      expect(read(text, values)).toEqual([expected]);
    };
    fc.assert(fc.property(objects, fc.constantFrom(JSON.stringify, spaced), agrees), SEEDED);
  });

  test('takes the last of a repeated key, however it is spelled', () => {
    expect(read('{"type":"user","t\\u0079pe":"mode"}', (record) => record.text('type'))).toEqual(['mode']);
    expect(read('{"a":{"type":"inner"},"type":"x","type":7}', (record) => [record.text('type')])).toEqual([
      [undefined],
    ]);
  });

  test('accepts a damaged line only if JSON.parse does', () => {
    const outsideStrings = fc.constantFrom(...'{}[],:0-1.e tfn');
    const agrees = (at, removed, inserted) => {
      const whole = '{"a":[1,-2.5e3,true,false,null,{}],"b":{"c":[],"d":"x"},"e":10}';
      const text = whole.slice(0, at) + inserted.join('') + whole.slice(at + removed);
      let isObject;
      try {
        isObject = JSON.parse(text).constructor === Object;
      } catch {
        isObject = false;
      }
      expect(read(text, () => true).length, text).toBe(Number(isObject));
    };
    fc.assert(fc.property(fc.nat(64), fc.nat(3), fc.array(outsideStrings, { maxLength: 2 }), agrees), {
      seed: 7,
      numRuns: 5000,
    });
  });

  test('never fails on arbitrary bytes, and keeps only whole lines', () => {
    const noise = fc.array(fc.oneof(fc.constantFrom(...Buffer.from('{}[]":,\\\nau1')), fc.nat(255)), { maxLength: 60 });
    const survives = (bytes) => {
      const input = Buffer.concat([Buffer.from('{"a":'), Buffer.from(bytes), Buffer.from('\n{"last":1}')]);
      const keep = (record) => record.text('a') !== 'never';
      expect(filterRecords(input, keep).toString()).toMatch(/(^|\n)\{"last":1\}\n$/);
    };
    fc.assert(fc.property(noise, survives), { seed: 7, numRuns: 3000 });
  });

  test('refuses a record of more values than the limit', () => {
    const holding = (values) => `{"a":[${'0,'.repeat(values - 3)}0]}`;
    expect(read(holding(1e6), () => true)).toEqual([true]);
    expect(() => read(holding(1e6 + 1), () => true)).toThrow(/1,000,000 values/);
  });

  test('refuses nesting past the limit', () => {
    const nested = (depth) => `{"a":${'['.repeat(depth - 1)}${']'.repeat(depth - 1)}}`;
    expect(read(nested(500), () => true)).toEqual([true]);
    expect(() => read(nested(501), () => true)).toThrow(/500 levels/);
  });
});

describe('filtering', () => {
  test('a BOM, CRLF, blank lines and a torn last line are ordinary input', () => {
    let damaged = 0;
    const input = Buffer.from('\uFEFF{"a":1}\r\n\r\n  \n{"a":2}\r\n[1]\n{"a":"to');
    expect(
      filterRecords(
        input,
        () => true,
        (lines) => (damaged += lines),
      ).toString(),
    ).toBe('{"a":1}\n{"a":2}\n');
    expect(damaged).toBe(2);
  });

  test('keeps the bytes that no edit touches', () => {
    const text = '{ "n" : 1.0e2, "s":"\\u00e9\\/", "x":1, "x":2 ,"big":12345678901234567890}\n';
    expect(filter(text, (record) => record.delete('x'))).toBe(
      '{ "n" : 1.0e2, "s":"\\u00e9\\/" ,"big":12345678901234567890}\n',
    );
    const bytes = Buffer.from(text.replace('"x":1,', ''));
    expect(filterRecords(bytes, () => true)).toBe(bytes);
  });

  test('edits come out as they would on the parsed value', () => {
    const agrees = (object, list, kept, write) => {
      const text = write({ ...object, list, inner: { keep: 1, drop: 2 } });
      const edited = filter(text, (record) => {
        record.get('list').keepItems((_, index) => kept[index]);
        record.get('inner').set('drop', 3);
        record.keepKeys(new Set(['a', 'list']));
        record.set('added', 'é\n');
        return true;
      });
      const expected = { list: list.filter((_, index) => kept[index]), added: 'é\n', a: object.a };
      expect(JSON.parse(edited)).toEqual(JSON.parse(JSON.stringify(expected)));
    };
    const lists = fc.array(fc.jsonValue(), { maxLength: 5 });
    const choices = fc.array(fc.boolean(), { minLength: 5, maxLength: 5 });
    fc.assert(fc.property(objects, lists, choices, fc.constantFrom(JSON.stringify, spaced), agrees), SEEDED);
  });

  test('a document may span lines', () => {
    const edited = filterDocument(Buffer.from('{\r\n "a": 1,\r\n "b": 2\r\n}\r\n'), (record) => record.delete('a'));
    expect(JSON.parse(edited)).toEqual({ b: 2 });
  });

  test('an edit in place leaves line endings and damage alone', () => {
    const edited = editRecords(Buffer.from('\uFEFF{"a":1}\r\n\nnot json\n{"a":1}'), (record) => record.set('a', 22));
    expect(edited.toString()).toBe('\uFEFF{"a":22}\r\n\nnot json\n{"a":22}');
  });
});

describe('batches', () => {
  test('hold whole lines, and together the whole file', () => {
    const path = join(scratch(), 'log');
    const isWhole = (lines, batchBytes) => {
      const text = lines.join('\n');
      writeFileSync(path, text);
      const batches = [...readBatches(path, { batchBytes })];
      expect(Buffer.concat(batches).toString()).toBe(text);
      for (const batch of batches.slice(0, -1)) expect(batch.at(-1)).toBe(0x0a);
    };
    fc.assert(fc.property(fc.array(fc.string({ unit: 'grapheme' })), fc.integer({ min: 1, max: 40 }), isWhole), {
      seed: 7,
    });
  });

  test('a record past the limit is refused before it is held', () => {
    const piece = Buffer.alloc(16 * 1024 * 1024, 'x');
    expect(() => [...toBatches(new Array(17).fill(piece), 'the log')]).toThrow(/the log holds a record over 256 MiB/);
  });
});
