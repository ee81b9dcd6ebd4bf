import { fromBytes, toBytes } from '../base/byte-strings.ts';

export const FILE = '100644';
export const EXECUTABLE = '100755';
export const LINK = '120000';
export const SUBMODULE = '160000';
const FOLDER = '40000';

export interface Entry {
  mode: string;
  id: string;
}

/** What each path becomes. Undefined removes it. */
export type Edits = Map<string, Entry | undefined>;

export function isSame(a: Entry | undefined, b: Entry | undefined): boolean {
  return a?.id === b?.id && a?.mode === b?.mode;
}

/** A git tree that never changes. An edited one shares every folder that the edits leave alone. */
export class Tree {
  /** Names have one character for each byte, since git hashes and sorts them so. */
  #children = new Map<string, Entry | Tree>();
  #id?: string;

  /** Reads the output of `ls-tree -r -t -z`. */
  static parse(listing: Buffer): Tree {
    const root = new Tree();
    const folders = new Map([['', root]]);
    for (const row of listing.toString('latin1').split('\0').slice(0, -1)) {
      const tab = row.indexOf('\t');
      const [mode, type, id] = row.slice(0, tab).split(' ');
      const path = row.slice(tab + 1);
      const cut = path.lastIndexOf('/') + 1;
      const child = type === 'tree' ? new Tree() : { mode, id };
      if (child instanceof Tree) {
        child.#id = id;
        folders.set(`${path}/`, child);
      }
      (folders.get(path.slice(0, cut)) as Tree).#children.set(path.slice(cut), child);
    }
    return root;
  }

  get(path: string): Entry | undefined {
    let node: Entry | Tree | undefined = this;
    for (const name of toBytes(path).split('/')) node = node instanceof Tree ? node.#children.get(name) : undefined;
    return node instanceof Tree ? undefined : node;
  }

  with(edits: Iterable<[string, Entry | undefined]>): Tree {
    const root = this.#copy();
    const copies = new Set([root]);
    const all = [...edits];
    for (const [path, entry] of all) if (!entry && root.get(path)) root.#set(toBytes(path).split('/'), entry, copies);
    for (const [path, entry] of all) if (entry) root.#set(toBytes(path).split('/'), entry, copies);
    return root;
  }

  /** The edits that turn this tree into the other. */
  editsTo(other: Tree, prefix = '', edits: Edits = new Map()): Edits {
    if (this === other || (this.#id && this.#id === other.#id)) return edits;
    const asTree = (node?: Entry | Tree): Tree => (node instanceof Tree ? node : EMPTY);
    const asEntry = (node?: Entry | Tree): Entry | undefined => (node instanceof Tree ? undefined : node);
    for (const name of new Set([...this.#children.keys(), ...other.#children.keys()])) {
      const [before, after] = [this.#children.get(name), other.#children.get(name)];
      if (!isSame(asEntry(before), asEntry(after))) edits.set(fromBytes(prefix + name), asEntry(after));
      asTree(before).editsTo(asTree(after), `${prefix}${name}/`, edits);
    }
    return edits;
  }

  /** Every file. */
  entries(): Edits {
    return EMPTY.editsTo(this);
  }

  /** Hands the folders that git does not have yet to `store`, and returns the tree's id. */
  write(store: (type: 'tree', bytes: Buffer) => string): string {
    if (this.#id) return this.#id;
    const rows = [...this.#children].map(([name, node]) =>
      node instanceof Tree
        ? { name, order: `${name}/`, mode: FOLDER, id: node.write(store) }
        : { name, order: name, ...node },
    );
    rows.sort((a, b) => (a.order < b.order ? -1 : 1));
    const parts = rows.flatMap(({ mode, name, id }) => [
      Buffer.from(`${mode} ${name}\0`, 'latin1'),
      Buffer.from(id, 'hex'),
    ]);
    this.#id = store('tree', Buffer.concat(parts));
    return this.#id;
  }

  #copy(): Tree {
    const copy = new Tree();
    copy.#children = new Map(this.#children);
    return copy;
  }

  #set([name, ...below]: string[], entry: Entry | undefined, copies: Set<Tree>): void {
    let node: Entry | Tree | undefined = entry;
    if (below.length > 0) {
      const present = this.#children.get(name);
      const folder = present instanceof Tree ? (copies.has(present) ? present : present.#copy()) : new Tree();
      copies.add(folder);
      folder.#set(below, entry, copies);
      node = folder.#children.size > 0 ? folder : undefined;
    }
    if (node) this.#children.set(name, node);
    else this.#children.delete(name);
  }
}

const EMPTY = new Tree();

/** The folders above a path, outermost first. */
export function foldersAbove(path: string): string[] {
  return [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));
}
