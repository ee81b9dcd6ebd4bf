import { describe, expect, test } from 'vitest';
import { editSettings, parseSettings, renameSettingKeys } from '../../src/base/settings/documents.ts';
import { toPortableJson } from '../../src/base/settings/literals.ts';
import { grantsIn } from '../../src/session/extras/grants.ts';
import { mergeMarkdown, mergeSettings } from '../../src/session/extras/merge.ts';

const merged = (text, path, theirs) => editSettings(text, path, mergeSettings(parseSettings(text, path), theirs).edits);

describe('merging settings', () => {
  test('JSON keeps its BOM, comments, line endings and indentation', () => {
    const ours =
      '\uFEFF{\r\n    // mine\r\n    "allow": ["a"],\r\n    "env": {},\r\n    "model": "x", // last\r\n}\r\n';
    expect(merged(ours, 'a.json', { allow: ['a', 'b'], env: { K: '1' }, model: 'y', deep: { on: true } })).toBe(
      '\uFEFF{\r\n    // mine\r\n    "allow": ["a", "b"],\r\n    "env": {\r\n        "K": "1"\r\n    },\r\n' +
        '    "model": "x", // last\r\n    "deep": {\r\n        "on": true\r\n    }\r\n}\r\n',
    );
  });

  test('TOML keeps its comments, and gains keys in the right tables', () => {
    const ours = '# top\nmodel = "x" # why\n\n[a.b]\nlist = [1]\ninline = { k = 1 }\n\n[[many]]\nn = 1';
    const theirs = {
      model: 'y',
      top: true,
      a: { b: { list: [2], inline: { j: 2 }, more: 'C:\\x' }, c: 3, 'p/q': { d: { e: 1 } } },
      many: [{ n: 2 }],
    };
    const text = merged(ours, 'c.toml', theirs);
    expect(text).toMatch(/^# top\nmodel = "x" # why\n/);
    expect(parseSettings(text, 'c.toml')).toEqual({
      ...theirs,
      model: 'x',
      a: { ...theirs.a, b: { list: [1, 2], inline: { k: 1, j: 2 }, more: 'C:\\x' } },
      many: [{ n: 1 }, { n: 2 }],
    });
    expect(merged(text, 'c.toml', theirs)).toBe(text);
  });

  test.each(['a.json', 'a.toml'])('a missing %s is made whole', (path) => {
    const theirs = { servers: { x: { args: ['a'], env: {} } }, name: 'é"' };
    expect(parseSettings(merged('', path, theirs), path)).toEqual(theirs);
  });

  test.each([
    ['a.json', '{\n  "guild": 1234567890123456789,\n  "text": "1234567890123456789"\n}\n'],
    [
      'a.toml',
      'guild = -9007199254740993\nday = 2026-05-27\nat = [07:32:00, 2026-05-27 07:32:00+02:00]\nlimit = inf\n',
    ],
  ])('%s arrives with long integers and dates as they were written', (path, text) => {
    const theirs = parseSettings(toPortableJson(parseSettings(text, path)), 'bundle.json');
    expect(merged('', path, theirs)).toBe(text);
    expect(mergeSettings(parseSettings(text, path), theirs)).toEqual({ edits: [], kept: [], toFill: [] });
  });

  test('a string cannot pass for a literal that adds settings', () => {
    const theirs = { a: '{{literal 1\nhook = true}}', b: '{{literal true}}', c: 'x"{{literal 1}}' };
    expect(parseSettings(merged('', 'a.toml', theirs), 'a.toml')).toEqual(theirs);
  });

  test('a mask never replaces or doubles a real value, and one that lands is reported', () => {
    const ours = { env: { KEY: 'real' }, allow: ['Bash(curl -u me:real x)'], mcpServers: { a: { command: 'mine' } } };
    const theirs = {
      env: { KEY: '[REDACTED:secret#1]', OTHER: '[REDACTED:secret#2]' },
      allow: ['Bash(curl -u me:[REDACTED:password#3] x)'],
      mcpServers: { a: { command: 'theirs', args: ['--flag'] } },
    };
    expect(mergeSettings(ours, theirs)).toEqual({
      edits: [{ path: ['env', 'OTHER'], value: '[REDACTED:secret#2]' }],
      kept: ['mcpServers.a'],
      toFill: ['env.OTHER'],
    });
  });

  test('a broken file is named, with its line', () => {
    expect(() => parseSettings('{\n"a": }', '/x/s.json')).toThrow(/\/x\/s\.json cannot be read: .* line 2/);
  });
});

test('keys are renamed where they stand', () => {
  const rename = (key) => (key === '/a' ? '/b' : undefined);
  expect(
    renameSettingKeys("[projects.'/a'] # c\nx = '/a'\n[projects.\"/a\".sub]\n", 'c.toml', ['projects'], rename),
  ).toBe("[projects.'/b'] # c\nx = '/a'\n[projects.\"/b\".sub]\n");
  expect(renameSettingKeys('{"projects": { "/a" : {"/a":1} }}', 'c.json', ['projects'], rename)).toBe(
    '{"projects": { "/b" : {"/a":1} }}',
  );
});

test('Markdown gains only the lines and code blocks that it lacks', () => {
  const ours = '# Notes\r\n- key is hunter2\r\n```\r\na\r\n```';
  const theirs = '# Notes\n- key is [REDACTED:password#1]\n- new\n\n```\na\nb\n```\n';
  const text = mergeMarkdown(ours, theirs);
  expect(text).toBe(`${ours}\r\n- new\r\n\r\n\`\`\`\r\na\r\nb\r\n\`\`\`\r\n`);
  expect(mergeMarkdown(text, theirs)).toBe(text);
});

test('every value in settings is listed, unless it is known to be harmless', () => {
  const settings = {
    theme: 'dark',
    hooks: { Stop: [{ matcher: '', hooks: [{ type: 'command', command: 'say done' }] }] },
    mcp_servers: { db: { command: 'npx', args: ['db'] } },
    apiKeyHelper: 'get-key',
    later: { on: false, command: 'a', args: ['b c', ''], nested: [{ run: 'x\ny' }], plugin: {} },
    permissions: { allow: ['Bash(*)'] },
    projects: { '/p/allow': { lastCost: 1, hasTrustDialogAccepted: true, allowedTools: [] } },
  };
  expect(grantsIn(settings).map(({ kind, value }) => `${kind}: ${value}`)).toEqual([
    'hook: say done',
    'MCP server: npx db',
    'command: get-key',
    'setting: a "b c" ""',
    'setting: false',
    'setting: x\ny',
    'permission: {}',
    'permission: Bash(*)',
    'permission: true',
  ]);
});
