import { hash } from 'node:crypto';
import type { SessionFile } from './adapter.ts';

export function isUuid(id: string): boolean {
  return /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i.test(id);
}

/** Shaped as a random UUID, since agents check the version digits. */
export function uuidFrom(seed: string): string {
  const hex = hash('sha256', seed);
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-4${hex.slice(13, 16)}-8${hex.slice(17, 20)}-${hex.slice(20, 32)}`;
}

/** The file with each old id replaced wherever it stands, since ids also occur inside paths and text. */
export function withIds(file: SessionFile, ids: ReadonlyMap<string, string>): SessionFile {
  function* read(): Generator<Buffer> {
    for (const batch of file.read()) {
      let text = batch.toString('latin1');
      for (const [old, id] of ids) text = text.replaceAll(old, id);
      yield Buffer.from(text, 'latin1');
    }
  }
  return { name: file.name, read };
}

// A converted record's id ends in a mark. Converted again it stays as it is, so an item has one id in every agent.

const MARK = 'ba70c0de';
const CONVERTED_ID = new RegExp(`([0-9a-f]{8})-?([0-9a-f]{4})-?(4[0-9a-f]{3})-?(8[0-9a-f]{3})-?([0-9a-f]{4}${MARK})`);

export function convertedIdFrom(seed: string): string {
  return uuidFrom(seed).slice(0, -MARK.length) + MARK;
}

/** Returns undefined unless a record's id holds a converted one, with its hyphens or without. */
export function convertedIdIn(id: string | undefined): string | undefined {
  return id?.includes(MARK) ? CONVERTED_ID.exec(id)?.slice(1).join('-') : undefined;
}
