// baton's relay beside Debian's mailbox server and transit relay, on loopback. Linux only: it reads /proc.
// usage: npm run build && node bench/relay.mjs [--seconds 5] [--runs 3] [--waiting 10000] [--megabytes 1000]
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { on, once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { WebSocket } from 'ws';

const HOST = '127.0.0.1';
const AT_ONCE = 32;
const PAYLOAD = randomBytes(64 * 1024);
const MEGABYTE = randomBytes(1e6);
const BODY = randomBytes(120).toString('hex');
const PHASES = ['pake', 'version', '0', '1'];

const defaults = { seconds: 5, runs: 3, waiting: 10_000, megabytes: 1000 };
const options = Object.fromEntries(Object.keys(defaults).map((name) => [name, { type: 'string' }]));
const { seconds, runs, waiting, megabytes } = { ...defaults, ...parseArgs({ options }).values };

const cli = fileURLToPath(new URL('../dist/cli.js', import.meta.url));
// All the load comes from one address.
const lifted = ['rate', 'connections-per-address', 'mailboxes-per-address'].map((name) => `--max-${name}=1000000`);
const contenders = {
  baton: (port, transitPort) => [
    [process.execPath, cli, 'relay', `--port=${port}`, `--transit-port=${transitPort}`, ...lifted],
  ],
  // At their fastest: no database file, so no waiting for the disk.
  Debian: (port, transitPort) => [
    ['twist3', 'wormhole-mailbox', `--port=tcp:${port}:interface=${HOST}`, '--channel-db=:memory:'],
    ['twist3', 'transitrelay', `--port=tcp:${transitPort}:interface=${HOST}`],
  ],
};

const hex = (bytes) => randomBytes(bytes).toString('hex');
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const together = (work) => Promise.all(Array.from({ length: AT_ONCE }, work));

async function freePorts() {
  const servers = [createServer().listen(0, HOST), createServer().listen(0, HOST)];
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}

async function waitForPort(port) {
  for (let attempt = 0; ; attempt++) {
    const socket = connect(port, HOST);
    try {
      await once(socket, 'connect');
      return socket.destroy();
    } catch (error) {
      if (attempt === 300) throw error;
      await sleep(100);
    }
  }
}

/** Runs `measure` against fresh servers. */
async function withServers(commands, measure) {
  const [port, transitPort] = await freePorts();
  const cwd = mkdtempSync(join(tmpdir(), 'baton-bench-'));
  const env = { PATH: process.env.PATH, HOME: cwd };
  const children = commands(port, transitPort).map(([name, ...args]) =>
    spawn(name, args, { cwd, env, stdio: 'ignore' }),
  );
  const total = (file, read) => sum(children.map(({ pid }) => read(readFileSync(`/proc/${pid}/${file}`, 'utf8'))));
  try {
    await Promise.all(children.map((child) => once(child, 'spawn')));
    await Promise.all([port, transitPort].map(waitForPort));
    return await measure({
      port,
      transitPort,
      // User and system time of all threads, in hundredths of a second.
      cpu: () => total('stat', (text) => sum(text.split(') ')[1].split(' ').slice(11, 13).map(Number)) / 100),
      peakMegabytes: () => total('status', (text) => (/VmHWM:\s+(\d+)/.exec(text)[1] * 1024) / 1e6),
    });
  } finally {
    for (const child of children) child.kill('SIGKILL');
    rmSync(cwd, { recursive: true, force: true });
  }
}

/** Opens the mailbox of a nameplate, or of a new one. */
async function enter({ port }, given) {
  const ws = new WebSocket(`ws://${HOST}:${port}/v1`, { perMessageDeflate: false });
  const frames = on(ws, 'message', { close: ['close'] });
  const side = hex(5);
  const send = (type, fields) => ws.send(JSON.stringify({ type, id: '0a1b', ...fields }));
  async function next(type, matches = () => true) {
    for (;;) {
      const { value, done } = await frames.next();
      const message = done ? { error: 'the server hung up' } : JSON.parse(value[0]);
      if (message.error) throw new Error(message.error);
      if (message.type === type && matches(message)) return message;
    }
  }
  await next('welcome');
  send('bind', { appid: 'bench', side });
  if (!given) send('allocate');
  const nameplate = given ?? (await next('allocated')).nameplate;
  send('claim', { nameplate });
  send('open', { mailbox: (await next('claimed')).mailbox });
  return { ws, side, nameplate, send, next };
}

async function converse({ ws, side, send, next }) {
  for (const phase of PHASES) {
    send('add', { phase, body: BODY });
    await next('message', (message) => message.side !== side && message.phase === phase && message.body === BODY);
    if (phase === 'pake') send('release');
  }
  send('close', { mood: 'happy' });
  await next('closed');
  ws.close();
}

async function relayBytes({ transitPort }, block, count) {
  const channel = hex(32);
  const [sender, receiver] = [0, 1].map(() => connect({ host: HOST, port: transitPort, noDelay: true }));
  for (const socket of [sender, receiver]) socket.write(`please relay ${channel} for side ${hex(8)}\n`);
  async function send() {
    await once(sender, 'data');
    for (let sent = 0; sent < count; sent++) if (!sender.write(block)) await once(sender, 'drain');
    await once(sender, 'close');
  }
  async function receive() {
    let missing = 'ok\n'.length + block.length * count;
    for await (const chunk of receiver) {
      missing -= chunk.length;
      if (missing === 0) return;
    }
    throw new Error('the transfer was cut short');
  }
  await Promise.all([send(), receive()]);
}

async function exchange(servers) {
  const sender = await enter(servers);
  await Promise.all([converse(sender), enter(servers, sender.nameplate).then(converse)]);
  await relayBytes(servers, PAYLOAD, 1);
}

/** Resolves to the rates at which `work` got its count done: by the clock, and by the servers' CPU time. */
async function rates(servers, work) {
  const [started, cpu] = [performance.now(), servers.cpu()];
  const count = await work();
  return [count / ((performance.now() - started) / 1000), count / (servers.cpu() - cpu)];
}

async function exchangeFor(servers, duration) {
  const end = performance.now() + duration * 1000;
  let completed = 0;
  await together(async () => {
    for (; performance.now() < end; completed++) await exchange(servers);
  });
  return completed;
}

const measurements = {
  async exchanges(servers) {
    await exchangeFor(servers, 1);
    const [wall, cpu] = await rates(servers, () => exchangeFor(servers, seconds));
    return { 'exchanges/s': wall, 'exchanges per server CPU second': cpu };
  },
  async transit(servers) {
    const [wall, cpu] = await rates(servers, () => relayBytes(servers, MEGABYTE, megabytes).then(() => megabytes));
    return { 'transit MB/s': wall, 'transit MB per server CPU second': cpu };
  },
  async waiting(servers) {
    const senders = [];
    let started = 0;
    await together(async () => {
      while (started++ < waiting) {
        const sender = await enter(servers);
        sender.send('add', { phase: 'pake', body: BODY });
        await sender.next('message');
        senders.push(sender.ws);
      }
    });
    await exchange(servers);
    if (senders.some((ws) => ws.readyState !== ws.OPEN)) throw new Error('a waiting sender was dropped');
    const peak = servers.peakMegabytes();
    for (const ws of senders) ws.terminate();
    return { [`peak MB with ${waiting} senders waiting`]: peak };
  },
};

const samples = {};
for (const [measurement, measure] of Object.entries(measurements)) {
  // Memory hardly varies, and filling Debian's server is slow.
  for (let run = 0; run < (measurement === 'waiting' ? 1 : runs); run++) {
    for (const [name, commands] of Object.entries(contenders)) {
      for (const [row, value] of Object.entries(await withServers(commands, measure))) {
        samples[row] ??= { baton: [], Debian: [] };
        samples[row][name].push(value);
      }
    }
  }
}

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
console.log(`${cpus().length} cores, ${cpus()[0].model}, Node ${process.versions.node}; medians of ${runs} runs\n`);
console.log('| | baton | Debian | ratio |\n| --- | --- | --- | --- |');
for (const [row, values] of Object.entries(samples)) {
  const [ours, theirs] = [median(values.baton), median(values.Debian)];
  console.log(`| ${row} | ${Math.round(ours)} | ${Math.round(theirs)} | ${(ours / theirs).toFixed(1)} |`);
}
