// Times the command as a whole process beside `tar | zstd -3 -T0`, on made-up histories. Needs tar, zstd, git and GNU time.
// usage: npm run bench -- [--baton PROGRAM] [--peer PROGRAM] [--agents claude,codex,opencode] [--only PATTERN]
//                         [--runs 3] [--megabytes 1000] [--data FOLDER] [--targets]
// --baton names an installed command. --peer is run with the same arguments. --data keeps the histories for the next run.
// --targets times only the work that has a target, on 500 MB in which most sessions hold a secret.
import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, statSync } from 'node:fs';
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
    megabytes: { type: 'string' },
    targets: { type: 'boolean' },
    data: { type: 'string' },
  },
});
const MB = 1e6;
const large = Number(values.megabytes ?? (values.targets ? 500 : 1000));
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
/** It ends with 1 if it finds nothing. */
const grep = (phrase, { home, store }) => shell('grep -rilF "$1" "$2" || [ $? = 1 ]', home, phrase, store);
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
  grep: (source) => () => grep(COMMON_PHRASE, source),
  grepAll: (source) => () => grep(ABSENT_PHRASE, source),
  async claude() {
    const source = await withSecrets('claude')();
    packing('export')(baton, source);
    const bundle = join(scratch, 'claude-bundle');
    renameSync(bundleOf(baton), bundle);
    return () => timed([baton, 'import', bundle, '--yes'], { home: emptyHome() });
  },
};
const LABELS = { node: '`node -e 0`', grep: '`grep -rilF`', grepAll: '`grep -rilF`', claude: "Claude Code's" };
const [COMMON_PHRASE, ABSENT_PHRASE] = ['return this', 'walrus tusk'];

/** A session of 1 MB has about 30 turns, so six in seven of these hold a secret. */
const withSecrets =
  (agent, count = large, bytes = MB) =>
  () =>
    history(data, agent, count, bytes, 15);

/** `attempt` is given baton, and then the peer unless the work is baton's alone. */
async function compare(
  title,
  source,
  baseline,
  attempt,
  { peer = true, before, target, isLong = /GB|10,000|1,000/.test(title) } = {},
) {
  if (!new RegExp(values.only).test(title)) return;
  const made = await source();
  const standard = await BASELINES[baseline](made);
  const contestants = (peer ? programs : [baton]).map((program) => {
    before?.(program, made);
    return () => attempt(program, made);
  });
  const runs = Number(values.runs) * (isLong ? 1 : 3);
  const [base, ours, theirs] = race([standard, ...contestants], runs);
  const ratio = (result) => `${(result.wall / base.wall).toFixed(1)}x`;
  const label = LABELS[baseline] ?? baseline;
  const others = values.peer ? [theirs ? `${seconds(theirs)} (${ratio(theirs)})` : ''] : [];
  if (target) others.push(`${target}x: ${ours.wall <= target * base.wall ? 'met' : '**missed**'}`);
  row(title, seconds(ours), `${label} ${seconds(base)}`, ratio(ours), `${Math.round(ours.megabytes)} MB`, ...others);
}

const PASSPHRASE = { BATON_PASSPHRASE: randomUUID() };
const packing =
  (verb, ...flags) =>
  (program, { home, ids }) =>
    timed(
      [program, verb, ...(verb === 'share' ? [ids[0]] : []), ...flags, '--yes', '--out', unused(bundleOf(program))],
      {
        home,
        variables: flags.includes('--encrypt') ? PASSPHRASE : {},
      },
    );
const importInto = (home, program) =>
  timed([program, 'import', bundleOf(program), '--yes'], { home, variables: PASSPHRASE });
const importing = (program, source) => importInto(emptyHome(source), program);
const inspecting = (program, { home }) => timed([program, 'inspect', bundleOf(program)], { home });
const library = (call) => (_, source) =>
  timed(['node', here('library.mjs'), call, call === 'pack' ? unused(bundleOf(baton)) : bundleOf(baton)], {
    home: call === 'land' ? emptyHome(source) : source.home,
  });
function undoing(program, source) {
  importing(program, source);
  return timed([program, 'undo', '--yes'], { home: join(scratch, 'receiver') });
}

const converting =
  (to) =>
  (program, { home }) => {
    const result = timed([program, 'convert', '--last', '--to', to, '--yes'], { home });
    timed([program, 'undo', '--yes'], { home });
    return result;
  };

async function targets() {
  const many = withSecrets('claude');
  const [masked, encrypted] = [packing('export'), packing('export', '--encrypt', '--no-redact')];
  const long = (target, before) => ({ target, before, isLong: true });
  // Apart from the home that the baseline empties.
  const usedHome = (program) => join(scratch, `used-${programs.indexOf(program)}`);
  function importOnce(program, source) {
    masked(program, source);
    mkdirSync(usedHome(program));
    importInto(usedHome(program), program);
  }
  const listing =
    (...flags) =>
    (program, { home }) =>
      timed([program, 'sessions', ...flags], { home });
  const [list, search, searchAll] = [listing(), listing('--search', COMMON_PHRASE), listing('--search', ABSENT_PHRASE)];
  const importAgain = (program) => importInto(usedHome(program), program);
  for (const work of [
    ['`import` again, with nothing new', many, 'unpack', importAgain, long(2, importOnce)],
    ['`import` of an encrypted, unmasked export', many, 'unpack', importing, long(3, encrypted)],
    ['`import` of a masked export', many, 'unpack', importing, long(2, masked)],
    ['`inspect`', many, 'unpack', inspecting, long(3, masked)],
    ['`export`, masked', many, 'pack', masked, long(3)],
    ['`export --encrypt --no-redact`', many, 'pack', encrypted, long(2.5)],
    ['`share`, 50 MB', withSecrets('claude', 1, 50 * MB), 'pack', packing('share'), long(5)],
    ['`convert`, 50 MB, Claude Code to Codex', withSecrets('claude', 1, 50 * MB), 'pack', converting('codex'), long(5)],
    ['`convert`, 50 MB, Codex to Claude Code', withSecrets('codex', 1, 50 * MB), 'pack', converting('claude'), long(5)],
    ['`share`, 1 MB', many, 'node', packing('share'), { target: 7 }],
    ['`sessions`, second run', many, 'node', list, { target: 5, before: list }],
    ['`sessions --search` for a common phrase, second run', many, 'grep', search, long(1.5, search)],
    ['`sessions --search` for a phrase that is nowhere', many, 'grepAll', searchAll, long(1.5, searchAll)],
    ["opencode's `import`", withSecrets('opencode'), 'claude', importing, long(3, masked)],
  ])
    await compare(...work);
}

async function everything() {
  await compare(
    '`--version`',
    () => ({}),
    'node',
    (program) => timed([program, '--version'], { home: scratch }),
  );
  for (const agent of values.agents.split(',')) await forAgent(agent);
  await syncing();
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
  await compare(`${agent}: \`convert --to pi\`, 50 MB`, medium, 'pack', converting('pi'), alone);
  await compare(`${agent}: \`mv\`, 50 MB`, medium, 'pack', undone(run('mv', 'work/project-0', 'work/moved')), alone);
  await compare(
    `${agent}: \`sessions --search\`, ${size}`,
    mix,
    'pack',
    run('sessions', '--search', ABSENT_PHRASE),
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
  if (values.targets) headings.push('Target');
  row(...headings);
  row(...headings.map(() => '---'));
  await (values.targets ? targets() : everything());
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
