import { closeSync, mkdirSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { BusyError, errorCode } from '../base/errors.ts';
import type { Host } from '../base/host.ts';
import { DatabaseError, SQLITE_FULL } from '../base/sqlite.ts';
import type { Change, MovePath, RowChange } from './changes.ts';
import { deleteLeftovers, moveAcross, noteLeftovers } from './crossing.ts';
import { PartlyRolledBackError, RowConflictError, StalePlanError } from './errors.ts';
import { PRIVATE_FILE, PRIVATE_FOLDER, removeTree, syncFiles, syncFolders, tidy } from './files.ts';
import { type Header, prune, record, writeJournal } from './journal.ts';
import { type DatabaseJob, Preparation, WORK_FOLDER } from './prepare.ts';
import { revertRows } from './revert-rows.ts';
import { isBarrier, PROGRESS, parentsOf, rollBack, setProgress, workplace } from './rollback.ts';
import { readRowFile } from './row-file.ts';
import { RowTransaction } from './rows.ts';
import { applyStep, type Step, type Workplace } from './steps.ts';

export interface CommitOptions {
  /** Aborting rolls back, and rejects with the signal's reason. */
  signal?: AbortSignal;
  onProgress?: (done: number, total: number) => void;
  /** Runs under the lock, before anything is changed, and throws to refuse. */
  precondition?: () => void;
}

const TURN_MS = 25;

/**
 * Makes all of the changes or none, and returns once they are on the disk. The caller holds the lock.
 * In an undo, staged rows are a log to revert.
 */
export async function execute(host: Host, header: Header, changes: Change[], options: CommitOptions): Promise<void> {
  const execution = new Execution(header, workplace(host, header), options);
  try {
    try {
      const steps = await execution.prepare(changes);
      await execution.apply(steps);
      noteLeftovers(host, steps, workplace(host, header));
    } finally {
      execution.close();
    }
    record(host, header);
  } catch (error) {
    const kept = rollBack(host, execution.attempted)?.kept ?? [];
    throw kept.length > 0 ? new PartlyRolledBackError(header.kind, kept, error) : error;
  }
  tidy(() => deleteLeftovers(host));
  tidy(() => prune(host));
}

class Execution {
  /** How many steps may have had an effect. */
  attempted = 0;
  readonly #header: Header;
  readonly #place: Workplace;
  readonly #options: CommitOptions;
  readonly #transactions = new Map<Step, RowTransaction>();
  #progress = -1;
  #turnEnds = 0;

  constructor(header: Header, place: Workplace, options: CommitOptions) {
    this.#header = header;
    this.#place = place;
    this.#options = options;
  }

  /** Everything that can fail without a trace comes first: the checks, the database locks and the rows. */
  async prepare(changes: Change[]): Promise<Step[]> {
    const { folder } = this.#place;
    mkdirSync(folder, PRIVATE_FOLDER);
    this.#progress = openSync(join(folder, PROGRESS), 'wx', PRIVATE_FILE);
    const preparation = new Preparation(this.#place);
    await this.#each(changes, (change) => preparation.add(change));
    const jobs = [...preparation.databases.values()];
    for (const job of jobs) await this.#changeRows(job);
    await syncFiles(preparation.filesToSync(), this.#options.signal);
    preparation.seal();
    // Databases commit last, so that no index names a file before it is there.
    const steps = [...preparation.steps, ...jobs.map(({ step }) => step)];
    writeJournal(folder, this.#header, steps);
    return steps;
  }

  async apply(steps: Step[]): Promise<void> {
    for (const phase of splitAtBarriers(steps)) {
      for (const step of phase) {
        await this.#pause();
        await this.#take(step);
        this.#options.onProgress?.(this.attempted, steps.length);
      }
      // A move would take these paths away, and a database's rows may name them.
      await syncFiles(this.#place.unflushed.splice(0));
      await syncFolders(parentsOf(phase));
    }
    removeTree(join(this.#place.folder, WORK_FOLDER));
  }

  close(): void {
    for (const transaction of this.#transactions.values()) tidy(() => transaction.close());
    if (this.#progress >= 0) closeSync(this.#progress);
  }

  async #take(step: Step): Promise<void> {
    setProgress(this.#progress, this.attempted + 1, { flush: isBarrier(step) });
    this.attempted++;
    try {
      if (step.kind === 'rows') this.#transactions.get(step)?.commit();
      else if (step.kind === 'move') await this.#move(step);
      else applyStep(step, this.#place);
    } catch (error) {
      if (leftNoTrace(error)) this.attempted--;
      throw error;
    }
  }

  async #move(step: MovePath): Promise<void> {
    try {
      applyStep(step, this.#place);
    } catch (error) {
      // Only a rename can tell: two mounts of one disk have the same device number.
      if (errorCode(error) !== 'EXDEV') throw error;
      await moveAcross(step, this.#place, () => this.#pause());
    }
  }

  async #changeRows({ step, file, changes }: DatabaseJob): Promise<void> {
    const transaction = new RowTransaction(file, join(this.#place.folder, step.saved));
    this.#transactions.set(step, transaction);
    const apply = (change: RowChange): void => transaction.apply(change);
    for (const { staged, inserts } of changes) {
      if (this.#header.kind === 'undo') await this.#each(revertOrRefuse(transaction, staged), () => {});
      else await this.#each(readRowFile<RowChange>(staged), apply);
      await this.#each(inserts?.((table, key) => transaction.table(table).count(key) > 0) ?? [], apply);
    }
    transaction.seal();
    if (step.fresh) {
      transaction.commit();
      this.#transactions.delete(step);
      transaction.close();
    }
  }

  async #each<T>(items: Iterable<T>, work: (item: T) => void): Promise<void> {
    for (const item of items) {
      if (performance.now() > this.#turnEnds) await this.#pause();
      this.#options.signal?.throwIfAborted();
      work(item);
    }
  }

  /** The work is synchronous for speed, so it lets signal handlers and timers have a turn now and then. */
  async #pause(): Promise<void> {
    if (performance.now() > this.#turnEnds) {
      await nextTurn();
      this.#turnEnds = performance.now() + TURN_MS;
    }
    this.#options.signal?.throwIfAborted();
  }
}

function splitAtBarriers(steps: Step[]): Step[][] {
  const phases: Step[][] = [[]];
  for (const step of steps) {
    if (isBarrier(step)) phases.push([]);
    phases[phases.length - 1].push(step);
  }
  return phases;
}

/** Rollback must not visit such a step: its path is now someone else's, or its database would refuse again. */
function leftNoTrace(error: unknown): boolean {
  if (error instanceof DatabaseError) return error.errcode === SQLITE_FULL;
  return error instanceof StalePlanError || error instanceof BusyError;
}

function* revertOrRefuse(transaction: RowTransaction, logPath: string): Generator<void> {
  const conflicts = yield* revertRows(transaction, logPath);
  if (conflicts.length > 0) throw new RowConflictError(conflicts);
}
