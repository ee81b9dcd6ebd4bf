import { randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { AwsClient } from 'aws4fetch';
import { expect } from 'vitest';
import { linkPublisher } from '../../src/flows/links.ts';
import { receiveToFile } from '../../src/flows/receive.ts';
import { freePort, run } from '../relay/programs.js';
import { hex, relay } from '../relay/support.js';
import { machine } from '../support/machine.js';
import { scratch } from '../support/scratch.js';

const STARTING = { timeout: 90_000, interval: 200 };

export async function linkRelay(options = {}) {
  const { links = scratch() } = options;
  const started = await relay({ ...options, links });
  return { ...started, links, rendezvous: `ws://127.0.0.1:${started.port}/v1` };
}

/** Uploads random bytes in a bundle's place, with no page. */
export async function linkTo(size, { rendezvous }, { host = machine().host, ...options } = {}) {
  const [bytes, path] = [randomBytes(size), join(scratch(), 'bundle')];
  writeFileSync(path, bytes);
  const publish = await linkPublisher({ host, rendezvous, ...options });
  const link = await publish({ path, filename: 'bundle.age', summary: { bytes: size, sessions: [] } });
  return { ...link, bytes, host, id: /\/l\/(\w+)/.exec(link.url)[1] };
}

/** The bytes behind a link, as someone with a new machine gets them. */
export async function fetched(url, { host = machine('sam').host, ...options } = {}) {
  return readFileSync((await receiveToFile({ code: url, out: '.', host, ...options })).path);
}

export const through = (url, { port }) => url.replace(/:\d+\//, `:${port}/`);

/** SeaweedFS on loopback, checking signatures, with an empty bucket. Gives a relay's options. */
export async function s3Server() {
  const cwd = scratch();
  const [accessKeyId, secretAccessKey] = [hex(8), hex(16)];
  const credentials = [{ accessKey: accessKeyId, secretKey: secretAccessKey }];
  const identities = [{ name: 'relay', credentials, actions: ['Admin', 'Read', 'Write', 'List'] }];
  writeFileSync(join(cwd, 's3.json'), JSON.stringify({ identities }));
  const ports = new Map();
  for (const part of ['master', 'volume', 'filer', 's3']) {
    for (const flag of [`-${part}.port`, `-${part}.port.grpc`]) ports.set(flag, await freePort());
  }
  const flags = '-s3 -s3.config=s3.json -s3.port.iceberg=0 -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -volume.max=20';
  const sizes = ['-master.volumeSizeLimitMB=64', '-master.telemetry=false', '-volume.minFreeSpace=0'];
  run('weed', ['server', ...flags.split(' '), ...sizes, ...[...ports].map((pair) => pair.join('='))], { cwd });

  const endpoint = `http://127.0.0.1:${ports.get('-s3.port')}`;
  const client = new AwsClient({ accessKeyId, secretAccessKey, service: 's3', region: 'us-east-1', retries: 0 });
  const put = async (path, body) => (await client.fetch(`${endpoint}/${path}`, { method: 'PUT', body })).status;
  await expect.poll(() => put('links'), STARTING).toBe(200);
  await expect.poll(() => put('links/ready', 'x'.repeat(5000)), STARTING).toBe(200);
  const keys = async () => {
    const listing = await (await client.fetch(`${endpoint}/links?list-type=2&prefix=team/`)).text();
    return [...listing.matchAll(/<Key>([^<]*[^/])<\/Key>/g)].map(([, key]) => key);
  };
  const env = { AWS_ENDPOINT_URL: endpoint, AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey };
  return { links: 's3://links/team', env, keys };
}
