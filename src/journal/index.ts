import { existsSync } from 'node:fs';
import { type Host, stateDir } from '../base/host.ts';
import type { Change } from './changes.ts';
import { leftoversFile } from './crossing.ts';
import { type CommitOptions, execute } from './execute.ts';
import { type Header, nextId, type Operation, type OperationRequest, pendingFolder, readHeader } from './journal.ts';
import { isLocked, withLock } from './lock.ts';
import { type Recovery, rollBack } from './rollback.ts';
import { sweepStages } from './stage.ts';

export { StalePlanError } from './errors.ts';
export { history } from './journal.ts';
export { assertUndoable, planUndo, type UndoAction, type UndoPlan, undo } from './undo.ts';
export type { CommitOptions, Operation, OperationRequest, Recovery };

/**
 * Makes all of the changes or none, and records them for undo. The caller discards the stage afterwards.
 * @throws StalePlanError if what the plan saw has changed, and BusyError if a database or the home stays locked.
 */
export async function commit(
  host: Host,
  { kind, summary, sessions, continues }: OperationRequest,
  changes: Change[],
  options: CommitOptions = {},
): Promise<Operation | undefined> {
  if (changes.length === 0) return undefined;
  return withLock(host, options.signal, async () => {
    rollBack(host);
    options.precondition?.();
    const header: Header = {
      id: nextId(host),
      kind,
      summary,
      sessions: sessions.map(({ id, agent, newTurns }) => ({ id, agent, newTurns })),
      ...(continues && { continues }),
      at: new Date().toISOString(),
    };
    await execute(host, header, changes, options);
    return { ...header, status: 'done' };
  });
}

/** Rolls back an interrupted operation, or waits for one that is under way, so that a plan sees a settled home. */
export async function recover(host: Host): Promise<Recovery | undefined> {
  sweepStages(stateDir(host));
  if (!isLocked(host) && ![pendingFolder(host), leftoversFile(host)].some(existsSync)) return undefined;
  return withLock(host, undefined, async () => rollBack(host));
}

/** The operation that a killed baton left half done, which `recover` would roll back. */
export function unfinished(host: Host): Header | undefined {
  const header = readHeader(pendingFolder(host));
  return header && !isLocked(host) ? header : undefined;
}
