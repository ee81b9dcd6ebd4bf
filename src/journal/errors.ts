import { BatonError, errorCode, errorMessage } from '../base/errors.ts';

/** What the plan saw has changed. Nothing was done and the stage is intact, so the caller can plan again. */
export class StalePlanError extends BatonError {
  override readonly code = 'BATON_STALE_PLAN';

  constructor(what: string) {
    super(`${what} while baton was working. Nothing was changed: run the command again.`);
  }
}

/** An operation failed, and its rollback left alone the paths that something else had used in the meantime. */
export class PartlyRolledBackError extends BatonError {
  override readonly code = 'BATON_PARTLY_ROLLED_BACK';
  readonly kept: string[];

  constructor(kind: string, kept: string[], cause: unknown) {
    const reason = errorMessage(cause).replace(/\.? Nothing was changed.*|\.$/s, '');
    super(
      `The ${kind} stopped: ${reason}. It was rolled back, except for what has been used since: ${kept.join(', ')}. ` +
        'Look at that before you try again.',
      { cause },
    );
    this.kept = kept;
  }
}

/** The system refused a write, as it does on a full disk. Nothing was changed. */
export class WriteError extends BatonError {
  override readonly code = 'BATON_CANNOT_WRITE';
}

const NO_SPACE = 'Free some disk space';
const NO_RIGHT = 'Check its owner and permissions';
const REMEDIES: Record<string, string> = {
  ENOSPC: NO_SPACE,
  EDQUOT: NO_SPACE,
  EACCES: NO_RIGHT,
  EPERM: NO_RIGHT,
  EROFS: 'Make the filesystem writable',
  EXDEV: 'Choose a place on the same filesystem',
};

/** Turns a system error into one that tells the user what to do. Other errors pass through. */
export function explainFailure(error: unknown): unknown {
  if (!(error instanceof Error && 'syscall' in error)) return error;
  const remedy = REMEDIES[errorCode(error) ?? ''] ?? 'Put that right';
  return new WriteError(`${errorMessage(error)}. Nothing was changed. ${remedy} and try again.`, { cause: error });
}

/** Taking back an operation's rows would discard what has been added since. */
export class RowConflictError extends Error {
  readonly conflicts: string[];

  constructor(conflicts: string[]) {
    super(conflicts.join('; '));
    this.conflicts = conflicts;
  }
}
