import { BatonError, BusyError, errorMessage, UsageError } from '../../base/errors.ts';
import type { Change } from '../../journal/changes.ts';
import { StalePlanError } from '../../journal/index.ts';
import { stampOf } from '../../journal/stage.ts';
import {
  type Adapter,
  type Arrival,
  type ArrivalChanges,
  type LandContext,
  landingOf,
  type StagedFile,
  TRANSCRIPT,
} from '../../session/adapter.ts';
import type { Converter } from '../convert/converter.ts';
import type { Arrangement, Placed } from './arrangement.ts';
import { outdatedFiles, type Reconciling, reconcile } from './reconcile.ts';
import type { UnpackedSession } from './unpack.ts';

export interface LandedSession {
  id: string;
  agent: string;
  project: string;
  title: string;
  turns: number;
  /** `pending`: it cannot land yet, for the reason in `detail`; a repeat picks it up. */
  status: 'new' | 'unchanged' | 'updated' | 'forked' | 'pending';
  /** The command that resumes it, to be run in `project`. */
  resume: string[];
  /** The id that it had in the bundle, if that is another. */
  forkedFrom?: string;
  /** The session in the bundle, if that is another agent's. */
  convertedFrom?: { agent: string; id: string };
  detail?: string;
  /** Why it is pending, if its agent is using it (`busy`) or landing it failed (`error`). */
  cause?: 'busy' | 'error';
}

export interface SessionPlan {
  sessions: LandedSession[];
  changes: Change[];
  notes: string[];
  /** To be run after the commit. */
  checks: (() => void)[];
  /** To be run under the commit's lock, since an agent may have opened a session while the question waited. */
  precondition(): void;
}

/** Lands every session in one agent, converting those of the others. */
export interface ConvertingTo {
  adapter: Adapter;
  withTools?: boolean;
}

interface Waiting {
  arrival: Arrival;
  position: number;
  /** It is known to be here already. */
  isSettled?: boolean;
  forkedFrom?: string;
  convertedFrom?: LandedSession['convertedFrom'];
}

type Reported = Omit<Waiting, 'arrival'> & { arrival: Pick<Arrival, 'id' | 'project' | 'title' | 'kept'> };

/** `error` is set if it is pending because something threw. */
type Outcome = ArrivalChanges['sessions'][number] & { error?: unknown };

/** One session that cannot land is reported as pending. Throws if that is true of all. */
export async function planSessions(
  arrangement: Arrangement,
  unpacked: UnpackedSession[],
  context: LandContext,
  to?: ConvertingTo,
): Promise<SessionPlan> {
  const guards: (() => void)[] = [];
  const errors: unknown[] = [];
  const plan: Omit<SessionPlan, 'precondition'> = { sessions: [], changes: [], notes: [], checks: [] };
  const converter = to && new (await import('../convert/converter.ts')).Converter(to.adapter, context, to.withTools);
  const byAdapter = new Map<Adapter, Waiting[]>();
  const claimed = new Map<string, StagedFile[]>();
  const report = (
    adapter: Adapter,
    { arrival, position, forkedFrom, convertedFrom }: Reported,
    status: LandedSession['status'],
    { pending, error }: Omit<Outcome, 'changes'> = {},
  ): void => {
    if (error) errors.push(error);
    const { id, project, title, kept } = arrival;
    const resume = landingOf(adapter).resumeCommand(id);
    plan.sessions[position] = {
      id,
      agent: adapter.name,
      project,
      title,
      turns: kept.of('turns'),
      status,
      resume,
      forkedFrom,
      convertedFrom,
      detail: pending,
      cause: error ? (error instanceof BusyError ? 'busy' : 'error') : undefined,
    };
  };

  for (const [position, placed] of arrangement.sessions.entries()) {
    const adapter = to?.adapter ?? placed.adapter;
    let incoming: ReturnType<typeof arrive>;
    try {
      incoming = arrive(
        placed,
        unpacked[position],
        { ...context, claimed },
        adapter === placed.adapter ? undefined : converter,
      );
    } catch (error) {
      const { title, counts } = unpacked[position];
      const arrival = { id: placed.entry.id, project: placed.project, title, kept: counts.kept };
      report(adapter, { arrival, position }, 'pending', failure(error));
      continue;
    }
    const group = byAdapter.get(adapter) ?? [];
    byAdapter.set(adapter, group);
    if (!incoming) plan.notes.push(`Left out session ${placed.entry.id}, which holds no conversation.`);
    else if (incoming.isSettled) report(adapter, { ...incoming, position }, 'unchanged');
    else group.push({ ...incoming, position });
  }

  for (const [adapter, group] of byAdapter) {
    const { changes, notes, outcomes, check, precondition } = await landArrivals(
      adapter,
      group.map(({ arrival }) => arrival),
      context,
    );
    plan.changes = plan.changes.concat(changes);
    plan.notes.push(...notes);
    if (check) plan.checks.push(check);
    guards.push(precondition);
    group.forEach((waiting, index) => {
      const { changes, pending } = outcomes[index];
      const ifLocal = changes.length > 0 ? 'updated' : 'unchanged';
      const landed = waiting.arrival.local ? ifLocal : waiting.forkedFrom ? 'forked' : 'new';
      report(adapter, waiting, pending ? 'pending' : landed, outcomes[index]);
      const outdated = landed === 'updated' ? outdatedFiles(context.host, adapter, waiting.arrival) : [];
      if (outdated.length > 0) {
        const names = `${outdated.slice(0, 5).join(', ')}${outdated.length > 5 ? ' and others' : ''}`;
        plan.notes.push(`Session ${waiting.arrival.id} has another version of ${names} in the bundle. Yours is kept.`);
      }
    });
  }
  const sessions = plan.sessions.filter(Boolean);
  if (errors.length > 0 && errors.length === sessions.length) throw errors[0];

  function precondition(): void {
    try {
      for (const guard of guards) guard();
    } catch (error) {
      // A new plan lands the others.
      throw error instanceof BusyError && sessions.length > 1 ? new StalePlanError('An agent opened a session') : error;
    }
  }
  return { ...plan, sessions, precondition };
}

/** Nothing for a session that holds no conversation. */
function arrive(
  placed: Placed,
  unpacked: UnpackedSession,
  context: Reconciling,
  converter?: Converter,
): Omit<Waiting, 'position'> | undefined {
  const { files, title, counts } = unpacked;
  const { id, agent, updatedAt } = placed.entry;
  if (files[0]?.name !== TRANSCRIPT || stampOf(files[0].path)?.size === 0) return undefined;
  if (!converter) {
    const { arrival, isSettled } = reconcile(placed, unpacked, context);
    return { arrival, isSettled, forkedFrom: arrival.id === id ? undefined : id };
  }
  const converted = converter.convert({
    adapter: placed.adapter,
    id,
    title,
    project: placed.project,
    updatedAt,
    files,
  });
  if (!converted) return undefined;
  const { arrival, forkedFrom, status, leftOut } = converted;
  counts.leftOut.addAll(leftOut.toJSON());
  return { arrival, forkedFrom, convertedFrom: { agent, id }, isSettled: status === 'unchanged' };
}

/** A wrong or missing option concerns every session, so it is thrown on. */
function failure(error: unknown): Outcome {
  if (error instanceof UsageError) throw error;
  return { changes: [], pending: errorMessage(error), error };
}

/** `outcomes` are in the order of `arrivals`. One that is open, or on which the adapter throws, costs only itself. */
export async function landArrivals(
  adapter: Adapter,
  arrivals: Arrival[],
  context: LandContext,
): Promise<{ changes: Change[]; notes: string[]; outcomes: Outcome[]; check?(): void; precondition(): void }> {
  const outcomes = new Map<Arrival, Outcome>();
  // Changes that serve several sessions cannot be taken apart, so the rest are planned again without those that fail.
  for (;;) {
    const rest = arrivals.filter((arrival) => !outcomes.has(arrival)).sort((a, b) => a.updatedAt - b.updatedAt);
    let landed: ArrivalChanges = { sessions: [] };
    try {
      if (rest.length > 0) landed = await landClosed(adapter, rest, context);
    } catch (error) {
      const failed = await findFailures(adapter, rest, { ...context, dryRun: true, drafts: undefined }, error);
      for (const [arrival, outcome] of failed) outcomes.set(arrival, outcome);
      continue;
    }
    const { sessions, changes = [], notes = [], readBack } = landed;
    for (const [index, arrival] of rest.entries()) outcomes.set(arrival, sessions[index]);
    const written = rest.filter((_, index) => sessions[index].changes.length > 0);
    return {
      changes: changes.concat(sessions.flatMap((session) => session.changes)),
      notes,
      outcomes: arrivals.map((arrival) => outcomes.get(arrival) as Outcome),
      check: readBack && written.length > 0 ? () => requireStored(adapter, written, new Set(readBack())) : undefined,
      precondition: () => requireClosed(adapter, rest, landed, context),
    };
  }
}

async function landClosed(adapter: Adapter, arrivals: Arrival[], context: LandContext): Promise<ArrivalChanges> {
  const landed = await landingOf(adapter).land(arrivals, context);
  requireClosed(adapter, arrivals, landed, context);
  return landed;
}

/** Halves arrivals that threw `error` together, down to those that throw alone. If none does, all have failed. */
async function findFailures(
  adapter: Adapter,
  arrivals: Arrival[],
  context: LandContext,
  error: unknown,
): Promise<[Arrival, Outcome][]> {
  const outcome = failure(error);
  const middle = arrivals.length >> 1;
  let failed: [Arrival, Outcome][] = [];
  for (const half of middle > 0 ? [arrivals.slice(0, middle), arrivals.slice(middle)] : []) {
    try {
      await landClosed(adapter, half, context);
    } catch (own) {
      failed = failed.concat(await findFailures(adapter, half, context, own));
    }
  }
  return failed.length > 0 ? failed : arrivals.map((arrival) => [arrival, outcome]);
}

function requireClosed(adapter: Adapter, arrivals: Arrival[], landed: ArrivalChanges, { host }: LandContext): void {
  if (landed.sessions.some(({ changes }) => changes.length > 0)) landed.requireClosed?.();
  for (const [index, { id, local }] of arrivals.entries()) {
    const isChanged = landed.sessions[index].changes.some(({ kind }) => kind !== 'create');
    if (local && isChanged && adapter.upkeep?.isOpen(host, local)) {
      throw new BusyError(
        `${adapter.label} has session ${id} open, so it cannot be added to. Close it there and try again.`,
      );
    }
  }
}

function requireStored({ label }: Adapter, written: Arrival[], stored: Set<string>): void {
  const lost = written.find(({ id }) => !stored.has(id));
  if (!lost) return;
  throw new BatonError(
    `Session ${lost.id} was written, but the store of ${label} does not give it back. Run "baton undo".`,
  );
}
