import { registrationOf } from '../../agents/index.ts';
import { BatonError, BusyError, errorMessage, UsageError } from '../../base/errors.ts';
import type { Change } from '../../journal/changes.ts';
import { WriteError } from '../../journal/errors.ts';
import { StalePlanError } from '../../journal/index.ts';
import { agentOf } from '../../session/accounts.ts';
import {
  type Adapter,
  type Arrival,
  type ArrivalChanges,
  type LandContext,
  landingOf,
  type StagedFile,
} from '../../session/adapter.ts';
import type { LandedWork } from '../../work/types.ts';
import type { CarryOptions } from '../convert/types.ts';
import { installedAgents } from '../programs.ts';
import { type Finder, finderIn } from '../select.ts';
import type { Arrangement } from './arrangement.ts';
import { codeIn, finished } from './closing.ts';
import { type IncomingSession, outdatedFiles, readOnlyOutcome, reconcile } from './reconcile.ts';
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
  /** The folder in which it had landed before, if `dir` moves it. */
  movedFrom?: string;
  /** If its agent is not installed: the agents that are, in which it can be continued. */
  continueIn?: string[];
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
export interface ConvertingTo extends CarryOptions {
  adapter: Adapter;
  /** Otherwise only those whose own agent is only read. */
  takesAll: boolean;
}

/** `error` is set if it is pending because something threw. */
type Outcome = ArrivalChanges['sessions'][number] & { error?: unknown };

/** A bundle's sessions. One that cannot land is reported as pending. Throws if that is true of all. */
export async function planSessions(
  arrangement: Arrangement,
  unpacked: UnpackedSession[],
  context: LandContext,
  to?: ConvertingTo,
  work: LandedWork[] = [],
): Promise<SessionPlan> {
  const conversion = to && (await import('../convert/converter.ts'));
  const converter = conversion && new conversion.Converter(to.adapter, context, to);
  const sessions: IncomingSession[] = [];
  const notes: string[] = [];
  const { message, isHandOver } = arrangement;
  for (const sent of unpacked) {
    const { adapter, files, entry } = sent;
    const { id, agent, excerpt } = entry;
    let incoming: IncomingSession | undefined = sent;
    if (sent.isEmpty) incoming = undefined;
    else if (converter && to.adapter !== adapter && (to.takesAll || !adapter.landing)) {
      try {
        const converted = await converter.convert(sent, sent.counts.leftOut);
        incoming = converted && { ...converted.incoming, convertedFrom: { agent, id } };
        if (converted) notes.push(...conversion.notesOn(converted));
      } catch (error) {
        incoming = { ...sent, adapter: to.adapter, error };
      }
    }
    if (!incoming) {
      notes.push(`Left out session ${id}, which holds no conversation.`);
      continue;
    }
    const origin = incoming.convertedFrom && { adapter, log: files[0] };
    sessions.push(
      isHandOver ? { ...incoming, news: { message, excerpt, code: codeIn(work, sent.project), origin } } : incoming,
    );
  }
  const { errors, ...plan } = await planIncoming(sessions, context);
  if (errors.length > 0 && errors.length === sessions.length) throw errors[0];
  const installed = arrangement.isHandOver ? installedAgents(context.host) : [];
  for (const session of installed.length > 0 ? plan.sessions : [])
    if (!installed.includes(session.agent) && !registrationOf(agentOf(session.agent)).isOnlyRead)
      session.continueIn = installed;
  return { ...plan, notes: [...notes, ...plan.notes] };
}

/** The plan's `sessions` are in the order given. `errors` are those of the ones that are pending because one was thrown. */
export async function planIncoming(
  incoming: IncomingSession[],
  context: LandContext,
  { isSealed = false } = {},
): Promise<SessionPlan & { errors: unknown[] }> {
  const guards: (() => void)[] = [];
  const errors: unknown[] = [];
  const plan: Omit<SessionPlan, 'precondition'> = { sessions: [], changes: [], notes: [], checks: [] };
  const claimed = new Map<string, StagedFile[]>();
  const finders = new Map<Adapter, Finder>();
  /** The arrivals that have something to land, with their lines of the report. */
  const byAdapter = new Map<Adapter, Map<Arrival, LandedSession>>();
  function leavePending(landed: LandedSession, { pending, error }: Outcome): void {
    if (error) errors.push(error);
    landed.status = 'pending';
    landed.detail = pending;
    if (error) landed.cause = error instanceof BusyError ? 'busy' : 'error';
  }

  for (const session of incoming) {
    const { adapter } = session;
    try {
      if (session.error) throw session.error;
      if (!adapter.landing) {
        plan.sessions.push({ ...lineFor(session), ...readOnlyOutcome(context.host, session) });
        continue;
      }
      const find = finders.get(adapter) ?? finderIn(context.host, adapter);
      finders.set(adapter, find);
      const { arrival, isSettled } = reconcile(session, { ...context, claimed, find, isSealed });
      const { arrival: whole, notes } = isSettled ? { arrival, notes: [] } : finished(session, arrival, context);
      const landed = lineFor(session, whole);
      if (!isSettled) byAdapter.set(adapter, (byAdapter.get(adapter) ?? new Map()).set(whole, landed));
      plan.sessions.push(landed);
      plan.notes.push(...notes);
    } catch (error) {
      const landed = lineFor(session);
      leavePending(landed, failure(error));
      plan.sessions.push(landed);
    }
  }

  for (const [adapter, lines] of byAdapter) {
    const { changes, notes, outcomes, check, precondition } = await landArrivals(adapter, [...lines.keys()], context);
    plan.changes = plan.changes.concat(changes);
    plan.notes.push(...notes);
    if (check) plan.checks.push(check);
    guards.push(precondition);
    for (const [arrival, landed] of lines) {
      const outcome = outcomes.get(arrival) as Outcome;
      const isUpdated = arrival.local && outcome.changes.length > 0;
      if (outcome.pending) leavePending(landed, outcome);
      else if (isUpdated) landed.status = 'updated';
      else if (!arrival.local) landed.status = landed.forkedFrom ? 'forked' : 'new';
      const outdated = isUpdated ? outdatedFiles(context.host, adapter, arrival) : [];
      if (outdated.length === 0) continue;
      const names = `${outdated.slice(0, 5).join(', ')}${outdated.length > 5 ? ' and others' : ''}`;
      plan.notes.push(`Session ${arrival.id} has another version of ${names} in the bundle. Yours is kept.`);
    }
  }

  function precondition(): void {
    try {
      for (const guard of guards) guard();
    } catch (error) {
      // A new plan lands the others.
      throw error instanceof BusyError && incoming.length > 1 ? new StalePlanError('An agent opened a session') : error;
    }
  }
  return { ...plan, errors, precondition };
}

/** The report's line for a session that changes nothing. Without an arrival, it is as the session came. */
function lineFor(session: IncomingSession, arrival?: Arrival): LandedSession {
  const { id, project, title } = arrival ?? session;
  return {
    id,
    agent: session.adapter.name,
    project,
    title,
    turns: session.counts.kept.of('turns'),
    status: 'unchanged',
    resume: session.adapter.landing?.resumeCommand(id) ?? [],
    forkedFrom: arrival && (id === session.id ? session.forkedFrom : session.id),
    convertedFrom: arrival && session.convertedFrom,
    detail: undefined,
    cause: undefined,
  };
}

/** A wrong or missing option, like a full disk, concerns every session, so it is thrown on. */
function failure(error: unknown): Outcome {
  if (error instanceof UsageError || error instanceof WriteError) throw error;
  return { changes: [], pending: errorMessage(error), error };
}

/** An arrival that is open, or on which the adapter throws, costs only itself. */
async function landArrivals(
  adapter: Adapter,
  arrivals: Arrival[],
  context: LandContext,
): Promise<{
  changes: Change[];
  notes: string[];
  outcomes: Map<Arrival, Outcome>;
  check?(): void;
  precondition(): void;
}> {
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
      outcomes,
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
