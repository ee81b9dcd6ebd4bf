// The client of a mailbox server. It sees only ciphertext, and hides dropped connections from the layers above.
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { WebSocket } from 'ws';
import { BatonError, errorMessage } from '../base/errors.ts';
import { printable } from '../base/text.ts';
import { VERSION } from '../base/version.ts';
import { dialWebSocket, reach } from './dial.ts';
import { decode, quotable, ServerMessage, type Welcome } from './messages.ts';
import type { Context } from './options.ts';
import { type Endpoint, spellAddress } from './servers.ts';
import { briefly, firstOf, Slots, scope, spellDuration, until, within } from './waits.ts';

const MAX_MESSAGE_BYTES = 256 * 1024;
/** A transfer needs a handful of phases. The bound keeps a server from filling our memory with more. */
const KNOWN_PHASE = /^(pake|version|\d{1,2})$/;
const MAX_MOTD_LENGTH = 2000;
const NEXT_ADDRESS_DELAY_MS = 1000;
const MAX_RETRY_DELAY_MS = 3000;

export type Mood = 'happy' | 'lonely' | 'scary' | 'errory';

export interface Letter {
  side: string;
  body: Buffer;
}

interface Connection {
  endpoint: Endpoint;
  socket: WebSocket;
  welcome: Welcome;
}

export class Mailbox {
  readonly side = randomBytes(5).toString('hex');
  readonly endpoint: Endpoint;
  readonly welcome: Welcome;
  readonly #context: Context;
  readonly #life = scope();
  readonly #inbox = new Slots<Record<string, Letter>>();
  readonly #replies = new Slots<{ allocated: string; claimed: true; closed: true }>();
  /** The server echoes each message once it has stored it. */
  readonly #outbox = new Map<string, { body: string; stored: boolean }>();
  #socket: WebSocket | undefined;
  #opened = false;
  #allocating = false;
  #released = false;
  #hasMet = false;
  #nameplate: string | undefined;
  #id: string | undefined;

  /** Connects by the first of a server's addresses to answer, each getting a head start on the next. */
  static async connect(addresses: Endpoint[], context: Context, signal: AbortSignal): Promise<Mailbox> {
    const attempts = addresses.map((endpoint, index) => async (signal: AbortSignal) => {
      if (index > 0) await sleep(index * NEXT_ADDRESS_DELAY_MS, undefined, { signal });
      return greet(endpoint, context, signal);
    });
    return new Mailbox(await firstOf(attempts, signal, ({ socket }) => socket.terminate()), context);
  }

  private constructor({ endpoint, socket, welcome }: Connection, context: Context) {
    this.endpoint = endpoint;
    this.welcome = welcome;
    this.#context = context;
    const message = printable(welcome.motd?.slice(0, MAX_MOTD_LENGTH) ?? '').trim();
    if (message) context.emit({ event: 'motd', message });
    this.#attach(socket);
  }

  /** Opens the mailbox behind this nameplate, or behind a new one from the server. Gives the nameplate. */
  async claim(nameplate: string | undefined, signal: AbortSignal): Promise<string> {
    this.#nameplate = nameplate;
    this.#allocating = nameplate === undefined;
    this.#advance();
    const { server } = this.#context.timeouts;
    const late = (): Error => this.#refusal(`did not answer in ${spellDuration(server)}`);
    await within(server, signal, late, () => this.#replies.get('claimed'));
    return nameplate ?? this.#replies.get('allocated');
  }

  /** Frees the nameplate, after which nobody else can find this mailbox. */
  release(): void {
    if (this.#released || this.#nameplate === undefined) return;
    this.#released = true;
    this.#send({ type: 'release', nameplate: this.#nameplate });
  }

  add(phase: string, bytes: Uint8Array): void {
    const body = Buffer.from(bytes).toString('hex');
    this.#outbox.set(phase, { body, stored: false });
    if (this.#opened) this.#send({ type: 'add', phase, body });
  }

  /** The other side's first message in this phase. */
  get(phase: string): Promise<Letter> {
    return this.#inbox.get(phase);
  }

  /** Whether the server has everything that was added. */
  get flushed(): boolean {
    return [...this.#outbox.values()].every(({ stored }) => stored);
  }

  async close(mood: Mood): Promise<void> {
    if (this.#life.signal.aborted) return;
    // The last message is often the one that matters, so a connection that is on its way back is waited for.
    const { signal, timeouts } = this.#context;
    const deadline = Date.now() + timeouts.server;
    while (mood === 'happy' && !this.flushed && !signal.aborted && Date.now() < deadline) await sleep(5);
    this.release();
    if (this.#opened) {
      this.#send({ type: 'close', mailbox: this.#id, mood });
      await briefly(this.#replies.get('closed'));
    }
    this.#end(new BatonError('The mailbox is closed.'));
  }

  #end(reason: unknown): void {
    this.#life.abort(reason);
    this.#inbox.fail(reason);
    this.#replies.fail(reason);
    this.#socket?.terminate();
  }

  #attach(socket: WebSocket): void {
    this.#socket = socket;
    let heard = true;
    const pulse = setInterval(() => {
      if (!heard) return socket.terminate();
      heard = false;
      socket.ping();
    }, this.#context.timeouts.stall);
    socket.on('pong', () => (heard = true));
    socket.on('message', (data: Buffer) => this.#handle(decode(ServerMessage, data)));
    socket.on('close', () => {
      clearInterval(pulse);
      this.#socket = undefined;
      this.#opened = false;
      if (!this.#life.signal.aborted) this.#reconnect().catch((error) => this.#end(error));
    });
    this.#send({ type: 'bind', appid: this.#context.appId, side: this.side, client_version: ['baton', VERSION] });
    this.#advance();
  }

  /** Asks for whatever comes next, on a first connection and on every later one. */
  #advance(): void {
    if (this.#released) {
      this.#send({ type: 'release', nameplate: this.#nameplate });
      if (this.#id) this.#open(this.#id);
    } else if (this.#nameplate !== undefined) this.#send({ type: 'claim', nameplate: this.#nameplate });
    else if (this.#allocating) this.#send({ type: 'allocate' });
  }

  #open(id: string): void {
    // A server that was restarted gives the nameplate a new, empty mailbox.
    const emptied = id !== this.#id;
    this.#id = id;
    this.#opened = true;
    this.#send({ type: 'open', mailbox: id });
    for (const [phase, { body, stored }] of this.#outbox) {
      if (emptied || !stored) this.#send({ type: 'add', phase, body });
    }
  }

  #handle(message: ServerMessage | undefined): void {
    if (message?.type === 'allocated' && this.#nameplate === undefined) {
      this.#nameplate = message.nameplate;
      this.#replies.put('allocated', message.nameplate);
      this.#advance();
    } else if (message?.type === 'claimed' && this.#nameplate !== undefined && !this.#opened) {
      this.#open(message.mailbox);
      this.#replies.put('claimed', true);
    } else if (message?.type === 'message' && KNOWN_PHASE.test(message.phase)) {
      const { side, phase, body } = message;
      const own = this.#outbox.get(phase);
      this.#hasMet ||= side !== this.side;
      if (side !== this.side) this.#inbox.put(phase, { side, body: Buffer.from(body, 'hex') });
      else if (own) own.stored = true;
    } else if (message?.type === 'closed') {
      this.#replies.put('closed', true);
    } else if (message?.type === 'error' && message.orig?.type !== 'release') {
      const crowded = new BatonError('Two others are already using this code. Start again with a new one.');
      this.#end(message.error === 'crowded' ? crowded : this.#refusal(`refused: ${quotable(message.error)}`));
    }
  }

  async #reconnect(): Promise<void> {
    const { reconnect, offline } = this.#context.timeouts;
    const patience = this.#hasMet ? reconnect : offline;
    let cause = '';
    const late = (): Error => this.#refusal(`went away and was not back in ${spellDuration(patience)}${cause}`);
    await within(patience, this.#life.signal, late, async (signal) => {
      for (let attempt = 0; !this.#socket; attempt++) {
        await sleep(Math.min(100 * 2 ** attempt, MAX_RETRY_DELAY_MS), undefined, { signal });
        if (attempt === 0) this.#context.emit({ event: 'reconnecting', to: 'mailbox' });
        try {
          this.#attach((await greet(this.endpoint, this.#context, signal)).socket);
        } catch (error) {
          cause = ` (${errorMessage(error)})`;
        }
      }
    });
  }

  #refusal(what: string): BatonError {
    return new BatonError(`The mailbox at ${spellAddress(this.endpoint.url)} ${what}. Try again with a new code.`);
  }

  #send(message: object): void {
    this.#socket?.send(JSON.stringify({ ...message, id: randomBytes(2).toString('hex') }));
  }
}

/** Connects and waits for the welcome with which a mailbox server opens. */
function greet(endpoint: Endpoint, context: Context, parent: AbortSignal): Promise<Connection> {
  return reach(endpoint, context, parent, async (signal) => {
    const socket = await dialWebSocket(endpoint, context, signal, { maxPayload: MAX_MESSAGE_BYTES });
    try {
      const first = new Promise<Buffer>((resolve, reject) => {
        socket.once('message', resolve).once('close', () => reject(new Error('it hung up')));
      });
      socket.resume();
      const message = decode(ServerMessage, await until(first, signal));
      if (message?.type !== 'welcome') throw new Error('it is not a mailbox server');
      if (message.welcome.error) throw new Error(`it says "${message.welcome.error}"`);
      return { endpoint, socket, welcome: message.welcome };
    } catch (error) {
      socket.terminate();
      throw error;
    }
  });
}
