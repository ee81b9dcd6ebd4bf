import { defineConfig } from 'vitest/config';

/** Node cannot run the source on a thread, so tests of the source start the built worker. */
const builtWorker = {
  name: 'built-worker',
  transform: (code, id) =>
    id.endsWith('/pool.ts') ? code.replace('./worker.js', '../../../dist/worker.js') : undefined,
};

export default defineConfig({
  plugins: [builtWorker],
  test: {
    include: ['test/**/*.test.js'],
    globalSetup: 'test/support/build.js',
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
