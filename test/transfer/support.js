import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { startRelay } from '../../relay/index.ts';
import { receiveFile, sendFile } from '../../src/transfer/index.ts';
import { scratch } from '../support/scratch.js';

export const CODE = '7-october-stormy';

export function hostWith(env = {}) {
  return { home: '/nowhere', cwd: '/nowhere', os: 'linux', env };
}

export async function relayForTest(options) {
  const relay = await startRelay(options);
  onTestFinished(() => relay.close());
  return { ...relay, rendezvous: `ws://127.0.0.1:${relay.port}/v1` };
}

/** A file of random bytes, and an empty folder to receive it in. */
export function payload(size = 100_000) {
  const root = scratch();
  const [path, directory] = [join(root, 'bundle.tar.zst'), join(root, 'inbox')];
  const bytes = randomBytes(size);
  writeFileSync(path, bytes);
  mkdirSync(directory);
  const expectAt = (copy) => expect(readFileSync(copy).equals(bytes), 'the copy is exact').toBe(true);
  return { root, path, directory, bytes, expectAt };
}

function side(run, options) {
  const events = [];
  const cancel = new AbortController();
  const onEvent = (event) => {
    events.push(event);
    options.onEvent?.(event, cancel);
  };
  const result = run({ host: hostWith(), code: CODE, ...options, signal: cancel.signal, onEvent });
  const settled = result.catch(() => {});
  onTestFinished(async () => {
    cancel.abort();
    await (await settled)?.report?.('saved');
  });
  const all = (name) => events.filter(({ event }) => event === name);
  const first = async (name) => {
    await expect.poll(() => all(name).length, { timeout: 30_000, interval: 5 }).toBeGreaterThan(0);
    return all(name)[0];
  };
  return { result, cancel, all, first };
}

export function sender({ path }, options) {
  return side(sendFile, { path, filename: 'bundle.tar.zst', ...options });
}

export function receiver({ directory }, options) {
  return side(receiveFile, { directory, ...options });
}

export function pair(file, shared, { sending, receiving } = {}) {
  return { from: sender(file, { ...shared, ...sending }), to: receiver(file, { ...shared, ...receiving }) };
}

export async function expectHandover(file, { from, to }) {
  const download = await to.result;
  await download.report('landed');
  expect(await from.result).toBe('landed');
  file.expectAt(download.path);
}

/** A loopback TCP server that ends with the test. `cut` drops its connections and leaves it listening. */
export async function serve(onConnection) {
  const sockets = new Set();
  const server = createServer((socket) => {
    sockets.add(socket.on('error', () => {}));
    onConnection(socket);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const cut = () => {
    for (const socket of sockets) socket.destroy();
  };
  const stop = () => {
    cut();
    server.close();
  };
  onTestFinished(stop);
  return { port: server.address().port, cut, stop, connections: () => sockets.size };
}

export async function closedPort() {
  const { port, stop } = await serve(() => {});
  stop();
  return port;
}

/** Joins a client to a loopback port. What the client sends goes through `upstream`, when given. */
export function forward(client, port, upstream) {
  const server = connect(port, '127.0.0.1').on('error', () => {});
  server.pipe(client);
  server.on('close', () => client.end());
  client.on('close', () => server.end());
  if (upstream) client.on('data', (chunk) => upstream(chunk, server));
  else client.pipe(server);
  return server;
}

/**
 * A transit relay that is up to no good. For each record that the sender writes, `meddle` gives the records
 * to pass on instead, or 'cut'. `opening` is the number of bytes between `go` and the first record.
 */
export function meddler(transitPort, meddle, opening = 16) {
  let connection = -1;
  return serve((client) => {
    let pending = Buffer.alloc(0);
    let seen = '';
    let index = -1;
    let over = false;
    forward(client, transitPort, (chunk, server) => {
      pending = Buffer.concat([pending, chunk]);
      if (index < 0) {
        const go = (seen + pending.toString('latin1')).indexOf('ready\n\ngo\n');
        const head = go < 0 ? pending.length : go + 10 + opening - seen.length;
        const passed = pending.subarray(0, head);
        server.write(passed);
        seen += passed.toString('latin1');
        pending = pending.subarray(head);
        if (go < 0 || passed.length < head) return;
        index = 0;
        connection++;
      }
      while (!over && pending.length >= 4 && pending.length >= 4 + pending.readUInt32BE()) {
        const record = pending.subarray(0, 4 + pending.readUInt32BE());
        pending = pending.subarray(record.length);
        for (const action of meddle({ record, index: index++, connection })) {
          over = action === 'cut';
          if (over) server.end();
          else server.write(action);
        }
      }
    });
  });
}
