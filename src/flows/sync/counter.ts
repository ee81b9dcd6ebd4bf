import type { Json } from '../../jsonl/json.ts';
import { LINE_FEED } from '../../jsonl/lines.ts';
import { mapRecords } from '../../jsonl/records.ts';
import { type Adapter, INERT, type SessionFile } from '../../session/adapter.ts';
import { filterContext, type Sieve, sieveFor } from '../../session/filtering.ts';

/** Finds where a log is cut between two pushes. It counts the records of the conversation, but cuts the whole log. */
export class RecordCounter {
  readonly #sieve: Sieve;
  readonly #identify: (record: Json) => string | undefined;
  #passed = 0;

  constructor({ format }: Adapter, name: string) {
    const context = filterContext(INERT);
    this.#sieve = sieveFor(name, format.filter(context)(name) || (() => false), context.leftOut);
    this.#identify = format.identify();
  }

  /** Reads on until `limit` named records have passed in all. Returns how many bytes of the batch that took. */
  advance(batch: Buffer, limit: number): number {
    let end = 0;
    while (this.#passed < limit && end < batch.length) {
      const start = end;
      end = batch.indexOf(LINE_FEED, start) + 1 || batch.length;
      for (const _ of mapRecords([this.#sieve.add(batch.subarray(start, end))], this.#identify)) this.#passed++;
    }
    return end;
  }
}

/** All that follows the first `shared` named records of a log. */
export function* linesAfter(adapter: Adapter, log: SessionFile, shared: number): Generator<Buffer> {
  const counter = new RecordCounter(adapter, log.name);
  for (const batch of log.read()) yield batch.subarray(counter.advance(batch, shared));
}
