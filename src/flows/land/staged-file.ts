import { closeSync, openSync, writeFileSync } from 'node:fs';
import { BATCH_BYTES } from '../../base/limits.ts';
import { Scratch } from '../../base/scratch.ts';
import { PRIVATE_FILE, unless } from '../../journal/files.ts';
import type { Stage } from '../../journal/stage.ts';
import { readAt, readBatches } from '../../jsonl/lines.ts';
import { fileAt } from '../../session/files.ts';
import type { ComparedFile } from '../../session/lineage.ts';

// Most logs of a repeated import are here already, byte for byte. Those are compared as they come, and not written.

export interface WrittenFile extends Pick<ComparedFile, 'coveredBy'> {
  name: string;
  bytes: number;
  path: string;
  /** Nothing was written, and `path` is that of the local log which starts with these bytes. */
  isHeld: boolean;
}

/** Such a log fails again when it is reconciled, where it costs only its own session. */
const UNREADABLE = ['ENOENT', 'EACCES', 'EPERM', 'EBUSY'];
const scratch = new Scratch();

/** Writes a private file at `path`, unless the file at `local` holds all that it is given. It must be closed. */
export class FileWriter {
  readonly file: WrittenFile;
  readonly #path: string;
  #descriptor: number;

  constructor(name: string, path: string, local?: string) {
    this.#path = path;
    const held = local === undefined ? undefined : unless(UNREADABLE, () => openSync(local, 'r'));
    this.#descriptor = held ?? openSync(path, 'wx', PRIVATE_FILE);
    this.file = { name, bytes: 0, path: local && held !== undefined ? local : path, isHeld: held !== undefined };
  }

  write(bytes: Buffer): void {
    const { file } = this;
    if (file.isHeld && !this.#comesNext(bytes)) this.#startWriting();
    if (!file.isHeld) writeFileSync(this.#descriptor, bytes);
    file.bytes += bytes.length;
  }

  close(): void {
    closeSync(this.#descriptor);
  }

  /** In slices, so that a huge record is not held once more. */
  #comesNext(bytes: Buffer): boolean {
    for (let at = 0; at < bytes.length; at += BATCH_BYTES) {
      const slice = bytes.subarray(at, at + BATCH_BYTES);
      if (!readAt(this.#descriptor, this.file.bytes + at, slice.length, scratch).equals(slice)) return false;
    }
    return true;
  }

  #startWriting(): void {
    const { file } = this;
    const local = this.#descriptor;
    this.#descriptor = openSync(this.#path, 'wx', PRIVATE_FILE);
    try {
      for (let at = 0; at < file.bytes; at += BATCH_BYTES)
        writeFileSync(this.#descriptor, readAt(local, at, Math.min(BATCH_BYTES, file.bytes - at), scratch));
    } finally {
      closeSync(local);
    }
    file.path = this.#path;
    file.isHeld = false;
  }
}

/** One that is held is read from the local log, and is copied to the stage only if its own path is asked for. */
export function stagedFile({ name, bytes, path, isHeld, coveredBy }: WrittenFile, stage: Stage): ComparedFile {
  if (!isHeld) return coveredBy ? { ...fileAt(name, path), coveredBy } : fileAt(name, path);
  const read: ComparedFile['read'] = (scratch) => readBatches(path, { end: bytes, scratch });
  let copy: string | undefined;
  return {
    name,
    heldBy: path,
    read,
    get path() {
      copy ??= stage.write(read());
      return copy;
    },
  };
}
