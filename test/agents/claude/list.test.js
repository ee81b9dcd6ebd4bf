import { vol } from 'memfs';
import { beforeEach, describe, expect, test, vi } from 'vitest';
import { folderName } from '../../../src/agents/claude/layout.ts';
import { listSessions } from '../../../src/agents/claude/store.ts';

vi.mock('node:fs', async () => (await import('memfs')).fs);
beforeEach(() => vol.reset());

test.each([
  ['/', '-'],
  ['/home/alex/my_app.v2 (old)', '-home-alex-my-app-v2--old-'],
  ['/home/alex/nfd/cafe\u0301', '-home-alex-nfd-cafe-'],
  ['/home/alex/a🚀b', '-home-alex-a--b'],
  ['C:\\Users\\alex\\app', 'C--Users-alex-app'],
  [`/home/alex/${'a'.repeat(189)}`, `-home-alex-${'a'.repeat(189)}`],
  [`/home/alex/${'a'.repeat(190)}`, `-home-alex-${'a'.repeat(189)}-g4cve8`],
  [`/home/alex/${'b'.repeat(200)}/x_y`, `-home-alex-${'b'.repeat(189)}-wtyivh`],
  [`/home/alex/${'c'.repeat(200)}/caf\u00e9🚀`, `-home-alex-${'c'.repeat(189)}-cjms6b`],
])('the folder of %s', (project, folder) => expect(folderName(project)).toBe(folder));

describe('listing', () => {
  const host = { home: '/h', cwd: '/h', os: 'linux', env: {} };
  const idOf = (n) => `0000000${n}-0000-4000-8000-000000000000`;
  const prompt = (content, cwd) => JSON.stringify({ type: 'user', uuid: 'u', cwd, message: { role: 'user', content } });
  function list(files, env = {}) {
    vol.fromJSON(files, `${env.CLAUDE_CONFIG_DIR ?? '/h/.claude'}/projects`);
    return listSessions({ ...host, env }, () => true).map(({ project, title }) => [project, title]);
  }

  test('tells apart the projects that share a folder, by what their sessions record', () => {
    const files = {
      [`-p-a-b/${idOf(1)}.jsonl`]: prompt('One', '/p/a_b'),
      [`-p-a-b/${idOf(2)}.jsonl`]: prompt('Two', '/p/a-b'),
    };
    expect(list(files)).toEqual([
      ['/p/a_b', 'One'],
      ['/p/a-b', 'Two'],
    ]);
  });

  test('follows a session that changed directory, and honours CLAUDE_CONFIG_DIR', () => {
    const text = `${prompt('Hi', '/first')}\n{"type":"relocated","relocatedCwd":"/second"}\n`;
    expect(list({ [`-second/${idOf(1)}.jsonl`]: text }, { CLAUDE_CONFIG_DIR: '/cfg' })).toEqual([['/second', 'Hi']]);
  });

  test('prefers the latest given title to a made one, and that to the first typed prompt', () => {
    const start = `\uFEFF${prompt('<command-name>/init</command-name>', '/p')}\r\n${prompt('Typed', '/p')}\r\n`;
    const made = '{"type":"ai-title","aiTitle":"Made"}\r\n';
    const given = ['Old', 'Given'].map((title) => `{"type":"custom-title","customTitle":"${title}"}\r\n`).join('');
    const files = {
      [`-p/${idOf(1)}.jsonl`]: start,
      [`-p/${idOf(2)}.jsonl`]: start + made,
      [`-p/${idOf(3)}.jsonl`]: `${start}${given}${made}{"torn`,
    };
    expect(list(files).map(([, title]) => title)).toEqual(['Typed', 'Made', 'Given']);
  });

  test('passes over files that hold no conversation, and never cuts a title inside a word', () => {
    const files = {
      [`-p/${idOf(1)}.jsonl`]: '',
      '-p/notes.jsonl': prompt('Hi', '/p'),
      [`-p/${idOf(2)}.jsonl`]: prompt(`Use ${'k'.repeat(600)}`, '/p'),
    };
    expect(list(files)).toEqual([['/p', 'Use']]);
  });
});
