// The requests that make, read and revoke a link.
import { createHash } from 'node:crypto';
import * as v from 'valibot';
import { BatonError } from '../../base/errors.ts';
import {
  encryptedSize,
  ID_LENGTH,
  LINK_FILES,
  type LinkFile,
  type LinkRequest,
  type LinkStatus,
  type LinkTerms,
  SECRET_HEADER,
  SEGMENT_BYTES,
  segmentCount,
  TAG_BYTES,
  TICKET_HEADER,
} from '../../base/link-protocol.ts';
import { release } from '../../base/release.ts';
import { explainStatus } from '../../transfer/dial.ts';
import { type HttpCall, type HttpClient, HttpError } from '../../transfer/http.ts';
import { decode } from '../../transfer/messages.ts';
import { progressMeter } from '../../transfer/options.ts';
import { spellAddress } from '../../transfer/servers.ts';
import { seal, unseal } from './cipher.ts';
import { derive, type LinkAddress, proofOf, randomSecret } from './keys.ts';
import { nonceOf, openSegments } from './segments.ts';

const UPLOADS_AT_ONCE = 4;
const PLAIN_SEGMENT_BYTES = SEGMENT_BYTES - TAG_BYTES;
const INSTEAD = '"baton share --encrypt" writes an encrypted file instead, which needs no server.';

const count = v.pipe(v.number(), v.safeInteger(), v.minValue(0));
const Terms = v.object({ maxBytes: count, maxSeconds: count, maxUses: count });
const Status = v.object({
  sizes: v.object({ bundle: count, page: count }),
  expiresAt: v.pipe(v.string(), v.isoTimestamp()),
  uses: count,
  maxUses: v.optional(count),
});

/** No relay is named, or the named one stores no links. */
export class NoLinksError extends BatonError {
  override readonly code = 'BATON_NO_LINKS';

  constructor(cause: string) {
    super(`${cause}\n${INSTEAD}`);
  }
}

/** The link has expired, was revoked or is used up. */
export class LinkGoneError extends BatonError {
  override readonly code = 'BATON_LINK_GONE';
}

/** A relay that stores links. */
export interface LinkRelay {
  url: string;
  token?: string;
  terms: LinkTerms;
}

export interface Plaintext {
  size: number;
  /** Gives as much of `into` as the file filled. */
  read(into: Buffer, position: number): Uint8Array;
}

/** A link, with the secret that lets its sender fill and revoke it. */
export interface OwnedAddress extends LinkAddress {
  owner: string;
}

/** Links live beside the named mailbox. The public servers are never asked. */
export async function findLinkRelay(http: HttpClient): Promise<LinkRelay> {
  const { kind, mailboxes } = http.context.network;
  if (kind !== 'named') {
    throw new NoLinksError(
      'A link needs a relay that runs with --links, and none is named. Name yours with --rendezvous URL.',
    );
  }
  const [[{ url: mailbox, token }]] = mailboxes;
  const url = new URL('l', mailbox.href.replace(/^ws/, 'http'));
  const answer = await http.ask(url, { headers: bearer(token) }).catch((error) => {
    if (!(error instanceof HttpError)) throw error instanceof BatonError ? new NoLinksError(error.message) : error;
    if (error.status === 401) throw new BatonError(`Cannot use ${spellAddress(url)}: ${explainStatus(401, token)}.`);
    return '';
  });
  const terms = decode(Terms, Buffer.from(answer));
  if (terms) return { url: url.href, token, terms };
  throw new NoLinksError(
    `The relay at ${spellAddress(url)} does not store links. Its operator can start it with --links.`,
  );
}

export function newAddress(relay: LinkRelay): OwnedAddress {
  const owner = randomSecret();
  const id = createHash('sha256').update(owner).digest('hex').slice(0, ID_LENGTH);
  return { url: `${relay.url}/${id}`, id, key: randomSecret(), owner };
}

export async function upload(
  http: HttpClient,
  { token }: LinkRelay,
  address: OwnedAddress,
  files: Record<LinkFile, Plaintext>,
  limits: Pick<LinkRequest, 'seconds' | 'maxUses'>,
): Promise<LinkStatus> {
  const headers = { ...bearer(token), [SECRET_HEADER]: address.owner };
  const sizes = { bundle: encryptedSize(files.bundle.size), page: encryptedSize(files.page.size) };
  const request: LinkRequest = { ...limits, sizes, proof: await proofOf(address) };
  await ask(http, address, '', { method: 'PUT', headers, body: JSON.stringify(request) });

  const report = progressMeter(http.context, sizes.bundle + sizes.page);
  let sent = 0;
  for (const file of LINK_FILES) {
    const key = await derive(address, file);
    // One iterator for all lanes: each takes the next segment, and a lane that fails ends it for the others.
    const indexes = upTo(segmentCount(sizes[file]));
    const lane = async (): Promise<void> => {
      const scratch = Buffer.allocUnsafe(PLAIN_SEGMENT_BYTES);
      for (const index of indexes) {
        const plain = files[file].read(scratch, index * PLAIN_SEGMENT_BYTES);
        const body = () => seal(key, nonceOf(sizes[file], index), plain);
        await ask(http, address, `/${file}/${index}`, { method: 'PUT', headers, body });
        sent += plain.length + TAG_BYTES;
        report(sent);
      }
    };
    await Promise.all(Array.from({ length: UPLOADS_AT_ONCE }, lane));
  }
  return readStatus(address, await ask(http, address, '/finish', { method: 'POST', headers }));
}

/** Spends no use. `secret` is the owner's, or the proof of the key. */
export async function statusOf(http: HttpClient, address: LinkAddress, secret: string): Promise<LinkStatus> {
  return readStatus(address, await ask(http, address, '/status', { headers: { [SECRET_HEADER]: secret } }));
}

export async function revoke(http: HttpClient, address: OwnedAddress): Promise<void> {
  await ask(http, address, '', { method: 'DELETE', headers: { [SECRET_HEADER]: address.owner } });
}

/** Spends one use under the ticket, and ends it once `save` has taken the whole bundle. `save` may keep no chunk. */
export async function download(
  http: HttpClient,
  address: LinkAddress,
  ticket: string,
  checkSize: (bytes: number) => void,
  save: (chunks: AsyncIterable<Uint8Array>) => Promise<number>,
): Promise<number> {
  const proof = await proofOf(address);
  const headers = { [SECRET_HEADER]: proof, [TICKET_HEADER]: ticket };
  const { sizes } = await statusOf(http, address, proof);
  checkSize(sizes.bundle);
  await ask(http, address, '/use', { method: 'PUT', headers });

  const url = new URL(`${address.url}/bundle`);
  const report = progressMeter(http.context, sizes.bundle);
  async function* counted(): AsyncGenerator<Buffer> {
    let received = 0;
    for await (const chunk of http.stream(url, (range) => http.open(url, { headers: { ...headers, ...range } }))) {
      received += chunk.length;
      yield chunk;
      report(received);
    }
  }
  const key = await derive(address, 'bundle');
  async function* decrypted(): AsyncGenerator<Uint8Array> {
    const segments = openSegments(counted(), sizes.bundle, async (chunks, nonce) => unseal(key, nonce, chunks));
    for await (const chunks of segments) {
      yield* chunks;
      chunks.forEach(release);
    }
  }
  const bytes = await save(decrypted()).catch((error) => Promise.reject(explained(address, error)));
  // The bundle is here, and a use that is not ended runs out by itself.
  await http.open(new URL(`${address.url}/use`), { method: 'DELETE', headers }).then(
    (response) => response.resume(),
    () => {},
  );
  return bytes;
}

function ask(http: HttpClient, address: LinkAddress, path: string, call: HttpCall): Promise<string> {
  return http.ask(new URL(address.url + path), call).catch((error) => Promise.reject(explained(address, error)));
}

function explained({ url }: LinkAddress, error: unknown): unknown {
  if (!(error instanceof HttpError) || !error.reason) return error;
  const message = `The relay at ${spellAddress(new URL(url))} refused: ${error.reason.replace(/\.$/, '')}.`;
  const isGone = error.status === 404 || error.status === 410;
  return isGone ? new LinkGoneError(`${message} A new link has to be sent.`) : new BatonError(message);
}

function readStatus({ url }: LinkAddress, answer: string): LinkStatus {
  const status = decode(Status, Buffer.from(answer));
  if (!status) throw new BatonError(`${spellAddress(new URL(url))} is not a baton relay. Check the link.`);
  return status;
}

function bearer(token: string | undefined): Record<string, string> {
  return token ? { authorization: `Bearer ${token}` } : {};
}

function* upTo(count: number): Generator<number> {
  for (let index = 0; index < count; index++) yield index;
}
