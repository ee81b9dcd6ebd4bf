import { createHash, timingSafeEqual } from 'node:crypto';
import type { EventEmitter } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { BlockList, isIP, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { UsageError } from '../src/base/errors.ts';
import { type Limits, overLimit, Refusal } from './limits.ts';
import { type Backend, type Row, SetMap, type Table } from './table.ts';

/** An address may spend this many seconds of its rate at once. */
const BURST_SECONDS = 10;
const HOUR_MS = 3_600_000;

/** Decides who gets in: the access token, and the limits on connections and rate. */
export class Gate {
  readonly #limits: Limits;
  readonly #tokenHash: Buffer | undefined;
  readonly #proxies: BlockList | undefined;
  /** Addresses that have shown the token lately. */
  readonly #passes: Table<Row>;
  readonly #sockets = new SetMap<Duplex>();
  readonly #admitted = new SetMap<EventEmitter>();
  #admittedCount = 0;
  /** For each address, the time at which its allowance will be whole again. */
  readonly #restedAt = new Map<string, number>();
  /** The same, for its allowance of new links. */
  readonly #linksRestedAt = new Map<string, number>();

  constructor(backend: Backend, limits: Limits, token: string | undefined, proxies: BlockList | undefined) {
    this.#limits = limits;
    this.#tokenHash = token === undefined ? undefined : sha256(token);
    this.#proxies = proxies;
    this.#passes = backend.table('passes');
  }

  /** The client's address. X-Forwarded-For is believed from its end, for as long as trusted proxies wrote it. */
  addressOf(socket: Socket, request?: IncomingMessage): string {
    let address = socket.remoteAddress ?? '';
    const hops = String(request?.headers['x-forwarded-for'] ?? '').split(',');
    while (this.#isProxy(address)) {
      // Some balancers add the client's port.
      const hop = (hops.pop() ?? '').trim().replace(/^(?:\[(.*)\]|([\d.]+))(?::\d+)?$/, '$1$2');
      if (!isIP(hop)) break;
      address = hop;
    }
    return subscriberOf(address);
  }

  /**
   * Sockets that never finish a request cannot be told about a limit, and must not crowd others out. They are cut at
   * twice the address's limit, which leaves room to answer real requests properly.
   */
  tolerates(socket: Socket): boolean {
    if (this.#isProxy(socket.remoteAddress ?? '')) return true;
    const address = this.addressOf(socket);
    if ((this.#sockets.get(address)?.size ?? 0) >= 2 * this.#limits.maxConnectionsPerAddress) return false;
    this.#sockets.add(address, socket);
    socket.on('close', () => this.#sockets.remove(address, socket));
    return true;
  }

  /** Counts a connection, or a response, until it closes, or throws. */
  admit(socket: EventEmitter, address: string): void {
    const limits = this.#limits;
    if (this.#admittedCount >= limits.maxConnections) throw overLimit(limits, 'maxConnections');
    if ((this.#admitted.get(address)?.size ?? 0) >= limits.maxConnectionsPerAddress) {
      throw overLimit(limits, 'maxConnectionsPerAddress');
    }
    this.#admitted.add(address, socket);
    this.#admittedCount++;
    socket.on('close', () => {
      this.#admitted.remove(address, socket);
      this.#admittedCount--;
    });
  }

  /** Takes from the address's allowance, or throws. */
  charge(address: string, actions = 1): void {
    const cost = (actions * 1000) / this.#limits.maxRate;
    if (!spend(this.#restedAt, address, cost, BURST_SECONDS * 1000)) throw overLimit(this.#limits, 'maxRate');
  }

  /** Not a 429, which clients would wait out. */
  chargeLink(address: string): void {
    const cost = Math.floor(HOUR_MS / this.#limits.maxLinksPerHour);
    if (!spend(this.#linksRestedAt, address, cost, HOUR_MS)) throw overLimit(this.#limits, 'maxLinksPerHour', 403);
  }

  checkToken(request: IncomingMessage, query: string): void {
    const expected = this.#tokenHash;
    if (!expected) return;
    const bearer = /^Bearer +(.+)$/i.exec(request.headers.authorization ?? '')?.[1];
    // A token never holds a space, and base64 ones are pasted into URLs with their plus signs unescaped.
    const inUrl = new URLSearchParams(query).get('token')?.replaceAll(' ', '+');
    if ([bearer, inUrl].some((token) => token && timingSafeEqual(sha256(token), expected))) return;
    throw new Refusal('token', 'this relay needs its access token; add ?token=... to its URL', 401);
  }

  /** TCP transit has no place for a token, so it is open to the addresses of mailbox clients, who have shown one. */
  async grantPass(address: string): Promise<void> {
    if (this.#tokenHash) await this.#passes.update(address, (row) => row ?? { group: '' });
  }

  async checkPass(address: string): Promise<void> {
    if (this.#tokenHash && !(await this.#passes.get(address))) {
      throw new Refusal('token', 'this relay needs its access token; use its mailbox from this address first');
    }
  }

  sweep(now: number): void {
    for (const times of [this.#restedAt, this.#linksRestedAt]) {
      for (const [address, restedAt] of times) if (restedAt < now) times.delete(address);
    }
  }

  #isProxy(address: string): boolean {
    return this.#proxies?.check(address, familyOf(address)) ?? false;
  }
}

/** An allowance is counted in milliseconds, and so fills up as time passes. Returns false if it does not cover the cost. */
function spend(restedAt: Map<string, number>, address: string, cost: number, allowance: number): boolean {
  const now = performance.now();
  const spent = Math.max(0, (restedAt.get(address) ?? 0) - now) + cost;
  if (spent <= allowance) restedAt.set(address, now + spent);
  return spent <= allowance;
}

/** From addresses and ranges such as `10.0.0.0/8`. */
export function parseProxies(ranges: readonly string[]): BlockList | undefined {
  if (ranges.length === 0) return undefined;
  const list = new BlockList();
  for (const range of ranges) {
    const [, address = '', bits] = /^([^/]+)(?:\/(\d+))?$/.exec(range.trim()) ?? [];
    try {
      if (bits) list.addSubnet(address, Number(bits), familyOf(address));
      else list.addAddress(address, familyOf(address));
    } catch {
      throw new UsageError(`--trust-proxy takes an IP address or a range such as 10.0.0.0/8, not "${range}".`);
    }
  }
  return list;
}

function familyOf(address: string): 'ipv4' | 'ipv6' {
  return address.includes(':') ? 'ipv6' : 'ipv4';
}

/** One IPv6 subscriber has a whole /64 to pick addresses from, so that counts as one address. */
function subscriberOf(address: string): string {
  const plain = address.replace(/^::ffff:(?=.*\.)/i, '');
  if (familyOf(plain) === 'ipv4') return plain;
  const [head = [], tail = []] = plain.split('::').map((half) => half.split(':').filter(Boolean));
  const groups = [...head, ...Array<string>(8 - head.length - tail.length).fill('0'), ...tail];
  const network = groups.slice(0, 4).map((group) => Number.parseInt(group, 16).toString(16));
  return `${network.join(':')}::/64`;
}

function sha256(text: string): Buffer {
  return createHash('sha256').update(text).digest();
}
