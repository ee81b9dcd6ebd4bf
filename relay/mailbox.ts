import type { Duplex } from 'node:stream';
import type { WebSocket } from 'ws';
import { errorCode } from '../src/base/errors.ts';
import type { Client, Context } from './context.ts';
import { overLimit, Refusal } from './limits.ts';
import { type Mailbox, mailboxGone, type Party } from './rendezvous.ts';

/** What a mailbox client sent. Only scalars are kept: no command needs more, and they are safe to echo. */
type Command = Partial<Record<string, string | number | boolean>>;

const NAME = /^.{1,256}$/s;
const SHAPES = {
  appid: NAME,
  side: NAME,
  mailbox: NAME,
  phase: NAME,
  // Other clients see nameplates in `list`, and complete them in a terminal.
  nameplate: /^\d{1,40}$/,
  body: /^[0-9a-f]*$/i,
};

function malformed(message: string): Refusal {
  return new Refusal('malformed', message);
}

function parseCommand(text: string): Command {
  let parsed: Record<string, unknown> | null;
  try {
    parsed = JSON.parse(text);
  } catch {
    throw malformed('a command must be JSON');
  }
  if (typeof parsed?.type !== 'string') throw malformed("missing 'type'");
  for (const name in parsed) if (typeof parsed[name] === 'object') parsed[name] = undefined;
  return parsed as Command;
}

/** The client's own label for a command, which comes back in the answer. */
function idOf(command: Command): unknown {
  return command.id ?? null;
}

/** A required field. Where the connection already `knows` its value, it may be left out but must not differ. */
function textOf(command: Command, name: keyof typeof SHAPES, knows?: string): string {
  const value = command[name] ?? knows;
  if (value === undefined) throw malformed(`${command.type} requires '${name}'`);
  if (typeof value !== 'string' || !SHAPES[name].test(value)) throw malformed(`'${name}' is not valid`);
  if (knows !== undefined && value !== knows) throw malformed(`${command.type} must name this connection's ${name}`);
  return value;
}

/** WebSocket close codes, from RFC 6455 and its IANA registry. */
const GOING_AWAY = 1001;
const POLICY_VIOLATION = 1008;
const TRY_AGAIN_LATER = 1013;

/** Reading pauses while this many commands wait for the backend. */
const MAX_QUEUED = 16;
/** Room for answers that a client has not read, beyond a replay of its whole mailbox. */
const MAX_UNREAD_BYTES = 1024 * 1024;
/** A long list is far more work than any other answer, so it counts for more against the rate. */
const LISTED_PER_ACTION = 100;

/** One connection to `/v1`: turns its commands into calls on the rendezvous, one at a time. */
export class MailboxClient implements Client {
  readonly kind = 'mailbox';
  busy = false;
  readonly #context: Context;
  readonly #ws: WebSocket;
  readonly #socket: Duplex;
  readonly #address: string;
  #queue: Promise<void> = Promise.resolve();
  #queued = 0;
  #party: Party | undefined;
  #allocated = false;
  #nameplate: string | undefined;
  /** Known from a claim on, before it is opened. */
  #mailbox: string | undefined;
  #unwatch: (() => void) | undefined;
  #delivered = 0;
  #commandAt = performance.now();
  #heardAt = this.#commandAt;
  #renewedAt = this.#commandAt;

  constructor(context: Context, ws: WebSocket, socket: Duplex, address: string, welcome: object) {
    this.#context = context;
    this.#ws = ws;
    this.#socket = socket;
    this.#address = address;
    context.clients.add(this);
    ws.on('message', (data) => this.#receive(String(data)));
    ws.on('pong', () => {
      this.#heardAt = performance.now();
    });
    ws.on('error', (error) => {
      const tooLarge = errorCode(error) === 'WS_ERR_UNSUPPORTED_MESSAGE_LENGTH';
      context.monitor.turnedAway(tooLarge ? overLimit(context.limits, 'maxMessageBytes') : malformed(''), address);
    });
    ws.on('close', () => {
      context.clients.delete(this);
      this.#enqueue(async () => this.#unwatch?.());
    });
    this.#answer('welcome', { welcome });
    this.#enqueue(() => context.gate.grantPass(address));
  }

  tick(now: number): void {
    const { limits, monitor } = this.#context;
    const idleMs = limits.idleSeconds * 1000;
    if (now - this.#heardAt > idleMs) {
      this.#ws.terminate();
    } else if (!this.#mailbox && now - this.#commandAt > idleMs) {
      // No error message: someone may be slow to type a code, and their client can simply reconnect.
      this.#ws.close(GOING_AWAY, 'idle');
    } else if (now - this.#commandAt > limits.waitSeconds * 1000) {
      this.#expel(overLimit(limits, 'waitSeconds'));
    } else {
      this.#ws.ping();
      if (now - this.#renewedAt > idleMs / 5) this.#renew(now).catch(monitor.fault);
    }
  }

  dismiss(): void {
    this.#ws.close(GOING_AWAY, 'the relay is stopping');
    this.#socket.uncork();
  }

  async #renew(now: number): Promise<void> {
    this.#renewedAt = now;
    await this.#context.gate.grantPass(this.#address);
    const mailbox = this.#mailbox;
    if (!this.#party || !mailbox || (await this.#context.rendezvous.keep(this.#party, mailbox))) return;
    // The backend has lost it, and nobody should go on waiting with a dead code.
    if (this.#mailbox === mailbox) this.#expel(mailboxGone());
  }

  #receive(text: string): void {
    if (this.#ws.readyState !== this.#ws.OPEN) return;
    this.#commandAt = this.#heardAt = performance.now();
    try {
      this.#context.gate.charge(this.#address);
    } catch (error) {
      this.#expel(error as Refusal);
      return;
    }
    this.#enqueue(() => this.#run(text));
  }

  #enqueue(step: () => Promise<void>): void {
    if (++this.#queued === MAX_QUEUED) this.#ws.pause();
    this.#queue = this.#queue.then(async () => {
      try {
        await step();
      } catch (error) {
        // Clients give up on an error message but reconnect after a close, which is right when the backend is down.
        this.#context.monitor.fault(error);
        this.#ws.close(TRY_AGAIN_LATER, 'the relay cannot reach its backend');
      }
      if (this.#queued-- === MAX_QUEUED) this.#ws.resume();
    });
  }

  async #run(text: string): Promise<void> {
    let command: Command = {};
    try {
      command = parseCommand(text);
      this.#answer('ack', { id: idOf(command) });
      await this.#dispatch(command);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.#refuse(error, command);
    }
  }

  async #dispatch(command: Command): Promise<void> {
    if (command.type === 'ping') {
      if (command.ping === undefined) throw malformed("ping requires 'ping'");
      return this.#answer('pong', { pong: command.ping });
    }
    if (command.type === 'bind') {
      if (this.#party) throw malformed('already bound');
      this.#party = { app: textOf(command, 'appid'), side: textOf(command, 'side'), address: this.#address };
      return;
    }
    const party = this.#party;
    if (!party) throw malformed('must bind first');
    switch (command.type) {
      case 'list':
        return this.#list(party);
      case 'allocate':
        return this.#allocate(party);
      case 'claim':
        return this.#claim(party, textOf(command, 'nameplate'));
      case 'release':
        await this.#context.rendezvous.release(party, textOf(command, 'nameplate', this.#nameplate));
        return this.#answer('released');
      case 'open':
        return this.#open(party, textOf(command, 'mailbox'));
      case 'add':
        return this.#add(party, command);
      case 'close':
        return this.#close(party, command);
      default:
        throw malformed('unknown type');
    }
  }

  async #list(party: Party): Promise<void> {
    const ids = await this.#context.rendezvous.list(party);
    this.#context.gate.charge(this.#address, ids.length / LISTED_PER_ACTION);
    this.#answer('nameplates', { nameplates: ids.map((id) => ({ id })) });
  }

  async #allocate(party: Party): Promise<void> {
    if (this.#allocated) throw malformed('only one allocate per connection');
    this.#allocated = true;
    const { nameplate, mailbox } = await this.#context.rendezvous.allocate(party);
    this.#mailbox ??= mailbox;
    this.#answer('allocated', { nameplate });
  }

  async #claim(party: Party, nameplate: string): Promise<void> {
    if (this.#nameplate) throw malformed('only one claim per connection');
    this.#nameplate = nameplate;
    const mailbox = await this.#context.rendezvous.claim(party, nameplate);
    if (!this.#unwatch) this.#mailbox = mailbox;
    this.#answer('claimed', { mailbox });
  }

  async #open(party: Party, mailbox: string): Promise<void> {
    if (this.#unwatch) throw malformed('only one open per connection');
    this.#delivered = 0;
    this.#unwatch = await this.#context.rendezvous.open(party, mailbox, (row) => this.#deliver(row));
    this.#mailbox = mailbox;
  }

  async #add(party: Party, command: Command): Promise<void> {
    if (!this.#unwatch || !this.#mailbox) throw malformed('must open mailbox before adding');
    const message = encodeAnswer('message', {
      side: party.side,
      phase: textOf(command, 'phase'),
      body: textOf(command, 'body'),
      id: idOf(command),
      server_rx: Date.now() / 1000,
    });
    await this.#context.rendezvous.add(party, this.#mailbox, message);
  }

  async #close(party: Party, command: Command): Promise<void> {
    const mailbox = textOf(command, 'mailbox', this.#mailbox);
    this.#unwatch?.();
    this.#unwatch = this.#mailbox = undefined;
    await this.#context.rendezvous.close(party, mailbox);
    this.#context.monitor.mailboxClosed(command.mood);
    this.#answer('closed');
    this.busy = false;
  }

  #deliver({ sides, messages }: Mailbox): void {
    this.busy = sides.length === 2;
    for (const message of messages.slice(this.#delivered)) this.#send(message);
    this.#delivered = Math.max(this.#delivered, messages.length);
  }

  #refuse(refusal: Refusal, orig: Command): void {
    this.#context.monitor.turnedAway(refusal, this.#address);
    this.#answer('error', { error: refusal.message, orig });
  }

  #expel(refusal: Refusal): void {
    if (this.#ws.readyState !== this.#ws.OPEN) return;
    this.#refuse(refusal, {});
    this.#ws.close(POLICY_VIOLATION, refusal.reason);
  }

  #answer(type: string, fields?: object): void {
    this.#send(encodeAnswer(type, fields));
  }

  #send(text: string): void {
    if (this.#ws.readyState !== this.#ws.OPEN) return;
    if (this.#ws.bufferedAmount > this.#context.limits.maxMailboxBytes + MAX_UNREAD_BYTES) {
      this.#context.monitor.turnedAway(new Refusal('not-reading'), this.#address);
      this.#ws.terminate();
      return;
    }
    // System calls are most of the relay's work, so everything said in one turn of the event loop goes in one write.
    if (!this.#socket.writableCorked) {
      this.#socket.cork();
      setImmediate(() => this.#socket.uncork());
    }
    this.#ws.send(text);
  }
}

function encodeAnswer(type: string, fields?: object): string {
  return JSON.stringify({ type, ...fields, server_tx: Date.now() / 1000 });
}
