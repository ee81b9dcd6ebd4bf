import { join } from 'node:path';
import { readText } from '../base/disk.ts';
import { stateDir } from '../base/host.ts';
import type { Repository } from './repository.ts';

/** The last hand-off that was applied in a checkout. Work that goes on from it, either way, is merged against it. */
export interface Receipt {
  id: string;
  sender: string;
  senderBranch?: string;
  /** The hand-off of ours from which that one went on. */
  answers?: string;
  branch?: string;
  bases: string[];
  sessions: string[];
  /** The files as it brought them. */
  tree: string;
}

export function receiptPath(repository: Repository, top = repository.top): string {
  return join(stateDir(repository.host), 'received', repository.identity(top));
}

/** Returns undefined unless the receipt is about this same work: it shares a session or a base commit with it. */
export function receiptFor(repository: Repository, sessions: string[], bases: string[]): Receipt | undefined {
  const text = readText(receiptPath(repository));
  if (!text) return undefined;
  const receipt: Receipt = JSON.parse(text);
  const isRelated =
    receipt.sessions.some((id) => sessions.includes(id)) || receipt.bases.some((id) => bases.includes(id));
  // git prunes a tree that nothing refers to, by default after two weeks.
  return isRelated && repository.describe([receipt.tree]).size > 0 ? receipt : undefined;
}
