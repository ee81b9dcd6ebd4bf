import { closeSync, fstatSync, openSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { BatonError, errorMessage, UsageError } from '../base/errors.ts';
import { MIB } from '../base/limits.ts';
import { encryptedSize, type LinkRequest } from '../base/link-protocol.ts';
import { formatBytes, plural } from '../base/text.ts';
import {
  findLinkRelay,
  LinkGoneError,
  type LinkRelay,
  newAddress,
  revoke,
  statusOf,
  upload,
} from '../carriers/link/client.ts';
import { spellLink } from '../carriers/link/keys.ts';
import { Ledger, type SentLink } from '../carriers/link/ledger.ts';
import { readInto } from '../jsonl/lines.ts';
import { HttpClient } from '../transfer/http.ts';
import { findingsOf } from './findings.ts';
import { inspect } from './inspect.ts';
import { type FlowOptions, hostOf } from './options.ts';
import { type PackOptions, type PreparedBundle, prepareBundle } from './pack/index.ts';
import type { PackSummary } from './pack/summary.ts';
import { requireNetwork } from './programs.ts';
import type { SendOptions } from './send.ts';
import { type TransferChoices, transferOptions, withProgress } from './transfer.ts';

const DAY_SECONDS = 86_400;
const DEFAULT_SECONDS = 7 * DAY_SECONDS;
/** For work that is not worth waiting for: a listing, or cleaning up after a failure. */
const IMPATIENT = { server: 3000, reply: 5000, offline: 0, reconnect: 0 };

export interface LinkChoices extends TransferChoices {
  /** Seconds until the link expires. By default 7 days, or the relay's longest if that is less. */
  expires?: number;
  /** How many people may download or read it. */
  uses?: number;
}

export interface SendLinkOptions extends Omit<PackOptions, 'out'>, LinkChoices, Pick<SendOptions, 'review'> {}

export interface Link {
  /** Whoever has it can read the bundle. */
  url: string;
  expiresAt: string;
  maxUses?: number;
  /** Whether a browser can show the conversation. */
  hasPage: boolean;
}

export interface ListedLink extends Omit<Link, 'hasPage'>, Pick<SentLink, 'title' | 'bytes' | 'createdAt'> {
  /** `gone`: the relay no longer has it. `unknown`: the relay could not be asked, and `problem` says why. */
  state: 'active' | 'used up' | 'gone' | 'unknown';
  uses?: number;
  problem?: string;
}

/** Packs, encrypts and uploads to the named relay. Throws `NoLinksError` before packing if there is none that stores links. */
export async function sendLink(options: SendLinkOptions): Promise<Link & PackSummary> {
  const publish = await linkPublisher(options);
  const bundle = await prepareBundle(options);
  try {
    await options.review?.(bundle);
    return { ...bundle.summary, ...(await publish(bundle)) };
  } finally {
    await bundle.close();
  }
}

/** Checks the relay and the choices, and gives a function that makes a link of a bundle. */
export async function linkPublisher(options: LinkChoices): Promise<(bundle: PreparedBundle) => Promise<Link>> {
  const { expires, uses } = options;
  const isCount = (value = 1): boolean => Number.isSafeInteger(value) && value > 0;
  if (!isCount(uses)) throw new UsageError('--uses takes a whole number, 1 or more.');
  if (!isCount(expires)) throw new UsageError('--expires takes a time such as 30m, 12h or 7d.');
  await requireNetwork(hostOf(options));
  const relay = await withHttp(options, findLinkRelay);
  const { maxSeconds, maxUses } = relay.terms;
  if (expires && expires > maxSeconds) {
    throw new UsageError(
      `This relay keeps a link for ${plural(maxSeconds / DAY_SECONDS, 'day')} at most. Lower --expires.`,
    );
  }
  if (uses && uses > maxUses)
    throw new UsageError(`This relay allows ${plural(maxUses, 'use')} at most. Lower --uses.`);
  const limits = { seconds: expires ?? Math.min(DEFAULT_SECONDS, maxSeconds), maxUses: uses };
  return (bundle) => publish(bundle, relay, limits, options);
}

async function publish(
  prepared: PreparedBundle,
  relay: LinkRelay,
  limits: Pick<LinkRequest, 'seconds' | 'maxUses'>,
  options: LinkChoices,
): Promise<Link> {
  const { bytes, sessions } = prepared.summary;
  const room = relay.terms.maxBytes - encryptedSize(bytes);
  if (room < 0) {
    throw new BatonError(
      `The bundle takes ${formatBytes(bytes)}, and this relay stores up to ${formatBytes(relay.terms.maxBytes)}. ` +
        'Send it under a code, or write a file with "baton share --encrypt".',
    );
  }
  const review = await compressedPage(prepared, options);
  const page = review && encryptedSize(review.length) <= room ? review : Buffer.alloc(0);
  const address = newAddress(relay);
  const descriptor = openSync(prepared.path, 'r');
  try {
    const files = {
      bundle: {
        size: fstatSync(descriptor).size,
        read: (into: Buffer, at: number) => readInto(into, descriptor, at),
      },
      page: { size: page.length, read: (into: Buffer, at: number) => into.subarray(0, page.copy(into, 0, at)) },
    };
    const { expiresAt, maxUses } = await withHttp(options, (http) => upload(http, relay, address, files, limits));
    const title = sessions.length === 1 ? sessions[0].title : plural(sessions.length, 'session');
    new Ledger(hostOf(options)).add({
      ...address,
      title,
      bytes,
      createdAt: new Date().toISOString(),
      expiresAt,
      maxUses,
    });
    return { url: spellLink(address), expiresAt, maxUses, hasPage: page.length > 0 };
  } catch (error) {
    // If this fails too, the relay removes the abandoned upload by itself.
    const cleanUp = { ...options, signal: undefined, timeouts: IMPATIENT };
    await withHttp(cleanUp, (http) => revoke(http, address)).catch(() => {});
    throw error;
  } finally {
    closeSync(descriptor);
  }
}

/** The links that were sent from this machine and have not expired, newest first, as their relays know them now. */
export function listLinks(options: TransferChoices = {}): Promise<ListedLink[]> {
  const ledger = new Ledger(hostOf(options));
  async function describe(http: HttpClient, link: SentLink): Promise<ListedLink[]> {
    const { title, bytes, createdAt, expiresAt, maxUses } = link;
    const known = { url: spellLink(link), title, bytes, createdAt, expiresAt, maxUses };
    const hasExpired = Date.parse(expiresAt) <= Date.now();
    try {
      const { uses } = await statusOf(http, link, link.owner);
      return [{ ...known, uses, state: uses >= (maxUses ?? Infinity) ? 'used up' : 'active' }];
    } catch (error) {
      options.signal?.throwIfAborted();
      if (hasExpired) ledger.forget(link.id);
      if (hasExpired) return [];
      return [
        error instanceof LinkGoneError
          ? { ...known, state: 'gone' }
          : { ...known, state: 'unknown', problem: errorMessage(error) },
      ];
    }
  }
  return withHttp({ timeouts: IMPATIENT, ...options }, async (http) =>
    (await Promise.all(ledger.sent().map((link) => describe(http, link)))).flat(),
  );
}

/** One of this machine's links, by its URL, with or without the key. */
export function findOwnLink(url: string, options: TransferChoices = {}): SentLink {
  const link = new Ledger(hostOf(options)).sent().find(({ id }) => url.toLowerCase().includes(id));
  if (link) return link;
  throw new BatonError(
    'That is no link of yours. Only the machine that sent a link can revoke it; "baton links" lists them.',
  );
}

/** Deletes a link from its relay. Whoever has downloaded it keeps their copy. */
export async function revokeLink(url: string, options: TransferChoices = {}): Promise<void> {
  const link = findOwnLink(url, options);
  await withHttp(options, (http) => revoke(http, link));
  new Ledger(hostOf(options)).forget(link.id);
}

async function withHttp<T>(options: TransferChoices, use: (http: HttpClient) => Promise<T>): Promise<T> {
  const http = new HttpClient({ ...transferOptions(options), onEvent: withProgress('sending', options) });
  return use(http).finally(() => http.close());
}

/** A phone has to hold the whole page, and the sender to wait while it is made. */
const MAX_SHOWN_BYTES = 32 * MIB;

/** The page that `inspect --html` writes, under gzip. Returns undefined for a bundle that is too large or has a passphrase. */
async function compressedPage(bundle: PreparedBundle, options: FlowOptions): Promise<Buffer | undefined> {
  const { host, signal, onProgress } = options;
  const { bytes, sessions } = bundle.summary;
  const plainBytes = sessions.reduce((sum, session) => sum + session.bytes, 0);
  if (Math.max(bytes, plainBytes) > MAX_SHOWN_BYTES || bundle.filename.endsWith('.age')) return undefined;
  const { pageOf } = await import('../view/page.ts');
  let page: Buffer | undefined;
  await inspect(bundle.path, {
    host,
    signal,
    onProgress,
    async read(inspection, content) {
      page = await pipeline(pageOf(findingsOf(inspection), content), createGzip(), buffer, { signal });
    },
  });
  return page;
}
