// What this machine remembers of links: those that it sent, and uses that it has begun. Both hold secrets.
import { mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as v from 'valibot';
import { entriesOf, readText } from '../../base/disk.ts';
import { type Host, stateDir } from '../../base/host.ts';
import { decode } from '../../transfer/messages.ts';
import { randomSecret } from './keys.ts';

const SentLink = v.object({
  url: v.pipe(v.string(), v.url()),
  id: v.pipe(v.string(), v.hexadecimal()),
  key: v.string(),
  owner: v.string(),
  title: v.string(),
  bytes: v.number(),
  createdAt: v.string(),
  expiresAt: v.string(),
  maxUses: v.optional(v.number()),
});
export type SentLink = v.InferOutput<typeof SentLink>;

/** A file for each link, so that two commands at once cannot lose each other's. */
export class Ledger {
  readonly #folder: string;

  constructor(host: Host) {
    this.#folder = join(stateDir(host), 'links');
  }

  /** Newest first. */
  sent(): SentLink[] {
    return entriesOf(this.#folder)
      .filter(({ name }) => name.endsWith('.json'))
      .flatMap(({ name }) => decode(SentLink, Buffer.from(readText(join(this.#folder, name)) ?? '')) ?? [])
      .sort((a, b) => b.createdAt.localeCompare(a.createdAt));
  }

  add(link: SentLink): void {
    writePrivately(join(this.#folder, `${link.id}.json`), JSON.stringify(link));
  }

  forget(id: string): void {
    rmSync(join(this.#folder, `${id}.json`), { force: true });
  }

  /** The same until it is forgotten, so that a download that is started again spends no second use. */
  ticketFor(id: string): string {
    const path = join(this.#folder, `${id}.ticket`);
    const ticket = readText(path) || randomSecret();
    writePrivately(path, ticket);
    return ticket;
  }

  forgetTicket(id: string): void {
    rmSync(join(this.#folder, `${id}.ticket`), { force: true });
  }
}

function writePrivately(path: string, text: string): void {
  const temporary = `${path}.${randomSecret()}`;
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeFileSync(temporary, text, { mode: 0o600 });
  renameSync(temporary, path);
}
