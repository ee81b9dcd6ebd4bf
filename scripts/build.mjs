// Bundles the command, its worker threads and the library into dist/.
import { spawnSync } from 'node:child_process';
import { chmodSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('..', import.meta.url));
const { dependencies, optionalDependencies } = JSON.parse(readFileSync(`${root}package.json`, 'utf8'));

// Packages are built in, which leaves out their sources, types and unused parts. Only `dependencies` stay in
// node_modules, for their binaries.
const external = Object.keys({ ...dependencies, ...optionalDependencies });
// Large and seldom needed, so they get files of their own, which the command need not load.
const apart = {
  '@bufbuild/protobuf/wire': 'protobuf',
  '@clack/prompts': 'prompts',
  '@redis/client': 'redis',
  'age-encryption': 'age',
  'markdown-it': 'markdown',
  'multicast-dns': 'mdns',
  'prom-client': 'metrics',
  socks: 'socks',
};

const common = { absWorkingDir: root, outdir: 'dist', bundle: true, logLevel: 'warning' };
const forNode = {
  ...common,
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  alias: {
    // yargs would load three copies of this on every run, each with its Unicode tables.
    'string-width': './src/base/width.ts',
    '@noble/ciphers/chacha.js': './src/bundle/native-ciphers.ts',
    '@noble/hashes/scrypt.js': './src/bundle/native-ciphers.ts',
  },
  mainFields: ['module', 'main'],
  // Names stay, for the sake of stack traces.
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 200,
  external,
};

const fromTheirFiles = (names) => ({
  name: 'packages-apart',
  setup: ({ onResolve }) =>
    onResolve({ filter: /^[@a-z]/ }, ({ path }) =>
      names.includes(path) ? { path: `./${apart[path]}.cjs`, external: true } : undefined,
    ),
});

// esbuild writes a constant's value into its uses only if its file imports nothing. Otherwise V8 sees a variable, and
// reads it again at every step of a loop. So each file's plain numbers move to modules of their own.
const NUMBER = /^(export )?const ([A-Z_\d]+) = (-?\d[\w.]*);$/gm;
const numbersInlined = {
  name: 'numbers-inlined',
  setup({ onResolve, onLoad }) {
    const declared = (_, exported, name, value) =>
      `import { value as ${name} } from 'number:${value}';${exported ? `export { ${name} };` : ''}`;
    onLoad({ filter: /\.ts$/, namespace: 'file' }, ({ path }) => ({
      loader: 'ts',
      contents: readFileSync(path, 'utf8').replace(NUMBER, declared),
    }));
    onResolve({ filter: /^number:/ }, ({ path }) => ({ path: path.slice('number:'.length), namespace: 'number' }));
    onLoad({ filter: /./, namespace: 'number' }, ({ path }) => ({ contents: `export const value = ${path};` }));
  },
};

rmSync(`${root}dist`, { recursive: true, force: true });
const builds = await Promise.all([
  // The command and its threads, as one function, which src/launch/bytecode.ts compiles and calls.
  build({
    ...forNode,
    entryPoints: ['src/launch/program.ts'],
    format: 'iife',
    globalName: 'program',
    banner: { js: '(function (require, programUrl) {' },
    footer: { js: 'return program; })' },
    define: { 'import.meta.url': 'programUrl' },
    supported: { 'dynamic-import': false },
    plugins: [numbersInlined, fromTheirFiles(Object.keys(apart))],
    metafile: true,
  }),
  build({
    ...forNode,
    format: 'cjs',
    minify: true,
    outExtension: { '.js': '.cjs' },
    // As `require` finds them, so that a default export is the module itself.
    entryPoints: Object.entries(apart).map(([name, out]) => ({
      in: createRequire(import.meta.url).resolve(name),
      out,
    })),
    metafile: true,
  }),
  build({
    ...forNode,
    entryPoints: {
      cli: 'src/launch/bin.ts',
      worker: 'src/launch/thread.ts',
      launch: 'src/launch/bytecode.ts',
    },
  }),
  build({
    ...forNode,
    entryPoints: ['src/index.ts'],
    splitting: true,
    // The library needs no copy of these. It never loads the first, and takes the others' default exports.
    plugins: [numbersInlined, fromTheirFiles(['@redis/client', 'multicast-dns', 'prom-client', 'socks'])],
    banner: {
      js: "import { createRequire as makeRequire } from 'node:module'; const require = makeRequire(import.meta.url);",
    },
  }),
  // The script and the style of the page that `inspect --html` writes.
  build({ ...common, entryPoints: ['src/view/browser/page.ts', 'src/view/browser/page.css'], outdir: 'dist/browser' }),
  // Those of the page behind a link.
  build({
    ...common,
    entryPoints: ['src/carriers/link/browser/viewer.ts', 'src/carriers/link/browser/viewer.css'],
    outdir: 'dist/browser',
  }),
]);
chmodSync(`${root}dist/cli.js`, 0o755);

// As ASCII it loads without decoding. esbuild has escaped all but comments and regular expressions.
const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
writeFileSync(`${root}dist/program.js`, readFileSync(`${root}dist/program.js`, 'utf8').replace(/[^\0-\x7f]/g, escaped));

const cwd = mkdtempSync(join(tmpdir(), 'baton-build-'));
const env = { PATH: '', HOME: cwd, USERPROFILE: cwd, TMPDIR: cwd, TEMP: cwd };
const { status, stderr } = spawnSync(process.execPath, [`${root}scripts/store-bytecode.mjs`], { cwd, env });
rmSync(cwd, { recursive: true, force: true });
if (status !== 0) console.warn(`Some bytecode was not stored, so baton will start more slowly:\n${stderr}`);

const packages = new Set(
  builds
    .flatMap(({ metafile }) => Object.keys(metafile?.inputs ?? {}))
    .flatMap((path) => /.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []),
);
const notices = [...packages].sort().flatMap((folder) =>
  readdirSync(`${root}${folder}`)
    .filter((name) => /^licen[cs]e/i.test(name))
    .map((name) => `${folder.split('node_modules/').at(-1)}\n\n${readFileSync(`${root}${folder}/${name}`, 'utf8')}`),
);
writeFileSync(`${root}dist/THIRD-PARTY-LICENSES.txt`, notices.join('\n\n'));
