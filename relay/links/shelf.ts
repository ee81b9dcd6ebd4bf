// The links that a relay keeps. All of their state is in the storage, so that replicas and restarts agree:
//   index/ID.BYTES.EXPIRY   reserves the space, and is listed to add it up and to find what has expired
//   data/ID/upload, record  the link's terms, under the first name until the upload is whole
//   data/ID/FILE-N          an encrypted segment
//   uses/ID/slot-N          one use. Only one replica can create it.
//   uses/ID/ticket-HASH     when that use ends
import { createHash } from 'node:crypto';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import {
  ID_LENGTH,
  LINK_FILES,
  type LinkFile,
  type LinkRequest,
  type LinkStatus,
  type LinkTerms,
  SEGMENT_BYTES,
  segmentCount,
  segmentSize,
} from '../../src/base/link-protocol.ts';
import { type Limits, overLimit, Refusal } from '../limits.ts';
import type { Storage } from './storage.ts';

const MEGABYTE = 1e6;
const DAY_SECONDS = 86_400;
/** How long a use that has begun may go on resuming. */
const TICKET_MS = DAY_SECONDS * 1000;
const INDEX_NAME = /^([0-9a-f]{24})\.(\d+)\.(\d+)$/;
const ID = /^[0-9a-f]{24}$/;

export interface StoredLink {
  id: string;
  sizes: LinkRequest['sizes'];
  proofHash: string;
  expiresAt: number;
  maxUses?: number;
}

interface Reservation {
  id: string;
  bytes: number;
  expiresAt: number;
  writtenAt?: number;
}

const gone = (): Refusal => new Refusal('link-gone', 'the link has expired or was revoked', 404);
const usedUp = (): Refusal => new Refusal('link-used-up', 'the link has been used as often as its sender allowed', 410);
const damaged = (): Refusal => new Refusal('link-damaged', 'the stored link is damaged', 410);
const sha256 = (secret: string): string => createHash('sha256').update(secret).digest('hex');
const bytesOf = ({ sizes }: Pick<StoredLink, 'sizes'>): number => sizes.bundle + sizes.page;
const indexName = ({ id, bytes, expiresAt }: Reservation): string => `index/${id}.${bytes}.${expiresAt}`;

/** An id is the hash of its owner's secret, so nobody else can fill or revoke it, even after it has gone. */
export function owns(secret: string, id: string): boolean {
  return sha256(secret).slice(0, ID_LENGTH) === id;
}

export class Shelf {
  readonly terms: LinkTerms;
  readonly #storage: Storage;
  readonly #limits: Limits;
  readonly #queues = new Map<string, Promise<unknown>>();
  /** Links that are known to be whole, so that a sweep need not look at each again. */
  readonly #whole = new Set<string>();

  constructor(storage: Storage, limits: Limits) {
    this.#storage = storage;
    this.#limits = limits;
    const { maxLinkMegabytes, maxLinkDays, maxLinkUses } = limits;
    this.terms = { maxBytes: maxLinkMegabytes * MEGABYTE, maxSeconds: maxLinkDays * DAY_SECONDS, maxUses: maxLinkUses };
  }

  /** Reserves the space for an upload. Asking again changes nothing. */
  async begin(id: string, { sizes, proof, seconds, maxUses }: LinkRequest): Promise<void> {
    const { terms } = this;
    const bytes = bytesOf({ sizes });
    if (bytes > terms.maxBytes) throw overLimit(this.#limits, 'maxLinkMegabytes', 413);
    if (seconds > terms.maxSeconds) throw overLimit(this.#limits, 'maxLinkDays', 400);
    if ((maxUses ?? 0) > terms.maxUses) throw overLimit(this.#limits, 'maxLinkUses', 400);
    await this.#inTurn('index', async () => {
      if ((await this.#load(id, 'upload')) ?? (await this.#load(id, 'record'))) return;
      const link = { id, sizes, proofHash: sha256(proof), expiresAt: Date.now() + seconds * 1000, maxUses };
      await this.#reserve({ id, bytes, expiresAt: link.expiresAt });
      await this.#storage.write(`data/${id}/upload`, JSON.stringify(link));
    });
  }

  async addSegment(id: string, file: LinkFile, index: number, content: Readable, length: number): Promise<void> {
    const link = await this.#load(id, 'upload');
    if (!link) throw gone();
    if (!(length > 0 && length === segmentSize(link.sizes[file], index))) {
      throw new Refusal('link-request', 'the segment does not have the announced size');
    }
    await this.#storage.write(`data/${id}/${file}-${index}`, content, length);
  }

  /** Makes the link readable, and its segments final. */
  async finish(id: string): Promise<StoredLink> {
    const link = await this.#load(id, 'upload');
    if (!link) return this.find(id);
    const segments = (await this.#storage.list(`data/${id}`)).filter(({ name }) => /-\d+$/.test(name));
    if (segments.length !== LINK_FILES.reduce((sum, file) => sum + segmentCount(link.sizes[file]), 0)) {
      throw new Refusal('link-request', 'the upload is not whole', 409);
    }
    await this.#storage.write(`data/${id}/record`, JSON.stringify(link));
    await this.#storage.remove(`data/${id}/upload`);
    return link;
  }

  async find(id: string): Promise<StoredLink> {
    const link = await this.#load(id, 'record');
    if (!link) throw gone();
    return link;
  }

  /** A wrong key is refused here, before it can spend a use. */
  async open(id: string, proof: string): Promise<StoredLink> {
    const link = await this.find(id);
    if (sha256(proof) === link.proofHash) return link;
    throw new Refusal('link-key', 'the key after # is not the right one; copy the whole link', 403);
  }

  async status({ id, sizes, expiresAt, maxUses }: StoredLink): Promise<LinkStatus> {
    return { sizes, expiresAt: new Date(expiresAt).toISOString(), maxUses, uses: await this.#countUses(id) };
  }

  /** Spends one use, unless this ticket has done so already. */
  beginUse(link: StoredLink, ticket: string): Promise<void> {
    const { id, maxUses = this.terms.maxUses } = link;
    const hash = sha256(ticket);
    return this.#inTurn(id, async () => {
      const endsAt = await this.#text(`uses/${id}/ticket-${hash}`);
      if (Number(endsAt) > Date.now()) return;
      // A replica that died after taking the latest slot for this ticket has not spent it.
      const holds = async (slot: number): Promise<boolean> =>
        endsAt === undefined && slot >= 0 && (await this.#text(`uses/${id}/slot-${slot}`)) === hash;
      for (let slot = await this.#countUses(id); !(await holds(slot - 1)); slot++) {
        if (slot >= maxUses) throw usedUp();
        if (await this.#storage.create(`uses/${id}/slot-${slot}`, hash)) break;
      }
      await this.#storage.write(`uses/${id}/ticket-${hash}`, String(Date.now() + TICKET_MS));
    });
  }

  async hasUse({ id }: StoredLink, ticket: string): Promise<boolean> {
    return Number(await this.#text(`uses/${id}/ticket-${sha256(ticket)}`)) > Date.now();
  }

  /** The reader has it all. After the last use only the record stays, to say what became of the link. */
  async endUse(link: StoredLink, ticket: string): Promise<void> {
    const { id, maxUses, expiresAt } = link;
    if (!(await this.hasUse(link, ticket))) return;
    await this.#storage.write(`uses/${id}/ticket-${sha256(ticket)}`, '0');
    if (maxUses === undefined || (await this.#countUses(id)) < maxUses) return;
    // By slot, since another replica may have taken one and not yet written its ticket.
    for (let slot = maxUses - 1; slot >= 0; slot--) {
      const hash = await this.#text(`uses/${id}/slot-${slot}`);
      if (!(Number(await this.#text(`uses/${id}/ticket-${hash}`)) < Date.now())) return;
    }
    await this.#storage.write(indexName({ id, bytes: 0, expiresAt }), '');
    for (const { name } of await this.#storage.list(`data/${id}`)) {
      if (name !== 'record') await this.#storage.remove(`data/${id}/${name}`);
    }
    await this.#storage.remove(indexName({ id, bytes: bytesOf(link), expiresAt }));
  }

  async *read({ id, sizes }: StoredLink, file: LinkFile, start: number): AsyncGenerator<Buffer> {
    const first = Math.floor(start / SEGMENT_BYTES);
    for (let index = first; index < segmentCount(sizes[file]); index++) {
      let length = index > first ? 0 : start % SEGMENT_BYTES;
      const segment = await this.#storage.read(`data/${id}/${file}-${index}`, length);
      if (!segment) throw damaged();
      for await (const chunk of segment) {
        length += chunk.length;
        yield chunk;
      }
      if (length !== segmentSize(sizes[file], index)) throw damaged();
    }
  }

  async remove(id: string): Promise<void> {
    const reservations = (await this.#reservations()).filter((each) => each.id === id);
    await this.#discard(id, reservations);
  }

  /** Removes what has expired, uploads that were abandoned, and what an interrupted removal left. */
  async sweep(): Promise<void> {
    // Listed before the index, which is written first, so that a link that is just being made is not taken for a remnant.
    const folders = [...(await this.#storage.list('data')), ...(await this.#storage.list('uses'))];
    const remnants = new Set(folders.map(({ name }) => name).filter((name) => ID.test(name)));
    for (const reservation of await this.#reservations()) {
      const { id, expiresAt } = reservation;
      remnants.delete(id);
      if (expiresAt <= Date.now() || (await this.#isAbandoned(reservation))) await this.#discard(id, [reservation]);
    }
    for (const id of remnants) if (!(await this.#load(id, 'record'))) await this.#discard(id, []);
  }

  async #isAbandoned({ id, writtenAt = 0 }: Reservation): Promise<boolean> {
    const cutoff = Date.now() - this.#limits.uploadIdleSeconds * 1000;
    if (this.#whole.has(id) || writtenAt > cutoff) return false;
    const entries = await this.#storage.list(`data/${id}`);
    if (entries.some(({ name }) => name === 'record')) this.#whole.add(id);
    return !this.#whole.has(id) && entries.every((entry) => (entry.writtenAt ?? 0) <= cutoff);
  }

  async #discard(id: string, reservations: Reservation[]): Promise<void> {
    this.#whole.delete(id);
    for (const name of ['upload', 'record']) await this.#storage.remove(`data/${id}/${name}`);
    for (const folder of ['data', 'uses']) await this.#storage.removeFolder(`${folder}/${id}`);
    for (const reservation of reservations) await this.#storage.remove(indexName(reservation));
  }

  /** Writes first and counts afterwards, so that two replicas cannot both take the last of the space. */
  async #reserve(reservation: Reservation): Promise<void> {
    const limits = this.#limits;
    await this.#storage.write(indexName(reservation), '');
    const live = (await this.#reservations()).filter(({ expiresAt }) => expiresAt > Date.now());
    const isFull = live.reduce((sum, { bytes }) => sum + bytes, 0) > limits.maxStorageMegabytes * MEGABYTE;
    if (!isFull && live.length <= limits.maxLinks) return;
    await this.#storage.remove(indexName(reservation));
    throw overLimit(limits, isFull ? 'maxStorageMegabytes' : 'maxLinks', 507);
  }

  async #reservations(): Promise<Reservation[]> {
    return (await this.#storage.list('index')).flatMap(({ name, writtenAt }) => {
      const [, id, bytes, expiresAt] = INDEX_NAME.exec(name) ?? [];
      return id ? { id, bytes: Number(bytes), expiresAt: Number(expiresAt), writtenAt } : [];
    });
  }

  async #countUses(id: string): Promise<number> {
    return (await this.#storage.list(`uses/${id}`)).filter(({ name }) => name.startsWith('slot-')).length;
  }

  /** Returns undefined if it is not there, or has expired. */
  async #load(id: string, name: 'upload' | 'record'): Promise<StoredLink | undefined> {
    const link: StoredLink | null = JSON.parse((await this.#text(`data/${id}/${name}`)) ?? 'null');
    return link && link.expiresAt > Date.now() ? link : undefined;
  }

  async #text(name: string): Promise<string | undefined> {
    const content = await this.#storage.read(name);
    return content && text(content);
  }

  /** Keeps one replica's requests from competing with each other. Between replicas the storage decides. */
  #inTurn(key: string, work: () => Promise<void>): Promise<void> {
    const turn = (this.#queues.get(key) ?? Promise.resolve()).then(work, work).finally(() => {
      if (this.#queues.get(key) === turn) this.#queues.delete(key);
    });
    this.#queues.set(key, turn);
    return turn;
  }
}
