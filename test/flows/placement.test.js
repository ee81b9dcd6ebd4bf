import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { land, pack, UsageError } from '../../src/index.ts';
import { recordsOf, store, transcriptOf, user, writeSession } from '../support/agents/claude.js';
import { plainTar } from '../support/bundles.js';
import { fakeSecret, machine, randomText } from '../support/machine.js';

const packed = async (from, options) =>
  (await pack({ host: from.host, out: join(from.root, randomText(8)), ...options })).path;
const said = (who, id) => recordsOf(who, id)[0].message.content;

function folder(who, path) {
  mkdirSync(join(who.home, path), { recursive: true });
  return join(who.home, path);
}

async function repository(who, path, remote) {
  const cwd = folder(who, path);
  await who.git(['init', '-q'], cwd);
  await who.git(['remote', 'add', 'origin', remote], cwd);
  writeFileSync(join(cwd, 'a.txt'), 'one\n');
  await who.git(['add', '.'], cwd);
  await who.git(['commit', '-qm', randomText(8)], cwd);
  return cwd;
}

describe('a share', () => {
  test('attaches to --dir, then stays there, unless --map asks for a copy elsewhere', async () => {
    const [alex, sam] = [machine(), machine('sam')];
    const { id } = writeSession(alex, [user('Hi')]);
    const bundle = await packed(alex, { ids: [id] });
    const [there, elsewhere] = [folder(sam, 'there'), folder(sam, 'elsewhere')];
    expect((await land(bundle, { host: sam.host, dir: '~/there/' })).sessions).toMatchObject([
      { project: there, status: 'new' },
    ]);
    expect((await land(bundle, { host: sam.host })).sessions).toMatchObject([{ project: there, status: 'unchanged' }]);
    const mapped = () => land(bundle, { host: sam.host, map: [`${alex.project}/=${elsewhere}`] });
    expect((await mapped()).sessions).toMatchObject([{ project: elsewhere, status: 'forked' }]);
    expect((await mapped()).sessions).toMatchObject([{ project: elsewhere, status: 'unchanged' }]);
  });

  test('of a project brings its subdirectories along, while a session that is here keeps its own paths', async () => {
    const [alex, sam] = [machine(), machine('sam', 'dev/web')];
    const old = store.seed(alex, { project: alex.project, turns: [['Hi', 'Hello']] });
    const earlier = folder(sam, 'earlier');
    await land(await packed(alex, { ids: [old] }), { host: sam.host, dir: earlier });
    store.addTurn(alex, old, [`${alex.project}/x`, 'Yes']);
    const top = writeSession(alex, [user(`${alex.project}/x`)]).id;
    const below = writeSession(alex, [user('Hi')], { project: join(alex.project, 'api') }).id;
    const { sessions } = await land(await packed(alex, { project: '.' }), { host: sam.host });
    expect(Object.fromEntries(sessions.map(({ id, project }) => [id, project]))).toEqual({
      [old]: earlier,
      [top]: sam.project,
      [below]: join(sam.project, 'api'),
    });
    expect(store.text(sam, old)).toContain(`${earlier}/x`);
    expect(said(sam, top)).toBe(`${sam.project}/x`);
  });

  test('follows the longest --map, above, below or outside its roots', async () => {
    const [alex, sam] = [machine(), machine('sam')];
    const { id } = writeSession(alex, [
      user(`${alex.project}/a ${alex.project}/vendor/b ${alex.home}/work/c /mnt/data/d`),
    ]);
    const map = [`${alex.home}/work=/dev`, `${alex.project}/vendor=/opt/v`, '/mnt/data=/srv/a=b'];
    const bundle = await packed(alex, { ids: [id] });
    await land(bundle, { host: sam.host, map });
    expect(said(sam, id)).toBe('/dev/app/a /opt/v/b /dev/c /srv/a=b/d');
    await expect(land(bundle, { host: sam.host, map: ['nonsense'] })).rejects.toThrow(UsageError);
  });

  test('can be spelled for another system, and is still written here', async () => {
    const [alex, sam] = [machine(), machine('sam', 'dev/web')];
    const { id } = writeSession(alex, [user(`${alex.project}/a/b ${alex.home}/.claude/plans/p.md`)]);
    await land(await packed(alex, { ids: [id] }), { host: sam.host, targetOs: 'windows', targetHome: 'D:\\Sam\\' });
    expect(said(sam, id)).toBe('D:\\Sam\\dev\\web\\a\\b D:\\Sam\\.claude\\plans\\p.md');
    expect(transcriptOf(sam, id)).toBe(join(sam.home, `.claude/projects/D--Sam-dev-web/${id}.jsonl`));
  });

  test('rewrites a project that was reached through a link, and lands at the real path', async () => {
    const [alex, sam] = [machine(), machine('sam')];
    symlinkSync(join(alex.home, 'work'), join(alex.home, 'w'));
    symlinkSync(folder(sam, 'real'), join(sam.home, 'link'));
    const { id } = writeSession(alex, [user(`${alex.home}/w/app/a`)]);
    await land(await packed(alex, { project: '~/w/app' }), { host: sam.host, dir: '~/link' });
    expect(said(sam, id)).toBe(`${sam.home}/real/a`);
  });
});

describe('the code that goes with it', () => {
  test('the receiver is told of another project, offered the right checkout, and told when that differs', async () => {
    const [alex, sam, secret] = [machine(), machine('sam'), fakeSecret()];
    await repository(alex, 'work/app', `https://me:${secret}@example.com/acme/app.git`);
    writeSession(alex, [user('Hi')]);
    const bundle = await packed(alex, { last: true });
    expect(plainTar(bundle).toString()).not.toContain(secret);
    await repository(sam, 'work/app', 'git@example.com:acme/other.git');
    const right = await repository(sam, 'src/acme/app', 'git@example.com:acme/app');
    const wrong = await land(bundle, { host: sam.host, dryRun: true });
    expect(wrong.notes[0]).toContain('is another project');
    expect(wrong.projects).toMatchObject([{ to: sam.project, suggestion: right }]);
    expect((await land(bundle, { host: sam.host, dir: right })).notes).toEqual([
      expect.stringMatching(/checkout differs.*git fetch/),
    ]);
  });

  test('a session from a subdirectory takes its repository along', async () => {
    const [alex, sam] = [machine(), machine('sam', 'mono/api')];
    await repository(alex, 'work/app', 'https://example.com/acme/app');
    const { id } = writeSession(alex, [user(`${alex.project}/web/a`)], { project: folder(alex, 'work/app/api') });
    await land(await packed(alex, { ids: [id] }), { host: sam.host });
    expect(said(sam, id)).toBe(`${sam.home}/mono/web/a`);
  });

  test("in another folder of the same repository, the sender's folder is offered", async () => {
    const [alex, sam] = [machine('alex', 'work/app/web'), machine('sam')];
    for (const who of [alex, sam]) await repository(who, 'work/app', 'https://example.com/acme/app');
    sam.write('work/app/web/index.html', '');
    writeSession(alex, [user('Hi')]);
    const { projects } = await land(await packed(alex, { last: true }), { host: sam.host, dryRun: true });
    expect(projects.at(-1)).toMatchObject({ to: sam.project, suggestion: join(sam.project, 'web') });
  });

  test('a quiet dry run still shows where the session would go', async () => {
    const [alex, sam] = [machine(), machine('sam')];
    writeSession(alex, [user('Hi')]);
    const { stdout } = await sam.baton(['import', await packed(alex, { last: true }), '--dry-run', '--quiet']);
    expect(stdout).toContain(`→ ${sam.project}`);
  });

  test('a --dir or --map that cannot be meant is pointed out', async () => {
    const [alex, sam] = [machine(), machine('sam')];
    writeSession(alex, [user('Hi')]);
    const bundle = await packed(alex, { last: true });
    const notesOf = async (options) => (await land(bundle, { host: sam.host, dryRun: true, ...options })).notes;
    expect(await notesOf({ dir: 'typo' })).toEqual([`${sam.project}/typo does not exist yet. Check --dir.`]);
    expect(await notesOf({ map: [`${alex.project}p=/x`] })).toEqual([expect.stringContaining('holds none of')]);
    expect(await notesOf({ map: [`${alex.home}/work=/x`] })).toEqual([]);
    await expect(notesOf({ dir: bundle })).rejects.toThrow('is a file');
    const [{ id }] = (await land(bundle, { host: sam.host })).sessions;
    expect(await notesOf({ dir: sam.temp })).toEqual([expect.stringContaining(`moves from ${sam.project}`)]);
    store.addTurn(sam, id, ['Mine', 'Yours']);
    expect(await notesOf({ dir: sam.temp })).toEqual([expect.stringContaining(`${sam.project} stays there`)]);
  });

  test('an export finds a project by its remote, names one that is not cloned, and can land just one', async () => {
    const [alex, sam] = [machine(), machine('sam', 'x')];
    for (const name of ['app', 'site'])
      writeSession(alex, [user(name)], {
        project: await repository(alex, `work/${name}`, `https://example.com/acme/${name}`),
      });
    const found = await repository(sam, 'code/main', 'ssh://git@example.com:22/acme/app.git');
    const bundle = await packed(alex, { all: true });
    const { projects, notes } = await land(bundle, { host: sam.host, dryRun: true });
    expect(projects.map(({ to }) => to).sort()).toEqual([found, join(sam.home, 'work/site')]);
    expect(notes).toEqual([`${sam.home}/work/site is not cloned yet. Its remote is https://example.com/acme/site.`]);
    expect((await land(bundle, { host: sam.host, project: 'site' })).sessions).toMatchObject([{ title: 'site' }]);
  });
});
