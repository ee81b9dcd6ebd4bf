// Bundles the command, the library and the worker into dist/.
import { chmodSync, readFileSync, rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('..', import.meta.url));
const { dependencies, optionalDependencies } = JSON.parse(readFileSync(`${root}package.json`, 'utf8'));

// These load on most runs, where one file starts faster than a tree of modules. The rest stay in node_modules.
const inlined = ['yargs', 'tar-stream', 'valibot', 'ws', '@noble/curves', 'fzstd', 'jsonc-parser'];

rmSync(`${root}dist`, { recursive: true, force: true });
await build({
  absWorkingDir: root,
  entryPoints: { cli: 'src/cli/bin.ts', index: 'src/index.ts', worker: 'src/pipeline/worker.ts' },
  outdir: 'dist',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  // yargs would load three copies of this on every run, each with its Unicode tables.
  alias: { 'string-width': './src/width.ts' },
  mainFields: ['module', 'main'],
  external: Object.keys({ ...dependencies, ...optionalDependencies }).filter((name) => !inlined.includes(name)),
  banner: {
    js: "import { createRequire as makeRequire } from 'node:module'; const require = makeRequire(import.meta.url);",
  },
  logLevel: 'warning',
});
// The script and the style of the page that `inspect --html` writes.
await build({
  absWorkingDir: root,
  entryPoints: ['src/view/browser/page.ts', 'src/view/browser/page.css'],
  outdir: 'dist/browser',
  bundle: true,
  logLevel: 'warning',
});
chmodSync(`${root}dist/cli.js`, 0o755);
