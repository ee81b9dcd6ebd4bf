import { hash } from 'node:crypto';
import type { Json } from '../../jsonl/json.ts';

// A session travels as a log of its rows: the `session`, each `message` followed by its `part`s, then the `todo`s.
// A record has the row's columns and a `type`. Messages and parts hold their JSON in `data`.
// An `undone` or `v2` record stands for a row that cannot travel, so that it is counted.

export interface MessageData {
  role: string;
  time: { created: number; completed?: number };
  parentID?: string;
  model?: Model;
  [key: string]: unknown;
}

export interface Model {
  providerID: string;
  modelID: string;
}

/** `provider/model`, where the model's name may have slashes of its own. */
export function parseModel(name: unknown, provider?: string): Model | undefined {
  if (typeof name !== 'string') return undefined;
  const qualified = provider && !name.startsWith(`${provider}/`) ? `${provider}/${name}` : name;
  const [, providerID, modelID] = /^([^/{]+)\/([^{]+)$/.exec(qualified.trim()) ?? [];
  return providerID ? { providerID, modelID } : undefined;
}

/** The provider of turns that come from another agent. */
export const CONVERTED = 'baton';

/** Where a session's pending undo begins. */
export interface Revert {
  messageID?: string;
  partID?: string;
}

export const UNDONE = { type: 'undone' };

/** Tells, row by row, whether an undo hides it. opencode deletes such rows at the next prompt. */
export class UndoneRows {
  readonly #revert: Revert;
  #isPast = false;

  constructor(revert: Revert | null | undefined) {
    this.#revert = revert ?? {};
  }

  hidesMessage(id: string): boolean {
    const hides = this.#isPast || (id === this.#revert.messageID && !this.#revert.partID);
    this.#isPast ||= id === this.#revert.messageID;
    return hides;
  }

  /** The parts of a message that is not hidden. */
  visible<P extends { id: string }>(parts: P[]): P[] {
    const cut = this.#isPast ? parts.findIndex(({ id }) => id === this.#revert.partID) : -1;
    return cut < 0 ? parts : parts.slice(0, cut);
  }
}

/** Whether a text part is what a person typed or the model answered. */
export function isSpoken(part: Json): boolean {
  return part.value('synthetic') !== true && part.value('ignored') !== true;
}

export const isSessionId = (id: string): boolean => /^ses[\w-]{1,100}$/.test(id);
export const isMessageId = (id: string): boolean => /^msg[\w-]{1,100}$/.test(id);
export const isPartId = (id: string): boolean => /^prt[\w-]{1,100}$/.test(id);

const hexFrom = (seed: string, length: number): string => hash('sha256', seed).slice(0, length);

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
