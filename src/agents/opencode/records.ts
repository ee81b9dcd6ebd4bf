import type { Json } from '../../jsonl/json.ts';

// A session travels as a log of its rows: the `session`, each `message` followed by its `part`s, then the `todo`s.
// A record has the row's columns and a `type`. Messages and parts hold their JSON in `data`.
// An `undone` or `v2` record stands for a row that cannot travel, so that it is counted.

export interface MessageData {
  role: string;
  time: { created: number; completed?: number };
  parentID?: string;
  model?: { providerID: string; modelID: string; variant?: string };
  [key: string]: unknown;
}

/** The version of opencode whose format this follows. */
export const VERSION = '1.19.5';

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
