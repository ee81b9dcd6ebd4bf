import { END, KEY_START, NEXT, SLOT, START, type Tape } from './tape.ts';

/** The bytes from `start` to `end` give way to `text`. */
export interface Splice {
  start: number;
  end: number;
  text: string;
}

interface ContainerEdits {
  removed: Set<number>;
  added: Map<string, string>;
}

/** What is to change in the record on a tape. Commas are settled at the end, when every removal is known. */
export class Edits {
  readonly #replaced = new Map<number, string>();
  readonly #containers = new Map<number, ContainerEdits>();

  get isEmpty(): boolean {
    return this.#replaced.size === 0 && this.#containers.size === 0;
  }

  replace(slot: number, json: string): void {
    this.#replaced.set(slot, json);
  }

  remove(container: number, slot: number): void {
    this.#of(container).removed.add(slot);
  }

  add(container: number, key: string, json: string): void {
    this.#of(container).added.set(key, json);
  }

  clear(): void {
    this.#replaced.clear();
    this.#containers.clear();
  }

  /** The slots that are replaced or removed, last first, each with the JSON text that takes its place. */
  changed(): [slot: number, json?: string][] {
    const changed = new Map<number, string | undefined>(this.#replaced);
    for (const { removed } of this.#containers.values()) for (const slot of removed) changed.set(slot, undefined);
    return [...changed].sort(([a], [b]) => b - a);
  }

  /** In order of position. One that lies inside an earlier one is void. */
  splices({ slots }: Tape): Splice[] {
    const splices: Splice[] = [];
    for (const [container, { removed, added }] of this.#containers) {
      let anyKept = false;
      let previousEnd = 0;
      const stop = slots[container + NEXT];
      for (let slot = container + SLOT; slot < stop; slot = slots[slot + NEXT]) {
        const end = slots[slot + END];
        const next = slots[slot + NEXT];
        if (!removed.has(slot)) anyKept = true;
        else if (anyKept) splices.push({ start: previousEnd, end, text: '' });
        else
          splices.push({
            start: memberStart(slots, slot),
            end: next < stop ? memberStart(slots, next) : end,
            text: '',
          });
        previousEnd = end;
      }
      if (added.size === 0) continue;
      const members = Array.from(added, ([key, json]) => `${JSON.stringify(key)}:${json}`).join(',');
      const close = slots[container + END] - 1;
      splices.push({ start: close, end: close, text: anyKept ? `,${members}` : members });
    }
    for (const [slot, text] of this.#replaced)
      splices.push({ start: slots[slot + START], end: slots[slot + END], text });
    return splices.sort((a, b) => a.start - b.start);
  }

  #of(container: number): ContainerEdits {
    let edits = this.#containers.get(container);
    if (!edits) {
      edits = { removed: new Set(), added: new Map() };
      this.#containers.set(container, edits);
    }
    return edits;
  }
}

function memberStart(slots: Int32Array, slot: number): number {
  return slots[slot + KEY_START] < 0 ? slots[slot + START] : slots[slot + KEY_START];
}
