import { availableParallelism, totalmem } from 'node:os';
import { setImmediate } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { BatonError, errorMessage, UsageError } from '../../base/errors.ts';
import { BATCH_BYTES, MIB } from '../../base/limits.ts';
import { totalLength } from '../../base/tally.ts';
import type * as openTask from './open-task.ts';
import type * as packTasks from './pack-tasks.ts';

/** About the work that repays starting a thread. */
const BYTES_PER_THREAD = 12 * MIB;
/** Each holds some 60 MB, and together they may take an eighth of the memory. */
const MEMORY_PER_THREAD = 8 * 60 * MIB;
/** The main thread, which reads and filters, could not keep more busy. */
const MAX_THREADS = 8;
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
      this.#failure = { error, isForUser: false };
      for (const { settle } of this.#waiting.splice(0)) settle(this.#failure);
    });
  }

  get hasRoom(): boolean {
    return batchesIn(this.#waiting) < BATCHES_PER_THREAD;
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

function unwrap(reply: Reply): unknown {
  if ('output' in reply) return reply.output;
  throw reply.isForUser ? new BatonError(errorMessage(reply.error)) : reply.error;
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

  /** Yields each input with its result, in order. Only a few jobs run ahead of the caller. */
  async *map<Name extends TaskName, Input extends InputOf<Name>>(
    task: Name,
    setup: SetupOf<Name>,
    inputs: Iterable<Input> | AsyncIterable<Input>,
  ): AsyncGenerator<[Input, OutputOf<Name>]> {
    for (const thread of this.#threads) thread.begin({ task, setup });
    const job = await startTask(task, setup);
    const queue: { input: Input; batches: number; reply: Promise<Reply> | Reply }[] = [];
    const lookAhead = (this.#threads.length + 1) * (BATCHES_PER_THREAD + 1);
    const isFull = (): boolean => queue.length > this.#threads.length && batchesIn(queue) >= lookAhead;
    const next = async (): Promise<[Input, OutputOf<Name>]> => {
      const [{ input, reply }] = queue.splice(0, 1);
      return [input, unwrap(await reply) as OutputOf<Name>];
    };

    for await (const input of inputs) {
      // Replies and Ctrl-C arrive only between turns of the event loop.
      await setImmediate();
      this.#signal?.throwIfAborted();
      const batches = Math.max(1, bytesOf(input) / BATCH_BYTES);
      const asked = this.#threads.find(({ hasRoom }) => hasRoom)?.ask({ input }, batches);
      const item: (typeof queue)[number] = { input, batches, reply: asked ?? { output: await job(input) } };
      void asked?.then((reply) => {
        item.reply = reply;
      });
      queue.push(item);
      while (isFull() || (queue.length > 0 && !(queue[0].reply instanceof Promise))) yield await next();
    }
    while (queue.length > 0) yield await next();
  }

  async close(): Promise<void> {
    await Promise.all(this.#threads.map((thread) => thread.stop()));
  }
}

/** The work that may run on any thread. A task takes its set-up once and returns the function that does each job. */
type Tasks = Pick<typeof packTasks, 'scan' | 'probe' | 'seal'> & Pick<typeof openTask, 'open'>;

type TaskName = keyof Tasks;
type SetupOf<Name extends TaskName> = Parameters<Tasks[Name]>[0];
type InputOf<Name extends TaskName> = Parameters<Awaited<ReturnType<Tasks[Name]>>>[0];
type OutputOf<Name extends TaskName> = Awaited<ReturnType<Awaited<ReturnType<Tasks[Name]>>>>;

export type Job = (input: unknown) => unknown;

export async function startTask(name: TaskName, setup: unknown): Promise<Job> {
  const task = name === 'open' ? (await import('./open-task.ts')).open : (await import('./pack-tasks.ts'))[name];
  return (task as (setup: unknown) => Job | Promise<Job>)(setup);
}

/** How much plain content a job works on. */
function bytesOf(input: InputOf<TaskName>): number {
  if (Array.isArray(input)) return totalLength(input);
  return 'plainBytes' in input ? input.plainBytes : input.bytes.length;
}

export type Request = { task: TaskName; setup: unknown } | { input: unknown };
export type Reply = { output: unknown } | { error: unknown; isForUser: boolean };
