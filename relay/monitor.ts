import { errorMessage } from '../src/base/errors.ts';
import { Refusal } from './limits.ts';

type LinkAction = 'stored' | 'downloaded' | 'revoked';

/** No entry holds a nameplate, mailbox or link id, side, token, URL or anything else that a client wrote. */
export type LogEntry =
  | { event: 'mailbox-closed'; mood: string }
  | { event: 'transit-closed'; bytes: number; seconds: number }
  | { event: 'link'; action: LinkAction; bytes?: number }
  | { event: 'refused'; reason: string; address: string }
  | { event: 'error'; message: string };

/** What is true at the moment of a scrape. */
export interface Levels {
  mailboxes: number;
  mailboxConnections: number;
  transitConnections: number;
}

const MOODS: readonly unknown[] = ['happy', 'lonely', 'scary', 'errory', 'unwelcome'];

/** The one way into the log and the metrics. */
export class Monitor {
  transitBytes = 0;
  /** Once the relay has stopped, work that was still under way fails, and that is no fault. */
  stopped = false;
  #transits = 0;
  #errors = 0;
  readonly #moods = new Map<string, number>();
  readonly #links = new Map<string, number>();
  readonly #refusals = new Map<string, number>();
  readonly #log: (entry: LogEntry) => void;

  constructor(log: (entry: LogEntry) => void = () => {}) {
    this.#log = log;
  }

  mailboxClosed(given: unknown): void {
    const mood = MOODS.includes(given) ? String(given) : 'other';
    increment(this.#moods, mood);
    this.#log({ event: 'mailbox-closed', mood });
  }

  transitClosed(bytes: number, ms: number): void {
    this.#transits++;
    this.#log({ event: 'transit-closed', bytes, seconds: Math.round(ms) / 1000 });
  }

  link(action: LinkAction, bytes?: number): void {
    increment(this.#links, action);
    this.#log({ event: 'link', action, bytes });
  }

  /** Records why a client was not served: a refusal, or a fault on our side. */
  turnedAway(error: unknown, address: string): void {
    if (error instanceof Refusal) {
      increment(this.#refusals, error.reason);
      this.#log({ event: 'refused', reason: error.reason, address });
    } else this.fault(error);
  }

  readonly fault = (error: unknown): void => {
    if (this.stopped) return;
    this.#errors++;
    this.#log({ event: 'error', message: errorMessage(error) });
  };

  /** In Prometheus's text format. Counting happens in plain fields, so that prom-client loads only when scraped. */
  async metrics(levels: Levels): Promise<{ type: string; text: string }> {
    const { Counter, Gauge, Registry } = (await import('prom-client')).default;
    const registry = new Registry();
    const about = (name: string, help: string) => ({ name: `baton_relay_${name}`, help, registers: [registry] });
    const countBy = (name: string, help: string, label: string, counts: Map<string, number>): void => {
      const counter = new Counter({ ...about(name, help), labelNames: [label] });
      for (const [value, count] of counts) counter.labels(value).inc(count);
    };
    new Gauge(about('mailboxes', 'Mailboxes, on all replicas')).set(levels.mailboxes);
    new Gauge(about('mailbox_connections', 'Open mailbox connections')).set(levels.mailboxConnections);
    new Gauge(about('transit_connections', 'Open transit connections')).set(levels.transitConnections);
    new Gauge(about('resident_memory_bytes', 'Resident memory')).set(process.memoryUsage.rss());
    const { user, system } = process.cpuUsage();
    new Counter(about('cpu_seconds_total', 'CPU time')).inc((user + system) / 1e6);
    new Counter(about('transits_total', 'Paired transit connections that have ended')).inc(this.#transits);
    new Counter(about('transit_bytes_total', 'Bytes relayed')).inc(this.transitBytes);
    new Counter(about('errors_total', 'Faults of the relay, Redis or another replica')).inc(this.#errors);
    countBy('mailbox_closes_total', 'Sides that closed a mailbox', 'mood', this.#moods);
    countBy('links_total', 'Links stored, downloaded and revoked', 'action', this.#links);
    countBy('refusals_total', 'Refused connections and commands', 'reason', this.#refusals);
    return { type: registry.contentType, text: await registry.metrics() };
  }
}

function increment(counts: Map<string, number>, key: string): void {
  counts.set(key, (counts.get(key) ?? 0) + 1);
}
