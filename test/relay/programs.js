import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { onTestFinished } from 'vitest';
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
  return { child, output, done, stop };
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
