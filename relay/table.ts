/** Rows are plain JSON and are never changed in place. */
export interface Row {
  /** Rows can be counted and listed by this. */
  readonly group: string;
}

/** Rows by key. A row expires when no update has visited it for the backend's lifetime. */
export interface Table<T extends Row> {
  get(key: string): Promise<T | undefined>;
  /**
   * Replaces a row atomically, or deletes it when `change` returns undefined. `change` may run more than once, and may
   * throw to leave the row alone. Returning the same row only renews it.
   */
  update<Next extends T | undefined>(key: string, change: (row: T | undefined) => Next): Promise<Next>;
  count(group?: string): Promise<number>;
  keys(group: string): Promise<string[]>;
  /** Reports the row now and after changes, until the returned function is called. Reports may be merged or repeated. */
  watch(key: string, listener: (row: T) => void): Promise<() => void>;
}

/** All state that replicas share. The rules are written once, on top of this. */
export interface Backend {
  table<T extends Row>(name: string): Table<T>;
  healthy(): boolean;
  /** Frees expired rows, where the backend does not do so itself. */
  sweep(): void;
  close(): void;
}

export function renew<T extends Row>(table: Table<T>, key: string): Promise<T | undefined> {
  return table.update(key, (row) => row);
}

export function memoryBackend(lifetimeMs: number): Backend {
  const tables: { sweep(): void }[] = [];
  return {
    table<T extends Row>(): Table<T> {
      const table = new MemoryTable<T>(lifetimeMs);
      tables.push(table);
      return table;
    },
    healthy: () => true,
    sweep() {
      for (const table of tables) table.sweep();
    },
    close() {},
  };
}

class MemoryTable<T extends Row> implements Table<T> {
  readonly #rows = new Map<string, { row: T; expires: number }>();
  readonly #groups = new SetMap<string>();
  readonly #listeners = new SetMap<(row: T) => void>();
  readonly #lifetimeMs: number;

  constructor(lifetimeMs: number) {
    this.#lifetimeMs = lifetimeMs;
  }

  async get(key: string): Promise<T | undefined> {
    return this.#rows.get(key)?.row;
  }

  async update<Next extends T | undefined>(key: string, change: (row: T | undefined) => Next): Promise<Next> {
    const row = this.#rows.get(key)?.row;
    const next = change(row);
    if (row && row.group !== next?.group) this.#remove(key, row);
    if (!next) return next;
    this.#rows.set(key, { row: next, expires: performance.now() + this.#lifetimeMs });
    this.#groups.add(next.group, key);
    if (next !== row) for (const listener of this.#listeners.get(key) ?? []) listener(next);
    return next;
  }

  async count(group?: string): Promise<number> {
    return group === undefined ? this.#rows.size : (this.#groups.get(group)?.size ?? 0);
  }

  async keys(group: string): Promise<string[]> {
    return [...(this.#groups.get(group) ?? [])];
  }

  async watch(key: string, listener: (row: T) => void): Promise<() => void> {
    this.#listeners.add(key, listener);
    const entry = this.#rows.get(key);
    if (entry) listener(entry.row);
    return () => this.#listeners.remove(key, listener);
  }

  sweep(): void {
    const now = performance.now();
    for (const [key, { row, expires }] of this.#rows) if (expires < now) this.#remove(key, row);
  }

  #remove(key: string, row: T): void {
    this.#rows.delete(key);
    this.#groups.remove(row.group, key);
  }
}

/** Sets by key, with no empty set left behind. */
export class SetMap<T> extends Map<string, Set<T>> {
  add(key: string, member: T): void {
    this.set(key, (this.get(key) ?? new Set<T>()).add(member));
  }

  remove(key: string, member: T): void {
    const members = this.get(key);
    if (members?.delete(member) && members.size === 0) this.delete(key);
  }
}
