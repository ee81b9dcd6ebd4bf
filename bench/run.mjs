// Times the command as a whole process beside `tar | zstd -3 -T0`, on made-up histories. Needs tar, zstd, git and GNU time.
// usage: npm run bench -- [--baton PROGRAM] [--peer PROGRAM] [--agents claude,codex,opencode] [--only PATTERN]
//                         [--runs 3] [--megabytes 1000] [--data FOLDER]
// --baton names an installed command. --peer is run with the same arguments. --data keeps the histories for the next run.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { availableParallelism, cpus, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { addTurn } from './histories/claude.mjs';
import { history } from './histories/index.mjs';
import { race, row, seconds, timed } from './measure.mjs';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const { values } = parseArgs({
  options: {
    baton: { type: 'string', default: here('../dist/cli.js') },
    peer: { type: 'string' },
    agents: { type: 'string', default: 'claude,codex,opencode' },
    only: { type: 'string', default: '' },
    runs: { type: 'string', default: '3' },
    megabytes: { type: 'string', default: '1000' },
    data: { type: 'string' },
  },
});
const MB = 1e6;
const large = Number(values.megabytes);
const scratch = mkdtempSync(join(tmpdir(), 'baton-bench-'));
const data = resolve(values.data ?? scratch);
const programs = [values.baton, values.peer ?? []].flat().map((name) => (existsSync(name) ? resolve(name) : name));
const [baton] = programs;
const bundleOf = (program) => join(scratch, `bundle-${programs.indexOf(program)}`);
const tarball = join(scratch, 'baseline.tar.zst');

/** A new home each time, with the last one gone so that the disk does not fill. */
function emptyHome({ prepare } = {}) {
  const home = join(scratch, 'receiver');
  rmSync(home, { recursive: true, force: true });
  mkdirSync(home);
  prepare?.(home);
  execFileSync('sync');
  return home;
}

/** Replacing a file costs more than writing one. */
function unused(path) {
  rmSync(path, { force: true });
  execFileSync('sync');
  return path;
}

const shell = (script, home, ...words) => timed(['sh', '-c', script, 'sh', ...words], { home });
const BASELINES = {
  node: () => () => timed(['node', '-e', '0'], { home: scratch }),
  pack:
    ({ home, store }) =>
    () =>
      shell('tar cf - "$1" | zstd -3 -T0 -qf -o "$2"', home, store, unused(tarball)),
  unpack(source) {
    BASELINES.pack(source)();
    return () => shell('zstd -dc "$1" | tar xf -', emptyHome(), tarball);
  },
};

/** `attempt` is given baton, and then the peer unless the work is baton's alone. */
async function compare(title, source, baseline, attempt, { peer = true, before } = {}) {
  if (!new RegExp(values.only).test(title)) return;
  const made = await source();
  const contestants = (peer ? programs : [baton]).map((program) => {
    before?.(program, made);
    return () => attempt(program, made);
  });
  const runs = Number(values.runs) * (/GB|10,000|1,000/.test(title) ? 1 : 3);
  const [base, ours, theirs] = race([BASELINES[baseline](made), ...contestants], runs);
  const ratio = (result) => `${(result.wall / base.wall).toFixed(1)}x`;
  const label = { node: '`node -e 0`', pack: 'pack', unpack: 'unpack' }[baseline];
  const others = values.peer ? [theirs ? `${seconds(theirs)} (${ratio(theirs)})` : ''] : [];
  row(title, seconds(ours), `${label} ${seconds(base)}`, ratio(ours), `${Math.round(ours.megabytes)} MB`, ...others);
}

const packing =
  (verb) =>
  (program, { home, ids }) =>
    timed([program, verb, ...(verb === 'share' ? [ids[0]] : []), '--yes', '--out', unused(bundleOf(program))], {
      home,
    });
const importing = (program, source) =>
  timed([program, 'import', bundleOf(program), '--yes'], { home: emptyHome(source) });
const inspecting = (program, { home }) => timed([program, 'inspect', bundleOf(program)], { home });
const library = (call) => (_, source) =>
  timed(['node', here('library.mjs'), call, call === 'pack' ? unused(bundleOf(baton)) : bundleOf(baton)], {
    home: call === 'land' ? emptyHome(source) : source.home,
  });
function undoing(program, source) {
  importing(program, source);
  return timed([program, 'undo', '--yes'], { home: join(scratch, 'receiver') });
}

async function forAgent(agent) {
  const sized = (count, bytes) => () => history(data, agent, count, bytes);
  const [shared, exported] = [{ before: packing('share') }, { before: packing('export') }];
  await compare(`${agent}: \`share\`, 2 MB`, sized(1, 2 * MB), 'pack', packing('share'));
  await compare(`${agent}: \`share\`, 50 MB`, sized(1, 50 * MB), 'pack', packing('share'));
  await compare(`${agent}: \`import\`, 50 MB`, sized(1, 50 * MB), 'unpack', importing, shared);
  const mix = sized(large, MB);
  const size = `${large / 1000} GB`;
  await compare(
    `${agent}: \`export\`, ${size} in ${large.toLocaleString('en')} sessions`,
    mix,
    'pack',
    packing('export'),
  );
  await compare(`${agent}: \`import\` of that ${size}`, mix, 'unpack', importing, exported);
  await compare(`${agent}: \`sessions\` on that ${size}`, mix, 'node', (program, { home }) =>
    timed([program, 'sessions'], { home }),
  );
  await compare(`${agent}: \`share\` of 1 MB among those`, mix, 'node', packing('share'));
  if (agent !== 'claude') return;

  const alone = (options) => ({ ...options, peer: false });
  await compare(`${agent}: \`inspect\` of that ${size}`, mix, 'unpack', inspecting, exported);
  await compare(`${agent}: \`undo\` of that ${size}`, mix, 'unpack', undoing, alone(exported));
  for (const [shape, source] of [
    [`a tenth of ${size}`, sized(large / 10, MB)],
    [`${size} in one session`, sized(1, large * MB)],
    [`${size} in ${(large * 10).toLocaleString('en')} sessions`, sized(large * 10, MB / 10)],
  ]) {
    await compare(`${agent}: \`export\`, ${shape}`, source, 'pack', packing('export'));
    await compare(`${agent}: \`import\`, ${shape}`, source, 'unpack', importing, exported);
  }
  const medium = sized(1, 50 * MB);
  await compare(`${agent}: library \`listSessions\`, ${size}`, mix, 'node', library('list'), alone());
  await compare(`${agent}: library \`pack\`, 50 MB`, medium, 'pack', library('pack'), alone());
  await compare(`${agent}: library \`inspect\`, 50 MB`, medium, 'unpack', library('inspect'), alone(shared));
  await compare(`${agent}: library \`land\`, 50 MB`, medium, 'unpack', library('land'), alone(shared));
  await everydayWork(agent, medium, mix, size);
}

async function everydayWork(agent, medium, mix, size) {
  const run =
    (...args) =>
    (_, { home }) =>
      timed([baton, ...args, '--yes'], { home });
  const undone = (attempt) => (program, source) => {
    const result = attempt(program, source);
    run('undo')(program, source);
    return result;
  };
  const alone = { peer: false };
  const page = join(scratch, 'page.html');
  await compare(`${agent}: \`inspect --html\`, 50 MB`, medium, 'pack', run('inspect', '--last', '--html', page), alone);
  await compare(
    `${agent}: \`convert --to pi\`, 50 MB`,
    medium,
    'pack',
    undone(run('convert', '--last', '--to', 'pi')),
    alone,
  );
  await compare(`${agent}: \`mv\`, 50 MB`, medium, 'pack', undone(run('mv', 'work/project-0', 'work/moved')), alone);
  await compare(
    `${agent}: \`sessions --search\`, ${size}`,
    mix,
    'pack',
    run('sessions', '--search', 'walrus tusk'),
    alone,
  );
  await compare(`${agent}: \`doctor\`, ${size}`, mix, 'node', run('doctor'), alone);
}

function bytesIn(folder) {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return files.reduce((sum, { parentPath, name }) => sum + statSync(join(parentPath, name)).size, 0);
}

/** The mix's projects become folders of one repository. What this leaves in the history is removed again. */
async function syncing() {
  if (!new RegExp(values.only).test('sync')) return;
  const source = await history(data, 'claude', large, MB);
  const place = { home: source.home, cwd: join(source.home, 'work') };
  const remote = join(scratch, 'remote.git');
  const sync = (...args) => timed([baton, 'sync', ...args, '--yes'], place);
  const added = [];
  function pushTurn() {
    addTurn(source.home, source.ids[0]);
    const before = bytesIn(remote);
    const result = sync('push');
    added.push(bytesIn(remote) - before);
    return result;
  }
  try {
    shell(
      'git init -q --bare "$1" && git init -q work && git -C work remote add origin example.com:app',
      source.home,
      remote,
    );
    sync('init', remote);
    const [first, base] = [sync('push'), BASELINES.pack(source)()];
    const ratio = `${(first.wall / base.wall).toFixed(1)}x`;
    row(
      'first `sync push` of the mix',
      seconds(first),
      `pack ${seconds(base)}`,
      ratio,
      `${Math.round(first.megabytes)} MB`,
    );
    await compare(
      '`sync status` on that',
      () => source,
      'node',
      () => sync('status'),
      { peer: false },
    );
    await compare('`sync push` of one new turn', () => source, 'node', pushTurn, { peer: false });
    console.log(`\nA push of one turn added at most ${(Math.max(...added) / 1000).toFixed(1)} kB to the remote.`);
  } finally {
    for (const left of ['work/.git', '.local/state/baton'])
      rmSync(join(source.home, left), { recursive: true, force: true });
  }
}

try {
  console.log(
    `Node ${process.versions.node}, ${availableParallelism()} cores of ${cpus()[0].model}. Median wall time.\n`,
  );
  const headings = ['Work', 'baton', 'Baseline', 'Ratio', 'Peak memory', ...(values.peer ? ['Peer'] : [])];
  row(...headings);
  row(...headings.map(() => '---'));
  await compare(
    '`--version`',
    () => ({}),
    'node',
    (program) => timed([program, '--version'], { home: scratch }),
  );
  for (const agent of values.agents.split(',')) await forAgent(agent);
  await syncing();
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
