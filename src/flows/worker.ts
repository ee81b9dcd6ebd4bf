import { serve } from '../bundle/workers/pool.ts';

// The script of each worker thread. A task's code is loaded when it is first asked for.
serve({
  read: async () => (await import('./pack/read-task.ts')).READ,
  probe: async () => (await import('../bundle/workers/pack-tasks.ts')).PROBE,
  seal: async () => (await import('../bundle/workers/pack-tasks.ts')).SEAL,
  verify: async () => (await import('../bundle/workers/open-task.ts')).VERIFY,
  unpack: async () => (await import('./land/unpack-task.ts')).UNPACK,
  lines: async () => (await import('./convert/lines-task.ts')).LINES,
  search: async () => (await import('./search-task.ts')).SEARCH,
});
