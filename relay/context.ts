import type { Clients } from './clients.ts';
import type { Gate } from './gate.ts';
import type { Limits } from './limits.ts';
import type { Monitor } from './monitor.ts';
import type { Rendezvous } from './rendezvous.ts';
import type { Store } from './table.ts';

/** The parts that all connections of one relay share. */
export interface Context {
  readonly limits: Limits;
  readonly store: Store;
  readonly gate: Gate;
  readonly rendezvous: Rendezvous;
  readonly monitor: Monitor;
  readonly clients: Clients;
  stopping: boolean;
}
