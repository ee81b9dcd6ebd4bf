import { randomUUID } from 'node:crypto';
import type { Duplex } from 'node:stream';
import type { Context } from './context.ts';
import { Refusal } from './limits.ts';
import { Peer } from './peer.ts';
import { dialReplica, type Endpoint, readLine } from './replica-connection.ts';
import type { Row, Table } from './table.ts';

/** Old clients name no side. */
const REQUEST = /^please relay (\w{64})(?: for side (\w{16}))?$/;
/** A client tries a few routes at once. Beyond this many, the oldest attempts are forgotten. */
const MAX_WAITERS = 16;

interface Waiter {
  /** Random and known only to the backend, so it also proves that a caller is a replica. */
  readonly ticket: string;
  readonly side: string;
  readonly replica?: Endpoint;
}

interface Channel extends Row {
  readonly waiters: readonly Waiter[];
}

/** Pairs connections that ask for the same channel, whether they came by TCP, WebSocket or another replica. */
export class Transit {
  /** Where other replicas reach this one. */
  replica: Endpoint | undefined;
  readonly #context: Context;
  readonly #channels: Table<Channel>;
  readonly #waiting = new Map<string, Peer>();

  constructor(context: Context) {
    this.#context = context;
    this.#channels = context.backend.table('channels');
  }

  /** `admit` throws to turn the client away. `ping` keeps proxies from closing a quiet connection. */
  async accept(stream: Duplex, address: string, hooks: { admit?(): Promise<void>; ping?(): void }): Promise<void> {
    const peer = new Peer(this.#context, stream, hooks.ping);
    try {
      const [line] = await Promise.all([readLine(stream), hooks.admit?.()]);
      if (line === undefined) return;
      const [, channel, side] = REQUEST.exec(line) ?? [];
      if (!channel) throw new Refusal('malformed', 'bad handshake');
      peer.wait(address);
      await this.#match(peer, channel, side ?? randomUUID());
    } catch (error) {
      peer.refuse(error, address);
    }
  }

  /** Takes a call from a replica that holds the partner of a connection waiting here. */
  async acceptReplica(stream: Duplex): Promise<void> {
    const link = new Peer(this.#context, stream);
    const partner = this.#takeWaiting((await readLine(stream).catch(() => undefined)) ?? '');
    if (partner) this.#join(partner, link, [partner, link]);
    else stream.destroy();
  }

  /** In one atomic step a connection either takes a waiter or becomes one, so two can never miss each other. */
  async #match(peer: Peer, channel: string, side: string): Promise<void> {
    const own: Waiter = { ticket: randomUUID(), side, replica: this.replica };
    this.#waiting.set(own.ticket, peer);
    let listed: Promise<unknown> | undefined;
    const unlist = (): Promise<unknown> => this.#channels.update(channel, (row) => without(row, own));
    peer.stream.on('close', () => {
      if (this.#waiting.delete(own.ticket)) listed?.then(unlist).catch(this.#context.monitor.fault);
    });
    while (peer.open) {
      let found: Waiter | undefined;
      listed = this.#channels.update(channel, (row) => {
        // The newest, since an older one may be left over from a connection that broke unnoticed.
        found = row?.waiters.findLast((waiter) => waiter.side !== side);
        return found ? without(row, found) : { group: '', waiters: [...(row?.waiters ?? []), own].slice(-MAX_WAITERS) };
      });
      await listed;
      if (!found) return;
      const local = this.#takeWaiting(found.ticket);
      const partner = local ?? (await this.#call(found));
      if (!partner) continue;
      this.#waiting.delete(own.ticket);
      return this.#join(peer, partner, local ? [peer, local] : [peer]);
    }
  }

  #takeWaiting(ticket: string): Peer | undefined {
    const peer = this.#waiting.get(ticket);
    this.#waiting.delete(ticket);
    return peer?.open ? peer : undefined;
  }

  async #call({ replica, ticket }: Waiter): Promise<Peer | undefined> {
    if (!replica) return undefined;
    const stream = await dialReplica(replica, ticket).catch(this.#context.monitor.fault);
    return stream ? new Peer(this.#context, stream) : undefined;
  }

  #join(one: Peer, other: Peer, greeted: Peer[]): void {
    const started = performance.now();
    for (const { stream } of greeted) stream.write('ok\n');
    Promise.all([one.forwardTo(other), other.forwardTo(one)]).then(([out, back]) =>
      this.#context.monitor.transitClosed(out + back, performance.now() - started),
    );
  }
}

function without(row: Channel | undefined, { ticket }: Waiter): Channel | undefined {
  const waiters = row?.waiters.filter((waiter) => waiter.ticket !== ticket) ?? [];
  return waiters.length > 0 ? { group: '', waiters } : undefined;
}
