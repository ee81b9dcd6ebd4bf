// A bundle at a web address: behind a link, or a plain file on any server.
import type { IncomingMessage } from 'node:http';
import { tmpdir } from 'node:os';
import { requireSpace, writeAll } from '../base/disk.ts';
import { BatonError, UsageError } from '../base/errors.ts';
import { HttpClient, HttpError } from '../transfer/http.ts';
import { progressMeter, type TransferOptions } from '../transfer/options.ts';
import { isLoopback } from '../transfer/servers.ts';
import { download, LinkGoneError } from './link/client.ts';
import { type LinkAddress, parseLink } from './link/keys.ts';
import { Ledger } from './link/ledger.ts';

const MAX_REDIRECTS = 10;

/** Writes the file to a descriptor, which lies on the disk of `folder`. Returns how many bytes it has. */
export async function downloadUrl(
  typed: string,
  descriptor: number,
  options: TransferOptions,
  folder = tmpdir(),
): Promise<number> {
  const address = parseLink(typed);
  const checkSize = (bytes: number): void => requireSpace(folder, bytes);
  const http = new HttpClient(options);
  try {
    if (address) return await downloadLink(http, address, new Ledger(options.host), checkSize, descriptor);
    return await writeAll(descriptor, plainFile(http, secureUrl(typed.trim()), checkSize));
  } catch (error) {
    throw error instanceof HttpError
      ? new BatonError(`${error.message} Check the address, and that it needs no login.`)
      : error;
  } finally {
    http.close();
  }
}

async function downloadLink(
  http: HttpClient,
  address: LinkAddress,
  ledger: Ledger,
  checkSize: (bytes: number) => void,
  descriptor: number,
): Promise<number> {
  const ticket = address.ticket ?? ledger.ticketFor(address.id);
  try {
    const bytes = await download(http, address, ticket, checkSize, (chunks) => writeAll(descriptor, chunks));
    ledger.forgetTicket(address.id);
    return bytes;
  } catch (error) {
    if (error instanceof LinkGoneError) ledger.forgetTicket(address.id);
    throw error;
  }
}

/** Bundles are not signed, so without TLS anyone on the way could put their own in its place. */
function secureUrl(typed: string, base?: URL): URL {
  const url = URL.parse(typed, base?.href);
  if (!url) throw new UsageError('That is not a whole URL. Copy it again.');
  if (url.protocol === 'https:' || (url.protocol === 'http:' && isLoopback(url) && base?.protocol !== 'https:'))
    return url;
  const what = base ? 'That URL leads on to one that is' : 'That URL is';
  throw new BatonError(
    `${what} not https, so the bundle could be swapped on the way. Use https, or download it yourself.`,
  );
}

async function* plainFile(http: HttpClient, url: URL, checkSize: (bytes: number) => void): AsyncGenerator<Buffer> {
  let version: string | undefined;
  let report: ((bytes: number) => void) | undefined;
  async function openAt(range: Record<string, string>): Promise<IncomingMessage> {
    const response = await follow(http, url, range);
    const { etag, 'last-modified': modified, 'content-length': length, 'content-type': type } = response.headers;
    if (type?.startsWith('text/html')) {
      throw new BatonError(
        'That URL gives a web page, not a bundle. Use the whole link, or the address of the raw file.',
      );
    }
    const current = etag ?? modified ?? '';
    if (version === undefined && length) {
      checkSize(Number(length));
      report = progressMeter(http.context, Number(length));
    }
    version ??= current;
    if (current !== version) throw new BatonError('The file changed while it was being downloaded. Try again.');
    return response;
  }
  let received = 0;
  for await (const chunk of http.stream(url, openAt)) {
    yield chunk;
    received += chunk.length;
    report?.(received);
  }
}

async function follow(http: HttpClient, first: URL, range: Record<string, string>): Promise<IncomingMessage> {
  for (let url = first, redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const login = url.username && Buffer.from(decodeURIComponent(`${url.username}:${url.password}`)).toString('base64');
    const headers = { 'user-agent': 'baton', ...range, ...(login && { authorization: `Basic ${login}` }) };
    const response = await http.open(url, { headers });
    if ((response.statusCode ?? 0) < 300) return response;
    response.destroy();
    url = secureUrl(response.headers.location ?? '', url);
  }
  throw new BatonError('That URL redirects in a circle. Check it.');
}
