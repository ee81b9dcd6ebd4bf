import type { Host } from '../../base/host.ts';
import type { Controls } from '../../base/progress.ts';
import { plural } from '../../base/text.ts';
import type { Change } from '../../journal/changes.ts';
import { commit, type OperationRequest, recover, StalePlanError } from '../../journal/index.ts';
import { Stage } from '../../journal/stage.ts';

// What an import, a restore and a conversion all do before they plan, and to commit.

/** Gives `plan` a new stage, which is discarded if it throws, and the notes on what had to be recovered first. */
export async function planOnStage<Plan>(
  host: Host,
  options: { dryRun?: boolean },
  plan: (stage: Stage, notes: string[]) => Promise<Plan>,
): Promise<Plan> {
  const recovered = options.dryRun ? undefined : await recover(host);
  const kept = (recovered?.kept ?? []).map((path) => `${path} was kept, because it has been used since.`);
  const stage = new Stage(host, options);
  try {
    return await plan(
      stage,
      recovered ? ['An operation that had been interrupted was rolled back first.', ...kept] : [],
    );
  } catch (error) {
    stage.discard();
    throw error;
  }
}

export interface PlannedChanges {
  changes: Change[];
  /** Runs under the commit's lock. */
  precondition?(): void;
  /** Run after the commit. */
  checks?: (() => void)[];
}

/** Returns the operation's id, or undefined if nothing changed. */
export async function commitPlanned(
  host: Host,
  request: OperationRequest,
  { changes, precondition, checks = [] }: PlannedChanges,
  { signal, onProgress }: Controls,
): Promise<string | undefined> {
  const done = await commit(host, request, changes, {
    signal,
    precondition,
    onProgress: (done, total) => onProgress?.({ phase: 'writing', done, total }),
  });
  for (const check of checks) check();
  return done?.id;
}

/** What `history` says of the sessions that an operation wrote. */
export function summaryOf(sessions: { title: string }[]): string {
  return sessions.length === 1 ? sessions[0].title : plural(sessions.length, 'session');
}

const ATTEMPTS = 3;

/** Makes a plan, uses it and discards it. If another program changes the same files in between, it plans again. */
export async function withPlan<Plan extends { discard(): void }, Result>(
  makePlan: (attempt: number) => Promise<Plan>,
  use: (plan: Plan) => Result | Promise<Result>,
): Promise<Result> {
  for (let attempt = 1; ; attempt++) {
    const plan = await makePlan(attempt);
    try {
      return await use(plan);
    } catch (error) {
      if (!(error instanceof StalePlanError) || attempt === ATTEMPTS) throw error;
    } finally {
      plan.discard();
    }
  }
}
