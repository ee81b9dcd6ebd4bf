import type { Readable } from 'node:stream';

export interface StoredEntry {
  name: string;
  /** When it was written, in milliseconds. Absent for a folder. */
  writtenAt?: number;
}

/** Named objects that every replica sees. A name is a path with `/`, and an object appears whole or not at all. */
export interface Storage {
  /** A stream must hold exactly `length` bytes, or fail. */
  write(name: string, content: string | Readable, length?: number): Promise<void>;
  /** Returns false if the name is taken. Of several callers at once, exactly one succeeds. */
  create(name: string, content: string): Promise<boolean>;
  /** Returns undefined if there is no such object. */
  read(name: string, start?: number): Promise<Readable | undefined>;
  /** What lies directly in a folder. */
  list(folder: string): Promise<StoredEntry[]>;
  remove(name: string): Promise<void>;
  removeFolder(folder: string): Promise<void>;
}
