import { randomUUID } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
// The requests below /l. The relay sees only encrypted segments, and hashes of secrets that it cannot turn into a key.
import * as v from 'valibot';
import { BatonError, errorCode, errorMessage, UsageError } from '../../src/base/errors.ts';
import type { Host } from '../../src/base/host.ts';
import { type LinkFile, type LinkRequest, SECRET_HEADER, TICKET_HEADER } from '../../src/base/link-protocol.ts';
import { release } from '../../src/base/release.ts';
import type { Context } from '../context.ts';
import { Refusal } from '../limits.ts';
import { owns, Shelf } from './shelf.ts';
import { DiskStorage, type Storage } from './storage.ts';
import { serveViewer } from './viewer.ts';

const MAX_REQUEST_BYTES = 1024;
const SILENCE_MS = 60_000;
const PATH = /^\/l\/(?<id>[0-9a-f]{24})(?:\/(?<part>status|finish|use|bundle|page)(?:\/(?<index>\d{1,7}))?)?$/;

const count = (least: number) => v.pipe(v.number(), v.safeInteger(), v.minValue(least));
const Request: v.GenericSchema<LinkRequest> = v.object({
  sizes: v.object({ bundle: count(1), page: count(0) }),
  proof: v.string(),
  seconds: count(1),
  maxUses: v.optional(count(1)),
});

/** Opens a folder or a bucket, and finds out now whether it can be written to and can count uses. */
export async function openLinks(place: string, env: Host['env'], context: Context): Promise<Links> {
  if (place === '') throw new UsageError('--links is empty. Give a folder, or s3://BUCKET.');
  const isBucket = /^s3:\/\//i.test(place);
  if (!isBucket && /^\w+:\/\//.test(place)) throw new UsageError('--links takes a folder, or s3://BUCKET.');
  const storage: Storage = isBucket ? new (await import('./s3.ts')).S3Storage(place, env) : new DiskStorage(place);
  const probe = `index/probe-${randomUUID()}`;
  try {
    const created = [await storage.create(probe, ''), await storage.create(probe, '')];
    await storage.remove(probe);
    if (created[1]) throw new Error('it ignores If-None-Match, without which uses cannot be counted');
  } catch (error) {
    const cause = errorMessage(error) || errorCode(error);
    throw new BatonError(`Cannot store links in ${place}: ${cause}. Check that it exists and may be written to.`);
  }
  return new Links(new Shelf(storage, context.limits), context);
}

export class Links {
  readonly #shelf: Shelf;
  readonly #context: Context;
  #isSweeping = false;

  constructor(shelf: Shelf, context: Context) {
    this.#shelf = shelf;
    this.#context = context;
  }

  sweep(): void {
    if (this.#isSweeping) return;
    this.#isSweeping = true;
    this.#shelf
      .sweep()
      .catch((error) => this.#context.monitor.fault(withoutPath(error)))
      .finally(() => (this.#isSweeping = false));
  }

  async serve(request: IncomingMessage, response: ServerResponse, path: string, query: string): Promise<void> {
    const { gate, clients } = this.#context;
    gate.admit(response, gate.addressOf(request.socket, request));
    response.setTimeout(SILENCE_MS, () => response.destroy());
    const client = { kind: 'link', busy: true, tick() {}, dismiss: () => void response.destroy() } as const;
    clients.add(client);
    response.on('close', () => clients.delete(client));
    try {
      const answer = await this.#answer(request, response, path, query);
      if (response.headersSent) return;
      const headers = { 'Content-Type': 'application/json', 'Cache-Control': 'no-store' };
      response.writeHead(200, headers).end(JSON.stringify(answer ?? {}));
    } catch (error) {
      // A client that has gone is no fault of ours.
      if (['ECONNRESET', 'ERR_STREAM_PREMATURE_CLOSE'].includes(errorCode(error) ?? '') && request.socket.destroyed)
        return;
      throw errorCode(error) === 'ENOSPC'
        ? new Refusal('disk-full', "this relay's disk is full", 507)
        : withoutPath(error);
    }
  }

  async #answer(request: IncomingMessage, response: ServerResponse, path: string, query: string): Promise<unknown> {
    const shelf = this.#shelf;
    const { gate, monitor } = this.#context;
    if (path === '/l') {
      gate.checkToken(request, query);
      return shelf.terms;
    }
    const { id, part = '', index } = PATH.exec(path.toLowerCase())?.groups ?? {};
    if (!id) throw new Refusal('link-request', 'that is not a whole link', 404);
    const secret = String(request.headers[SECRET_HEADER] ?? '');
    const ticket = String(request.headers[TICKET_HEADER] ?? '');
    const requireOwner = (): void => {
      if (!owns(secret, id)) throw new Refusal('link-owner', 'only the sender may do that', 403);
    };
    const requireUploader = (): void => {
      gate.checkToken(request, query);
      requireOwner();
    };

    switch (`${request.method} ${part}${index ? '/N' : ''}`.trim()) {
      case 'GET':
      case 'HEAD':
        return serveViewer(response);
      case 'PUT':
        requireUploader();
        gate.chargeLink(gate.addressOf(request.socket, request));
        return shelf.begin(id, await readRequest(request));
      case 'PUT bundle/N':
      case 'PUT page/N':
        requireUploader();
        return shelf.addSegment(id, part as LinkFile, Number(index), request, lengthOf(request));
      case 'POST finish': {
        requireUploader();
        const status = await shelf.status(await shelf.finish(id));
        monitor.link('stored', status.sizes.bundle + status.sizes.page);
        return status;
      }
      case 'DELETE':
        requireOwner();
        await shelf.remove(id);
        return monitor.link('revoked');
      case 'GET status':
        return shelf.status(await (owns(secret, id) ? shelf.find(id) : shelf.open(id, secret)));
      case 'PUT use':
        return shelf.beginUse(await shelf.open(id, secret), ticket);
      case 'DELETE use':
        return shelf.endUse(await shelf.open(id, secret), ticket);
      case 'GET bundle':
      case 'GET page':
        return this.#download(request, response, id, part as LinkFile, { secret, ticket });
      default:
        throw new Refusal('link-request', 'that is not a request for a link', 405);
    }
  }

  async #download(
    request: IncomingMessage,
    response: ServerResponse,
    id: string,
    file: LinkFile,
    { secret, ticket }: { secret: string; ticket: string },
  ): Promise<void> {
    const link = await this.#shelf.open(id, secret);
    // Where uses are limited, reading the conversation is one. Elsewhere a preview that runs scripts must not count.
    const isFree = file === 'page' && link.maxUses === undefined;
    if (!isFree && !(await this.#shelf.hasUse(link, ticket))) {
      throw new Refusal('link-ticket', 'this use of the link has ended', 410);
    }
    const size = link.sizes[file];
    const start = Number(/^bytes=(\d+)-$/.exec(request.headers.range ?? '')?.[1] ?? 0);
    if (start >= size) throw new Refusal('link-request', 'the file is shorter than that', 416);
    const headers = {
      'Content-Type': 'application/octet-stream',
      'Content-Length': size - start,
      'Cache-Control': 'no-store',
      'X-Accel-Buffering': 'no',
      ...(start > 0 && { 'Content-Range': `bytes ${start}-${size - 1}/${size}` }),
    };
    for await (const chunk of this.#shelf.read(link, file, start)) {
      // Only after the first read, so that a client that resumes at a missing segment learns why.
      if (!response.headersSent) response.writeHead(start > 0 ? 206 : 200, headers);
      if (!(await send(response, chunk))) return;
      release(chunk);
    }
    response.end();
    if (file === 'bundle') this.#context.monitor.link('downloaded', size);
  }
}

/** Waits until the system has taken the chunk. Returns false if the client has gone. */
function send(response: ServerResponse, chunk: Buffer): Promise<boolean> {
  return new Promise((resolve) => {
    // Node drops the callback of a write to a socket that is closing.
    const gone = (): void => resolve(false);
    response.once('close', gone).write(chunk, (error) => {
      response.off('close', gone);
      resolve(!error);
    });
  });
}

function lengthOf(request: IncomingMessage): number {
  return Number(request.headers['content-length']);
}

async function readRequest(request: IncomingMessage): Promise<LinkRequest> {
  const body = lengthOf(request) <= MAX_REQUEST_BYTES ? await json(request).catch(() => undefined) : undefined;
  if (v.is(Request, body)) return body;
  throw new Refusal('link-request', 'that does not describe a link');
}

/** A file's path holds a link's id, which is kept out of the log. */
function withoutPath(error: unknown): unknown {
  return error instanceof Error && 'path' in error ? new Error(`the link storage failed: ${errorCode(error)}`) : error;
}
