// Times one file through a relay on loopback, and then `send` plus `receive` of one session, from starting the sender
// until both sides have ended. wormhole-william and croc take part if they are on the PATH.
// It needs root: everything runs in a network namespace of its own, where no direct path exists and nothing gets out.
// usage: node bench/transfer.mjs [--megabytes 200] [--session-megabytes 50] [--runs 5]     (after npm run build)
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { appendFileSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { findProgram } from '../test/support/programs.js';
import { buildPeer } from '../test/transfer/build-peer.js';
import { history } from './histories/index.mjs';

const { values } = parseArgs({
  options: {
    megabytes: { type: 'string', default: '200' },
    'session-megabytes': { type: 'string', default: '50' },
    runs: { type: 'string', default: '5' },
    isolated: { type: 'boolean' },
  },
});
if (!values.isolated) {
  const again = ['--net', '--mount', ...process.argv, '--isolated'];
  process.exit(spawnSync('unshare', again, { stdio: 'inherit' }).status ?? 1);
}

const CLI = fileURLToPath(new URL('../dist/cli.js', import.meta.url));
const MAILBOX = 'ws://127.0.0.1:4000/v1';
const node = process.execPath;
const root = mkdtempSync(join(tmpdir(), 'baton-bench-'));
const [path, directory] = [join(root, 'file'), join(root, 'inbox')];
const peer = buildPeer();
const servers = [];
let nameplate = 1000;

/** `ready` comes with the first output that matches. `ended` gives the CPU seconds used, as the shell counts them. */
function start([program, ...args], { pattern = /./, env, timed = true } = {}) {
  const command = timed ? ['bash', ['-c', '"$@" || exit; times', 'bash', program, ...args]] : [program, args];
  const child = spawn(...command, { cwd: directory, env: { PATH: process.env.PATH, HOME: root, ...env } });
  let output = '';
  const ended = once(child, 'close').then(([code]) => {
    if (!timed) return 0;
    if (code !== 0) throw new Error(`${program} failed:\n${output}`);
    const spent = [...output.matchAll(/(\d+)m([\d.]+)s/g)].slice(-2);
    return spent.reduce((sum, [, minutes, seconds]) => sum + 60 * minutes + Number(seconds), 0);
  });
  const matched = new Promise((resolve) => {
    for (const stream of [child.stdout, child.stderr]) {
      stream.on('data', (chunk) => {
        output += chunk;
        if (pattern.test(output)) resolve();
      });
    }
  });
  child.stdin.on('error', () => {}).end('y\n');
  return { child, ready: Promise.race([matched, ended]), ended };
}

function baton(relay) {
  const command = (verb, code) => [
    ...[node, peer.path, verb],
    JSON.stringify({ path, directory, code, direct: false, servers: { rendezvous: MAILBOX, relay } }),
  ];
  return (code) => ({ send: command('send', code), receive: command('receive', code), pattern: /"code"/ });
}

const TOOLS = {
  baton: baton('127.0.0.1:4001'),
  'baton over WebSocket': baton('ws://127.0.0.1:4000/transit'),
  ...(findProgram('wormhole-william') && {
    'wormhole-william': (code) => ({
      send: ['wormhole-william', '--relay-url', MAILBOX, 'send', '--hide-progress', '--code', code, path],
      receive: ['wormhole-william', '--relay-url', MAILBOX, 'receive', '--hide-progress', code],
      pattern: /code is/,
    }),
  }),
  ...(findProgram('croc') && {
    croc(code) {
      const croc = ['croc', '--yes', '--ignore-stdin', '--no-compress', '--relay', '127.0.0.1:9009'];
      return {
        send: [...croc, 'send', '--no-local', path],
        receive: croc,
        pattern: /Code is/,
        env: { CROC_SECRET: code },
      };
    },
  }),
};

const digest = (file) => createHash('sha256').update(readFileSync(file)).digest('hex');
const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];

async function measure({ send, receive, pattern, env, receiverEnv = env }) {
  const began = performance.now();
  const sender = start(send, { pattern, env });
  await sender.ready;
  const [sending, receiving] = await Promise.all([sender.ended, start(receive, { env: receiverEnv }).ended]);
  return { wall: (performance.now() - began) / 1000, cpu: sending + receiving };
}

async function moveFile(commands, expected) {
  const result = await measure(commands);
  const copy = join(directory, readdirSync(directory)[0]);
  if (digest(copy) !== expected) throw new Error(`${commands.send[0]} made a wrong copy`);
  rmSync(copy);
  return result;
}

/** The whole commands with their default settings, into a new home. `send` succeeds only once the session has landed. */
function handOver({ home }, code) {
  const shared = ['--yes', '--rendezvous', MAILBOX];
  return measure({
    send: [node, CLI, 'send', '--last', '--code', code, ...shared],
    receive: [node, CLI, 'receive', code, ...shared],
    pattern: /Code: /,
    env: { HOME: home },
    receiverEnv: { HOME: mkdtempSync(join(root, 'home-')) },
  });
}

/** The contestants take turns, so that a busy moment falls on all of them. */
async function compare(title, contestants) {
  const results = contestants.map(() => []);
  for (let run = 0; run < Number(values.runs); run++) {
    for (const [index, [, attempt]] of contestants.entries()) {
      results[index].push(await attempt(`${nameplate++}-october-stormy`));
    }
  }
  console.log(`| ${title}, ${values.runs} runs | Median wall | Fastest | CPU of both clients |`);
  console.log('| --- | --- | --- | --- |');
  for (const [index, runs] of results.entries()) {
    const walls = runs.map(({ wall }) => wall);
    const figures = [median(walls), Math.min(...walls), median(runs.map(({ cpu }) => cpu))];
    console.log(`| ${contestants[index][0]} | ${figures.map((seconds) => `${seconds.toFixed(2)} s`).join(' | ')} |`);
  }
  console.log();
}

try {
  mkdirSync(directory);
  for (let megabyte = 0; megabyte < Number(values.megabytes); megabyte++) appendFileSync(path, randomBytes(1e6));
  // wormhole-william's transit relay cannot be changed, so its name is pointed at ours.
  writeFileSync(join(root, 'hosts'), '127.0.0.1 localhost transit.magic-wormhole.io\n');
  execFileSync('ip', ['link', 'set', 'lo', 'up']);
  execFileSync('mount', ['--bind', join(root, 'hosts'), '/etc/hosts']);
  servers.push(start([node, CLI, 'relay'], { timed: false }));
  if (TOOLS.croc) servers.push(start(['croc', 'relay', '--host', '127.0.0.1'], { timed: false }));
  await Promise.all(servers.map(({ ready }) => ready));

  const expected = digest(path);
  await compare(
    `${values.megabytes} MB file`,
    Object.entries(TOOLS).map(([name, commands]) => [name, (code) => moveFile(commands(code), expected)]),
  );
  const megabytes = Number(values['session-megabytes']);
  const session = await history(root, 'claude', 1, megabytes * 1e6);
  await compare(`${megabytes} MB session`, [['`send` plus `receive`', (code) => handOver(session, code)]]);
} finally {
  for (const { child } of servers) child.kill('SIGKILL');
  peer.remove();
  rmSync(root, { recursive: true });
}
