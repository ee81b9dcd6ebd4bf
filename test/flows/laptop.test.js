import { existsSync, mkdirSync, readFileSync, statSync, utimesSync } from 'node:fs';
import { join, relative } from 'node:path';
import { describe, expect, test } from 'vitest';
import { isWeak } from '../../src/cli/parts/passphrase.ts';
import { checkUp } from '../../src/flows/doctor.ts';
import { prepareBundle } from '../../src/flows/pack/index.ts';
import { land, pack } from '../../src/index.ts';
import { planUndo, undo } from '../../src/journal/index.ts';
import * as claude from '../support/agents/claude.js';
import * as opencode from '../support/agents/opencode.js';
import { agents } from '../support/agents.js';
import { withManifest } from '../support/bundles.js';
import * as codex from '../support/codex/program.js';
import { DAY_MS, livedIn, STAYING } from '../support/lived-in.js';
import { fakeSecret, filesAndFolders, machine, randomText, textBelow } from '../support/machine.js';
import { lacks } from '../support/programs.js';

const { folderOf, transcriptOf, user, writeSession } = claude;
const exportOf = (who, redact) => pack({ host: who.host, all: true, redact, out: join(who.root, randomText(8)) });
const trusting = (who, { path }, options) => land(path, { host: who.host, trust: true, ...options });
const filesOf = ({ home }) =>
  filesAndFolders(home).flatMap(({ path }) => (statSync(path).isFile() ? relative(home, path) : []));

describe('a whole copy', () => {
  test('brings every file to another user name, and names the rest', async () => {
    const [{ alex, key, session, usedAt, atWork }, sam] = [await livedIn(), machine('samantha')];
    const packed = await exportOf(alex, false);
    const before = sam.snapshot();
    await land(packed.path, { host: sam.host });
    expect(filesOf(sam).filter((name) => !/^\.claude\/.*\.jsonl$|^\.local\/state\/baton/.test(name))).toEqual([]);
    await undo(sam.host, await planUndo(sam.host));

    const result = await trusting(sam, packed);
    const moved = (text) =>
      text.replaceAll(alex.home, sam.home).replaceAll(folderOf(alex.project).slice(7), folderOf(sam.project).slice(7));
    const elsewhere = /^(work\/app\/(\.git\/|CLAUDE\.md)|dotfiles\/|\.claude\.json$)/;
    for (const name of filesOf(alex).filter((each) => !elsewhere.test(each) && !STAYING.includes(each))) {
      const [old, now] = [join(alex.home, name), join(sam.home, moved(name))];
      expect(readFileSync(now, 'latin1'), name).toBe(moved(readFileSync(old, 'latin1')));
      expect(statSync(now).mode & 0o100, name).toBe(statSync(old).mode & 0o100);
    }
    expect(JSON.parse(sam.read('.claude.json'))).toEqual({
      theme: 'light',
      projects: { [sam.project]: { allowedTools: [] } },
    });
    expect(textBelow(sam.home)).not.toMatch(/STAYS-BEHIND|Tracked/);
    for (const name of ['.credentials.json', 'debug', 'shell-snapshots', 'auth.json', 'logs_2.sqlite', 'node_modules'])
      expect(packed.staysBehind.join('\n')).toContain(name);
    expect(JSON.stringify(result)).not.toContain(key);
    expect(Math.round(statSync(transcriptOf(sam, session.id)).mtimeMs)).toBe(usedAt.getTime());
    expect(result.cleanUps.map(({ agent }) => agent)).toEqual(['claude@work']);
    expect(result.sessions.find(({ id }) => id === atWork.id).resume).toContain(
      `CLAUDE_CONFIG_DIR=${sam.home}/.claude-work`,
    );
    expect((await checkUp({ host: sam.host })).problems).toEqual([]);
    expect((await trusting(sam, packed)).operation).toBeUndefined();

    const config = JSON.parse(sam.read('.claude.json'));
    config.projects[sam.project].lastCost = 1;
    sam.write('.claude.json', JSON.stringify({ numStartups: 1, ...config }, null, 2));
    await undo(sam.host, await planUndo(sam.host));
    expect(JSON.parse(sam.read('.claude.json'))).toEqual({
      numStartups: 1,
      projects: { [sam.project]: { lastCost: 1 } },
    });
    expect(sam.snapshot()).toEqual({ ...before, '.claude.json': expect.any(String) });
  });

  test('returns each account to its folder, whichever the shell has chosen', async () => {
    const [{ alex, session, atWork }, sam] = [await livedIn(), machine('sam')];
    for (const who of [alex, sam]) who.env.CLAUDE_CONFIG_DIR = join(who.home, '.claude-work');
    await trusting(sam, await exportOf(alex, false));
    const holds = (folder, { id }) => textBelow(join(sam.home, folder, 'projects')).includes(id);
    expect([session, atWork].flatMap((each) => [holds('.claude', each), holds('.claude-work', each)])).toEqual([
      true,
      false,
      false,
      true,
    ]);
  });

  test('lands no file that nothing refers to, and no login', async () => {
    const sam = machine('sam');
    const forged = await withManifest((await exportOf((await livedIn()).alex, false)).path, ({ extras }) => {
      extras.find(({ name }) => name === 'referenced/notes/more.md').name = 'referenced/.bashrc';
      extras.find(({ name }) => name === 'files/line.sh').name = 'files/.credentials.json';
      for (const extra of extras)
        if (extra.name === 'project/CLAUDE.local.md') extra.name = 'project/.git/hooks/pre-commit';
    });
    await trusting(sam, { path: forged });
    expect(textBelow(sam.home)).not.toMatch(/MORE-RULES|echo ready|LOCAL-NOTES/);
  });

  test('leaves room for a clone that is yet to be made', async () => {
    const [{ alex }, sam] = [await livedIn(), machine('sam', 'other')];
    await alex.git(['remote', 'add', 'origin', 'https://example.com/acme/app.git']);
    const { extras } = await trusting(sam, await exportOf(alex, false));
    expect(extras.find(({ name }) => name === 'project/CLAUDE.local.md').detail).toMatch(/clone/);
    expect(existsSync(join(sam.home, 'work/app'))).toBe(false);
  });

  test('takes the files of a project whose sessions have been cleaned up', async () => {
    const [alex, sam] = [machine(), machine('sam')];
    alex.write('.claude.json', JSON.stringify({ projects: { [alex.project]: {} } }));
    alex.write('work/app/CLAUDE.local.md', 'Mine');
    await trusting(sam, await exportOf(alex, false));
    expect(sam.read('work/app/CLAUDE.local.md')).toBe('Mine');
  });

  test('is not kept unless it reads back', async () => {
    const alex = machine();
    writeSession(alex, [user('Hi')]);
    const bundle = await prepareBundle({ host: alex.host, all: true, out: alex.home });
    alex.write(relative(alex.home, bundle.path), readFileSync(bundle.path).subarray(0, -30));
    await expect(bundle.readBack().finally(bundle.close)).rejects.toThrow(/does not read back/);
  });

  const obeys = (sam, secret, name) => {
    expect([secret, 'harmless'].map((file) => existsSync(join(sam.project, file)))).toEqual([false, true]);
    expect(sam.read('hooks.txt')).toContain(name);
  };
  const runs = {
    claude: (sam, commands) =>
      claude.turn(sam, 'Go', [], { script: commands.map((command) => [claude.call('Bash', { command })]) }),
    codex: (sam, commands) =>
      codex.exec(sam, ['--profile', 'work', 'Go'], {
        sandbox: 'danger-full-access',
        script: commands.map((cmd) => [codex.calls('exec_command', { cmd })]),
      }),
    opencode: (sam, commands) =>
      opencode.turn(sam, 'Go', [], {
        script: commands.map((command) => ({ tools: [{ name: 'bash', args: { command, description: 'Touch' } }] })),
      }),
  };
  for (const [name, run] of Object.entries(runs)) {
    test.skipIf(lacks(name))(
      `the real ${name} starts, obeys the deny rule and runs the hook`,
      { timeout: 300_000 },
      async () => {
        const [{ alex, secret }, sam] = [await livedIn(), machine('samantha')];
        await trusting(sam, await exportOf(alex, false));
        const request = await run(sam, [`touch ${secret}`, 'touch harmless']);
        await expect.poll(() => existsSync(join(sam.home, 'hooks.txt')), { timeout: 20_000 }).toBe(true);
        obeys(sam, secret, name);
        if (name !== 'claude') return;
        for (const text of ['STYLE-GUIDE', 'MORE-RULES', 'LOCAL-NOTES']) expect(request).toContain(text);
        await undo(sam.host, await planUndo(sam.host));
        expect(JSON.parse(sam.read('.claude.json')).theme).toBeUndefined();
      },
    );
  }
});

describe('a masked export', () => {
  test('arms nothing with a mask, and an unmasked one then puts the real values in', async () => {
    const [{ alex, secret, session }, sam] = [await livedIn(), machine('sam')];
    alex.write('.claude/hooks/check.py', `import re\nre.match("${secret}", "")\n`);
    const settings = JSON.parse(alex.read('.claude/settings.json'));
    settings.hooks.Stop = [
      { hooks: ['python3 ~/.claude/hooks/check.py', 'true'].map((command) => ({ type: 'command', command })) },
    ];
    alex.write('.claude/settings.json', JSON.stringify(settings));
    const masked = await exportOf(alex, true);
    expect(masked.staysBehind.join('\n')).toMatch(
      /another account.*\.claude-work[\s\S]*whole copy takes: .*agent-memory/,
    );

    const aside = (await trusting(sam, masked)).extras.flatMap((extra) => extra.aside ?? []);
    const named = aside.map(({ file, line }) => readFileSync(file, 'utf8').split('\n')[line - 1]).join('\n');
    for (const text of [
      'Bash(touch [REDACTED',
      'Bash(touch:*)',
      're.match("[RED',
      'check.py',
      '"allow")',
      'forbidden',
      '{file:',
    ])
      expect(named).toContain(text);
    const landed = JSON.parse(sam.read('.claude/settings.json'));
    expect(landed.permissions).toEqual({ deny: ['Read(~/.ssh/id_ed25519)'] });
    expect(landed.hooks.Stop).toEqual([{ hooks: [{ type: 'command', command: 'true' }] }]);
    expect(JSON.parse(sam.read('.config/opencode/opencode.jsonc')).permission).toEqual({ bash: { 'rm *': 'deny' } });
    expect(filesOf(sam).filter((name) => /^\.codex\/rules|^\.claude\/hooks/.test(name))).toEqual([]);
    const problems = (await checkUp({ host: sam.host })).problems.map(({ message }) => message).join('\n');
    for (const problem of [
      /settings\.json:\d+ holds the mask/,
      /runs .*guard\.sh, which is missing/,
      /CLAUDE\.md:1 refers to .*style\.md/,
    ])
      expect(problems).toMatch(problem);

    const { sessions } = await trusting(sam, await exportOf(alex, false));
    expect(sessions.find(({ id }) => id === session.id).status).toBe('updated');
    for (const folder of ['.claude', '.codex', '.config'])
      expect(textBelow(join(sam.home, folder))).not.toContain('[REDACTED');
    for (const name of ['.claude/CLAUDE.md', '.codex/rules/deny.rules']) expect(sam.read(name)).toBe(alex.read(name));
    expect(sam.read('.config/opencode/opencode.jsonc')).toMatch(/^\/\/ Mine[\s\S]*"\*"[\s\S]*touch[\s\S]*rm \*/);
    expect(sam.read('.codex/config.toml')).toContain('# for now');
    expect((await checkUp({ host: sam.host })).problems).toEqual([]);
  });

  for (const { name, store } of agents.filter((agent) =>
    /^(claude|codex|opencode|pi|qwen|gemini|workbuddy)$/.test(agent.name),
  )) {
    test(`gives way to an unmasked one in a session of ${name}, with a new turn after it`, async () => {
      const [alex, sam, first, second] = [machine(), machine('sam'), fakeSecret(), fakeSecret()];
      for (const who of [alex, sam]) await store.prepare?.(who);
      const id = await store.seed(alex, { turns: [[`Use "${first}"`, `Not ${second}?`]] });
      await trusting(sam, await exportOf(alex, true));
      expect(await store.text(sam, id)).toContain('[REDACTED');
      await store.addTurn(alex, id, ['And then', 'Done']);
      const whole = await exportOf(alex, false);
      expect((await trusting(sam, whole)).sessions).toMatchObject([{ id, status: 'updated' }]);
      const text = await store.text(sam, id);
      expect(text).toMatch(new RegExp(`${first}[^]*Not ${second}[^]*And then`));
      expect(text).not.toContain('[REDACTED');
      expect((await trusting(sam, whole)).operation).toBeUndefined();
    });
  }
});

test("a hook that the receiver's dotfiles have under the old home is not added twice", async () => {
  const [alex, sam] = [machine(), machine('sam')];
  const group = (...commands) => ({
    hooks: { Stop: [{ hooks: commands.map((command) => ({ type: 'command', command })) }] },
  });
  alex.write('.claude/settings.json', JSON.stringify(group(`${alex.home}/bin/stop.sh --loud`)));
  const own = JSON.stringify(group('say done', `${alex.home}/bin/stop.sh --loud`));
  sam.write('.claude/settings.json', own);
  const { notes } = await trusting(sam, await exportOf(alex, false));
  expect(sam.read('.claude/settings.json')).toBe(own);
  expect(notes).toEqual([expect.stringContaining(`Change it to ${sam.home}/bin/stop.sh`)]);
});

test('a worktree and a second clone keep paths of their own', async () => {
  const [alex, sam] = [machine(), machine('sam', 'dev/app')];
  const [tree, clone] = ['work/fix', 'review'].map((name) => join(alex.home, name));
  mkdirSync(clone);
  for (const [who, folder] of [
    [alex, alex.project],
    [alex, clone],
    [sam, sam.project],
  ]) {
    await who.git(['init'], folder);
    await who.git(['remote', 'add', 'origin', 'https://example.com/acme/app.git'], folder);
  }
  await alex.git(['commit', '--allow-empty', '-m', 'Start']);
  await alex.git(['worktree', 'add', tree]);
  const places = async () =>
    (await trusting(sam, await exportOf(alex), { dryRun: true })).projects
      .map(({ to }) => relative(sam.home, to))
      .sort();
  for (const project of [tree, clone]) writeSession(alex, [user('Hi')], { project });
  expect(await places()).toEqual(['review', 'work/fix']);
  writeSession(alex, [user('Hi')]);
  expect(await places()).toEqual(['dev/app', 'review', 'work/fix']);
});

describe('dates', () => {
  async function aged(...days) {
    const alex = machine();
    const ids = days.map((age) => {
      const { id, path } = writeSession(alex, [user('Hi')]);
      utimesSync(path, new Date(), new Date(Date.now() - age * DAY_MS));
      return id;
    });
    alex.write('.claude/CLAUDE.md', 'Be brief');
    const agesOn = (who) =>
      ids.map(
        (id) => transcriptOf(who, id) && Math.round((Date.now() - statSync(transcriptOf(who, id)).mtimeMs) / DAY_MS),
      );
    return { ids, agesOn, packed: await exportOf(alex) };
  }

  test('stay unless the clean-up would take the session, and keep never lowers a setting', async () => {
    const { agesOn, packed } = await aged(3, 90);
    const [plain, keeping, patient] = [machine('sam'), machine('kim'), machine('lee')];
    const { cleanUps } = await trusting(plain, packed);
    expect(cleanUps[0].deletesOn).toBe(new Date(Date.now() + 27 * DAY_MS).toISOString().slice(0, 10));
    patient.write('.claude/settings.json', '{"cleanupPeriodDays":99999}');
    for (const who of [keeping, patient]) await trusting(who, packed, { keep: true });
    expect([plain, keeping, patient].map(agesOn)).toEqual([
      [3, 3],
      [3, 90],
      [3, 90],
    ]);
    expect(patient.read('.claude/settings.json')).toContain('99999');
  });

  test('ids choose the only things that land', async () => {
    const [{ ids, agesOn, packed }, sam] = [await aged(1, 2), machine('sam')];
    await sam.json(['import', packed.path, ids[1].slice(0, 8).toUpperCase(), '--trust']);
    expect(agesOn(sam)).toEqual([undefined, 2]);
    expect(existsSync(join(sam.home, '.claude/CLAUDE.md'))).toBe(false);
    await expect(trusting(sam, packed, { ids: ['zz'] })).rejects.toThrow(/No session in the bundle/);
  });
});

test('an export names each session whose rolled-back turns stay behind', async () => {
  const alex = machine();
  const { store } = agents.find(({ name }) => name === 'codex');
  const id = await store.seed(alex, {
    turns: [
      ['Kept', 'Yes'],
      ['Undone', 'Yes'],
    ],
  });
  const { path } = filesAndFolders(join(alex.home, '.codex')).find((file) => file.path.endsWith(`${id}.jsonl`));
  const rollback = { type: 'event_msg', payload: { type: 'thread_rolled_back', num_turns: 1 } };
  const legacy = readFileSync(path, 'utf8').replace('"paginated"', '"legacy"');
  alex.write(relative(alex.home, path), `${legacy}${JSON.stringify(rollback)}\n`);
  expect((await exportOf(alex, false)).staysBehind).toContain(`Codex session ${id}: 1 turn that you had rolled back`);
});

test.each([
  ['aaaaaaaaaaaaaaaaaaaaaaaa', true],
  ['abcdefghijklmnopqrstuvwxyz', true],
  ['Password123456!', true],
  ['my new laptop', true],
  ['otter plum gravel window sonata', false],
  ['x7Kq!2mZp9#vLw', false],
])('the passphrase %s is weak: %s', (passphrase, weak) => expect(isWeak(passphrase)).toBe(weak));
