import { serve } from '../bundle/workers/pool.ts';

// The script of each worker thread. A task's code is loaded when it is first asked for.
serve({
  read: async () => (await import('./pack/read-task.ts')).READ,
  probe: async () => (await import('../bundle/workers/pack-tasks.ts')).PROBE,
  seal: async () => (await import('../bundle/workers/pack-tasks.ts')).SEAL,
  open: async () => (await import('../bundle/workers/open-task.ts')).OPEN,
  lines: async () => (await import('./convert/lines-task.ts')).LINES,
});
