// Times one bundle up and down as a link, against a relayed transfer of it, and then the relay's memory under many downloads.
// Everything is on loopback. With --links s3://BUCKET, the AWS variables must name a server.
// usage: node bench/links.mjs [--megabytes 200] [--runs 3] [--downloads 100] [--links PLACE]     (after npm run build)
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { get } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { finished } from 'node:stream/promises';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import { buildSync } from 'esbuild';
import { row } from './measure.mjs';

const text = (value) => ({ type: 'string', default: value });
const { values } = parseArgs({
  options: { megabytes: text('200'), runs: text('3'), downloads: text('100'), links: text() },
});
const checkout = fileURLToPath(new URL('..', import.meta.url));
const root = mkdtempSync(join(tmpdir(), 'baton-bench-'));
const [path, directory] = [join(root, 'file'), join(root, 'inbox')];
const host = { home: root, cwd: root, os: 'linux', env: {} };

// The carriers alone, since packing and landing cost the same either way.
const outfile = join(checkout, 'dist/bench-links.mjs');
const contents = `
  export { sendFile, receiveFile } from './src/transfer/index.ts';
  export { linkPublisher, revokeLink } from './src/flows/links.ts';
  export { downloadInto } from './src/flows/transfer.ts';
  export { parseLink, proofOf, randomSecret } from './src/carriers/link/keys.ts';`;
const options = { bundle: true, format: 'esm', platform: 'node', packages: 'external', outfile };
buildSync({ ...options, stdin: { contents, resolveDir: checkout } });
const baton = await import(pathToFileURL(outfile));
rmSync(outfile);

const flags = ['relay', '--json', '--quiet', '--port', '0', '--links', values.links ?? join(root, 'links')];
const relay = spawn(process.execPath, [join(checkout, 'dist/cli.js'), ...flags], {
  stdio: ['ignore', 'pipe', 'inherit'],
});
const { mailbox: rendezvous } = JSON.parse(await once(relay.stdout, 'data'));
const bytes = randomBytes(values.megabytes * 1e6);

async function upload() {
  const publish = await baton.linkPublisher({ host, rendezvous });
  return (await publish({ path, filename: 'file', summary: { bytes: bytes.length, sessions: [] } })).url;
}

const CONTESTANTS = {
  async 'Relayed transfer'() {
    const shared = { host, servers: { rendezvous }, direct: false, code: '7-october-stormy' };
    const sent = baton.sendFile({ ...shared, path, filename: 'file' });
    const download = await baton.receiveFile({ ...shared, directory });
    await Promise.all([download.report('saved'), sent]);
    return download;
  },
  async 'Link, up and down'() {
    const url = await upload();
    return { url, ...(await baton.downloadInto(directory, url, { host })) };
  },
};

/** Without decrypting, so that the relay is the one under load. */
async function drain(link) {
  const headers = { 'x-baton-secret': await baton.proofOf(link), 'x-baton-ticket': baton.randomSecret() };
  await fetch(`${link.url}/use`, { method: 'PUT', headers });
  return async () => {
    const [response] = await once(get(`${link.url}/bundle`, { headers }), 'response');
    if (response.statusCode !== 200) throw new Error(`a download got HTTP ${response.statusCode}`);
    await finished(response.resume());
  };
}

try {
  mkdirSync(directory);
  writeFileSync(path, bytes, { flush: true });
  const times = Object.fromEntries(Object.keys(CONTESTANTS).map((name) => [name, []]));
  for (let run = 0; run < Number(values.runs); run++) {
    for (const [name, attempt] of Object.entries(CONTESTANTS)) {
      const began = performance.now();
      const { path: copy, url } = await attempt();
      times[name].push((performance.now() - began) / 1000);
      if (!readFileSync(copy).equals(bytes)) throw new Error(`${name} made a wrong copy`);
      rmSync(copy);
      if (url) await baton.revokeLink(url, { host });
    }
  }
  row(`${values.megabytes} MB, ${values.runs} runs`, 'Median', 'Fastest');
  row('---', '---', '---');
  for (const [name, all] of Object.entries(times)) {
    all.sort((a, b) => a - b);
    row(name, ...[all[all.length >> 1], all[0]].map((seconds) => `${seconds.toFixed(2)} s`));
  }

  const url = await upload();
  const downloads = await Promise.all(Array.from({ length: values.downloads }, () => drain(baton.parseLink(url))));
  await Promise.all(downloads.map((download) => download()));
  const [, kilobytes] = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${relay.pid}/status`, 'utf8'));
  console.log(
    `\nThe relay's peak with ${values.downloads} downloads at once: ${Math.round((kilobytes * 1024) / 1e6)} MB`,
  );
  await baton.revokeLink(url, { host });
} finally {
  relay.kill('SIGKILL');
  rmSync(root, { recursive: true });
}
