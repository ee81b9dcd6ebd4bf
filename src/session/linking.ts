import type { PortableItem } from './conversation.ts';
import { uuidFrom } from './ids.ts';

/** A converted record in a log whose records name their parent. */
export interface Linked {
  body: object;
  id: string;
  parent: string | null;
  time: number;
}

/** Gives each item's records their ids, and hangs them one from another, the first from `leaf`. */
export function* linked(
  items: Iterable<PortableItem>,
  leaf: string | undefined,
  bodiesOf: (item: PortableItem, parent: string | null) => object[],
): Generator<Linked> {
  let parent = leaf ?? null;
  for (const item of items) {
    for (const [index, body] of bodiesOf(item, parent).entries()) {
      const id = index === 0 ? item.id : uuidFrom(`${item.id}/${index}`);
      yield { body, id, parent, time: item.time };
      parent = id;
    }
  }
}
