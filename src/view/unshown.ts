import { randomInt } from 'node:crypto';
import type { SessionFile } from '../session/adapter.ts';
import { fromDataUrl, inputOf } from '../session/content.ts';

// An adapter reads the conversation out of its records. Whatever else they hold travels too, so it has to be shown.

/** Past this many the earlier lines are forgotten, and so may be shown twice. */
const MOST_LINES = 4_000_000;
/** The line number or diff sign with which one copy of a line differs from another. */
const MARGIN = /^\s*(?:\d{1,7}[\t→:|])?[-+]?\s*/;
const ID_FIELD = /(?:^|[._])(?:uu)?ids?$|(?:Id|ID|Uuid)s?$/;
const ID = /^[\w:.-]{1,80}$/;
const TIME = /^\d{4}-\d\d-\d\dT[\d:.]+Z$/;
const FIELD_NAME = /^[\w$.-]{1,48}$/;

/** Every text in a value, with the field that holds it. A text that is itself JSON is looked into. */
function* textsIn(root: unknown): Generator<[field: string, text: string]> {
  const waiting: [string, unknown][] = [['', root]];
  for (let next = waiting.pop(); next; next = waiting.pop()) {
    const [field, stored] = next;
    const value = typeof stored === 'string' && stored.startsWith('{"') ? inputOf(stored) : stored;
    if (typeof value === 'string') yield [field, value];
    else if (Array.isArray(value)) for (const item of value.toReversed()) waiting.push([field, item]);
    else if (value && typeof value === 'object') {
      for (const [name, item] of Object.entries(value).reverse()) {
        const isPlain = FIELD_NAME.test(name);
        waiting.push([isPlain ? `${field && `${field.slice(-200)}.`}${name}` : field, item]);
        if (!isPlain) waiting.push([field, name]);
      }
    }
  }
}

/** The lines that a view has shown of one session. */
export class Shown {
  readonly #hashes = new Set<number>();
  /** A sender cannot know them, and so cannot make a line pass for another. */
  readonly #seeds = [randomInt(2 ** 31), randomInt(2 ** 31)];

  add(value: unknown): void {
    for (const [, text] of textsIn(value)) this.#learn(text);
  }

  /** The texts of a log that have a line which was not shown, once each. Ids, times and numbers are left out. */
  *restOf(log: SessionFile): Generator<[field: string, text: string]> {
    for (const batch of log.read()) {
      for (const record of batch.toString().split('\n')) {
        for (const [field, text] of textsIn(inputOf(record))) {
          const isBookkeeping = TIME.test(text) || (ID.test(text) && ID_FIELD.test(field));
          if (!isBookkeeping && this.#learn(fromDataUrl(text)?.base64 ?? text)) yield [field, text];
        }
      }
    }
  }

  /** Returns whether any line was new. */
  #learn(text: string): boolean {
    const hashes = this.#hashes;
    if (hashes.size > MOST_LINES) hashes.clear();
    const before = hashes.size;
    for (const line of text.split('\n')) {
      const words = line.replace(MARGIN, '').trimEnd();
      if (words !== '') hashes.add(this.#hash(words));
    }
    return hashes.size > before;
  }

  #hash(line: string): number {
    let [low, high] = this.#seeds;
    for (let at = 0; at < line.length; at++) {
      const unit = line.charCodeAt(at);
      low = Math.imul(low ^ (low >>> 15) ^ unit, 0x2c1b3c6d);
      high = Math.imul(high ^ (high >>> 13) ^ unit, 0x297a2d39);
    }
    return (high >>> 11) * 2 ** 32 + (low >>> 0);
  }
}
