import { chmodSync, existsSync, mkdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { inspect, land, pack } from '../../src/index.ts';
import { planUndo, undo } from '../../src/journal/index.ts';
import { chained, folderOf, store, user, writeSession } from '../support/agents/claude.js';
import { entangleBundle, fileOf, plainTar, withManifest } from '../support/bundles.js';
import { fakeSecret, jsonLines, machine, parseLines, randomText, textBelow } from '../support/machine.js';

const hooks = { Stop: [{ hooks: [{ type: 'command', command: 'say done' }] }] };

async function oldLaptop(options) {
  const alex = machine();
  const [login, secret] = [randomText(40), fakeSecret()];
  const { id } = writeSession(alex, [user(`My login is ${login}`)]);
  writeSession(alex, [user('SCRATCH')], { project: '/tmp/try' });
  alex.write('.claude/.credentials.json', JSON.stringify({ claudeAiOauth: { accessToken: login } }));
  const projects = { [alex.project]: { hasTrustDialogAccepted: true } };
  alex.write(
    '.claude.json',
    JSON.stringify({ userID: 'IDENTITY', projects, mcpServers: { gh: { command: 'gh-mcp', env: { TOKEN: secret } } } }),
  );
  alex.write('.claude/settings.json', JSON.stringify({ model: 'theirs', hooks, env: { GH_TOKEN: secret } }));
  const prompts = [alex.project, '/tmp/try'].map((project, n) => ({
    display: n ? 'SCRATCH' : 'Typed',
    timestamp: n,
    project,
    sessionId: id,
  }));
  alex.write('.claude/history.jsonl', jsonLines(prompts));
  alex.write(`${folderOf(alex.project)}/memory/MEMORY.md`, '- shared\n- theirs\n');
  alex.write('.claude/CLAUDE.md', 'Be brief\n');
  chmodSync(alex.write('dotfiles/deploy/run.sh', 'echo hi\n'), 0o755);
  mkdirSync(join(alex.home, '.claude/skills'));
  symlinkSync(join(alex.home, 'dotfiles/deploy'), join(alex.home, '.claude/skills/deploy'));
  const before = alex.snapshot(null);
  const packed = await pack({ host: alex.host, all: true, out: join(alex.root, 'bundle'), ...options });
  expect(alex.snapshot(null)).toEqual(before);
  return { ...packed, login, secret, id };
}

describe('an export', () => {
  test('holds no login, identity or secret, and names the temporary projects that it left out', async () => {
    const { path, login, secret, notes } = await oldLaptop();
    expect(plainTar(path).toString()).not.toMatch(new RegExp(`${login}|${secret}|IDENTITY|SCRATCH|accessToken`));
    expect(notes).toEqual([expect.stringMatching(/1 session in temporary directories \(\/tmp\/try\).*--include-temp/)]);
    expect((await oldLaptop({ includeTemp: true })).sessions).toHaveLength(2);
  });

  test('lands only sessions and prompts until it is trusted, and then merges into what is there', async () => {
    const [{ path, id }, sam] = [await oldLaptop(), machine('sam')];
    const settings = '{\n    "model": "mine",\n    "env": { "GH_TOKEN": "real" }\n}\n';
    sam.write('.claude/settings.json', settings);
    sam.write('.claude/history.jsonl', '{"display":"Mine","timestamp":9}');
    sam.write(`${folderOf(sam.project)}/memory/MEMORY.md`, '- mine\n- shared\n');
    await land(path, { host: sam.host });
    expect(store.text(sam, id)).toContain('My login is [REDACTED:');
    expect(textBelow(join(sam.home, '.claude'))).not.toMatch(/say done|theirs|Be brief|echo hi/);
    expect(existsSync(join(sam.home, '.claude.json'))).toBe(false);

    const untrusted = sam.snapshot();
    const { extras } = await land(path, { host: sam.host, trust: true });
    expect(JSON.parse(sam.read('.claude/settings.json'))).toEqual({ model: 'mine', env: { GH_TOKEN: 'real' }, hooks });
    expect(sam.read('.claude/settings.json').startsWith(settings.slice(0, -3))).toBe(true);
    expect(Object.keys(JSON.parse(sam.read('.claude.json')).projects)).toEqual([sam.project]);
    expect(extras.flatMap(({ toFill = [] }) => toFill)).toEqual(['mcpServers.gh.env.TOKEN']);
    expect(sam.read(`${folderOf(sam.project)}/memory/MEMORY.md`)).toBe('- mine\n- shared\n- theirs\n');
    expect(parseLines(sam.read('.claude/history.jsonl'))).toMatchObject([
      { display: 'Mine' },
      { display: 'Typed', project: sam.project },
    ]);
    expect(statSync(join(sam.home, '.claude/skills/deploy/run.sh')).mode & 0o100).toBe(0o100);

    expect((await land(path, { host: sam.host, trust: true })).operation).toBeUndefined();
    await undo(sam.host, await planUndo(sam.host));
    expect(sam.snapshot()).toEqual(untrusted);
  });

  test('is inspected down to each hook, server and grant, with no secret shown', async () => {
    const { path, secret } = await oldLaptop({ redact: false });
    const inspection = await inspect(path, { host: machine().host });
    const grants = inspection.extras.flatMap(({ needs, grants }) =>
      grants.map(({ kind, value }) => `${needs} ${kind} ${value}`),
    );
    expect(grants).toEqual(
      expect.arrayContaining(['trust hook say done', 'trust MCP server gh-mcp', 'trust permission true']),
    );
    expect(inspection.secrets.length).toBeGreaterThan(0);
    expect(JSON.stringify(inspection)).not.toContain(secret.slice(4, 12));
  });

  test('cannot name its own destinations, even when trusted', async () => {
    const forged = await withManifest((await oldLaptop()).path, ({ extras }) => {
      extras.find(({ name }) => name.startsWith('skills/')).name = 'skills/../../.bashrc';
      extras.find(({ name }) => name === 'CLAUDE.md').name = '.credentials.json';
    });
    const sam = machine('sam');
    const { extras } = await land(forged, { host: sam.host, trust: true });
    expect(extras.filter(({ status }) => status === 'withheld')).toHaveLength(2);
    expect(textBelow(sam.home)).not.toMatch(/echo hi|Be brief/);
  });

  test('carries the memory of a project whose sessions have all been cleaned up', async () => {
    const [alex, sam] = [machine(), machine('sam')];
    alex.write(`${folderOf(alex.project)}/memory/MEMORY.md`, 'KEEP');
    alex.write('.claude/projects/-lost/memory/MEMORY.md', 'LOST');
    alex.write('.claude.json', JSON.stringify({ projects: { [alex.project]: {} } }));
    const { path, notes } = await pack({ host: alex.host, all: true, out: alex.root });
    expect(notes).toEqual([expect.stringContaining('-lost/memory')]);
    await land(path, { host: sam.host, withContext: true });
    expect(sam.read(`${folderOf(sam.project)}/memory/MEMORY.md`)).toBe('KEEP');
  });
});

test('memory in a share needs --with-context on both sides', async () => {
  const alex = machine();
  writeSession(alex, [user('Hi')]);
  alex.write(`${folderOf(alex.project)}/memory/MEMORY.md`, 'REMEMBER');
  const bundle = await alex.pack(['share', '--last', '--with-context']);
  const sam = machine('sam', 'dev/web');
  await land(bundle, { host: sam.host });
  expect(textBelow(sam.home)).not.toContain('REMEMBER');
  await land(bundle, { host: sam.host, withContext: true });
  expect(sam.read(`${folderOf(sam.project)}/memory/MEMORY.md`)).toBe('REMEMBER');
});

test('an export names a script that the settings run and a link that loops, and packs the rest', async () => {
  const [alex, sam] = [machine(), machine('sam')];
  const command = `~/.claude/statusline.sh; sh "${alex.home}/.claude/bin/line.sh"`;
  alex.write('.claude/settings.json', JSON.stringify({ statusLine: { command } }));
  for (const name of ['statusline.sh', 'bin/line.sh', 'commands/git/ok.md']) alex.write(`.claude/${name}`, name);
  symlinkSync('loop.md', join(alex.home, '.claude/commands/loop.md'));
  const { path, notes, staysBehind } = await pack({ host: alex.host, all: true, out: alex.root });
  expect(notes).toEqual([`Left out ${alex.home}/.claude/commands/loop.md: it is a link that leads to itself.`]);
  expect(staysBehind).toContain('Claude Code, set-up that only a whole copy takes: ~/.claude/bin');
  await land(path, { host: sam.host, trust: true });
  for (const name of ['statusline.sh', 'commands/git/ok.md']) expect(sam.read(`.claude/${name}`)).toBe(name);
});

test('the plan says which project each memory file is for', async () => {
  const [alex, sam] = [machine(), machine('sam')];
  for (const project of ['one', 'two'].map((name) => join(alex.home, name))) {
    writeSession(alex, [user('Hi')], { project });
    alex.write(`${folderOf(project)}/memory/MEMORY.md`, '- note\n');
  }
  const { stdout } = await sam.baton(['import', await alex.pack(['export']), '--trust', '--dry-run']);
  expect(stdout).toContain(`~/${folderOf(join(sam.home, 'two'))}/memory/MEMORY.md: new`);
});

test('merged instructions keep each line below its own heading', async () => {
  const [alex, sam] = [machine(), machine('sam')];
  alex.write('.claude/CLAUDE.md', '# Rules\n\n- Be brief\n\n## Python\n\n- Test\n\n## Go\n\n- Test\n');
  const own = '# Rules\n\n## Go\n\n- Test\n';
  sam.write('.claude/CLAUDE.md', own);
  const { path } = await pack({ host: alex.host, all: true, out: alex.root });
  for (const status of ['merged', 'unchanged']) {
    expect((await land(path, { host: sam.host, trust: true })).extras).toMatchObject([{ status }]);
    expect(sam.read('.claude/CLAUDE.md')).toBe(`${own}\n# Rules\n\n- Be brief\n\n## Python\n\n- Test\n`);
  }
});

describe("entangle's bundles of Claude Code", () => {
  const id = '44ab90ee-cc33-4d22-8a11-0123456789ab';
  const project = 'C:\\Users\\alex\\task-board';
  const folder = 'projects/C--Users-alex-task-board';
  const manifest = {
    source: { os: 'windows', home: 'C:\\Users\\alex' },
    projects: [{ originalPath: project, encodedFolder: folder.slice(9) }],
  };
  const transcript = (cwd) =>
    jsonLines(chained([{ type: 'permission-mode' }, user(`See ${project}\\src\\a.ts`)], { id, project: cwd }));
  const config = { 'config/settings.json': JSON.stringify({ hooks }) };

  test('a share lands inert, whatever its masking broke and whatever else it holds', async () => {
    const files = {
      [`${folder}/${id}.jsonl`]: `${transcript('C:\\Users\\alex\\ta[REDACTED]')}{"secret":[REDACTED]"n":1}\n`,
      ...config,
    };
    const sam = machine('sam');
    const { leftOut } = await land(await entangleBundle({ ...manifest, kind: 'session' }, files), {
      host: sam.host,
      trust: true,
    });
    expect(parseLines(store.text(sam, id))).toMatchObject([
      { cwd: sam.project, message: { content: `See ${sam.project}/src/a.ts` } },
    ]);
    expect(leftOut).toEqual({ 'permission and mode settings': 1, 'damaged lines': 1, 'other files': 1 });
    expect(textBelow(sam.home)).not.toContain('say done');
  });

  test('an export lands its settings only when trusted, and not at all when its checksum fails', async () => {
    const path = await entangleBundle(manifest, {
      [`${folder}/${id.replace('44', '33')}.jsonl`]: transcript(project).replaceAll(id, id.replace('44', '33')),
      [`${folder}/${id}.jsonl`]: jsonLines(chained([user('Plan it', { slug: 'p' })], { id, project })),
      'plans/p.md': 'PLAN',
      ...config,
    });
    const sam = machine('sam');
    const bytes = readFileSync(path);
    bytes[bytes.length - 6] ^= 1;
    await expect(land(fileOf(bytes), { host: sam.host })).rejects.toThrow(/damaged/);
    expect((await land(path, { host: sam.host })).sessions).toMatchObject(
      Array(2).fill({ project: join(sam.home, 'task-board') }),
    );
    expect(sam.read('.claude/plans/p.md')).toBe('PLAN');
    expect(textBelow(sam.home)).not.toContain('say done');
    await land(path, { host: sam.host, trust: true });
    expect(sam.read('.claude/settings.json')).toContain('say done');
  });

  test('inspect gives the date and size of the file itself', async () => {
    const createdAt = '2026-03-04T05:06:07Z';
    const path = await entangleBundle({ ...manifest, createdAt }, { [`${folder}/${id}.jsonl`]: transcript(project) });
    expect(await inspect(path, { host: machine().host })).toMatchObject({ createdAt, bytes: statSync(path).size });
  });

  test('a newer one is refused by name', async () => {
    await expect(
      inspect(await entangleBundle({ ...manifest, schemaVersion: 3 }, {}), { host: machine().host }),
    ).rejects.toThrow(/version 3/);
  });
});
