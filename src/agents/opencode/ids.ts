import { createHash } from 'node:crypto';

export const isSessionId = (id: string): boolean => /^ses[\w-]{1,100}$/.test(id);
export const isMessageId = (id: string): boolean => /^msg[\w-]{1,100}$/.test(id);
export const isPartId = (id: string): boolean => /^prt[\w-]{1,100}$/.test(id);

function hexFrom(seed: string, length: number): string {
  return createHash('sha256').update(seed).digest('hex').slice(0, length);
}

export function sessionIdFrom(seed: string): string {
  return `ses_${hexFrom(seed, 26)}`;
}

/** Ids for the messages and parts of a new session, in ascending order and below any that opencode makes. */
export function rowIdsFor(session: string, first = 0): (prefix: 'msg' | 'prt') => string {
  const tail = hexFrom(session, 14);
  let count = first;
  return (prefix) => `${prefix}_${(count++).toString(16).padStart(12, '0')}${tail}`;
}

// Message and part ids are unique in the whole database, so a copy needs its own. It gets the original with a suffix,
// which keeps both its order and its identity.

const COPY_SUFFIX = /-[0-9a-f]{10}$/;

export function originalId(id: string): string {
  return id.replace(COPY_SUFFIX, '');
}

export function copyIdsFor(session: string): (id: string) => string {
  const suffix = `-${hexFrom(session, 10)}`;
  return (id) => originalId(id) + suffix;
}

/** It sorts right after the message that baton's note follows. */
export const noteIdAfter = (message: string, uuid: string): string => `${originalId(message)}_note${uuid.slice(0, 8)}`;
export const isNoteId = (id: string): boolean => /_note[0-9a-f]{8}$/.test(originalId(id));
