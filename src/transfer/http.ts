// HTTP over the same connections as a transfer's: with its proxies and time limits, and going on after a cut.
import { Agent, type IncomingMessage, request } from 'node:http';
import type { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { totalLength } from '../base/collections.ts';
import { BatonError, errorMessage } from '../base/errors.ts';
import { release } from '../base/release.ts';
import { causeOf, dialWeb, reach } from './dial.ts';
import { quotable } from './messages.ts';
import { type Context, makeContext, type TransferOptions, WORMHOLE } from './options.ts';
import { hostAndPort, spellAddress } from './servers.ts';
import { type Scope, scope, spellDuration } from './waits.ts';

const MAX_ANSWER_BYTES = 64 * 1024;
const MAX_RETRY_DELAY_MS = 3000;
/** Too fast, or a server or the proxy before it has trouble that may pass. */
const PASSING_STATUSES = [408, 429, 500, 502, 503, 504];

export interface HttpCall {
  method?: string;
  headers?: Record<string, string>;
  /** Bytes are made anew for each try, and freed once they have gone out. */
  body?: string | (() => Uint8Array[]);
}

/** The server answered, and not with what was asked for. */
export class HttpError extends BatonError {
  readonly status: number;
  /** The server's own words, where they are plain text. */
  readonly reason: string;

  constructor(url: URL, status: number, reason: string) {
    super(`${spellAddress(url)} answered with HTTP ${status}${reason && `: ${reason}`}.`);
    this.status = status;
    this.reason = reason;
  }
}

class ConnectionError extends BatonError {}

/** It must be closed. */
export class HttpClient {
  readonly context: Context;
  readonly #agents = new Map<string, Agent>();
  readonly #life: Scope;
  #hasAnswered = false;
  #isReconnecting = false;

  constructor(options: TransferOptions) {
    this.#life = scope(options.signal);
    this.context = makeContext({ ...options, signal: this.#life.signal }, WORMHOLE);
  }

  /** One try. Gives the response of a success or a redirect, and throws for any other. */
  async open(url: URL, { method = 'GET', headers, body }: HttpCall = {}): Promise<IncomingMessage> {
    const { signal, timeouts } = this.context;
    const chunks = typeof body === 'string' ? [Buffer.from(body)] : (body?.() ?? []);
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const target = { ...hostAndPort(url), path: url.pathname + url.search, agent: this.#agentFor(url) };
      const call = request({ ...target, method, headers: { host: url.host, ...headers }, signal }, resolve);
      call.setTimeout(timeouts.reply, () =>
        call.destroy(new Error(`nothing moved for ${spellDuration(timeouts.reply)}`)),
      );
      // Not on the answer, which a server may give while the system still reads from that memory.
      call.on('finish', () => chunks.forEach(release));
      call.on('error', (error) => reject(cut(url, error)));
      if (body) call.setHeader('content-length', totalLength(chunks));
      for (const chunk of chunks) call.write(chunk);
      call.end();
    });
    this.#hasAnswered = true;
    const { statusCode = 0 } = response;
    if (statusCode < 400) return response;
    const text = await readAnswer(url, response);
    throw new HttpError(
      url,
      statusCode,
      response.headers['content-type']?.startsWith('text/plain') ? quotable(text) : '',
    );
  }

  /** The text of a short answer. The call must be safe to repeat. */
  async ask(url: URL, call?: HttpCall): Promise<string> {
    const wait = this.#patience();
    for (;;) {
      try {
        const response = await this.open(url, call);
        const text = await readAnswer(url, response);
        if (response.statusCode !== 200) throw new HttpError(url, response.statusCode ?? 0, '');
        this.#isReconnecting = false;
        return text;
      } catch (error) {
        await wait(error);
      }
    }
  }

  /** A body, whose rest is asked for after each cut. `openAt` is given the headers that ask for it. */
  async *stream(url: URL, openAt: (range: Record<string, string>) => Promise<IncomingMessage>): AsyncGenerator<Buffer> {
    let position = 0;
    for (let wait = this.#patience(); ; ) {
      const start = position;
      try {
        const response = await openAt(start > 0 ? { range: `bytes=${start}-` } : {});
        // A server that ignores the range starts from the beginning.
        let skip = response.statusCode === 206 ? 0 : start;
        for await (const chunk of chunksOf(url, response)) {
          const fresh = chunk.subarray(skip);
          skip -= chunk.length - fresh.length;
          position += fresh.length;
          yield fresh;
        }
        return;
      } catch (error) {
        if (position > start) {
          this.#isReconnecting = false;
          wait = this.#patience();
        }
        await wait(error);
      }
    }
  }

  /** Also ends any call that is still trying. */
  close(): void {
    this.#life.abort();
    for (const agent of this.#agents.values()) agent.destroy();
  }

  /** Gives a function that pauses before another try, or throws if there is no point in one. */
  #patience(): (error: unknown) => Promise<void> {
    const { signal, timeouts, emit } = this.context;
    let since: number | undefined;
    let attempt = 0;
    return async (error) => {
      signal.throwIfAborted();
      // A server that has never answered is more likely misnamed than away.
      const isCut = error instanceof ConnectionError && this.#hasAnswered;
      if (!isCut && !(error instanceof HttpError && PASSING_STATUSES.includes(error.status))) throw error;
      since ??= Date.now();
      const limit = isCut ? timeouts.offline : timeouts.reconnect;
      if (Date.now() - since >= limit) {
        throw new BatonError(`${errorMessage(error)} That did not pass in ${spellDuration(limit)}. Try again later.`);
      }
      if (!this.#isReconnecting) emit({ event: 'reconnecting', to: 'server' });
      this.#isReconnecting = true;
      await sleep(Math.min(50 * 2 ** attempt++, MAX_RETRY_DELAY_MS), undefined, { signal }).catch(() =>
        signal.throwIfAborted(),
      );
    };
  }

  #agentFor(url: URL): Agent {
    const { context } = this;
    const agent =
      this.#agents.get(url.origin) ??
      Object.assign(new Agent({ keepAlive: true }), {
        createConnection(_: unknown, done: (error: unknown, socket?: Duplex) => void): void {
          const dialled = reach({ url }, context, context.signal, (signal) => dialWeb({ url }, context, signal));
          dialled.then((socket) => done(null, socket), done);
        },
      });
    this.#agents.set(url.origin, agent);
    return agent;
  }
}

function cut(url: URL, error: unknown): ConnectionError {
  if (error instanceof BatonError) return new ConnectionError(error.message);
  return new ConnectionError(`The connection to ${spellAddress(url)} failed: ${causeOf(error)}.`);
}

async function* chunksOf(url: URL, response: IncomingMessage): AsyncGenerator<Buffer> {
  try {
    yield* response;
  } catch (error) {
    throw cut(url, error);
  }
}

async function readAnswer(url: URL, response: IncomingMessage): Promise<string> {
  let text = '';
  for await (const chunk of chunksOf(url, response.setEncoding('utf8'))) {
    text += chunk;
    if (text.length > MAX_ANSWER_BYTES) break;
  }
  return text;
}
