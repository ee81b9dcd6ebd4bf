// Speed of the secret engine in MB per second of CPU time, and the share of source files that it would change.
// usage: node bench/scan.mjs [SOURCE_DIR...]
import { randomBytes, randomUUID } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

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
const BATCHES = 8;

function* sourceFiles(root) {
  for (const entry of readdirSync(root, { recursive: true, withFileTypes: true })) {
    if (entry.isFile() && /\.(?:py|[cm]?[jt]s|json|md|ya?ml|toml|html|[ch]|sh|txt)$/.test(entry.name)) {
      yield readFileSync(join(entry.parentPath, entry.name), 'utf8');
    }
  }
}

/** A tool call and its result, with the ids and token counts that Claude Code stores. */
function turn(sessionId, content) {
  const id = (prefix) => `${prefix}_01${randomBytes(11).toString('hex')}`;
  const call = { type: 'tool_use', id: id('toolu'), name: 'Read', input: { file_path: '/home/alex/app/src/a.ts' } };
  const usage = { input_tokens: 12, cache_creation_input_tokens: 310, cache_read_input_tokens: 9, output_tokens: 85 };
  return [
    { role: 'assistant', id: id('msg'), content: [call], usage },
    { role: 'user', content: [{ type: 'tool_result', tool_use_id: call.id, content }] },
  ]
    .map((message) => ({ parentUuid: randomUUID(), cwd: '/home/alex/app', sessionId, message, uuid: randomUUID() }))
    .map((record) => `${JSON.stringify(record)}\n`)
    .join('');
}

/** Sessions in which the agent reads the first 8 KB of each installed file. Each batch has one token in it. */
function sessions() {
  const files = [...sourceFiles(here('../node_modules/'))].map((text) => text.slice(0, 8192));
  let next = 0;
  return Array.from({ length: BATCHES }, () => {
    const sessionId = randomUUID();
    let text = turn(sessionId, `API_TOKEN=${randomBytes(20).toString('hex')}`);
    while (text.length < BATCH_BYTES) text += turn(sessionId, files[next++ % files.length]);
    return Buffer.from(text);
  });
}

function medianSpeed(pass, batches) {
  const speeds = [];
  for (let round = 0; round < 7; round++) {
    const started = process.cpuUsage();
    const bytes = batches.reduce((sum, batch) => sum + (pass(batch, 'json') && batch.length), 0);
    const spent = process.cpuUsage(started);
    speeds.push(bytes / (spent.user + spent.system));
  }
  return Math.round(speeds.sort((a, b) => a - b)[3]);
}

const scan = createScanner();
const batches = sessions();
const speeds = { scan: medianSpeed(scan, batches) };
for (const extra of [0, 10_000]) {
  const known = Array.from({ length: extra }, () => ({ value: randomBytes(24).toString('base64url'), kind: 'token' }));
  const secrets = new Secrets({ known });
  for (const batch of batches) secrets.add(scan(batch, 'json'));
  speeds[`mask, ${secrets.describe().length} values`] = medianSpeed(createMasker(secrets.table()), batches);
}
console.table(Object.entries(speeds).map(([pass, speed]) => ({ pass, 'MB/s': speed })));

for (const root of process.argv.slice(2)) {
  const changed = [...sourceFiles(root)].map(
    (content) => scan(Buffer.from(JSON.stringify({ content })), 'json').findings.length > 0,
  );
  console.log(`${root}: ${changed.filter(Boolean).length} of ${changed.length} files changed`);
}
