import { availableParallelism, totalmem } from 'node:os';
import { setImmediate } from 'node:timers/promises';
import { parentPort, Worker } from 'node:worker_threads';
import { BatonError, DamagedBundleError, UnreadableDataError, UsageError } from '../../base/errors.ts';
import { BATCH_BYTES, MIB } from '../../base/limits.ts';
import { tidyIfHuge } from '../../base/scratch.ts';

/** Work that may run on any thread, so its set-up, inputs and outputs are plain data. `flows/worker.ts` lists them all. */
export interface Task<Setup, Input, Output> {
  name: string;
  /** How much plain content a job works on. */
  bytesOf(input: Input): number;
  /** Runs once on each thread, and returns the function that does each job. The calling thread's number is 0. */
  start(setup: Setup, thread: number): Job<Input, Output> | Promise<Job<Input, Output>>;
}

export type Job<Input, Output> = (input: Input) => Output | Promise<Output>;

type Request = { task: string; setup: unknown; thread: number } | { input: unknown };
/** An error loses its class and its own members between threads, so `details` has those. */
type Reply = { output: unknown } | { error: unknown; details?: { code?: string } };

/** About the work that repays starting a thread. */
const BYTES_PER_THREAD = 12 * MIB;
/** Each holds some 100 MB, and together they may take an eighth of the memory. */
const MEMORY_PER_THREAD = 8 * 100 * MIB;
/** More would wait for the disk. */
const MAX_THREADS = 12;
/** From this many on, the main thread has enough to do with their results. */
const THREADS_WITHOUT_HELP = 4;
const MAX_FORCED_THREADS = 64;
/** Enough that a thread stays busy while the main thread does a job itself and then takes in the results. */
const BATCHES_PER_THREAD = 4;

interface Sized {
  /** Work is counted in batches, since one huge record takes the time and memory of many. */
  batches: number;
}

const batchesIn = (jobs: Sized[]): number => jobs.reduce((sum, { batches }) => sum + batches, 0);

/** A job's garbage dies at once, so the usual 48 MB for young objects would only raise the peak. */
const LIMITS = { maxYoungGenerationSizeMb: 12 };

class Thread {
  readonly #worker = new Worker(new URL('./worker.js', import.meta.url), {
    execArgv: [],
    resourceLimits: LIMITS,
  });
  readonly #waiting: (Sized & { settle(reply: Reply): void })[] = [];
  #failure?: Reply;

  constructor() {
    this.#worker.on('message', (reply: Reply) => this.#waiting.shift()?.settle(reply));
    this.#worker.on('error', (error) => {
      this.#failure = { error };
      for (const { settle } of this.#waiting.splice(0)) settle(this.#failure);
    });
  }

  /** The batches that it has yet to answer. */
  get load(): number {
    return batchesIn(this.#waiting);
  }

  begin(request: Request): void {
    this.#worker.postMessage(request);
  }

  async ask(request: Request, batches: number): Promise<Reply> {
    if (this.#failure) return this.#failure;
    this.#worker.postMessage(request);
    return new Promise((settle) => this.#waiting.push({ settle, batches }));
  }

  async stop(): Promise<void> {
    await this.#worker.terminate();
  }
}

const ERRORS: Record<string, { prototype: Error }> = {
  BATON_DAMAGED_BUNDLE: DamagedBundleError,
  BATON_UNREADABLE_DATA: UnreadableDataError,
};

function unwrap(reply: Reply): unknown {
  if ('output' in reply) return reply.output;
  const { error, details } = reply;
  if (!details) throw error;
  const kind = details.code?.startsWith('BATON_') && (ERRORS[details.code] ?? BatonError);
  if (kind) Object.setPrototypeOf(error, kind.prototype);
  throw Object.assign(error as Error, details);
}

/** How many worker threads to start beside the main one. */
export function threadCount(
  expectedBytes: number,
  { cores, memory, forced }: { cores: number; memory: number; forced?: string },
): number {
  if (!forced?.trim())
    return Math.floor(Math.min(cores - 1, memory / MEMORY_PER_THREAD, expectedBytes / BYTES_PER_THREAD, MAX_THREADS));
  if (/^\d+$/.test(forced.trim()) && Number(forced) <= MAX_FORCED_THREADS) return Number(forced);
  throw new UsageError(`BATON_THREADS is not a number from 0 to ${MAX_FORCED_THREADS}. Correct it, or unset it.`);
}

/** Runs jobs on worker threads, and on the calling thread whenever those are busy or the input is small. */
export class Pool {
  readonly #threads: Thread[];
  readonly #signal?: AbortSignal;

  constructor(expectedBytes: number, signal?: AbortSignal) {
    const count = threadCount(expectedBytes, {
      cores: availableParallelism(),
      memory: Math.min(totalmem(), process.constrainedMemory() || Infinity),
      forced: process.env.BATON_THREADS,
    });
    this.#threads = Array.from({ length: count }, () => new Thread());
    this.#signal = signal;
  }

  /** How many threads it has, with the calling one. */
  get size(): number {
    return this.#threads.length + 1;
  }

  /** Yields each input with its result, in order. Only a few jobs run ahead of the caller. */
  async *map<Setup, Input, Output, Given extends Input>(
    task: Task<Setup, Input, Output>,
    setup: Setup,
    inputs: Iterable<Given> | AsyncIterable<Given>,
  ): AsyncGenerator<[Given, Output]> {
    for (const [index, thread] of this.#threads.entries()) thread.begin({ task: task.name, setup, thread: index + 1 });
    const job = this.#threads.length < THREADS_WITHOUT_HELP ? await task.start(setup, 0) : undefined;
    const queue: { input: Given; batches: number; reply: Promise<Reply> | Reply }[] = [];
    const lookAhead = this.size * (BATCHES_PER_THREAD + 1);
    const isFull = (): boolean => queue.length > this.#threads.length && batchesIn(queue) >= lookAhead;
    const next = async (): Promise<[Given, Output]> => {
      const [{ input, reply }] = queue.splice(0, 1);
      return [input, unwrap(await reply) as Output];
    };

    for await (const input of inputs) {
      // Replies and Ctrl-C arrive only between turns of the event loop.
      await setImmediate();
      this.#signal?.throwIfAborted();
      const bytes = task.bytesOf(input);
      const batches = Math.max(1, bytes / BATCH_BYTES);
      tidyIfHuge(bytes);
      const [idlest] = this.#threads.toSorted((one, other) => one.load - other.load);
      const asked = job && !(idlest?.load < BATCHES_PER_THREAD) ? undefined : idlest.ask({ input }, batches);
      const item: (typeof queue)[number] = { input, batches, reply: asked ?? { output: await job?.(input) } };
      void asked?.then((reply) => {
        item.reply = reply;
      });
      queue.push(item);
      while (isFull() || (queue.length > 0 && !(queue[0].reply instanceof Promise))) yield await next();
    }
    while (queue.length > 0) yield await next();
  }

  /** Any later jobs run on the calling thread. */
  async close(): Promise<void> {
    await Promise.all(this.#threads.splice(0).map((thread) => thread.stop()));
  }
}

/** The other end: makes this worker thread do the jobs of a pool. A task that cannot start ends the thread. */
export function serve(tasks: Record<string, () => Promise<Task<never, never, unknown>>>): void {
  let queue = Promise.resolve();
  let task: Task<never, never, unknown>;
  let job: Job<never, unknown>;
  const reply = (message: Reply): void => parentPort?.postMessage(message, [...memoryIn(message, new Set())]);

  async function run(input: never): Promise<void> {
    try {
      reply({ output: await job(input) });
    } catch (error) {
      reply({ error, details: error instanceof Error ? { ...(error as { code?: string }) } : undefined });
    }
  }

  async function handle(request: Request): Promise<void> {
    if ('task' in request) {
      task = await tasks[request.task]();
      job = await task.start(request.setup as never, request.thread);
      return;
    }
    await run(request.input as never);
    tidyIfHuge(task.bytesOf(request.input as never));
  }

  parentPort?.on('message', (request: Request) => {
    queue = queue.then(() => handle(request));
  });
}

/** Large buffers change owner instead of being copied. Small ones share Node's pool, which has to stay. */
function memoryIn(value: unknown, found: Set<ArrayBuffer>): Set<ArrayBuffer> {
  if (value instanceof Uint8Array) {
    if (value.buffer.byteLength > Buffer.poolSize + 64) found.add(value.buffer as ArrayBuffer);
  } else if (typeof value === 'object' && value !== null) {
    for (const member of Object.values(value)) memoryIn(member, found);
  }
  return found;
}
