// Hand-offs between this machine's Node and Windows Node under Wine.
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, mkdirSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { assistant, call, folderOf, recordsOf, transcriptOf, user, writeSession } from '../support/agents/claude.js';
import { createIndex, recordsOf as rolloutRecords, sql, turn, writeRollout } from '../support/codex/rollouts.js';
import { CLI, machine } from '../support/machine.js';
import { lacks } from '../support/programs.js';
import { scratch } from '../support/scratch.js';

const NODE = process.env.BATON_TEST_WINDOWS_NODE;
if (!NODE && process.env.BATON_TEST_ALL) throw new Error('BATON_TEST_WINDOWS_NODE must name a node.exe');

/** Wine shows the whole of this machine as drive Z. */
const onDriveZ = (path) => `Z:${path.replaceAll('/', '\\')}`;

let wine;

/** A user of the Wine prefix, whose folders are on drive C. `home` is where this machine sees theirs. */
function windowsUser(name, variables) {
  const windowsHome = `C:\\users\\${name}`;
  const home = join(wine.WINEPREFIX, 'drive_c/users', name);
  const cwd = join(home, 'dev/web');
  mkdirSync(cwd, { recursive: true });

  function start(args) {
    // Windows Node cannot write to a Unix pipe.
    const files = ['out', 'err'].map((stream) => join(scratch(), stream));
    const descriptors = files.map((file) => openSync(file, 'w'));
    // Wine sets these itself, so they are changed from inside.
    const profile = {
      USERPROFILE: windowsHome,
      LOCALAPPDATA: `${windowsHome}\\AppData\\Local`,
      APPDATA: `${windowsHome}\\AppData\\Roaming`,
      ...variables,
    };
    const setProfile = `data:text/javascript,${encodeURIComponent(`Object.assign(process.env, ${JSON.stringify(profile)})`)}`;
    const child = spawn('wine', [NODE, '--import', setProfile, onDriveZ(CLI), ...args, '--json', '--yes'], {
      cwd,
      env: wine,
      stdio: ['ignore', ...descriptors],
    });
    for (const descriptor of descriptors) closeSync(descriptor);
    onTestFinished(() => void child.kill('SIGKILL'));
    const stdout = () => readFileSync(files[0], 'utf8');
    const succeeded = once(child, 'close').then(([code]) => {
      expect(code, readFileSync(files[1], 'utf8')).toBe(0);
      return stdout();
    });
    return { stdout, succeeded };
  }

  return {
    home,
    windowsHome,
    project: `${windowsHome}\\dev\\web`,
    start,
    json: async (args) => JSON.parse(await start(args).succeeded),
    write(path, content) {
      mkdirSync(dirname(join(home, path)), { recursive: true });
      writeFileSync(join(home, path), content);
    },
  };
}

/** The same conversation, as it reads on a machine with this project, home and separator. */
function conversation(project, home, separator) {
  const below = (root, ...names) => [root, ...names].join(separator);
  const file = below(project, 'new', 'my notes', 'café.md');
  return [
    user(`Read ${below(project, 'src', 'a.ts')}:12 and/or ${below(home, '.gitconfig')}`),
    assistant([{ ...call('Read', { file_path: file }), id: 'toolu_1' }]),
    user([{ type: 'tool_result', tool_use_id: 'toolu_1', content: JSON.stringify({ path: file }) }]),
    assistant(`Saved as ${below(home, ...folderOf(project).split('/'), 'memory', 'a.md')}`),
  ];
}

const onLinux = ({ project, home }) => conversation(project, home, '/');
const onWindows = ({ project, windowsHome }) => conversation(project, windowsHome, '\\');

function expectLanded(receiver, id, records) {
  expect(transcriptOf(receiver, id)).toBe(join(receiver.home, folderOf(receiver.project), `${id}.jsonl`));
  const landed = recordsOf(receiver, id).filter(({ message }) => message);
  expect(landed.map(({ cwd, message }) => ({ cwd, message }))).toEqual(
    records.map(({ message }) => ({ cwd: receiver.project, message })),
  );
}

/** A user whose `codex` is a batch file, as npm installs it. The script behind it answers as that version would. */
function userWithCodex(name, version) {
  const folder = 'Tools (x86) & more';
  const sam = windowsUser(name, { PATH: `C:\\users\\${name}\\${folder};C:\\windows\\system32` });
  const template = machine();
  createIndex(template);
  sql(template, "CREATE TABLE backfill_state AS SELECT 1 AS id, 'complete' AS status, 1 AS last_success_at");
  const index = JSON.stringify(onDriveZ(join(template.home, '.codex/state_5.sqlite')));
  sam.write(`${folder}/codex.cmd`, `@ECHO off\r\n"${onDriveZ(NODE)}" "%~dp0\\codex.js" %*\r\n`);
  sam.write(
    `${folder}/codex.js`,
    `if (process.argv[2] === '--version') console.log('codex-cli ${version}');
     if (process.argv[2] === 'app-server') require('fs').copyFileSync(${index}, process.env.CODEX_HOME + '/state_5.sqlite');`,
  );
  return sam;
}

/** The first event that a running command prints. */
const firstEvent = (stdout) => vi.waitFor(() => JSON.parse(stdout().split('\n')[0]), { timeout: 30_000 });

describe.skipIf(!NODE || lacks('wine', 'wineserver'))('with Windows Node', () => {
  beforeAll(() => {
    const folder = mkdtempSync(join(tmpdir(), 'baton-wine-'));
    wine = {
      PATH: process.env.PATH,
      HOME: folder,
      LANG: 'C.UTF-8',
      WINEPREFIX: join(folder, 'prefix'),
      WINEDEBUG: '-all',
      // Otherwise Wine offers to download .NET and a browser engine.
      WINEDLLOVERRIDES: 'mscoree,mshtml=',
    };
    execFileSync('wine', ['winecfg', '-v', 'win10'], { env: wine, stdio: 'ignore' });
  }, 300_000);

  afterAll(() => {
    // Ends only the Wine server of this prefix.
    spawnSync('wineserver', ['-k'], { env: wine });
    rmSync(wine.HOME, { recursive: true, force: true, maxRetries: 5 });
  });

  test('a session from Linux lands, is listed, lands once, and is undone', async () => {
    const [alex, sam] = [machine(), windowsUser('sam')];
    const { id } = writeSession(alex, onLinux(alex));
    const bundle = onDriveZ(await alex.pack(['share', id]));

    expect((await sam.json(['import', bundle])).sessions).toMatchObject([{ id, status: 'new', project: sam.project }]);
    expectLanded(sam, id, onWindows(sam));
    expect(await sam.json(['sessions'])).toMatchObject([{ id, project: sam.project }]);
    expect((await sam.json(['import', bundle])).sessions).toMatchObject([{ status: 'unchanged' }]);
    await sam.json(['undo']);
    expect(existsSync(join(sam.home, folderOf(sam.project), `${id}.jsonl`))).toBe(false);
  });

  test('a session from Windows lands on Linux', async () => {
    const [kim, alex] = [windowsUser('Kim Lee'), machine()];
    const { id } = writeSession(kim, onWindows(kim));
    const bundle = join(alex.root, 'bundle');
    await kim.json(['share', '--last', '--out', onDriveZ(bundle)]);

    await alex.json(['import', bundle]);
    expectLanded(alex, id, onLinux(alex));
  });

  test('codex.cmd is started for its version and for a first index', async () => {
    const [alex, sam] = [machine(), userWithCodex('Jo Doe', '0.144.6')];
    const { id } = writeRollout(alex, turn(['Hello', 'Hi']));
    alex.write('.codex/session_index.jsonl', `${JSON.stringify({ id, thread_name: 'Its name' })}\n`);

    const { notes } = await sam.json(['import', onDriveZ(await alex.pack(['share', id]))]);
    expect(notes.join()).toContain('Codex 0.144.6 is older');
    expect(rolloutRecords(sam, id)[0].payload.cwd).toBe(sam.project);
    expect(sql(sam, 'SELECT id, name, cwd, history_mode FROM threads')).toEqual([
      { id, name: 'Its name', cwd: `\\\\?\\${sam.project}`, history_mode: 'legacy' },
    ]);
  });

  test('an export large enough for worker threads goes there and back', async () => {
    const [alex, pat, robin] = [machine('alex', 'dev/web'), windowsUser('pat'), machine('robin', 'dev/web')];
    const filler = Array.from({ length: 80 }, (_, i) => user(`line ${i}\n`.repeat(60_000)));
    const { id } = writeSession(alex, [...filler, ...onLinux(alex)]);
    await pat.json(['import', onDriveZ(await alex.pack(['export']))]);
    const bundle = join(robin.root, 'bundle');
    await pat.json(['export', '--out', onDriveZ(bundle)]);

    await robin.json(['import', bundle]);
    expectLanded(robin, id, [...filler, ...onLinux(robin)]);
  });

  test('code words carry a session each way through a relay', async () => {
    const [alex, lou, robin] = [machine(), windowsUser('lou'), machine('robin')];
    const relay = alex.start(process.execPath, [CLI, 'relay', '--port', '0', '--transit-port', '0', '--json']);
    const { port, transitPort } = await firstEvent(() => relay.output.stdout);
    const servers = ['--rendezvous', `ws://127.0.0.1:${port}/v1`, '--relay', `127.0.0.1:${transitPort}`];
    const { id } = writeSession(alex, onLinux(alex));

    const fromLinux = alex.start(process.execPath, [CLI, 'send', id, ...servers, '--json', '--yes']);
    await lou.start(['receive', (await firstEvent(() => fromLinux.output.stdout)).code, ...servers]).succeeded;
    expect((await fromLinux.finished).code).toBe(0);
    expectLanded(lou, id, onWindows(lou));

    const fromWindows = lou.start(['send', id, ...servers]);
    await robin.json(['receive', (await firstEvent(fromWindows.stdout)).code, ...servers]);
    await fromWindows.succeeded;
    expectLanded(robin, id, onLinux(robin));
  });
});
