import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished } from 'vitest';
import { scratch } from '../support/scratch.js';
import { eventually } from './support.js';

/** Runs a program in a throwaway home, and ends it with the test. `output` fills as it runs. */
export function run(program, args, { cwd = scratch(), env, stopWith = 'SIGKILL' } = {}) {
  const child = spawn(program, args, { cwd, env: { PATH: process.env.PATH, HOME: cwd, LANG: 'C.UTF-8', ...env } });
  const output = { stdout: '', stderr: '' };
  for (const name of Object.keys(output)) {
    child[name].on('data', (chunk) => {
      output[name] += chunk;
    });
  }
  const done = once(child, 'close').then(([code]) => ({ code, ...output }));
  const stop = (signal = stopWith) => {
    child.kill(signal);
    return done;
  };
  onTestFinished(() => stop());
  return { child, cwd, output, done, stop };
}

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

export function listening(port) {
  return eventually(async () => {
    const socket = connect(port, '127.0.0.1');
    await once(socket, 'connect');
    return socket.destroy().destroyed;
  }).toBe(true);
}

/** `start` runs it again on the same port and data. */
export async function redisServer(...args) {
  const port = await freePort();
  const cwd = scratch();
  async function start() {
    const server = run('redis-server', ['--bind', '127.0.0.1', '--port', port, '--save', '', ...args], { cwd });
    await eventually(() => server.output.stdout).toContain('Ready to accept');
    return server;
  }
  return { ...(await start()), port, url: `redis://127.0.0.1:${port}`, start };
}

/** A self-signed certificate for 127.0.0.1, as two paths. */
export async function certificate() {
  const cwd = scratch();
  const how = 'req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=localhost -keyout key.pem -out cert.pem';
  const made = await run('openssl', [...how.split(' '), '-addext', 'subjectAltName=IP:127.0.0.1,DNS:localhost'], {
    cwd,
  }).done;
  expect(made.code).toBe(0);
  return { cert: join(cwd, 'cert.pem'), key: join(cwd, 'key.pem') };
}

/** The built command on free ports. */
export async function relayCommand(args = [], env = {}) {
  const server = baton(['relay', '--json', '--port', '0', ...args], env);
  await eventually(() => server.output.stdout).toContain('\n');
  return { ...server, ...JSON.parse(server.output.stdout) };
}

export function baton(args, env) {
  return run(process.execPath, [fileURLToPath(new URL('../../dist/cli.js', import.meta.url)), ...args], { env });
}

/** Python's client, with both of its servers named. */
export function wormhole(url, transitPort, args, options) {
  return run('wormhole', ['--relay-url', url, '--transit-helper', `tcp:127.0.0.1:${transitPort}`, ...args], options);
}

export async function codeOf({ output }) {
  const find = () => /code is: (\S+)\n/.exec(output.stdout + output.stderr)?.[1];
  await eventually(find).toBeDefined();
  return find();
}

/** Starts sending a file that can only go by the relay. `expectReceived` checks a receiver and its copy. */
export async function offerFile(url, transitPort) {
  const cwd = scratch();
  const bytes = randomBytes(3_000_000);
  writeFileSync(join(cwd, 'file'), bytes);
  const sender = wormhole(url, transitPort, ['send', '--no-listen', '--hide-progress', 'file'], { cwd });
  return {
    code: await codeOf(sender),
    async expectReceived(receiver) {
      receiver.child.stdin.end('y\n');
      expect(await receiver.done).toMatchObject({ code: 0 });
      expect(await sender.done).toMatchObject({ code: 0 });
      expect(readFileSync(join(receiver.cwd, 'file')).equals(bytes)).toBe(true);
    },
  };
}
