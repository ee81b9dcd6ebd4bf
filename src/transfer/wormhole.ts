// Turns a code and a mailbox into a shared key, and carries small encrypted messages under it.
import { randomBytes } from 'node:crypto';
import { BatonError } from '../base/errors.ts';
import { deriveKey, loadSecretbox, NONCE_BYTES, phaseKey, type Secretbox } from './keys.ts';
import type { Mailbox } from './mailbox.ts';
import { decode, encode, Pake, PeerMessage, quotable, Version } from './messages.ts';
import type { Context } from './options.ts';
import { type Scope, Slots, scope, spellDuration, until, within } from './waits.ts';

type Topics = Required<Omit<PeerMessage, 'error'>>;

/** The two sides did not have the same code, which is now used up. */
export class WrongCodeError extends BatonError {
  override readonly code = 'BATON_WRONG_CODE';

  constructor() {
    super(
      'The code did not match: it was mistyped, or someone else tried to guess it. Nothing was transferred. ' +
        'A code allows one try, so a new code is needed: the sender must send again.',
    );
  }
}

/** The sender's wait ran out. */
export class NobodyCameError extends BatonError {
  override readonly code = 'BATON_NOBODY_CAME';

  constructor(ms: number) {
    super(
      `Nobody entered the code in ${spellDuration(ms)}. Send again for a new one. ` +
        'With "baton share --encrypt" or "baton send --link", nobody has to wait.',
    );
  }
}

/** The other side ended the transfer and said why. */
export class PeerError extends BatonError {
  override readonly code = 'BATON_PEER';
  readonly reason: string;

  constructor(reason: string) {
    super(`The other side stopped the transfer: "${quotable(reason)}". To try again, start over with a new code.`);
    this.reason = reason;
  }
}

/** A failure whose cause the other side may be told. Other messages can hold paths, and stay on this machine. */
export class TransferError extends BatonError {
  override readonly code = 'BATON_TRANSFER';
  readonly told: string | undefined;

  constructor(message: string, told: string | undefined) {
    super(message);
    this.told = told;
  }
}

/** Loading takes about as long as reaching a server, so callers start it early. */
export function loadCrypto(): Promise<[typeof import('./spake2.ts'), Secretbox]> {
  return Promise.all([import('./spake2.ts'), loadSecretbox()]);
}

export class Wormhole {
  readonly mailbox: Mailbox;
  readonly secretbox: Secretbox;
  readonly #key: Buffer;
  readonly #context: Context;
  readonly #scope: Scope;
  readonly #topics = new Slots<Topics>();
  #peer: { verify: boolean } | undefined;
  #phase = 0;

  /** Spends the code's one guess on whoever is first in the mailbox. Closes the mailbox if that fails. */
  static async establish(mailbox: Mailbox, code: string, context: Context, signal: AbortSignal): Promise<Wormhole> {
    try {
      const [{ startExchange }, secretbox] = await loadCrypto();
      const exchange = startExchange(code, context.appId);
      mailbox.add('pake', encode({ pake_v1: exchange.message.toString('hex') }));
      const { receiver } = context.timeouts;
      const unused = (): Error => new NobodyCameError(receiver);
      const { body } = await within(receiver, signal, unused, () => mailbox.get('pake'));
      mailbox.release();
      const key = exchange.finish(Buffer.from(decode(Pake, body)?.pake_v1 ?? '', 'hex'));
      if (!key) throw new WrongCodeError();
      const wormhole = new Wormhole(mailbox, key, secretbox, context);
      await wormhole.#confirmKey(signal);
      return wormhole;
    } catch (error) {
      await mailbox.close(error instanceof WrongCodeError ? 'scary' : 'lonely');
      throw error;
    }
  }

  private constructor(mailbox: Mailbox, key: Buffer, secretbox: Secretbox, context: Context) {
    this.mailbox = mailbox;
    this.secretbox = secretbox;
    this.#key = key;
    this.#context = context;
    this.#scope = scope(context.signal);
  }

  /** Aborts when the user cancels or the other side gives up. Losing the mailbox alone does not end a transfer. */
  get signal(): AbortSignal {
    return this.#scope.signal;
  }

  get peerIsBaton(): boolean {
    return this.#peer !== undefined;
  }

  deriveKey(purpose: string): Buffer {
    return deriveKey(this.#key, purpose);
  }

  /** Shows the verifier if either side asked for it, and waits for this side's approval. */
  async verify(): Promise<void> {
    const { verify, emit } = this.#context;
    const verifier = this.deriveKey('wormhole:verifier').toString('hex');
    if (verify || this.#peer?.verify) emit({ event: 'verifier', verifier });
    if (verify && !(await until(Promise.resolve(verify(verifier, this.signal)), this.signal))) {
      const told = 'the verifier was not confirmed';
      throw new TransferError(`Nothing was transferred, because ${told}. Start over with a new code.`, told);
    }
  }

  send(message: PeerMessage | { transit: object }): void {
    this.#seal(String(this.#phase++), message);
  }

  /** The other side's message on this topic, whenever it comes. */
  message<Topic extends keyof Topics>(topic: Topic): Promise<Topics[Topic]> {
    return this.#topics.get(topic);
  }

  expect<Topic extends keyof Topics>(topic: Topic, ms: number): Promise<Topics[Topic]> {
    return within(
      ms,
      this.signal,
      () => silence(ms),
      () => this.message(topic),
    );
  }

  /** Tells the other side that this one has failed, unless it knows, and closes. */
  async abandon(error: unknown): Promise<void> {
    const told =
      error instanceof TransferError
        ? error.told
        : this.#context.signal.aborted
          ? 'cancelled'
          : 'an error on that side';
    if (told && !(error instanceof PeerError)) this.send({ error: told });
    await this.mailbox.close('errory');
  }

  async #confirmKey(signal: AbortSignal): Promise<void> {
    const { verify, timeouts } = this.#context;
    this.#seal('version', { app_versions: { baton: { transfer: 1, verify: verify !== undefined } } });
    const version = await within(
      timeouts.reply,
      signal,
      () => silence(timeouts.reply),
      () => this.#open('version'),
    );
    if (!version) throw new WrongCodeError();
    this.#peer = decode(Version, version)?.app_versions?.baton;
    this.#listen().catch((error) => this.#topics.fail(error));
  }

  async #listen(): Promise<void> {
    for (let phase = 0; ; phase++) {
      const plain = await this.#open(String(phase));
      const message = plain && decode(PeerMessage, plain);
      if (!message) {
        const fault = plain ? 'makes no sense to baton' : 'was altered on the way';
        return this.#scope.abort(new BatonError(`A message from the other side ${fault}. Start over with a new code.`));
      }
      const { error, ...topics } = message;
      if (error !== undefined) return this.#scope.abort(new PeerError(error));
      for (const [topic, value] of Object.entries(topics)) this.#topics.put(topic as keyof Topics, value);
    }
  }

  #seal(phase: string, message: object): void {
    const nonce = randomBytes(NONCE_BYTES);
    const box = this.secretbox.seal(encode(message), nonce, phaseKey(this.#key, this.mailbox.side, phase));
    this.mailbox.add(phase, Buffer.concat([nonce, box]));
  }

  async #open(phase: string): Promise<Uint8Array | undefined> {
    const { side, body } = await this.mailbox.get(phase);
    return this.secretbox.open(
      body.subarray(NONCE_BYTES),
      body.subarray(0, NONCE_BYTES),
      phaseKey(this.#key, side, phase),
    );
  }
}

function silence(ms: number): BatonError {
  return new BatonError(`The other side did not answer in ${spellDuration(ms)}. Start over with a new code.`);
}
