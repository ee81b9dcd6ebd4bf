import { randomInt, randomUUID } from 'node:crypto';
import { type Limits, overLimit, Refusal } from './limits.ts';
import { type Backend, type Row, renew, type Table } from './table.ts';

/** One end of an exchange. It stays the same party when it reconnects with the same side. */
export interface Party {
  app: string;
  side: string;
  address: string;
}

interface Seats {
  /** At most two. A side that has left keeps its seat, so that a code is good for one guess only. */
  readonly sides: readonly string[];
  readonly left: readonly string[];
}

/** The number at the start of a code. Grouped by application. */
interface Nameplate extends Row, Seats {
  readonly mailbox: string;
}

/** Grouped by the address that started it. */
export interface Mailbox extends Row, Seats {
  readonly nameplate?: string;
  /** Each ready to send. */
  readonly messages: readonly string[];
  readonly bytes: number;
}

/** The rules of nameplates and mailboxes, as in magic-wormhole's server protocol. */
export class Rendezvous {
  readonly #nameplates: Table<Nameplate>;
  readonly #mailboxes: Table<Mailbox>;
  readonly #limits: Limits;

  constructor(backend: Backend, limits: Limits) {
    this.#nameplates = backend.table('nameplates');
    this.#mailboxes = backend.table('mailboxes');
    this.#limits = limits;
  }

  countMailboxes(): Promise<number> {
    return this.#mailboxes.count();
  }

  async list(party: Party): Promise<string[]> {
    const prefix = keyOf(party, '');
    return (await this.#nameplates.keys(party.app)).map((key) => key.slice(prefix.length));
  }

  /** Claims a free nameplate, drawn from the shortest range that is at least half empty. */
  async allocate(party: Party): Promise<{ nameplate: string; mailbox: string }> {
    await this.#checkRoom(party);
    const mailbox = randomUUID();
    for (let taken = await this.#nameplates.count(party.app); ; taken++) {
      const nameplate = String(randomInt(1, 10 ** String(2 * taken).length));
      const row = await this.#nameplates.update(
        keyOf(party, nameplate),
        (row) => row ?? seat(newNameplate(party, mailbox), party),
      );
      if (row.mailbox !== mailbox) continue;
      await this.#enter(party, mailbox, nameplate);
      return { nameplate, mailbox };
    }
  }

  /** Resolves to the nameplate's mailbox. */
  async claim(party: Party, nameplate: string): Promise<string> {
    const key = keyOf(party, nameplate);
    if (!(await this.#nameplates.get(key))) await this.#checkRoom(party);
    const { mailbox } = await this.#nameplates.update(key, (row) => {
      if (row?.left.includes(party.side)) throw new Refusal('reclaimed');
      return seat(row ?? newNameplate(party, randomUUID()), party);
    });
    await this.#enter(party, mailbox, nameplate);
    return mailbox;
  }

  async release(party: Party, nameplate: string): Promise<void> {
    await this.#nameplates.update(keyOf(party, nameplate), (row) => row && leave(row, party));
  }

  /** Reports the mailbox now and as it grows, until the returned function is called. */
  async open(party: Party, mailbox: string, listener: (row: Mailbox) => void): Promise<() => void> {
    const key = keyOf(party, mailbox);
    if (!(await this.#mailboxes.get(key))) await this.#checkRoom(party);
    await this.#enter(party, mailbox);
    return this.#mailboxes.watch(key, listener);
  }

  async add(party: Party, mailbox: string, message: string): Promise<void> {
    await this.#mailboxes.update(keyOf(party, mailbox), (row) => {
      if (!row?.sides.includes(party.side)) throw mailboxGone();
      const bytes = row.bytes + Buffer.byteLength(message);
      if (bytes > this.#limits.maxMailboxBytes) throw overLimit(this.#limits, 'maxMailboxBytes');
      return { ...row, messages: [...row.messages, message], bytes };
    });
  }

  async close(party: Party, mailbox: string): Promise<void> {
    let nameplate: string | undefined;
    const kept = await this.#mailboxes.update(keyOf(party, mailbox), (row) => {
      nameplate = row?.nameplate;
      return row && leave(row, party);
    });
    if (kept || nameplate === undefined) return;
    // Only mailboxes are limited, so a nameplate that was never released must not outlive its mailbox.
    await this.#nameplates.update(keyOf(party, nameplate), (row) => (row?.mailbox === mailbox ? undefined : row));
  }

  /** Keeps a mailbox and its nameplate from expiring. Resolves to whether the mailbox is still there. */
  async keep(party: Party, mailbox: string): Promise<boolean> {
    const row = await renew(this.#mailboxes, keyOf(party, mailbox));
    if (row?.nameplate !== undefined) {
      // The number may have been released and given to others, whose nameplate is not ours to keep.
      const key = keyOf(party, row.nameplate);
      if ((await this.#nameplates.get(key))?.mailbox === mailbox) await renew(this.#nameplates, key);
    }
    return row !== undefined;
  }

  async #enter(party: Party, mailbox: string, nameplate?: string): Promise<void> {
    await this.#mailboxes.update(keyOf(party, mailbox), (row) =>
      seat(row ?? { group: party.address, nameplate, sides: [], left: [], messages: [], bytes: 0 }, party),
    );
  }

  async #checkRoom({ address }: Party): Promise<void> {
    const limits = this.#limits;
    const [all, own] = await Promise.all([this.#mailboxes.count(), this.#mailboxes.count(address)]);
    if (all >= limits.maxMailboxes) throw overLimit(limits, 'maxMailboxes');
    if (own >= limits.maxMailboxesPerAddress) throw overLimit(limits, 'maxMailboxesPerAddress');
  }
}

export function mailboxGone(): Refusal {
  return new Refusal('expired', 'the relay no longer has this mailbox; start again with a new code');
}

/** The length keeps one application's keys apart from another's, whatever characters they hold. */
function keyOf({ app }: Party, name: string): string {
  return `${app.length}:${app}:${name}`;
}

function newNameplate({ app }: Party, mailbox: string): Nameplate {
  return { group: app, mailbox, sides: [], left: [] };
}

function seat<T extends Seats>(row: T, { side }: Party): T {
  if (row.left.includes(side)) return { ...row, left: row.left.filter((other) => other !== side) };
  if (row.sides.includes(side)) return row;
  if (row.sides.length === 2) throw new Refusal('crowded');
  return { ...row, sides: [...row.sides, side] };
}

/** Returns undefined once every side has left. */
function leave<T extends Seats>(row: T, { side }: Party): T | undefined {
  if (!row.sides.includes(side) || row.left.includes(side)) return row;
  return row.left.length + 1 === row.sides.length ? undefined : { ...row, left: [...row.left, side] };
}
