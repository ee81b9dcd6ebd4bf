// The connection that carries the file, made again after a drop when both sides are baton.
import { setTimeout as sleep } from 'node:timers/promises';
import { ownRelays, readHints, writeHints } from './hints.ts';
import { Link, type Role } from './link.ts';
import type { Context } from './options.ts';
import { Listener, type Path, Race } from './race.ts';
import { type Scope, scope, spellDuration, until, within } from './waits.ts';
import { type Wire, WireError } from './wire.ts';
import { TransferError, type Wormhole } from './wormhole.ts';

const ABILITIES = [{ type: 'direct-tcp-v1' }, { type: 'relay-v1' }];
const MAX_FRUITLESS_CONNECTIONS = 4;
/** Long enough for the other side's "cancelled" to arrive, which is a better explanation than a drop. */
const RESUME_DELAY_MS = 200;

export class Transit {
  readonly #role: Role;
  readonly #wormhole: Wormhole;
  readonly #context: Context;
  readonly #listener = new Listener();
  readonly #dialling: Scope;
  #wire: Wire | undefined;

  constructor(role: Role, wormhole: Wormhole, context: Context) {
    this.#role = role;
    this.#wormhole = wormhole;
    this.#context = context;
    this.#dialling = scope(wormhole.signal);
  }

  /** Starts listening, and tells the other side where to find this one. */
  async advertise(): Promise<void> {
    const { mailbox } = this.#wormhole;
    const port = this.#context.direct ? await this.#listener.start() : undefined;
    const hints = writeHints(port, ownRelays(mailbox, this.#context.network), mailbox);
    this.#wormhole.send({ transit: { 'abilities-v1': ABILITIES, 'hints-v1': hints } });
  }

  /** Runs `work` on one connection after another until it finishes. `position` tells whether they get anywhere. */
  async carry(work: (link: Link) => Promise<void>, position: () => number): Promise<Link> {
    const { emit } = this.#context;
    const { signal } = this.#dialling;
    for (let fruitless = 0, resuming = false; ; resuming = true) {
      const { wire, route, address } = await this.#connect(resuming);
      this.#wire = wire;
      emit({ event: 'connected', route, address });
      const before = position();
      try {
        const link = await until(this.#secure(wire), signal);
        await until(work(link), this.#wormhole.signal);
        return link;
      } catch (error) {
        wire.destroy();
        if (!(error instanceof WireError)) throw error;
        await until(sleep(RESUME_DELAY_MS), signal);
        fruitless = position() > before ? 0 : fruitless + 1;
        if (!this.#wormhole.peerIsBaton || fruitless >= MAX_FRUITLESS_CONNECTIONS) {
          const advice = 'Start over with a new code, on another relay or network if it happens again.';
          throw new TransferError(`The transfer through ${address} failed: ${error.message}. ${advice}`, error.message);
        }
        emit({ event: 'reconnecting', to: 'peer' });
      }
    }
  }

  /** Makes and takes no further connection. The current one stays. */
  stopDialling(): void {
    this.#dialling.abort();
    this.#listener.close();
  }

  async close(): Promise<void> {
    this.stopDialling();
    await this.#wire?.end();
  }

  get #key(): Buffer {
    return this.#wormhole.deriveKey(`${this.#context.appId}/transit-key`);
  }

  async #connect(resuming: boolean): Promise<Path> {
    const context = this.#context;
    const { network, timeouts } = context;
    const { mailbox, peerIsBaton } = this.#wormhole;
    const theirs = await this.#wormhole.expect('transit', timeouts.reply);
    const own = ownRelays(mailbox, network);
    const routes = readHints(theirs['hints-v1'] ?? [], own, network);
    if (!context.direct) {
      routes.direct = [];
      // A relay that the other side suggests can be its own machine, which would then see our address.
      if (own.length > 0) routes.relays = own;
    }
    const race = new Race({
      role: this.#role,
      peerIsBaton,
      transitKey: this.#key,
      routes,
      listener: this.#listener,
      context,
    });
    const limit = resuming ? timeouts.reconnect : timeouts.connect;
    const late = (): Error => {
      const what = resuming ? 'The connection dropped and was not back' : 'The two sides could not connect';
      const message =
        `${what} in ${spellDuration(limit)}. ${race.explain()}\nStart over with a new code. Where only web ports ` +
        'are open, use a WebSocket relay (--relay wss://HOST) or set HTTPS_PROXY; on a shared network, use --local.';
      // Another baton is about to time out too, and its own account names the paths that it tried.
      return new TransferError(message, peerIsBaton ? undefined : 'no connection could be made');
    };
    return within(limit, this.#dialling.signal, late, (signal) => race.run(signal));
  }

  async #secure(wire: Wire): Promise<Link> {
    const { peerIsBaton, secretbox } = this.#wormhole;
    const { stall, reconnect } = this.#context.timeouts;
    if (peerIsBaton) return Link.betweenBatons(wire, this.#role, this.#key, stall);
    // With no way to resume, a silent connection is given as long as a dropped one would be.
    return Link.standard(wire, this.#role, this.#key, reconnect, secretbox);
  }
}
