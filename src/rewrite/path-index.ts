import { parsePath } from './paths.ts';

interface Folder<Item> {
  items: [position: number, item: Item][];
  below?: Map<string, Folder<Item>>;
}

/**
 * Items by their paths, so that nested ones are found without a look at all the others. It ignores letter case and
 * composition on every system, so it gives candidates, and `tailOf` decides. They come in the order given.
 */
export class PathIndex<Item> {
  readonly #top: Folder<Item> = { items: [] };

  constructor(items: readonly Item[], pathOf: (item: Item) => string) {
    for (const [position, item] of items.entries()) {
      let folder = this.#top;
      for (const name of namesIn(pathOf(item))) {
        const next = folder.below?.get(name) ?? { items: [] };
        folder.below = (folder.below ?? new Map()).set(name, next);
        folder = next;
      }
      folder.items.push([position, item]);
    }
  }

  /** The items at `path` and above it. */
  around(path: string): Item[] {
    return itemsOf(this.#wayTo(namesIn(path)));
  }

  /** The items at `path` and below it. */
  within(path: string): Item[] {
    const names = namesIn(path);
    const folders = this.#wayTo(names).slice(names.length - 1);
    for (const { below } of folders) for (const folder of below?.values() ?? []) folders.push(folder);
    return itemsOf(folders);
  }

  /** It ends early where no item lies further on. */
  #wayTo(names: string[]): Folder<Item>[] {
    const way: Folder<Item>[] = [];
    for (const name of names) {
      const next = (way.at(-1) ?? this.#top).below?.get(name);
      if (!next) break;
      way.push(next);
    }
    return way;
  }
}

function namesIn(path: string): string[] {
  const { start, segments } = parsePath(path);
  return [start, ...segments].map((name) => name.normalize('NFD').toLowerCase());
}

function itemsOf<Item>(folders: Folder<Item>[]): Item[] {
  const found = folders.flatMap(({ items }) => items);
  return found.sort(([a], [b]) => a - b).map(([, item]) => item);
}
