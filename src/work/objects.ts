import type { Repository } from './repository.ts';

/** The git objects that a plan reads and makes. Nothing is written yet. */
export class Objects {
  /** Those that the repository is to get, by id. */
  readonly stored = new Map<string, { type: string; bytes: Buffer }>();
  readonly #known = new Map<string, Buffer>();
  readonly #repository: Repository;

  constructor(repository: Repository) {
    this.#repository = repository;
  }

  readonly store = (type: string, bytes: Buffer): string => {
    const id = this.#repository.idOf(type, bytes);
    this.stored.set(id, { type, bytes });
    this.#known.set(id, bytes);
    return id;
  };

  /** For content that only goes to the working files. */
  hold(bytes: Buffer): string {
    const id = this.#repository.idOf('blob', bytes);
    this.#known.set(id, bytes);
    return id;
  }

  /** Asks git once for all that is not known here. */
  readAll(ids: string[]): (id: string) => Buffer {
    const read = this.#repository.read(ids.filter((id) => !this.#known.has(id)));
    return (id) => this.#known.get(id) ?? (read.get(id) as Buffer);
  }

  read(id: string): Buffer {
    return this.readAll([id])(id);
  }
}
