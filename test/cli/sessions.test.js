import { readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import widthOf from 'fast-string-width';
import { expect, test } from 'vitest';
import { clip } from '../../src/cli/parts/printing.ts';
import { ago, parseSince } from '../../src/cli/parts/session-table.ts';
import { listSessions, shortIds } from '../../src/flows/list.ts';
import { assistant, call, user, writeSession } from '../support/agents/claude.js';
import { CLI, fakeSecret, machine } from '../support/machine.js';
import { lacks } from '../support/programs.js';
import { terminal } from '../support/terminal.js';

const HOUR = 3_600_000;

function sessionAged(alex, hours, records, options) {
  const { id, path } = writeSession(alex, records, options);
  const time = new Date(Date.now() - hours * HOUR);
  utimesSync(path, time, time);
  return id;
}

test('the table is aligned, newest first, masked, and cannot steer the terminal', async () => {
  const alex = machine();
  const secret = fakeSecret();
  const old = sessionAged(alex, 50, [user('修复登录')], { project: join(alex.home, '项目') });
  const recent = sessionAged(alex, 2, [user(`Use\n\x1b[2J${secret}`)]);
  const { stdout } = await alex.baton(['sessions']);
  const lines = stdout.trimEnd().split('\n');
  expect(lines.map((line) => line.split(/ {2,}/).toSpliced(3, 1))).toEqual([
    ['ID', 'AGENT', 'UPDATED', 'PROJECT', 'TITLE'],
    [recent.slice(0, 8), 'claude', '2h ago', '~/work/app', expect.stringMatching(/^Use \[REDACTED:[\w-]+#1\]$/)],
    [old.slice(0, 8), 'claude', '2d ago', '~/项目', '修复登录'],
  ]);
  expect(new Set(lines.map((line) => widthOf(line.slice(0, line.lastIndexOf('  '))))).size).toBe(1);

  const listed = await alex.json(['sessions', '--since', '1d']);
  expect(listed.map(Object.keys)).toEqual([['id', 'agent', 'project', 'title', 'updatedAt', 'bytes']]);
  expect(listed[0].id).toBe(recent);
  expect(await alex.baton(['sessions', '--since', '1h'])).toMatchObject({
    stdout: '',
    stderr: 'No session matches.\n',
  });
});

test('a short id stays unique among the sessions that a filter hides', async () => {
  const alex = machine();
  const twin = (end) => `0199aaaa-bbb${end}-4000-8000-000000000000`;
  writeSession(alex, [user('Here')], { id: twin(1) });
  writeSession(alex, [user('Elsewhere')], { id: twin(2), project: join(alex.home, 'other') });
  const { stdout } = await alex.baton(['sessions', '--project', '.']);
  expect(stdout).toMatch(/\n0199aaaa-bbb1 .*Here\n$/);
  expect([...shortIds(['ses_abcdEF1', 'ses_ABCDef2', 'ses_abcx1234', 'a']).values()].sort()).toEqual([
    'a',
    'ses_ABCDef2',
    'ses_abcdEF1',
    'ses_abcx',
  ]);
  expect([...shortIds(['session-7961955e-a255']).values()]).toEqual(['session-7961955e']);
  expect([...shortIds(['session_1d393f14-c951']).values()]).toEqual(['session_1d393f14']);
});

test('--search finds what was said, however it is cased or stored, and nothing else', async () => {
  const alex = machine();
  const said = (...records) => writeSession(alex, [user('Hello'), ...records]);
  const escaped = said(assistant('Привет, МИР'));
  const toEscape = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  writeFileSync(escaped.path, readFileSync(escaped.path, 'utf8').replace(/[^\n -~]/g, toEscape));
  const cases = {
    'rate LIMIT': said(assistant('The Rate limit is 5')),
    'c:\\temp\\"a b"': said(assistant([call('Bash', { command: 'dir C:\\Temp\\"a b"' })])),
    'привет, мир': escaped,
    CAFÉ: said(assistant('un cafe\u0301')),
    ΟΔΟΣ: said(assistant('μια οδος')),
    数据库: said(assistant('迁移数据库了')),
    '(.*)': said(assistant('match (.*) here')),
    '🚀': said(assistant('ship 🚀')),
    किताब: said(assistant('एक किताब')),
    'my title': said({ type: 'custom-title', customTitle: 'My Title' }),
  };
  said(assistant('a rate, and no limit'));
  const found = async (search) => (await listSessions({ host: alex.host, search })).sessions.map(({ id }) => id);
  for (const [search, { id }] of Object.entries(cases)) expect(await found(search), search).toEqual([id]);
  for (const search of ['parentUuid', 'command']) expect(await found(search), search).toEqual([]);
});

test('--since takes ages and dates, and refuses anything else', () => {
  const now = new Date(2027, 2, 10, 15);
  const hoursBack = (typed) => (now - parseSince(typed, now)) / HOUR;
  expect(['90m', ' 12H ', '3d', '2 weeks ago', '1mo', '0.5d'].map(hoursBack)).toEqual([1.5, 12, 72, 336, 720, 12]);
  expect(parseSince('Yesterday', now)).toEqual(new Date(2027, 2, 9));
  expect(parseSince('2027-01-31')).toEqual(new Date(2027, 0, 31));
  expect(parseSince('2027-01-31T08:00:00Z').toISOString()).toBe('2027-01-31T08:00:00.000Z');
  for (const typed of ['', '3', 'soon', '01/02/2027', '2027-02-30', '2027-13-01', '-1d'])
    expect(() => parseSince(typed), typed).toThrow('--since takes');
  expect([-1, 0.5, 30, 24 * 400].map((hours) => ago(now - hours * HOUR, now))).toEqual([
    'just now',
    '30m ago',
    '1d ago',
    '1y ago',
  ]);
});

test('text is cut between whole characters', () => {
  expect(clip('数据库迁移', 6)).toBe('数据…');
  expect(clip('👩‍💻👩‍💻👩‍💻', 5)).toBe('👩‍💻👩‍💻…');
  expect(clip('~/work/dashboard', 11, 'start')).toBe('…/dashboard');
});

test.skipIf(lacks('tmux'))('on a narrow terminal each session keeps to one line', async () => {
  const alex = machine();
  const { id } = writeSession(alex, [user('迁移数据库 '.repeat(20))]);
  const screen = await terminal(alex, [process.execPath, CLI, 'sessions'], { columns: 50 }).waitFor('[exit 0]');
  const [, row] = screen.split('\n');
  expect(row).toMatch(new RegExp(`^${id.slice(0, 8)}  just now  迁移.*…$`));
  expect(widthOf(row)).toBeLessThanOrEqual(50);
});
