import type { Duplex } from 'node:stream';
import { MIB } from '../base/limits.ts';
import { briefly, spellDuration } from './waits.ts';

const MAX_BUFFERED_BYTES = 2 * MIB;

/** The connection is no good any more. Two batons can go on over another. */
export class WireError extends Error {}

/** A byte stream, from TCP or a WebSocket, that is read in exact amounts and never waited on for ever. */
export class Wire {
  readonly closed: Promise<void>;
  readonly #stream: Duplex;
  readonly #chunks: Buffer[] = [];
  #buffered = 0;
  #ended = false;
  #onData: (() => void) | undefined;
  #onDrain: (() => void) | undefined;

  constructor(stream: Duplex) {
    this.#stream = stream;
    stream.on('data', (chunk: Buffer) => {
      this.#chunks.push(chunk);
      this.#buffered += chunk.length;
      if (this.#buffered >= MAX_BUFFERED_BYTES) stream.pause();
      this.#onData?.();
    });
    stream.on('drain', () => this.#onDrain?.());
    this.closed = new Promise((resolve) => {
      const end = (): void => {
        this.#ended = true;
        this.#onData?.();
        this.#onDrain?.();
        resolve();
      };
      stream.on('error', end).on('end', end).on('close', end);
    });
  }

  /** Exactly `length` bytes, in the chunks they came in, which saves a copy. Fails after `patience` ms of silence. */
  async readParts(length: number, patience: number): Promise<Buffer[]> {
    const parts: Buffer[] = [];
    for (let missing = length; missing > 0; ) {
      const chunk = this.#chunks.shift();
      if (!chunk) {
        this.#stream.resume();
        await this.#wait(patience, (wake) => (this.#onData = wake));
        continue;
      }
      if (chunk.length > missing) this.#chunks.unshift(chunk.subarray(missing));
      const part = chunk.subarray(0, missing);
      parts.push(part);
      missing -= part.length;
      this.#buffered -= part.length;
    }
    return parts;
  }

  async read(length: number, patience: number): Promise<Buffer> {
    return Buffer.concat(await this.readParts(length, patience));
  }

  async expect(text: string, patience: number): Promise<void> {
    const found = await this.read(text.length, patience);
    if (found.toString('latin1') !== text) throw new WireError('it gave an unexpected reply');
  }

  write(...parts: (Uint8Array | string)[]): void {
    if (this.#ended) return;
    this.#stream.cork();
    for (const part of parts) this.#stream.write(part);
    this.#stream.uncork();
  }

  /** Waits until the stream wants more. Fails if it has closed. */
  async drain(patience: number): Promise<void> {
    while (this.#ended || this.#stream.writableNeedDrain) await this.#wait(patience, (wake) => (this.#onDrain = wake));
  }

  /** Closes once what was written has gone out. */
  async end(): Promise<void> {
    this.#stream.end();
    await briefly(this.closed);
    this.destroy();
  }

  destroy(): void {
    this.#stream.destroy();
  }

  #wait(patience: number, register: (wake: () => void) => void): Promise<void> {
    return new Promise((resolve, reject) => {
      if (this.#ended) return reject(new WireError('the connection was cut'));
      const timer = setTimeout(() => reject(new WireError(`nothing moved for ${spellDuration(patience)}`)), patience);
      register(() => {
        clearTimeout(timer);
        resolve();
      });
    });
  }
}
