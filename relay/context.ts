import { setTimeout as sleep } from 'node:timers/promises';
import type { Gate } from './gate.ts';
import type { Limits } from './limits.ts';
import type { Monitor } from './monitor.ts';
import type { Rendezvous } from './rendezvous.ts';
import type { Backend } from './table.ts';

/** The parts that all connections of one relay share. */
export interface Context {
  readonly limits: Limits;
  readonly backend: Backend;
  readonly gate: Gate;
  readonly rendezvous: Rendezvous;
  readonly monitor: Monitor;
  readonly clients: Clients;
  stopping: boolean;
}

/** A connection, as the relay's clock and its shutdown see it. */
export interface Client {
  readonly kind: 'mailbox' | 'transit' | 'link';
  /** Whether it has met its peer, so that cutting it would break a handover. */
  readonly busy: boolean;
  /** Runs every few seconds, to ping and to enforce timeouts. */
  tick(now: number): void;
  /** Says that the relay is going away, and closes. */
  dismiss(): void;
}

const DRAIN_POLL_MS = 25;

export class Clients extends Set<Client> {
  count(kind: Client['kind']): number {
    return [...this].filter((client) => client.kind === kind).length;
  }

  /** Sends waiting senders away at once, and lets handovers that have begun run until the deadline. */
  async drain(deadline: () => number): Promise<void> {
    for (const client of this) if (client.kind === 'mailbox' && !client.busy) client.dismiss();
    while (performance.now() < deadline() && [...this].some((client) => client.busy)) await sleep(DRAIN_POLL_MS);
    for (const client of this) client.dismiss();
  }
}
