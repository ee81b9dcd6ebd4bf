import { expect, test } from 'vitest';
import * as api from '../../src/rewrite/index.ts';

const r = String.raw;

const CASES = {
  osOfPath: [
    [['c:/x', 'linux'], 'windows'],
    [[r`\\nas\team`], 'windows'],
    [['/Users/alex', 'linux'], 'darwin'],
    [['/srv', 'darwin'], 'darwin'],
    [['/srv', 'windows'], 'linux'],
  ],
  isAbsolutePath: [
    [['/'], true],
    [['C:\\'], true],
    [['C:x'], false],
    [['~/x'], false],
    [[''], false],
  ],
  cleanPath: [
    [['/a//b/./c/../'], '/a/b'],
    [['/'], '/'],
    [['c:/'], 'C:\\'],
    [['\\\\?\\c:\\a/b\\'], r`C:\a\b`],
    [[r`\\?\UNC\nas\team\a`], r`\\nas\team\a`],
    [[r`/a\b`], r`/a\b`],
  ],
  samePath: [
    [[r`\\?\C:\A`, 'c:/a/'], true],
    [['/Users/a/Café', '/users/a/cafe\u0301', 'darwin'], true],
    [['/users/a', '/Users/a'], true],
    [['/Users/a', '/users/a'], true],
    [['/home/A', '/home/a'], false],
    [['C:\\a', 'D:\\a'], false],
  ],
  tailOf: [
    [
      ['c:/A/B/c', r`C:\a`],
      ['B', 'c'],
    ],
    [['/a/', '/a'], []],
    [['/a', '/'], ['a']],
    [['/ab', '/a'], undefined],
    [['/a/../b', '/a'], undefined],
  ],
  joinPath: [
    [['C:\\', ['a', 'b']], r`C:\a\b`],
    [['/a/', ['b']], '/a/b'],
  ],
  evidentHome: [
    [['/Users/alex/app'], '/Users/alex'],
    [['/home/alex'], '/home/alex'],
    [['/root/app'], '/root'],
    [['c:/users/alex/app'], r`C:\users\alex`],
    [['/mnt/c/Users/alex/app'], '/mnt/c/Users/alex'],
    [[r`\\wsl$\Ubuntu\home\alex\app`], r`\\wsl$\Ubuntu\home\alex`],
    [['/Users/Shared/app'], undefined],
    [['/rooted'], undefined],
  ],
  movePath: [
    [['/a/my docs/b', '/a', 'D:\\x'], r`D:\x\my docs\b`],
    [['file:///a/my%20docs', '/a', 'D:\\x'], 'file:///D:/x/my%20docs'],
    [['/b', '/a', '/x'], undefined],
  ],
  toFileUrl: [
    [['/a b/#é%'], 'file:///a%20b/%23%C3%A9%25'],
    [['C:\\'], 'file:///C:/'],
    [[r`\\nas\team`], 'file://nas/team'],
  ],
  fromFileUrl: [
    [['file:///a%20b/%C3%A9/100%'], '/a b/é/100%'],
    [['file://localhost/a'], '/a'],
    [['file:///c%3A/a'], r`C:\a`],
    [['file://nas/team/a'], r`\\nas\team\a`],
    [['/a'], undefined],
  ],
};

for (const [name, helper] of Object.entries(api).filter(([name]) => name in CASES)) {
  test.each(CASES[name])(`${name} of %j`, (args, want) => expect(helper(...args)).toEqual(want));
}
