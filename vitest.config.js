import { defineConfig } from 'vitest/config';

/** Node cannot run the source on a thread, so tests of the source start the built worker. */
const builtWorker = {
  name: 'built-worker',
  transform: (code, id) =>
    id.endsWith('/pool.ts') ? code.replace('./worker.js', '../../../dist/worker.js') : undefined,
};

/** What `npm run test:fast` leaves out, besides the tests that need other programs. */
const SLOW = [
  'test/agents/workbuddy/engine.test.js',
  'test/bundle/bundle.test.js',
  'test/cli/{commands,faults,transfer}.test.js',
  'test/conformance/{convert,move,sync}.test.js',
  'test/journal/faults.test.js',
  'test/links/**',
  'test/relay/**',
  'test/sync/{everyday,sync}.test.js',
  'test/transfer/network.test.js',
];

export default defineConfig(({ mode }) => ({
  plugins: [builtWorker],
  test: {
    include: ['test/**/*.test.js'],
    ...(mode === 'fast' && { exclude: SLOW, env: { BATON_TEST_FAST: '1' } }),
    reporters: ['default', './test/support/skipped-reporter.js'],
    globalSetup: 'test/support/build.js',
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
}));
