// The machine's sync with many sessions, before and after many pushes. Usage: node bench/sync.mjs [SESSIONS] [PUSHES]
import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { appendFileSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { build } from 'esbuild';
import { race, row, seconds, timed } from './measure.mjs';

const [SESSIONS = 10_000, PUSHES = 2000] = process.argv.slice(2).map(Number);
const PROJECTS = 20;
const RUNS = 15;
const root = fileURLToPath(new URL('..', import.meta.url));
const folder = mkdtempSync(join(tmpdir(), 'baton-bench-'));
const [home, remote] = [join(folder, 'home'), join(folder, 'remote.git')];
const env = { PATH: process.env.PATH, HOME: home };
const git = (...args) => execFileSync('git', args, { env, maxBuffer: 1 << 28 });
const baton = [process.execPath, join(root, 'dist/cli.js'), 'sync'];

const sessions = Array.from({ length: SESSIONS }, (_, n) => {
  const [id, cwd] = [randomUUID(), join(home, 'work', `project-${n % PROJECTS}`)];
  const filed = join(home, '.claude/projects', cwd.replace(/[^A-Za-z0-9]/g, '-'));
  if (n < PROJECTS) for (const each of [cwd, filed]) mkdirSync(each, { recursive: true });
  return { id, cwd, path: join(filed, `${id}.jsonl`), last: null };
});

function addTurn(session) {
  const lines = ['user', 'assistant'].map((type) => {
    const text = Array.from({ length: type === 'user' ? 4 : 40 }, () => randomUUID()).join(' ');
    const { id: sessionId, cwd, last: parentUuid } = session;
    session.last = randomUUID();
    const message = { role: type, content: [{ type: 'text', text }] };
    return `${JSON.stringify({ type, parentUuid, uuid: session.last, sessionId, cwd, timestamp: new Date(), message })}\n`;
  });
  appendFileSync(session.path, lines.join(''));
}

function measure(when) {
  const sync = () => timed(baton, { home });
  const [idle] = race([sync], RUNS);
  const [turn] = race([() => addTurn(sessions.at(-1)) ?? sync()], RUNS);
  const [tip] = `${git('-C', remote, 'rev-parse', '--branches')}`.split('\n');
  const options = { env, input: `${tip}\n^${tip}^\n` };
  const { length } = execFileSync('git', ['-C', remote, 'pack-objects', '--revs', '--stdout', '-q'], options);
  const shown = (result) => `${seconds(result)} (${result.cpu.toFixed(2)} s of CPU)`;
  row(when, shown(idle), shown(turn), `${(length / 1000).toFixed(1)} kB`);
}

/** One push for each of many turns, made by baton's own code. They go to git together, which saves starting it. */
async function pushOften() {
  const outfile = join(root, 'node_modules/.cache/bench-sync.mjs');
  const modules = ['open', 'survey', 'growth'];
  const contents = modules.map((name) => `export * from './src/flows/sync/${name}.ts';`).join('');
  const bundling = { bundle: true, format: 'esm', platform: 'node', packages: 'external', logLevel: 'error' };
  await build({ ...bundling, stdin: { contents, resolveDir: root }, outfile });
  const { withStore, Survey, storeSessions } = await import(pathToFileURL(outfile));
  for (const session of sessions.slice(0, PUSHES)) addTurn(session);
  await withStore({ host: { home, cwd: home, os: 'linux', env }, machine: true }, async (store) => {
    const survey = await Survey.of(store);
    const { repository } = store;
    const commit = repository.commit.bind(repository);
    const pushes = [];
    repository.commit = async (push) => pushes.push({ ...push, files: [...push.files] });
    for (const item of await survey.outgoing()) await storeSessions(survey, [item], {});
    // Counted so that each push is one commit.
    const files = pushes.flatMap((push) => push.files.map((file) => ({ ...file, size: 1 })));
    await commit({ ...pushes[0], files, partBytes: pushes[0].files.length });
    survey.seen.save();
  });
  timed(baton, { home });
}

try {
  sessions.forEach(addTurn);
  git('init', '--quiet', '--bare', remote);
  const [program, ...args] = baton;
  execFileSync(program, [...args, 'init', '--machine', remote], {
    cwd: home,
    env: { ...env, BATON_PASSPHRASE: randomUUID() },
  });
  const first = timed(baton, { home });
  console.log(`The first sync of ${SESSIONS} sessions: ${seconds(first)} (${first.cpu.toFixed(1)} s of CPU).\n`);
  row('When', 'Nothing to do', 'One new turn', 'Sent for it');
  row('---', '---', '---', '---');
  measure('After the first sync');
  await pushOften();
  measure(`After ${`${git('-C', remote, 'rev-list', '--count', '--branches')}`.trim()} commits`);
} finally {
  rmSync(folder, { recursive: true, force: true });
}
