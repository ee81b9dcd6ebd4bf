import { type Adapter, type Arrival, type LandContext, TRANSCRIPT } from '../../agents/adapter.ts';
import { BusyError } from '../../errors.ts';
import type { Change } from '../../store/changes.ts';
import { stampOf } from '../../store/stage.ts';
import type { Layout } from './layout.ts';
import { reconcile } from './reconcile.ts';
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
  detail?: string;
}

export interface SessionPlan {
  sessions: LandedSession[];
  changes: Change[];
  notes: string[];
}

export async function planSessions(
  layout: Layout,
  unpacked: UnpackedSession[],
  context: LandContext,
): Promise<SessionPlan> {
  const { host, stage } = context;
  const plan: SessionPlan = { sessions: [], changes: [], notes: [] };
  const byAdapter = new Map<Adapter, { arrival: Arrival; position: number }[]>();
  layout.sessions.forEach((placed, position) => {
    const [transcript] = unpacked[position].files;
    if (transcript?.name !== TRANSCRIPT || stampOf(transcript.path)?.size === 0) {
      plan.notes.push(`Left out session ${placed.entry.id}, which holds no conversation.`);
      return;
    }
    const group = byAdapter.get(placed.adapter) ?? [];
    byAdapter.set(placed.adapter, group);
    group.push({ arrival: reconcile(host, placed, unpacked[position], stage), position });
  });

  for (const [adapter, group] of byAdapter) {
    group.sort((a, b) => a.arrival.updatedAt - b.arrival.updatedAt);
    const landing = await adapter.land(
      group.map(({ arrival }) => arrival),
      context,
    );
    plan.changes = plan.changes.concat(
      landing.changes ?? [],
      landing.sessions.flatMap(({ changes }) => changes),
    );
    plan.notes.push(...(landing.notes ?? []));
    group.forEach(({ arrival, position }, index) => {
      const { changes, pending } = landing.sessions[index];
      const { id, sourceId, project, title, local, kept } = arrival;
      if (local && changes.some(({ kind }) => kind !== 'create') && adapter.isOpen(host, local)) {
        throw new BusyError(
          `${adapter.label} has session ${id} open, so it cannot be added to. Close it there and try again.`,
        );
      }
      const forkedFrom = id === sourceId ? undefined : sourceId;
      const landed = local ? (changes.length > 0 ? 'updated' : 'unchanged') : forkedFrom ? 'forked' : 'new';
      const status = pending ? 'pending' : landed;
      const resume = adapter.resumeCommand(id);
      plan.sessions[position] = {
        id,
        agent: adapter.name,
        project,
        title,
        turns: kept.of('turns'),
        status,
        resume,
        forkedFrom,
        detail: pending,
      };
    });
  }
  return { ...plan, sessions: plan.sessions.filter(Boolean) };
}
