import { join, sep } from 'node:path';

interface Node<Note> {
  /** Where the entry is on disk now, or null if nothing there holds it. Unset where the plan leaves it alone. */
  source?: string | null;
  note?: Note;
  children: Map<string, Node<Note>>;
}

/** The filesystem as the changes so far will leave it, so that a whole plan can be checked before any of it is done. */
export class Forecast<Note = never> {
  readonly #root: Node<Note> = { children: new Map() };

  /** The present path of what will be at `path`, if anything may be, and the note that was left with it. */
  find(path: string): { source?: string; note?: Note } {
    const names = path.split(sep);
    let source: string | undefined = path;
    let node: Node<Note> | undefined = this.#root;
    for (const [depth, name] of names.entries()) {
      node = node.children.get(name);
      if (!node) break;
      if (node.source === null) source = undefined;
      else if (node.source) source = join(node.source, ...names.slice(depth + 1));
    }
    return { source, note: node?.note };
  }

  /** From here on, `path` holds nothing that is on disk now. */
  set(path: string, note?: Note): void {
    Object.assign(this.#node(path), { source: null, note });
  }

  move(from: string, to: string): void {
    const moved = { ...this.#node(from), source: this.find(from).source ?? null };
    Object.assign(this.#node(from), { source: null, note: undefined, children: new Map() });
    Object.assign(this.#node(to), { note: undefined }, moved);
  }

  #node(path: string): Node<Note> {
    let node = this.#root;
    for (const name of path.split(sep)) {
      const child = node.children.get(name) ?? { children: new Map() };
      node.children.set(name, child);
      node = child;
    }
    return node;
  }
}
