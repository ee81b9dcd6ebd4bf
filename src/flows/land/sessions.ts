import { BatonError, BusyError } from '../../base/errors.ts';
import type { Change } from '../../journal/changes.ts';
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
}

export interface SessionPlan {
  sessions: LandedSession[];
  changes: Change[];
  notes: string[];
  /** To be run after the commit. */
  checks: (() => void)[];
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

export async function planSessions(
  arrangement: Arrangement,
  unpacked: UnpackedSession[],
  context: LandContext,
  to?: ConvertingTo,
): Promise<SessionPlan> {
  const plan: SessionPlan = { sessions: [], changes: [], notes: [], checks: [] };
  const converter = to && new (await import('../convert/converter.ts')).Converter(to.adapter, context, to.withTools);
  const byAdapter = new Map<Adapter, Waiting[]>();
  const claimed = new Map<string, StagedFile[]>();
  const report = (
    adapter: Adapter,
    { arrival, position, forkedFrom, convertedFrom }: Waiting,
    status: LandedSession['status'],
    detail?: string,
  ): void => {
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
      detail,
    };
  };

  for (const [position, placed] of arrangement.sessions.entries()) {
    const adapter = to?.adapter ?? placed.adapter;
    const incoming = arrive(
      placed,
      unpacked[position],
      { ...context, claimed },
      adapter === placed.adapter ? undefined : converter,
    );
    const group = byAdapter.get(adapter) ?? [];
    byAdapter.set(adapter, group);
    if (!incoming) plan.notes.push(`Left out session ${placed.entry.id}, which holds no conversation.`);
    else if (incoming.isSettled) report(adapter, { ...incoming, position }, 'unchanged');
    else group.push({ ...incoming, position });
  }

  for (const [adapter, group] of byAdapter) {
    const { changes, notes, outcomes, check } = await landArrivals(
      adapter,
      group.map(({ arrival }) => arrival),
      context,
    );
    plan.changes = plan.changes.concat(changes);
    plan.notes.push(...notes);
    if (check) plan.checks.push(check);
    group.forEach((waiting, index) => {
      const { changes, pending } = outcomes[index];
      const ifLocal = changes.length > 0 ? 'updated' : 'unchanged';
      const landed = waiting.arrival.local ? ifLocal : waiting.forkedFrom ? 'forked' : 'new';
      report(adapter, waiting, pending ? 'pending' : landed, pending);
      const outdated = landed === 'updated' ? outdatedFiles(context.host, adapter, waiting.arrival) : [];
      if (outdated.length > 0) {
        const names = `${outdated.slice(0, 5).join(', ')}${outdated.length > 5 ? ' and others' : ''}`;
        plan.notes.push(`Session ${waiting.arrival.id} has another version of ${names} in the bundle. Yours is kept.`);
      }
    });
  }
  return { ...plan, sessions: plan.sessions.filter(Boolean) };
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

/** The adapter gets the arrivals oldest first. `outcomes` are in the order given here. */
export async function landArrivals(
  adapter: Adapter,
  arrivals: Arrival[],
  context: LandContext,
): Promise<{ changes: Change[]; notes: string[]; outcomes: ArrivalChanges['sessions']; check?(): void }> {
  if (arrivals.length === 0) return { changes: [], notes: [], outcomes: [] };
  const order = [...arrivals.keys()].sort((a, b) => arrivals[a].updatedAt - arrivals[b].updatedAt);
  const {
    sessions,
    changes = [],
    notes = [],
    readBack,
  } = await landingOf(adapter).land(
    order.map((position) => arrivals[position]),
    context,
  );
  const outcomes: ArrivalChanges['sessions'] = [];
  order.forEach((position, index) => {
    const { id, local } = arrivals[position];
    outcomes[position] = sessions[index];
    if (
      local &&
      sessions[index].changes.some(({ kind }) => kind !== 'create') &&
      adapter.upkeep?.isOpen(context.host, local)
    ) {
      throw new BusyError(
        `${adapter.label} has session ${id} open, so it cannot be added to. Close it there and try again.`,
      );
    }
  });
  const written = arrivals.filter((_, position) => outcomes[position].changes.length > 0);
  const check = readBack && written.length > 0 ? () => requireStored(adapter, written, new Set(readBack())) : undefined;
  return { changes: changes.concat(sessions.flatMap((session) => session.changes)), notes, outcomes, check };
}

function requireStored({ label }: Adapter, written: Arrival[], stored: Set<string>): void {
  const lost = written.find(({ id }) => !stored.has(id));
  if (!lost) return;
  throw new BatonError(
    `Session ${lost.id} was written, but the store of ${label} does not give it back. Run "baton undo".`,
  );
}
