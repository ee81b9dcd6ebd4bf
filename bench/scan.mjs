// Speed of the secret engine in MB per second of CPU time, and what it would mask in folders of source files.
// usage: node bench/scan.mjs [SOURCE_DIR...]
import { randomBytes } from 'node:crypto';
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { history } from './histories/index.mjs';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const bundle = await build({
  entryPoints: [here('../src/redact/index.ts')],
  bundle: true,
  format: 'esm',
  platform: 'node',
  mainFields: ['module', 'main'],
  write: false,
});
const { createMasker, createScanner, Secrets } = await import(
  `data:text/javascript,${encodeURIComponent(bundle.outputFiles[0].text)}`
);

const BATCH_BYTES = 4 * 1024 * 1024;
const RESULT_CHARS = 100_000;
const WARM_UP = 3;

function* sourceFiles(root) {
  for (const entry of readdirSync(root, { recursive: true, withFileTypes: true })) {
    if (
      entry.isFile() &&
      /\.(?:py|[cm]?[jt]s|json|md|ya?ml|toml|html|[ch]|sh|txt|go|java|php|rb|rs|pm)$/.test(entry.name)
    ) {
      yield readFileSync(join(entry.parentPath, entry.name), 'utf8');
    }
  }
}

/** A file as it is, with either of the margins that agents give it when they read it, and as a diff. */
const MARGINS = [() => '', (n) => `${n}\t`.padStart(7), (n) => `${n}→`.padStart(7), () => '+'];

function asToolResult(content, index) {
  const margin = MARGINS[index % MARGINS.length];
  const lines = content.slice(0, RESULT_CHARS).split('\n');
  return Buffer.from(JSON.stringify({ content: lines.map((line, n) => margin(n + 1) + line).join('\n') }));
}

/** A generated Claude Code session, in batches of whole records. */
async function sessionBatches() {
  const folder = mkdtempSync(join(tmpdir(), 'baton-scan-'));
  const { home } = await history(folder, 'claude', 1, 8 * BATCH_BYTES);
  const file = readdirSync(home, { recursive: true }).find((name) => name.endsWith('.jsonl'));
  const bytes = readFileSync(join(home, file));
  rmSync(folder, { recursive: true });
  const batches = [];
  for (let start = 0; start < bytes.length; start += batches.at(-1).length) {
    batches.push(bytes.subarray(start, bytes.indexOf('\n', start + BATCH_BYTES) + 1 || bytes.length));
  }
  return batches;
}

function medianSpeed(pass, batches) {
  const speeds = [];
  for (let round = 0; round < WARM_UP + 7; round++) {
    const started = process.cpuUsage();
    const bytes = batches.reduce((sum, batch) => sum + (pass(batch, 'json') && batch.length), 0);
    const spent = process.cpuUsage(started);
    speeds.push(bytes / (spent.user + spent.system));
  }
  return Math.round(speeds.slice(WARM_UP).sort((a, b) => a - b)[3]);
}

const scan = createScanner();
const batches = await sessionBatches();
const speeds = { scan: medianSpeed(scan, batches) };
for (const extra of [0, 10_000]) {
  const known = Array.from({ length: extra }, () => ({ value: randomBytes(24).toString('base64url'), kind: 'token' }));
  const secrets = new Secrets({ known });
  for (const batch of batches) secrets.add(scan(batch, 'json'));
  speeds[`mask, ${secrets.describe().length} values`] = medianSpeed(createMasker(secrets.table()), batches);
}
console.table(Object.entries(speeds).map(([pass, speed]) => ({ pass, 'MB/s': speed })));

// Each value once, with the text before it, so that the false alarms can be counted.
for (const root of process.argv.slice(2)) {
  const values = new Map();
  const changed = [...sourceFiles(root)].map(asToolResult).map((record) => {
    const { findings } = scan(record, 'json');
    for (const { value, offset } of findings)
      values.set(value, record.toString('utf8', Math.max(0, offset - 40), offset));
    return findings.length > 0;
  });
  for (const [value, before] of values) console.log(`  ${before}«${value.slice(0, 40)}»`);
  console.log(`${root}: ${values.size} values, ${changed.filter(Boolean).length} of ${changed.length} files changed`);
}
