import { LINE_FEED } from '../../jsonl/lines.ts';

/** Where the ends of a file's lines lie once some of the lines have been edited. */
export class Offsets {
  isEdited = false;
  /** For each line whose length changed: where it used to end, and how far all from there on has shifted. */
  readonly #ends: number[] = [];
  readonly #shifts: number[] = [];
  #position = 0;

  /** Takes the file batch by batch. Both have the same number of lines. */
  add(original: Buffer, edited: Buffer): void {
    this.isEdited ||= edited !== original;
    const earlier = this.#shifts.at(-1) ?? 0;
    for (let [old, now] = [0, 0]; edited !== original && old < original.length; ) {
      old = original.indexOf(LINE_FEED, old) + 1 || original.length;
      now = edited.indexOf(LINE_FEED, now) + 1 || edited.length;
      if (earlier + now - old === (this.#shifts.at(-1) ?? 0)) continue;
      this.#ends.push(this.#position + old);
      this.#shifts.push(earlier + now - old);
    }
    this.#position += original.length;
  }

  after(offset: number): number {
    let [low, high] = [0, this.#ends.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#ends[middle] <= offset) low = middle + 1;
      else high = middle;
    }
    return offset + (this.#shifts[low - 1] ?? 0);
  }
}
