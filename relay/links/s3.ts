import { type IncomingMessage, request as plainRequest } from 'node:http';
import { request as secureRequest } from 'node:https';
import { finished, type Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { AwsV4Signer } from 'aws4fetch';
import { UsageError } from '../../src/base/errors.ts';
import type { Host } from '../../src/base/host.ts';
import type { Storage, StoredEntry } from './storage.ts';

const SILENCE_MS = 60_000;
const REMOVALS_AT_ONCE = 16;
const NOT_FOUND = 404;
const NAME_TAKEN = 412;
/** S3's answer when another conditional write of the name is under way. */
const CONFLICT = 409;
const MAX_CONFLICTS = 5;

interface Call {
  headers?: Record<string, string>;
  body?: string | Readable;
  /** Failures that the caller deals with. */
  accept?: number[];
}

/** A bucket, named as `s3://BUCKET` or `s3://BUCKET/PREFIX` and set up by the usual AWS variables. */
export class S3Storage implements Storage {
  readonly #bucket: string;
  readonly #prefix: string;
  readonly #login: { accessKeyId: string; secretAccessKey: string; sessionToken?: string; region: string };

  constructor(address: string, env: Host['env']) {
    const [bucket = '', ...folders] = address.slice('s3://'.length).split('/').filter(Boolean);
    if (![bucket, ...folders].every((name) => /^\w[\w.-]*$/.test(name))) {
      throw new UsageError('--links takes s3://BUCKET or s3://BUCKET/PREFIX, of letters, digits, dots and dashes.');
    }
    const read = (...names: string[]): string | undefined => names.map((name) => env[name]?.trim()).find(Boolean);
    const [accessKeyId, secretAccessKey] = [read('AWS_ACCESS_KEY_ID'), read('AWS_SECRET_ACCESS_KEY')];
    if (!accessKeyId || !secretAccessKey) {
      throw new UsageError('Links in S3 need AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Set both.');
    }
    const region = read('AWS_REGION', 'AWS_DEFAULT_REGION') ?? 'us-east-1';
    const endpoint = read('AWS_ENDPOINT_URL_S3', 'AWS_ENDPOINT_URL') ?? `https://s3.${region}.amazonaws.com`;
    if (!/^https?:$/.test(URL.parse(endpoint)?.protocol ?? '')) {
      throw new UsageError('AWS_ENDPOINT_URL must be an http or https URL.');
    }
    this.#login = { accessKeyId, secretAccessKey, sessionToken: read('AWS_SESSION_TOKEN'), region };
    this.#bucket = `${endpoint.replace(/\/+$/, '')}/${bucket}`;
    this.#prefix = folders.map((name) => `${name}/`).join('');
  }

  async write(name: string, body: string | Readable, length = Buffer.byteLength(body as string)): Promise<void> {
    await text(await this.#call('PUT', this.#pathOf(name), { body, headers: { 'content-length': String(length) } }));
  }

  async create(name: string, body: string): Promise<boolean> {
    const headers = { 'if-none-match': '*', 'content-length': String(Buffer.byteLength(body)) };
    for (let conflicts = 0; ; conflicts++) {
      const accept = conflicts < MAX_CONFLICTS ? [NAME_TAKEN, CONFLICT] : [NAME_TAKEN];
      const { statusCode } = (await this.#call('PUT', this.#pathOf(name), { body, headers, accept })).resume();
      if (statusCode !== CONFLICT) return statusCode !== NAME_TAKEN;
    }
  }

  async read(name: string, start = 0): Promise<Readable | undefined> {
    const headers = start > 0 ? { range: `bytes=${start}-` } : undefined;
    const response = await this.#call('GET', this.#pathOf(name), { headers, accept: [NOT_FOUND] });
    if (response.statusCode !== NOT_FOUND) return response;
    response.resume();
    return undefined;
  }

  async list(folder: string): Promise<StoredEntry[]> {
    const prefix = `${this.#prefix}${folder}/`;
    const query = new URLSearchParams({ 'list-type': '2', delimiter: '/', prefix });
    const entries: StoredEntry[] = [];
    for (;;) {
      const page = await text(await this.#call('GET', `?${query}`));
      for (const [, , item] of page.matchAll(/<(Contents|CommonPrefixes)>(.*?)<\/\1>/gs)) {
        const name = (field(item, 'Key') ?? field(item, 'Prefix'))?.slice(prefix.length).replace(/\/$/, '');
        const time = field(item, 'LastModified');
        if (name) entries.push({ name, writtenAt: time ? Date.parse(time) : undefined });
      }
      const next = field(page, 'NextContinuationToken');
      if (!next) return entries;
      query.set('continuation-token', next);
    }
  }

  async remove(name: string): Promise<void> {
    (await this.#call('DELETE', this.#pathOf(name), { accept: [NOT_FOUND] })).resume();
  }

  async removeFolder(folder: string): Promise<void> {
    const entries = await this.list(folder);
    while (entries.length > 0) {
      await Promise.all(entries.splice(0, REMOVALS_AT_ONCE).map(({ name }) => this.remove(`${folder}/${name}`)));
    }
  }

  #pathOf(name: string): string {
    return `/${this.#prefix}${name}`;
  }

  async #call(method: string, path: string, { headers, body, accept = [] }: Call = {}): Promise<IncomingMessage> {
    const signer = new AwsV4Signer({ ...this.#login, service: 's3', method, url: this.#bucket + path, headers });
    const signed = await signer.sign();
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const options = { method, headers: Object.fromEntries(signed.headers), timeout: SILENCE_MS };
      const request = (signed.url.protocol === 'https:' ? secureRequest : plainRequest)(signed.url, options, resolve);
      request.on('error', reject).on('timeout', () => request.destroy(new Error('S3 did not answer')));
      if (typeof body !== 'object') return void request.end(body);
      // `pipeline` would cut the client off when S3 fails, before it could be told.
      finished(body, (error) => error && request.destroy(error));
      body.pipe(request);
    });
    const { statusCode = 0 } = response;
    if (statusCode < 300 || accept.includes(statusCode)) return response;
    // The rest of the answer can name the object, which the log must not.
    throw new Error(`S3 answered ${statusCode} ${field(await text(response), 'Code') ?? ''}`.trim());
  }
}

/** Only for values that need no escaping in XML: our own names, times, error codes and tokens. */
function field(xml: string, name: string): string | undefined {
  return new RegExp(`<${name}>([^<]*)</${name}>`).exec(xml)?.[1];
}
