import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:net';
import { expect, onTestFinished } from 'vitest';
import { createWebSocketStream, WebSocket } from 'ws';
import { startRelay } from '../../relay/index.ts';

export const hex = (bytes) => randomBytes(bytes).toString('hex');

/** Retries an assertion, for longer than a busy machine needs. */
export const eventually = (read) => expect.poll(read, { timeout: 30_000, interval: 20 });

/** A relay that stops when the test ends. `logs` fills as it runs. */
export async function relay(options = {}) {
  const logs = [];
  const started = await startRelay({ log: (entry) => logs.push(entry), ...options });
  onTestFinished(() => started.close());
  return { ...started, logs };
}

/** Rejects with "STATUS body" if the upgrade is refused. */
function webSocket({ port, scheme = 'ws' }, path, options) {
  const ws = new WebSocket(`${scheme}://127.0.0.1:${port}${path}`, options);
  onTestFinished(() => ws.terminate());
  const opened = new Promise((resolve, reject) => {
    ws.on('open', resolve).on('error', reject);
    ws.on('unexpected-response', async (_, response) => {
      reject(new Error(`${response.statusCode} ${(await response.toArray()).join('')}`));
    });
  });
  return { ws, opened };
}

/** A mailbox connection, bound unless `side` is null. `next(type)` takes the oldest unread answer of that type. */
export async function mailbox(server, { side = hex(5), appid = 'test', path = '/v1', ...options } = {}) {
  const { ws, opened } = webSocket(server, path, options);
  const inbox = [];
  ws.on('message', (data) => inbox.push(JSON.parse(data)));
  const closed = new Promise((resolve) => ws.on('close', resolve));
  const send = (type, fields) => ws.send(JSON.stringify({ type, ...fields }));
  async function next(type) {
    for (;;) {
      const index = inbox.findIndex((message) => message.type === type || message.type === 'error');
      if (index >= 0) {
        const [message] = inbox.splice(index, 1);
        if (message.type !== type) throw new Error(message.error);
        return message;
      }
      if (ws.readyState === ws.CLOSED) throw new Error(`closed with ${await closed}`);
      await Promise.race([once(ws, 'message'), closed]);
    }
  }
  function ask(type, fields, answer) {
    send(type, fields);
    return next(answer);
  }
  await opened;
  const { welcome } = await next('welcome');
  if (side) send('bind', { appid, side });
  return {
    ws,
    side,
    welcome,
    inbox,
    closed,
    send,
    next,
    ask,
    /** Resolves once everything sent so far has been handled. */
    settle: () => ask('ping', { ping: 0 }, 'pong'),
    list: async () => (await ask('list', {}, 'nameplates')).nameplates.map(({ id }) => id),
    /** Claims and opens, and resolves to the mailbox's id. */
    async join(nameplate) {
      const { mailbox } = await ask('claim', { nameplate }, 'claimed');
      send('open', { mailbox });
      await this.settle();
      return mailbox;
    },
    bodies: () => inbox.filter(({ type }) => type === 'message').map(({ body }) => body),
  };
}

/** Byte streams to the transit relay. */
export const routes = {
  async tcp({ transitPort }, options) {
    const socket = connect({ host: '127.0.0.1', port: transitPort, noDelay: true, ...options });
    onTestFinished(() => socket.destroy());
    await once(socket, 'connect');
    return socket.on('error', () => {});
  },
  async ws(server, { path = '/transit', ...options } = {}) {
    const { ws, opened } = webSocket(server, path, options);
    await opened;
    return createWebSocketStream(ws).on('error', () => {});
  },
};

export const request = (channel, side = hex(8)) => `please relay ${channel} for side ${side}\n`;

/** The next `count` bytes, or fewer if the stream ends first. */
export async function take(stream, count = Number.POSITIVE_INFINITY) {
  const chunks = [];
  let length = 0;
  try {
    for await (const chunk of stream.iterator({ destroyOnReturn: false })) {
      chunks.push(chunk);
      length += chunk.length;
      if (length >= count) break;
    }
  } catch {
    // A reset ends the stream too.
  }
  const bytes = Buffer.concat(chunks);
  if (length > count) stream.unshift(bytes.subarray(count));
  return bytes.subarray(0, Math.min(count, length));
}

export async function pair(...pending) {
  const streams = await Promise.all(pending);
  const channel = hex(32);
  for (const stream of streams) stream.write(request(channel));
  for (const stream of streams) expect(String(await take(stream, 3))).toBe('ok\n');
  return streams;
}

export async function expectCarries(from, to, size = 300_000) {
  const bytes = randomBytes(size);
  from.write(bytes);
  expect((await take(to, size)).equals(bytes)).toBe(true);
}

export async function get({ port }, path, headers) {
  const response = await fetch(`http://127.0.0.1:${port}${path}`, { headers });
  return { status: response.status, text: await response.text() };
}

export async function metric(server, name, query = '') {
  const { text } = await get(server, `/metrics${query}`);
  const line = text.split('\n').find((line) => line.startsWith(`baton_relay_${name} `));
  return line && Number(line.split(' ')[1]);
}
