/** Counts by kind. */
export class Tally<Kind extends string = string> {
  /** Made at the first count, since each of very many sessions has tallies, and many stay empty. */
  #counts?: Map<string, number>;

  add(kind: Kind, count = 1): void {
    if (count > 0) this.#counts = (this.#counts ?? new Map()).set(kind, this.of(kind) + count);
  }

  addAll(counts: Record<string, number>): void {
    for (const [kind, count] of Object.entries(counts)) this.add(kind as Kind, count);
  }

  of(kind: Kind): number {
    return this.#counts?.get(kind) ?? 0;
  }

  toJSON(): Record<string, number> {
    return Object.fromEntries(this.#counts ?? []);
  }
}

export function totalLength(items: readonly { length: number }[]): number {
  return items.reduce((sum, { length }) => sum + length, 0);
}

/** As `Map.groupBy`, which Node 20 lacks. */
export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}
