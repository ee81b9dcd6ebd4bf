import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { chmodSync, existsSync, readFileSync, readlinkSync, renameSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { inspect, land, offerWork, pack, undoOperation } from '../../src/index.ts';
import { isWorkPath } from '../../src/work/format.ts';
import { store } from '../support/agents/claude.js';
import { packed } from '../support/handover.js';
import { CLI, fakeSecret, randomText } from '../support/machine.js';
import { lacks } from '../support/programs.js';
import { terminal } from '../support/terminal.js';
import { commit, numbered, put, stateOf, teammates, text } from './support.js';

const seed = (who) => store.seed(who, { turns: [['Take this over', 'Yes.']] });
const bundleOf = (who, options) => packed(who, { last: true, withChanges: true, ...options });
const handOver = async (from, to, options) => land(await bundleOf(from), { host: to.host, apply: true, ...options });
const plainText = (bundle) => execFileSync('zstd', ['-dc', bundle]).toString('latin1');
const filesOf = (who) =>
  Object.entries(who.snapshot()).filter(
    ([name]) => /^(work|dev)\//.test(name) && !/\/\.git\/(objects|index)/.test(name),
  );
const edit = (folder, name, from, to) => put(folder, { [name]: text(folder, name).replace(from, to) });

describe('to a teammate', () => {
  test.each([[[]], [['--object-format=sha256']]])(
    'an end-of-day tree arrives exactly, and is undone %j',
    async (init) => {
      const start = {
        'app.txt': numbered(12),
        'old.txt': numbered(30),
        'gone/a.txt': 'a\n',
        'run.sh': 'true\n',
        kind: 'file\n',
      };
      const [alex, sam] = await teammates(start, init);
      await alex.git(['switch', '-qc', 'feature/x']);
      await commit(
        alex,
        { 'crlf.txt': 'a\r\nb\r\n', 'logo.png': Buffer.concat([Buffer.alloc(1), randomBytes(3000)]) },
        'Größe',
      );
      await alex.git(['switch', '-qc', 'side', 'main']);
      await commit(alex, { 'side.txt': 'side\n' }, 'Side');
      await alex.git(['switch', '-q', 'feature/x']);
      await alex.git(['merge', '-q', '--no-edit', 'side']);
      await alex.git(['mv', 'old.txt', 'new name.txt']);
      put(alex.project, { 'app.txt': `${numbered(12)}staged\n` });
      await alex.git(['add', 'app.txt']);
      rmSync(join(alex.project, 'gone'), { recursive: true });
      rmSync(join(alex.project, 'kind'));
      const loose = {
        'app.txt': `${numbered(12)}staged\nunstaged`,
        'kind/ü.txt': Buffer.from([0xe4, 0xff, 10]),
        'paths.json': JSON.stringify([alex.project, '{{baton#0}}']),
        empty: '',
      };
      put(alex.project, loose);
      chmodSync(join(alex.project, 'run.sh'), 0o755);
      symlinkSync('app.txt', join(alex.project, 'link'));
      seed(alex);

      const [before, state] = [filesOf(sam), await stateOf(sam)];
      const { path, work } = await pack({ host: alex.host, last: true, withChanges: true, out: alex.root });
      expect(work[0].files).toContainEqual({
        path: 'new name.txt',
        from: 'old.txt',
        change: 'renamed',
        states: ['staged'],
        binary: false,
      });
      expect(work[0].files).toHaveLength(12);
      expect((await inspect(path, { host: sam.host })).work).toMatchObject(work);
      await land(path, { host: sam.host, apply: true });
      expect(await stateOf(sam)).toBe(await stateOf(alex));
      for (const name of [...Object.keys(loose), 'crlf.txt', 'logo.png'])
        expect(readFileSync(join(sam.project, name))).toEqual(readFileSync(join(alex.project, name)));
      expect(readlinkSync(join(sam.project, 'link'))).toBe('app.txt');
      expect(await sam.git(['fsck', '--strict', '--no-dangling'])).toBe('');
      expect((await land(path, { host: sam.host, apply: true })).work[0].status).toBe('unchanged');

      await undoOperation({ host: sam.host });
      expect([await stateOf(sam), filesOf(sam)]).toEqual([state, before]);
      expect(statSync(join(sam.project, 'run.sh')).mode & 0o111).toBe(0);
      expect(existsSync(join(sam.home, '.claude/projects'))).toBe(false);
    },
  );

  test('work stays behind unless asked for, and --yes does not apply it', async () => {
    const [alex, sam] = await teammates();
    await commit(alex, { 'a.txt': 'a\n' });
    put(alex.project, { 'b.txt': 'b\n', 'scratch.txt': 'private\n' });
    seed(alex);
    const { notes } = await pack({ host: alex.host, last: true, out: alex.root });
    expect(notes.join()).toContain('1 unpushed commit and 2 uncommitted files. --with-changes');
    const bundle = await bundleOf(alex, { leaveOut: ['scratch.txt'] });
    expect(plainText(bundle)).not.toContain('scratch');
    expect(await sam.json(['import', bundle])).toMatchObject({
      work: [{ status: 'withheld' }],
      remaining: { files: 1 },
    });
    expect(existsSync(join(sam.project, 'a.txt'))).toBe(false);
    expect((await sam.json(['import', bundle, '--apply'])).work[0].written).toEqual(['a.txt', 'b.txt']);
  });

  test('a committed password neither leaves nor changes, even on an edited line or in a moved file', async () => {
    const password = randomText(14);
    const config = `host = "localhost"\nport = 5432\nconnect(password="${password}", retries=1)\ndb_password = "${password}"\n`;
    const [alex, sam] = await teammates({ 'db.py': config, 'other.py': numbered(4) + config });
    const head = await commit(alex, { 'db.py': config.replace('5432', '6543').replace('retries=1', 'retries=3') });
    renameSync(join(alex.project, 'other.py'), join(alex.project, 'moved.py'));
    edit(alex.project, 'moved.py', 'localhost', 'elsewhere');
    seed(alex);
    const bundle = await bundleOf(alex);
    expect(plainText(bundle)).not.toContain(password);
    expect((await land(bundle, { host: sam.host, apply: true })).work[0].masks).toEqual([]);
    expect(await sam.git(['rev-parse', 'HEAD'])).toBe(head);
    expect(text(sam.project, 'moved.py')).toBe(text(alex.project, 'moved.py'));
  });

  test('a new secret is masked in every commit and message, and a binary file with one stays behind', async () => {
    const [[alex, sam], secret] = [await teammates(), fakeSecret()];
    const clean = await commit(alex, { 'a.txt': 'a\n' });
    await commit(alex, { 'early.js': `token = "${secret}"\n` }, `Use ${secret}`);
    const head = await commit(alex, { 'early.js': 'none\n', 'app.txt': `${numbered(12)}key: ${secret}\n` });
    put(alex.project, { 'data.db': `\0\0${secret}\0` });
    seed(alex);
    const { path, notes } = await pack({ host: alex.host, last: true, withChanges: true, out: alex.root });
    for (const gone of [secret, head]) expect(plainText(path)).not.toContain(gone);
    expect(notes.join()).toContain('Left out data.db');
    const { work } = await land(path, { host: sam.host, apply: true });
    expect(work[0].masks).toEqual([{ path: 'app.txt', line: 13, mask: expect.stringContaining('[REDACTED:') }]);
    expect([await sam.git(['rev-parse', 'HEAD~2']), await sam.git(['status', '--short'])]).toEqual([clean, '']);
  });

  test('a signed commit keeps its id', async () => {
    const [alex, sam] = await teammates();
    const [tree, parent] = (await alex.git(['rev-parse', 'HEAD^{tree}', 'HEAD'])).split('\n');
    const armour = [
      '-----BEGIN SSH SIGNATURE-----',
      ...randomBytes(210).toString('base64').match(/.{70}/g),
      '-----END SSH SIGNATURE-----',
    ];
    const person = 'T <t@example.com> 1700000000 +0100';
    const input = `tree ${tree}\nparent ${parent}\nauthor ${person}\ncommitter ${person}\ngpgsig ${armour.join('\n ')}\n\nSigned\n`;
    const id = (await alex.run('git', ['hash-object', '-w', '-t', 'commit', '--stdin'], { input })).stdout.trim();
    await alex.git(['reset', '-q', id]);
    seed(alex);
    await handOver(alex, sam);
    expect(await sam.git(['rev-parse', 'HEAD'])).toBe(id);
  });

  test.each([
    ['an edit', (sam) => put(sam.project, { 'app.txt': 'mine\n' })],
    ['an untracked file', (sam) => put(sam.project, { 'new/a.txt': 'mine\n' })],
    ['a link', (sam) => symlinkSync(sam.temp, join(sam.project, 'new'))],
    ['a commit', (sam) => commit(sam, { 'mine.txt': 'mine\n' })],
  ])('with %s in the way it goes to a worktree, and so does the session', async (_, obstruct) => {
    const [alex, sam] = await teammates();
    const head = await commit(alex, { 'new/a.txt': 'a\n' });
    seed(alex);
    await obstruct(sam);
    const state = await stateOf(sam);
    const bundle = await bundleOf(alex);
    const { work, sessions } = await land(bundle, { host: sam.host, apply: true });
    const worktree = `${sam.project}-main-baton`;
    expect([work[0].how, work[0].to, sessions[0].project]).toEqual(['worktree', worktree, worktree]);
    expect(await stateOf(sam, worktree)).toBe(`# branch.oid ${head}\n# branch.head main-baton`);
    expect((await land(bundle, { host: sam.host, apply: true })).work[0].status).toBe('unchanged');
    expect([await stateOf(sam), existsSync(join(sam.temp, 'a.txt'))]).toEqual([state, false]);
    await undoOperation({ host: sam.host });
    expect([existsSync(worktree), await sam.git(['branch'])]).toEqual([false, '* main']);
  });

  test('a missing base is said before anything changes, with the fetch that brings it', async () => {
    const [alex, sam] = await teammates();
    await commit(alex, { 'pushed.txt': 'p\n' });
    await alex.git(['push', '-q', 'origin', 'main']);
    put(alex.project, { 'a.txt': 'a\n' });
    seed(alex);
    const before = sam.snapshot();
    const { message } = await handOver(alex, sam).catch((error) => error);
    expect(sam.snapshot()).toEqual(before);
    await sam.git(/"git (fetch .*?)"/.exec(message)[1].split(' '));
    await handOver(alex, sam);
    expect(await stateOf(sam)).toBe(await stateOf(alex));
  });

  test("line ends follow each side's own git settings", async () => {
    const [alex, sam] = await teammates();
    await alex.git(['config', 'core.autocrlf', 'true']);
    put(alex.project, { 'app.txt': numbered(13).replaceAll('\n', '\r\n') });
    seed(alex);
    await handOver(alex, sam);
    expect(text(sam.project, 'app.txt')).toBe(numbered(13));
    put(sam.project, { 'app.txt': numbered(14) });
    await handOver(sam, alex);
    expect(text(alex.project, 'app.txt')).toBe(numbered(14).replaceAll('\n', '\r\n'));
  });
});

describe('it runs nothing', () => {
  test("none of the receiver's hooks and filters", async () => {
    const [alex, sam] = await teammates({ 'app.txt': 'a\n', '.gitattributes': '* filter=spy\n' });
    const [ran, hooks] = [join(sam.temp, 'ran'), ['post-checkout', 'post-index-change', 'reference-transaction']];
    for (const hook of hooks) chmodSync(sam.write(`dev/web/.git/hooks/${hook}`, `#!/bin/sh\ntouch ${ran}\n`), 0o755);
    for (const step of ['clean', 'smudge']) await sam.git(['config', `filter.spy.${step}`, `touch ${ran}; cat`]);
    put(sam.project, { 'app.txt': 'a\n' });
    await commit(alex, { 'app.txt': 'b\n' });
    seed(alex);
    await handOver(alex, sam, { apply: false });
    await handOver(alex, sam);
    expect([text(sam.project, 'app.txt'), existsSync(ran)]).toEqual(['b\n', false]);
    await sam.git(['status']);
    expect(existsSync(ran)).toBe(true);
  });

  test("none of the sender's filters, so a file that one would encrypt stays behind until it is staged", async () => {
    const [alex, sam] = await teammates({
      'app.txt': 'a\n',
      '.gitattributes': '*.env filter=crypt\n*.psd filter=lfs\n',
    });
    await alex.git(['config', 'filter.crypt.clean', 'tr a-z n-za-m']);
    await commit(alex, { 'old.env': 'pelican\n' });
    put(alex.project, { 'app.txt': 'b\n', 'old.env': 'walrus\n', 'new.env': 'badger\n', 'art.psd': 'layers\n' });
    seed(alex);
    const { path, notes } = await pack({ host: alex.host, last: true, withChanges: true, out: alex.temp });
    expect(plainText(path)).not.toMatch(/pelican|walrus|badger/);
    expect(notes.filter((note) => note.includes('the filter crypt'))).toEqual([
      expect.stringContaining('old.env'),
      expect.stringContaining('new.env'),
    ]);
    await alex.git(['add', 'old.env']);
    await handOver(alex, sam);
    const landed = ['app.txt', 'old.env', 'art.psd'].map((name) => text(sam.project, name));
    expect([...landed, existsSync(join(sam.project, 'new.env'))]).toEqual(['b\n', 'jnyehf\n', 'layers\n', false]);
  });

  test('no path leads out of the checkout or into .git', () => {
    const paths = [
      '../a',
      '/a',
      'a//b',
      '.git/config',
      'a/.GIT/x',
      '.git./x',
      'GIT~1/x',
      '.g\u200cit/x',
      'a\\..\\b',
      '.git:x/y',
    ];
    expect([...paths, '.github/a b'].filter(isWorkPath)).toEqual(['.github/a b']);
  });

  test('grants land only with trust or their own yes, and are not lost on the way back', async () => {
    const [alex, sam] = await teammates();
    await commit(alex, { '.mcp.json': '{"mcpServers":{}}\n', 'a.txt': 'a\n' });
    put(alex.project, { 'web/.envrc': 'echo hello\n', 'conf/settings.json': '{}\n' });
    symlinkSync('conf', join(alex.project, '.claude'));
    symlinkSync('/elsewhere', join(alex.project, 'out'));
    seed(alex);
    const bundle = await bundleOf(alex);
    const [work] = (await land(bundle, { host: sam.host, apply: true, grants: ['web/.envrc'] })).work;
    expect(work.withheld.sort()).toEqual(['.claude', '.mcp.json', 'conf/settings.json', 'out']);
    expect(work.grants).toContainEqual({ kind: 'file', setting: 'web/.envrc', value: 'echo hello\n' });
    expect(['.mcp.json', 'conf', 'web/.envrc'].map((name) => existsSync(join(sam.project, name)))).toEqual([
      false,
      false,
      true,
    ]);
    const state = await stateOf(alex);
    await handOver(sam, alex, { trust: true });
    expect(await stateOf(alex)).toBe(state);
    await land(bundle, { host: sam.host, apply: true, trust: true });
    expect(await stateOf(sam)).toBe(state);
  });
});

describe('the return trip', () => {
  test("only the teammate's additions apply, on top of what the sender has done since", async () => {
    const [alex, sam] = await teammates();
    await commit(alex, { 'a.txt': 'a\n' });
    put(alex.project, { 'new.txt': numbered(12), 'kept.txt': 'k\n' });
    const id = seed(alex);
    await handOver(alex, sam);
    put(sam.project, { 'a.txt': 'a\nsam\n' });
    await sam.git(['commit', '-qam', 'By Sam']);
    edit(sam.project, 'new.txt', 'number 2\n', 'by Sam\n');
    store.addTurn(sam, id, ['More', 'Done.']);
    edit(alex.project, 'new.txt', 'number 9\n', 'by Alex\n');
    const [state, own] = [await stateOf(alex), text(alex.project, 'new.txt')];
    const back = await bundleOf(sam, { leaveOut: ['kept.txt'] });
    const { work, sessions } = await land(back, { host: alex.host, apply: true });
    expect([work[0], sessions[0]]).toMatchObject([
      { how: 'merge', written: ['a.txt', 'new.txt'], conflicts: [] },
      { status: 'updated' },
    ]);
    expect(text(alex.project, 'new.txt')).toMatch(/by Sam[\s\S]*by Alex/);
    expect(await stateOf(alex)).toBe(await stateOf(sam));
    await undoOperation({ host: alex.host });
    expect([await stateOf(alex), text(alex.project, 'new.txt')]).toEqual([state, own]);

    await land(back, { host: alex.host, apply: true });
    edit(sam.project, 'new.txt', 'by Sam', 'by Sam again');
    expect((await handOver(alex, sam)).work[0]).toMatchObject({ how: 'merge', conflicts: [] });
    expect(text(sam.project, 'new.txt')).toMatch(/by Sam again[\s\S]*by Alex/);
  });

  test('a conflict loses neither side', async () => {
    const [alex, sam] = await teammates({ 'app.txt': numbered(12), 'b.bin': '\0', 'c.txt': 'c\n' });
    put(alex.project, { 'new.txt': 'n\n' });
    seed(alex);
    await handOver(alex, sam);
    rmSync(join(sam.project, 'c.txt'));
    const theirs = await commit(sam, { 'app.txt': 'Sam\n', 'b.bin': '\0Sam' }, 'By Sam');
    const ours = await commit(alex, { 'app.txt': 'Alex\n', 'b.bin': '\0Alex', 'c.txt': 'Alex\n' }, 'By Alex');
    expect((await handOver(sam, alex)).work[0].conflicts).toEqual(['app.txt', 'b.bin', 'c.txt']);
    expect(['app.txt', 'b.bin', 'b.bin.theirs', 'c.txt'].map((name) => text(alex.project, name))).toEqual([
      '<<<<<<< yours\nAlex\n=======\nSam\n>>>>>>> theirs\n',
      '\0Alex',
      '\0Sam',
      'Alex\n',
    ]);
    expect(await alex.git(['rev-parse', 'HEAD', 'main-baton'])).toBe(`${ours}\n${theirs}`);
  });

  test("a mask never overwrites the sender's real value", async () => {
    const [alex, sam] = await teammates();
    const [first, second, third] = [fakeSecret(), fakeSecret(), fakeSecret()];
    const body = randomBytes(192).toString('base64').replace(/.{64}/g, '$&\n');
    const key = `-----BEGIN ${'PRIVATE'} KEY-----\n${body}-----END ${'PRIVATE'} KEY-----\n`;
    const config = `dev:\n  token: ${first}\nprod:\n  token: ${second}\n`;
    const head = await commit(alex, { 'config.yml': config, 'dev.pem': key });
    put(alex.project, {
      'call.js': `call("${third}", 1)\n`,
      'filled.env': `TOKEN=${third}\n`,
      'both.js': `use("${third}")\n`,
    });
    seed(alex);
    await handOver(alex, sam);
    expect(text(sam.project, 'config.yml')).toContain('[REDACTED:');
    await sam.git(['mv', 'dev.pem', 'moved.pem']);
    edit(sam.project, 'config.yml', /\]\n/g, '] # checked\n');
    await sam.git(['commit', '-qam', 'By Sam']);
    edit(sam.project, 'call.js', '1)', '2)');
    put(sam.project, { 'filled.env': `TOKEN=${fakeSecret()}\nMORE=1\n`, 'both.js': `other("${fakeSecret()}")\n` });
    const { work } = await handOver(sam, alex);
    expect(['config.yml', 'moved.pem', 'call.js', 'filled.env'].map((name) => text(alex.project, name))).toEqual([
      config.replace(/(token.*)\n/g, '$1 # checked\n'),
      key,
      `call("${third}", 2)\n`,
      `TOKEN=${third}\nMORE=1\n`,
    ]);
    expect([work[0].conflicts, text(alex.project, 'both.js')]).toEqual([['both.js'], expect.stringContaining(third)]);
    expect(await alex.git(['rev-parse', 'HEAD~'])).toBe(head);
  });
});

test.skipIf(lacks('tmux'))(
  'a terminal offers the work with a checklist, and asks before applying it and each grant',
  async () => {
    const [alex, sam] = await teammates();
    put(alex.project, { 'app.txt': 'edited\n', '.envrc': 'echo hello\n', 'private.txt': 'p\n' });
    seed(alex);
    const [{ files }] = await offerWork({ host: alex.host, last: true });
    expect(files.filter(({ isSuggested }) => isSuggested)).toMatchObject([{ path: 'app.txt' }]);
    const out = join(alex.root, 'work.tar.zst');
    const sender = terminal(alex, [process.execPath, CLI, 'share', '--last', '--out', out]);
    await sender.waitFor('Take your changes along? The remote lacks 3 uncommitted files');
    sender.press('Enter');
    await sender.waitFor('private.txt (untracked)');
    sender.press('Space', 'Enter');
    expect(await sender.waitFor('Go ahead?')).toMatch(/added +\.envrc +untracked\n +modified +app\.txt +unstaged\n/);
    sender.press('Enter');
    await sender.waitFor('[exit 0]');

    const receiver = terminal(sam, [process.execPath, CLI, 'import', out]);
    for (const question of [
      "Apply the sender's changes",
      /echo hello[\s\S]*Programs act on \.envrc/,
      'Raise the retention',
      'Land this?',
    ]) {
      await receiver.waitFor(question);
      receiver.press('Enter');
    }
    await receiver.waitFor(`The changes were applied in ${sam.project}, on main.`);
    expect(await sam.git(['status', '--short'])).toBe('M app.txt');
  },
);
