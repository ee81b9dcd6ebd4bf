import { parentPort } from 'node:worker_threads';
import { BatonError } from '../../base/errors.ts';
import { type Job, type Reply, type Request, startTask } from './pool.ts';

let queue = Promise.resolve();
let job: Job;

// A task that cannot start ends the thread, which fails its jobs.
parentPort?.on('message', (request: Request) => {
  queue = queue.then(async () => {
    if ('task' in request) job = await startTask(request.task, request.setup);
    else await run(request.input);
  });
});

async function run(input: unknown): Promise<void> {
  try {
    reply({ output: await job(input) });
  } catch (error) {
    reply({ error, isForUser: error instanceof BatonError });
  }
}

function reply(message: Reply): void {
  parentPort?.postMessage(message, [...memoryIn(message, new Set())]);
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
