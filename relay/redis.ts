import { createHash } from 'node:crypto';
import { createClient } from '@redis/client';
import { BatonError, errorMessage, UsageError } from '../src/base/errors.ts';
import { type Backend, type Row, SetMap, type Table } from './table.ts';

const PREFIX = 'baton';
const TIMEOUT_MS = 5000;
const RECONNECT_MS = 500;

/** Redis's own clock dates the indexes, so the replicas' clocks need not agree. */
const NOW = `local time = redis.call('TIME') local now = time[1] * 1000 + math.floor(time[2] / 1000)`;

/**
 * Compare-and-set. An index is a sorted set of keys by expiry.
 * KEYS: the row, the table's index, the group's index. ARGV: key, SHA-1 of the row as read, lifetime, action, new row.
 */
const SWAP = `
if redis.sha1hex(redis.call('GET', KEYS[1]) or '') ~= ARGV[2] then return 0 end
${NOW}
if ARGV[4] == 'delete' then
  redis.call('DEL', KEYS[1])
elseif ARGV[4] == 'renew' then
  redis.call('PEXPIRE', KEYS[1], ARGV[3])
else
  redis.call('SET', KEYS[1], ARGV[5], 'PX', ARGV[3])
  redis.call('PUBLISH', KEYS[1], '')
end
for i = 2, 3 do
  redis.call('ZREMRANGEBYSCORE', KEYS[i], 0, now)
  if ARGV[4] == 'delete' then
    redis.call('ZREM', KEYS[i], ARGV[1])
  else
    redis.call('ZADD', KEYS[i], now + ARGV[3], ARGV[1])
    redis.call('PEXPIRE', KEYS[i], ARGV[3])
  end
end
return 1`;

/** KEYS: an index. ARGV: a command that takes a range of scores. */
const UNEXPIRED = `${NOW} return redis.call(ARGV[1], KEYS[1], now, '+inf')`;

type Connection = ReturnType<typeof createConnection>;

function createConnection(url: string, disableOfflineQueue: boolean, shouldRetry: () => boolean) {
  return createClient({
    url,
    // RESP2 works with every Redis and Valkey, and with proxies in front of them.
    RESP: 2,
    disableOfflineQueue,
    // The pings are what turns a Redis that has gone silent into a socket timeout.
    pingInterval: TIMEOUT_MS / 5,
    socket: {
      connectTimeout: TIMEOUT_MS,
      socketTimeout: TIMEOUT_MS,
      reconnectStrategy: () => shouldRetry() && RECONNECT_MS,
    },
  });
}

/** Fails if Redis does not answer now. Later outages are reported once each, and waited out. */
export async function redisBackend(
  url: string,
  lifetimeMs: number,
  onError: (error: unknown) => void,
): Promise<Backend> {
  if (!/^rediss?:\/\//.test(url) || !URL.canParse(url)) {
    throw new UsageError('--redis takes a URL such as redis://HOST:6379 or rediss://:PASSWORD@HOST.');
  }
  // The URL may hold a password.
  const { host } = new URL(url);
  let started = false;
  // During an outage commands fail at once, but an unsubscribe must wait, or its subscription would come back.
  const commands = createConnection(url, true, () => started);
  const notices = createConnection(url, false, () => started);
  const connections = [commands, notices];
  const close = (): void => {
    for (const connection of connections) if (connection.isOpen) connection.destroy();
  };
  let reported = true;
  for (const connection of connections) {
    connection.on('error', (error) => {
      if (!reported) onError(new Error(`lost Redis at ${host} (${errorMessage(error)}); reconnecting`));
      reported = true;
    });
  }
  try {
    for (const connection of connections) await connection.connect();
  } catch (error) {
    close();
    throw new BatonError(`Cannot use Redis at ${host} (${errorMessage(error)}). Start it, or correct --redis.`);
  }
  started = true;
  reported = false;

  const healthy = (): boolean => commands.isReady && notices.isReady;
  const tables: { catchUp(): void }[] = [];
  for (const connection of connections) {
    connection.on('ready', () => {
      if (!healthy()) return;
      reported = false;
      for (const table of tables) table.catchUp();
    });
  }
  return {
    table<T extends Row>(name: string): Table<T> {
      const table = new RedisTable<T>(commands, notices, `${PREFIX}:${name}`, lifetimeMs, onError);
      tables.push(table);
      return table;
    },
    healthy,
    sweep() {},
    close,
  };
}

class RedisTable<T extends Row> implements Table<T> {
  readonly #commands: Connection;
  readonly #notices: Connection;
  readonly #name: string;
  readonly #lifetimeMs: string;
  readonly #onError: (error: unknown) => void;
  readonly #listeners = new SetMap<(row: T) => void>();

  constructor(
    commands: Connection,
    notices: Connection,
    name: string,
    lifetimeMs: number,
    onError: (error: unknown) => void,
  ) {
    this.#commands = commands;
    this.#notices = notices;
    this.#name = name;
    this.#lifetimeMs = String(lifetimeMs);
    this.#onError = onError;
  }

  async get(key: string): Promise<T | undefined> {
    return (await this.#read(key)).row;
  }

  async update<Next extends T | undefined>(key: string, change: (row: T | undefined) => Next): Promise<Next> {
    for (;;) {
      const { text, row } = await this.#read(key);
      const next = change(row);
      const group = (next ?? row)?.group;
      if (group === undefined) return next;
      const action = !next ? ['delete'] : next === row ? ['renew'] : ['set', JSON.stringify(next)];
      const swapped = await this.#commands.eval(SWAP, {
        keys: [this.#rowKey(key), this.#indexKey(), this.#indexKey(group)],
        arguments: [key, createHash('sha1').update(text).digest('hex'), this.#lifetimeMs, ...action],
      });
      if (swapped) return next;
    }
  }

  count(group?: string): Promise<number> {
    return this.#unexpired('ZCOUNT', group) as Promise<number>;
  }

  keys(group: string): Promise<string[]> {
    return this.#unexpired('ZRANGEBYSCORE', group) as Promise<string[]>;
  }

  /** A notice only says that the row has changed, so a lost one is made good by reading the row again. */
  async watch(key: string, listener: (row: T) => void): Promise<() => void> {
    const channel = this.#rowKey(key);
    const onNotice = (): void => void this.#report(key).catch(this.#onError);
    const unwatch = (): void => {
      this.#listeners.remove(key, listener);
      this.#notices.unsubscribe(channel, onNotice).catch(this.#onError);
    };
    await this.#notices.subscribe(channel, onNotice);
    this.#listeners.add(key, listener);
    try {
      await this.#report(key);
    } catch (error) {
      unwatch();
      throw error;
    }
    return unwatch;
  }

  catchUp(): void {
    for (const key of this.#listeners.keys()) this.#report(key).catch(this.#onError);
  }

  async #report(key: string): Promise<void> {
    const row = await this.get(key);
    if (row) for (const listener of this.#listeners.get(key) ?? []) listener(row);
  }

  async #read(key: string): Promise<{ text: string; row: T | undefined }> {
    const text = (await this.#commands.get(this.#rowKey(key))) ?? '';
    return { text, row: text ? JSON.parse(text) : undefined };
  }

  #unexpired(command: string, group: string | undefined): Promise<unknown> {
    return this.#commands.eval(UNEXPIRED, { keys: [this.#indexKey(group)], arguments: [command] });
  }

  #rowKey(key: string): string {
    return `${this.#name}:row:${key}`;
  }

  #indexKey(group?: string): string {
    return group === undefined ? `${this.#name}:all` : `${this.#name}:group:${group}`;
  }
}
