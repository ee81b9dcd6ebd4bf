import type { Host } from '../base/host.ts';
import { type Network, type PublicServers, planNetwork, type Servers } from './servers.ts';
import { scope } from './waits.ts';

/** Every wait of a transfer, in milliseconds. */
const TIMEOUTS = {
  /** For the public mailbox, before the sender turns to the local network. */
  fallback: 4_000,
  /** For a server to accept a connection. */
  server: 8_000,
  /** For someone to enter the code. */
  receiver: 3_600_000,
  /** For the sender of an entered code to be found. */
  sender: 60_000,
  /** For a reply that needs no person. */
  reply: 30_000,
  /** For a reply that a person must give. */
  decision: 900_000,
  /** For the first direct or relayed connection, and for a sender on the local network. */
  connect: 12_000,
  /** Of silence, after which a connection counts as dropped. */
  stall: 10_000,
  /** For a dropped connection to come back. */
  reconnect: 60_000,
  /** The same, while a code waits or a link moves. The public mailbox keeps an abandoned code this long. */
  offline: 660_000,
};
export type Timeouts = typeof TIMEOUTS;

export interface CodeEvent {
  event: 'code';
  code: string;
  /** Whether the code is served from this machine, on the local network. */
  local: boolean;
  /** The servers that a receiver has to name, without any token. Absent for the public ones. */
  rendezvous?: string;
  relay?: string;
  /** A relay that stock clients can use, as they spell it. */
  tcpRelay?: string;
}

export type TransferEvent =
  | CodeEvent
  /** The public mailbox did not answer, so the code will be for the local network. */
  | { event: 'fallback'; reason: string }
  /** The mailbox server's message of the day, which its protocol says to show. */
  | { event: 'motd'; message: string }
  /** No sender with this code has been found yet. */
  | { event: 'waiting' }
  /** Either side asked to compare this text, which is the same on both only if nobody is in between. */
  | { event: 'verifier'; verifier: string }
  | { event: 'connected'; route: 'direct' | 'relay'; address: string }
  | { event: 'progress'; bytes: number; total: number }
  | { event: 'reconnecting'; to: 'mailbox' | 'peer' | 'server' }
  /** The receiver has every byte. */
  | { event: 'transferred' };

export interface TransferOptions {
  host: Host;
  servers?: Servers;
  /** Stands in for the public servers. */
  defaults?: PublicServers;
  /** False keeps this machine's addresses from the other side, and sends everything through a relay. */
  direct?: boolean;
  /** Asked before any of the file moves. False ends the transfer. The signal aborts if it ends first. */
  verify?(verifier: string, signal: AbortSignal): boolean | Promise<boolean>;
  timeouts?: Partial<Timeouts>;
  signal?: AbortSignal;
  onEvent?(event: TransferEvent): void;
}

/** What a program adds to the protocol: its application id and its public servers. */
export interface Application {
  id: string;
  servers: PublicServers;
}

export const WORMHOLE: Application = {
  id: 'lothar.com/wormhole/text-or-file-xfer',
  servers: {
    mailboxes: [['wss://relay.magic-wormhole.io/v1', 'ws://relay.magic-wormhole.io:4000/v1']],
    relays: ['transit.magic-wormhole.io:4001'],
  },
};

export const ENTANGLE: Application = {
  id: 'github.com/gowtham-sai-yadav/claude-teleport',
  servers: {
    mailboxes: [...WORMHOLE.servers.mailboxes, ['wss://mailbox.mw.leastauthority.com/v1']],
    relays: [...WORMHOLE.servers.relays, 'relay.mw.leastauthority.com:4001'],
  },
};

/** The options with every default filled in, as each layer receives them. */
export interface Context extends Pick<TransferOptions, 'verify'> {
  appId: string;
  network: Network;
  env: Host['env'];
  direct: boolean;
  timeouts: Timeouts;
  signal: AbortSignal;
  emit(event: TransferEvent): void;
}

export function makeContext(options: TransferOptions, application: Application): Context {
  return {
    appId: application.id,
    network: planNetwork(options.servers ?? {}, options.defaults ?? application.servers),
    env: options.host.env,
    direct: options.direct ?? true,
    verify: options.verify,
    timeouts: { ...TIMEOUTS, ...options.timeouts },
    signal: scope(options.signal).signal,
    emit: options.onEvent ?? (() => {}),
  };
}

/** Reports progress at most ten times a second, and always at the end. */
export function progressMeter({ emit }: Context, total: number): (bytes: number) => void {
  let last = 0;
  return (bytes) => {
    if (bytes < total && Date.now() - last < 100) return;
    last = Date.now();
    emit({ event: 'progress', bytes, total });
  };
}
