import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';

const fromHere = (path) => fileURLToPath(new URL(path, import.meta.url));

/** Bundles peer.js as the command is bundled. It lies in node_modules, where the packages that it loads are found. */
export function buildPeer() {
  mkdirSync(fromHere('../../node_modules/.cache'), { recursive: true });
  const outdir = mkdtempSync(fromHere('../../node_modules/.cache/baton-peer-'));
  buildSync({
    entryPoints: [fromHere('peer.js')],
    outdir,
    outExtension: { '.js': '.mjs' },
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    external: ['libsodium-wrappers', 'multicast-dns', 'socks', 'prom-client', '@redis/client'],
    banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
  });
  return { path: join(outdir, 'peer.mjs'), remove: () => rmSync(outdir, { recursive: true }) };
}
