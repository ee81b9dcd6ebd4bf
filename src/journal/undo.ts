import { BatonError } from '../base/errors.ts';
import type { Host } from '../base/host.ts';
import type { Change } from './changes.ts';
import { explainFailure, RowConflictError } from './errors.ts';
import { type CommitOptions, execute } from './execute.ts';
import { isWithin } from './files.ts';
import { history, type Operation, operationFolder, readSteps } from './journal.ts';
import { withLock } from './lock.ts';
import { type Finding, Reversal } from './reversal.ts';
import { revertAlone } from './revert-rows.ts';
import { rollBack } from './rollback.ts';
import { Stage } from './stage.ts';

export type UndoAction =
  { action: 'remove' | 'restore' | 'revert-rows'; path: string } | { action: 'move'; path: string; to: string };

export interface UndoPlan {
  operation: Operation;
  actions: UndoAction[];
  /** Files of the operation that something else has since removed or moved. */
  missing: string[];
  /** What the undo would discard, a sentence each. While there is any, `undo` refuses. */
  conflicts: string[];
}

const CONFLICTS_SHOWN = 10;

/**
 * Describes the undo of an operation, by default the latest that is still in effect. Changes nothing.
 * Trying out the rows takes nearly as long as the undo. Without `tryRows`, it is left to `undo` to refuse over them.
 */
export function planUndo(host: Host, id?: string, { tryRows = true } = {}): UndoPlan {
  try {
    const operation = choose(host, id);
    const { changes, missing, conflicts } = reverse(host, operation);
    // A refusal names all that is in the way.
    for (const change of tryRows || conflicts.length > 0 ? changes : []) {
      if (change.kind === 'rows') conflicts.push(...revertAlone(change.database, change.staged, { commit: false }));
    }
    return { operation, actions: changes.flatMap(describe), missing, conflicts };
  } catch (error) {
    throw explainFailure(error);
  }
}

/** Reverses an operation, wholly or not at all. It checks everything again, since time has passed. */
export async function undo(host: Host, plan: UndoPlan, options: CommitOptions = {}): Promise<Operation> {
  assertUndoable(plan);
  return withLock(host, options.signal, async () => {
    rollBack(host);
    const operation = choose(host, plan.operation.id);
    const stage = new Stage(host);
    try {
      const { changes, conflicts } = reverse(host, operation, stage);
      assertUndoable({ operation, conflicts });
      const { id, summary, sessions } = operation;
      await execute(host, { id, kind: 'undo', summary, sessions, at: new Date().toISOString() }, changes, options);
    } catch (error) {
      if (error instanceof RowConflictError) assertUndoable({ operation, conflicts: error.conflicts });
      throw error;
    } finally {
      stage.discard();
    }
    return { ...operation, status: 'undone' };
  });
}

/** Throws the refusal that names what an undo would discard. */
export function assertUndoable({ operation, conflicts }: Pick<UndoPlan, 'operation' | 'conflicts'>): void {
  if (conflicts.length === 0) return;
  const more = conflicts.length - CONFLICTS_SHOWN;
  throw new BatonError(
    [
      `Undoing ${operation.kind} ${operation.id} would discard what has been added since:`,
      ...conflicts.slice(0, CONFLICTS_SHOWN).map((conflict) => `  ${conflict}`),
      ...(more > 0 ? [`  and ${more} more`] : []),
      operation.kind === 'move'
        ? 'Nothing was changed. To move the project back as it is now, use "baton mv".'
        : 'Nothing was changed. Take back those edits, or delete a session that it brought in its agent, and undo again.\n' +
          'Do not delete a session that was yours before: undo would not bring it back.',
    ].join('\n'),
  );
}

function choose(host: Host, id?: string): Operation {
  const wanted = id?.trim();
  const operation = history(host).find((past) =>
    wanted === undefined ? past.status === 'done' && past.kind !== 'sync' : past.id === wanted,
  );
  if (operation?.status === 'done') return operation;
  if (wanted === undefined) throw new BatonError('There is nothing to undo. "baton history" lists past operations.');
  if (!operation) throw new BatonError(`There is no operation ${wanted}. "baton history" lists those that are kept.`);
  const outcome = operation.status === 'undone' ? 'has already been undone' : 'was interrupted and rolled back';
  throw new BatonError(`Operation ${wanted} ${outcome}. "baton history" lists the others.`);
}

function reverse(
  host: Host,
  operation: Operation,
  stage?: Stage,
): { changes: Change[]; missing: string[]; conflicts: string[] } {
  const folder = operationFolder(host, operation.id);
  const { changes, missing, conflicts } = new Reversal(folder, readSteps(folder), stage);
  if (missing.length + conflicts.length === 0) return { changes, missing, conflicts: [] };
  const laterChange = laterChanges(host, operation);
  const explain = ({ path, problem }: Finding): string => {
    const later = laterChange(path);
    return later ? `${path} was changed by ${later.kind} ${later.id}: undo that first` : `${path} ${problem}`;
  };
  const displaced = missing.filter(laterChange).map((path) => ({ path, problem: 'is gone' }));
  return { changes, missing, conflicts: [...conflicts, ...displaced].map(explain) };
}

/** Finds the latest operation after this one that changed a path, or moved a folder above it. */
function laterChanges(host: Host, { id }: Operation): (path: string) => Operation | undefined {
  const later = history(host)
    .filter((other) => other.status === 'done' && Number(other.id) > Number(id))
    .map((other) => {
      const steps = readSteps(operationFolder(host, other.id));
      const written = new Set(steps.map((step) => (step.kind === 'move' ? step.to : step.path)));
      return { other, written, moves: steps.filter((step) => step.kind === 'move') };
    });
  return (path) =>
    later.find(({ written, moves }) => written.has(path) || moves.some(({ from }) => isWithin(path, from)))?.other;
}

function describe(change: Change): UndoAction[] {
  if (change.kind === 'move') return [{ action: 'move', path: change.from, to: change.to }];
  if (change.kind === 'rows') return [{ action: 'revert-rows', path: change.database }];
  if (change.kind === 'create-folder' || change.kind === 'remove-folder') return [];
  return [
    { action: change.kind === 'remove' || change.kind === 'remove-link' ? 'remove' : 'restore', path: change.path },
  ];
}
