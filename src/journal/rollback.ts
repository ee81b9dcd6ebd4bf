import { existsSync, fsyncSync, ftruncateSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { BatonError, BusyError, errorMessage } from '../base/errors.ts';
import type { Host } from '../base/host.ts';
import { deleteLeftovers, leftoversFile } from './crossing.ts';
import { StalePlanError } from './errors.ts';
import { removeFile, statOf, syncFolder, tidy, withFile } from './files.ts';
import { forget, type Header, pendingFolder, readHeader, readSteps, recordInterrupted } from './journal.ts';
import { revertAlone } from './revert-rows.ts';
import { type RowsStep, rollBackStep, type Step, type Workplace } from './steps.ts';

/** An empty file whose length is the number of steps begun. Setting a length needs no free space. */
export const PROGRESS = 'progress';

/** An operation that was interrupted and has been rolled back, except for the paths in `kept`. */
export interface Recovery extends Header {
  kept: string[];
}

export function workplace(host: Host, { at }: Header): Workplace {
  return { folder: pendingFolder(host), tempName: `.baton-${Date.parse(at)}.tmp`, unflushed: [] };
}

/**
 * Rollback can tell from a file whether its step happened, but not from a database or across a move.
 * So the count is flushed before those steps, and after a power cut it can only lag as far as the next of them.
 */
export function isBarrier(step: Step): boolean {
  return step.kind === 'move' || step.kind === 'rows';
}

export function setProgress(fd: number, begun: number, { flush }: { flush: boolean }): void {
  ftruncateSync(fd, begun);
  if (flush) fsyncSync(fd);
}

/** The folders whose entries the steps change. They are flushed before the journal lets go of the operation. */
export function parentsOf(steps: Step[]): string[] {
  const parents = steps.flatMap((step) => {
    if (step.kind === 'move') return [dirname(step.from), dirname(step.to)];
    return step.kind === 'rows' ? [] : [dirname(step.path)];
  });
  return [...new Set(parents)];
}

/** Rolls back the pending operation, if there is one. `attempted` is given by the process that ran it. */
export function rollBack(host: Host, attempted?: number): Recovery | undefined {
  const folder = pendingFolder(host);
  if (!existsSync(folder)) {
    tidy(() => deleteLeftovers(host));
    return undefined;
  }
  const header = readHeader(folder);
  try {
    if (existsSync(leftoversFile(host))) {
      removeFile(leftoversFile(host));
      syncFolder(dirname(folder));
    }
    const kept = header ? rollBackSteps(readSteps(folder), workplace(host, header), attempted) : [];
    if (kept.length > 0) recordInterrupted(host, kept);
    else forget(folder);
    return header && { ...header, kept };
  } catch (error) {
    const Failure = error instanceof BusyError ? BusyError : BatonError;
    throw new Failure(
      `An unfinished ${header?.kind ?? 'operation'} could not be rolled back: ${errorMessage(error).replace(/\.$/, '')}. ` +
        `Its journal is safe in ${folder}. Put that right, and the next command that changes anything will go on.`,
      { cause: error },
    );
  }
}

function rollBackSteps(steps: Step[], place: Workplace, attempted?: number): string[] {
  return withFile(join(place.folder, PROGRESS), 'r+', (progress) => {
    const begun = attempted ?? statOf(join(place.folder, PROGRESS))?.size ?? 0;
    let end = begun;
    while (attempted === undefined && end < steps.length && !isBarrier(steps[end])) end++;
    const kept: string[] = [];
    for (let index = end - 1; index >= 0; index--) {
      const step = steps[index];
      const undone = step.kind === 'rows' ? rollBackRows(step, place) : rollBackStep(step, place);
      if (!undone && index < begun) kept.push(step.kind === 'move' ? step.to : step.path);
      if (isBarrier(step)) setProgress(progress, index, { flush: true });
    }
    for (const parent of parentsOf(steps.slice(0, end))) syncFolder(parent);
    return kept;
  });
}

function rollBackRows({ path, saved, fresh }: RowsStep, { folder }: Workplace): boolean {
  try {
    return fresh || !existsSync(path) || revertAlone(path, join(folder, saved), { commit: true }).length === 0;
  } catch (error) {
    if (error instanceof StalePlanError) return false;
    throw error;
  }
}
