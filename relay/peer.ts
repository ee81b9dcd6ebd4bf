import type { Duplex } from 'node:stream';
import type { Client, Context } from './context.ts';
import { Refusal } from './limits.ts';

/** For a request line to arrive, and for a connection to close once it has been sent everything. */
const PATIENCE_MS = 30_000;

/** One end of a transit. */
export class Peer implements Client {
  readonly kind = 'transit';
  readonly stream: Duplex;
  busy = false;
  readonly #context: Context;
  readonly #ping: (() => void) | undefined;
  #deadline = 0;
  #onEarlyData: (() => void) | undefined;

  constructor(context: Context, stream: Duplex, ping?: () => void) {
    this.#context = context;
    this.stream = stream;
    this.#ping = ping;
    this.#allowShortly();
    context.clients.add(this);
    // A reset is an ordinary way for a transfer to end, and `close` follows it.
    stream.on('error', () => {});
    stream.on('finish', () => this.#allowShortly());
    stream.on('close', () => context.clients.delete(this));
  }

  get open(): boolean {
    return this.stream.writable;
  }

  tick(now: number): void {
    if (now > this.#deadline) this.dismiss();
    else this.#ping?.();
  }

  dismiss(): void {
    this.stream.destroy();
  }

  /** Reads on while waiting, which is how a hang-up is noticed. */
  wait(address: string): void {
    this.#allow(this.#context.limits.idleSeconds * 1000);
    this.#onEarlyData = () => this.refuse(new Refusal('malformed', 'impatient'), address);
    this.stream.once('data', this.#onEarlyData).resume();
  }

  refuse(error: unknown, address: string): void {
    this.#context.monitor.turnedAway(error, address);
    this.stream.end(`${error instanceof Refusal ? error.message : 'try again later'}\n`, () => this.dismiss());
  }

  /** Resolves to the bytes forwarded, once this end has closed. Reading stops while `other` is behind. */
  forwardTo(other: Peer): Promise<number> {
    const { stream } = this;
    const { limits, monitor } = this.#context;
    const waitMs = limits.waitSeconds * 1000;
    let bytes = 0;
    this.busy = true;
    this.#allow(waitMs);
    if (this.#onEarlyData) stream.off('data', this.#onEarlyData);
    stream.on('data', (chunk: Buffer) => {
      if (!other.open) return;
      bytes += chunk.length;
      monitor.transitBytes += chunk.length;
      this.#allow(waitMs);
      other.#allow(waitMs);
      if (!other.stream.write(chunk)) stream.pause();
    });
    other.stream.on('drain', () => stream.resume());
    stream.resume();
    return new Promise((resolve) => {
      const hangUp = (): void => {
        // Transit has no half-close. What `other` still sends is read and dropped, so that its own close is seen.
        other.#end();
        other.stream.resume();
        resolve(bytes);
      };
      if (stream.readable) stream.once('end', hangUp).once('close', hangUp);
      else hangUp();
    });
  }

  /** Closes once what is still unsent has gone out. */
  #end(): void {
    if (!this.open) return;
    this.#allow(this.#context.limits.idleSeconds * 1000);
    this.stream.end();
  }

  #allowShortly(): void {
    this.#allow(Math.min(PATIENCE_MS, this.#context.limits.idleSeconds * 1000));
  }

  #allow(ms: number): void {
    this.#deadline = performance.now() + ms;
  }
}
