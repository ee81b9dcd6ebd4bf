import { randomBytes } from 'node:crypto';
import { BatonError } from '../../base/errors.ts';
import { sessionKey } from '../../carriers/git/history.ts';
import { type Masked, type SyncStore, updateLocal } from '../../carriers/git/store.ts';
import { Fingerprinter } from '../../redact/fingerprints.ts';
import { createMasker, type KnownSecret, type MaskTable } from '../../redact/index.ts';
import { storedContents } from '../pack/contents.ts';
import { Packing } from '../pack/packing.ts';
import type { Survey } from './survey.ts';

/** What pushes from this machine have masked, so that later ones mask it also where nothing marks it as a secret. */
export class MaskedBefore {
  readonly #store: SyncStore;
  readonly #known: Masked;
  readonly #fingerprinter: Fingerprinter;

  constructor(store: SyncStore) {
    this.#store = store;
    this.#known = store.local.masked ?? { salt: randomBytes(16).toString('hex'), pushes: [], prints: [] };
    this.#fingerprinter = new Fingerprinter(this.#known.salt);
    this.addTexts(store.local.masks ?? []);
  }

  /** Finds again what pushes that left no fingerprints have masked, in those of their sessions that are still here. */
  async catchUp({ versions, own }: Survey): Promise<void> {
    const { host, signal } = this.#store;
    const counted = new Set(this.#known.pushes);
    const missed = versions.filter(({ push }) => push.highestMask > 0 && !counted.has(push.id));
    const keys = new Set(missed.map(({ session }) => sessionKey(session)));
    const sessions = storedContents(
      host,
      own.filter(({ session }) => keys.has(sessionKey(session))),
    );
    if (sessions.length === 0) return;
    const packing = await Packing.read(host, { kind: 'export', sessions, extras: [], notes: [] }, { signal });
    try {
      const table = packing.masking.secrets.table();
      const mask = createMasker(table);
      const used = new Set<number>();
      for (const part of packing.files.flatMap(({ parts }) => parts)) {
        const [bytes] = packing.spool.read([part]);
        if (part.syntax) for (const { n } of mask(bytes, part.syntax).masked) used.add(n);
      }
      this.addUsed(table, used);
      if (packing.sessions.length === sessions.length) this.#known.pushes.push(...missed.map(({ push }) => push.id));
    } finally {
      await packing.close();
    }
  }

  /** Has a packing mask those that stand in its files, or in `more`. */
  recall(packing: Packing, more: Buffer): void {
    const { rules, secrets } = packing.masking;
    function* batches(): Generator<Buffer> {
      yield* packing.spool.read(packing.files.flatMap(({ parts }) => parts));
      yield more;
    }
    for (const { value, kind } of this.#fingerprinter.find(this.#known.prints, batches()))
      if (kind === 'custom' || !rules?.allow?.includes(value)) secrets.addValue(value, kind);
  }

  /** A short or ordinary word is a secret only in its context, where the scanner finds it again. */
  addUsed({ secrets }: MaskTable, used: { has(n: number): boolean }): void {
    for (const secret of secrets) if (secret.anywhere && used.has(secret.n)) this.#add(secret);
  }

  addTexts(texts: string[]): void {
    for (const text of texts) if (text.trim()) this.#add({ value: text.trim(), kind: 'custom' });
  }

  /** Must run under the lock. `push` is one whose masks have all been added. */
  save(push?: string): void {
    const { salt, prints, pushes } = this.#known;
    if (prints.length === 0 && pushes.length === 0 && !push) return;
    updateLocal(this.#store, ({ masks, masked, ...local }) => {
      if (masked && masked.salt !== salt) throw new BatonError('Another push was made meanwhile. Push again.');
      const all = new Map([...(masked?.prints ?? []), ...prints].map((print) => [print.digest, print]));
      const counted = new Set([...(masked?.pushes ?? []), ...pushes, ...(push ? [push] : [])]);
      return { ...local, masked: { salt, pushes: [...counted], prints: [...all.values()] } };
    });
  }

  #add(secret: KnownSecret): void {
    this.#known.prints.push(...this.#fingerprinter.of(secret));
  }
}
