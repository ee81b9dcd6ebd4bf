import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { framesIn, packFrame, readLog } from '../../../src/agents/dsh/frames.ts';
import { escapeName, folderName } from '../../../src/agents/dsh/layout.ts';
import { loadZstd } from '../../../src/bundle/zstd.ts';
import { measure } from '../../../src/session/pictures.ts';
import { PNG } from '../../support/machine.js';
import { lacks } from '../../support/programs.js';
import { scratch } from '../../support/scratch.js';

const SIZES = [1, 3, 4, 7, 8, 31, 32, 33, 63, 64, 255, 256, 1000, 65_792, 131_072, 300_000];
const PLAIN = [
  ...SIZES.map((size) => Buffer.from(randomBytes(size).toString('hex').slice(0, size))),
  Buffer.alloc(300_000, 'a'),
];

const zstd = await loadZstd();

function logWith(...frames) {
  const path = join(scratch(), 'log');
  writeFileSync(path, Buffer.concat(frames));
  return { path, isCompressed: true };
}
const read = (log) => Buffer.concat([...readLog(log)]).toString();

describe.skipIf(lacks('zstd'))('beside the zstd program', () => {
  test('frames carry checksums that it accepts', () => {
    const { path } = logWith(...PLAIN.map((plain) => packFrame(plain, zstd)));
    expect(execFileSync('zstd', ['-dc', path], { maxBuffer: 1e7 }).equals(Buffer.concat(PLAIN))).toBe(true);
    expect(String(execFileSync('zstd', ['-l', path]))).toContain('XXH64');
  });

  test('its frames are told apart and read, with or without a size and a checksum', () => {
    const flags = (plain, index) => [[], ['--no-check'], [`--stream-size=${plain.length}`]][index % 3];
    const frames = PLAIN.map((input, index) => execFileSync('zstd', ['-c', ...flags(input, index)], { input }));
    const log = logWith(...frames);
    expect([...framesIn(log.path)].map(({ length }) => length)).toEqual(frames.map(({ length }) => length));
    expect(read(log) === Buffer.concat(PLAIN).toString()).toBe(true);
  });
});

test('a torn last frame is passed over, wherever it is cut, and a bad whole one is damage', () => {
  const [first, second] = ['one\n', 'two\n'].map((line) => packFrame(Buffer.from(line), zstd));
  for (let length = 0; length < second.length; length++)
    expect(read(logWith(first, second.subarray(0, length)))).toBe('one\n');
  second[second.length - 6] ^= 1;
  expect(() => read(logWith(first, second))).toThrow(/is damaged/);
});

test.each([
  ['/home/alex/my app', '--home-alex-my~0020app--'],
  ['C:\\Users\\a~b', '--C-Users-a~007Eb--'],
  ['/a-/b😀', '--a--b~D83D~DE00--'],
  ['/', '--root--'],
  [`/${'x'.repeat(300)}`, `--${'x'.repeat(251)}--`],
  ['/(unknown)', '_no-cwd'],
])('names the folder for %s', (project, name) => expect(folderName(project)).toBe(name));

test('an id cannot leave its folder', () => expect(escapeName('../a b')).toBe('..~002Fa~0020b'));

test.each([
  ['png', Buffer.from(PNG, 'base64').toString('hex'), 1, 1],
  ['gif', '47494638396103000200', 3, 2],
  ['jpeg', 'ffd8ffe000040000ffc2001108000200030300', 3, 2],
  ['webp', '524946460000000057454250565038580a00000000000000020000010000', 3, 2],
  ['webp', '5249464600000000574542505650384c000000002f02400000', 3, 2],
  ['webp', '52494646000000005745425056503820000000000000009d012a03000200', 3, 2],
])('measures a %s', (format, hex, width, height) => {
  expect(measure(Buffer.from(hex.padEnd(80, '0'), 'hex'))).toEqual({ mediaType: `image/${format}`, width, height });
});
