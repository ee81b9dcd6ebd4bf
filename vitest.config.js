import { defineConfig } from 'vitest/config';

/** Node cannot run the source on a thread, so tests of the source start the built worker. */
const builtWorker = {
  name: 'built-worker',
  transform: (code, id) =>
    id.endsWith('/pool.ts') ? code.replace('./worker.js', '../../../dist/worker.js') : undefined,
};

/** What `npm run test:fast` leaves out, besides the tests that need other programs. The rest takes 90 s of CPU time. */
const SLOW = [
  'test/agents/workbuddy/engine.test.js',
  'test/bundle/{bundle,threads}.test.js',
  'test/cli/{commands,faults,transfer}.test.js',
  'test/conformance/{convert,hand-over,move,sync}.test.js',
  'test/flows/threads.test.js',
  'test/journal/faults.test.js',
  'test/links/**',
  'test/relay/**',
  'test/sync/{everyday,machine,masks,project,sync,unattended,week}.test.js',
  'test/transfer/network.test.js',
  'test/work/work.test.js',
];

/** These replace Node's modules, so they cannot share a process with other files. */
const MOCKING = ['test/agents/claude/list.test.js', 'test/conformance/this.test.js', 'test/transfer/faults.test.js'];

/** Loading the source again for each file would take longer than many of them. */
const FAST = { exclude: [...SLOW, ...MOCKING], isolate: false, maxWorkers: '100%', env: { BATON_TEST_FAST: '1' } };

export default defineConfig(({ mode }) => ({
  plugins: [builtWorker],
  test: {
    include: ['test/**/*.test.js'],
    ...(mode === 'fast' && FAST),
    reporters: ['default', './test/support/skipped-reporter.js'],
    globalSetup: 'test/support/build.js',
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
}));
