import { plural } from '../../base/text.ts';
import type { Change } from '../../journal/changes.ts';
import { formatOf } from '../../jsonl/formats.ts';
import {
  type Adapter,
  type Arrival,
  type ChangeContext,
  type Landing,
  type Session,
  TRANSCRIPT,
} from '../../session/adapter.ts';
import { fileAt } from '../../session/files.ts';
import { Unmasking, unmaskFiles } from '../../session/unmasking.ts';
import type { Retentions } from './retention.ts';
import { planSessions, type SessionPlan } from './sessions.ts';

/**
 * As `planSessions`, for someone's own export: its sessions keep their dates, real values take the place of earlier
 * masks, and a second account's are resumed in that account.
 */
export async function planOwnSessions(
  retentions: Retentions,
  ...[arrangement, unpacked, context, to]: Parameters<typeof planSessions>
): Promise<SessionPlan> {
  const changed = new Set<string>();
  const owns = new Map<Adapter, Adapter>();
  function own(adapter: Adapter): Adapter {
    const { landing } = adapter;
    if (!landing) return adapter;
    const land: Landing['land'] = async (arrivals, given) => {
      retentions.date(adapter, arrivals);
      const landed = await landing.land(arrivals, given);
      const { changes, unmasked, notes } = await unmaskSessions(adapter, arrivals, given);
      const others = [...(landed.changes ?? []), ...landed.sessions.flatMap((session) => session.changes)];
      for (const { id } of unmasked) changed.add(`${adapter.name} ${id}`);
      if (unmasked.size > 0)
        notes.push(`Real values take the place of masks in ${plural(unmasked.size, `${adapter.label} session`)}.`);
      return {
        ...landed,
        changes: [...compatibleWith(others, changes), ...(landed.changes ?? [])],
        notes: [...(landed.notes ?? []), ...notes],
      };
    };
    const variables = Object.entries(adapter.environment?.(context.host) ?? {}).map((each) => each.join('='));
    const start = variables.length > 0 ? ['env', ...variables] : [];
    const resumeCommand = (id: string): string[] => start.concat(landing.resumeCommand(id));
    if (!owns.has(adapter)) owns.set(adapter, { ...adapter, landing: { ...landing, land, resumeCommand } });
    return owns.get(adapter) as Adapter;
  }

  for (const session of unpacked) session.adapter = own(session.adapter);
  const plan = await planSessions(arrangement, unpacked, context, to && { ...to, adapter: own(to.adapter) });
  for (const session of plan.sessions)
    if (session.status === 'unchanged' && changed.has(`${session.agent} ${session.id}`)) session.status = 'updated';
  return plan;
}

async function unmaskSessions(
  adapter: Adapter,
  arrivals: Arrival[],
  context: ChangeContext,
): Promise<{ changes: Change[]; unmasked: Set<Arrival>; notes: string[] }> {
  const changes: Change[] = [];
  const notes: string[] = [];
  const unmasked = new Set<Arrival>();
  const edits = new Map<Session, Unmasking>();
  for (const arrival of arrivals) {
    const { local, files } = arrival;
    if (!local || !arrival.policy.state || adapter.upkeep?.isOpen(context.host, local)) continue;
    const stored = adapter.store.files(context.host, local);
    const unmasking = new Unmasking();
    for (const own of stored.filter(({ name }) => formatOf(name) === 'log')) {
      const theirs = files.find(({ name }) => name === own.name);
      if (theirs) unmasking.learn(own, theirs, adapter.format.identify);
    }
    unmasking.learnText(local.title, arrival.title);
    // The transcript may be read through something that adds to it, such as its images.
    const plain = 'path' in local && /\.jsonl$/.test(String(local.path)) && !adapter.upkeep?.unmask;
    const onDisk = plain ? [fileAt(TRANSCRIPT, String(local.path)), ...stored.slice(1)] : stored;
    const inFiles = unmaskFiles(onDisk, files, unmasking, context.stage);
    const inStore = adapter.upkeep?.unmask !== undefined && !unmasking.isEmpty;
    changes.push(...inFiles);
    if (!plain && !inStore && !unmasking.isEmpty)
      notes.push(
        `baton cannot edit ${adapter.label}'s session ${local.id}, so its masks stay. Delete it there, and import again.`,
      );
    if (inStore) edits.set(local, unmasking);
    if (inStore || inFiles.length > 0) unmasked.add(arrival);
  }
  if (edits.size > 0) changes.push(...((await adapter.upkeep?.unmask?.(edits, context)) ?? []));
  return { changes, unmasked, notes };
}

/** Those of `changes` that can come before `others`, which write some of the same files anew. */
function compatibleWith(others: Change[], changes: Change[]): Change[] {
  const written = new Set(others.flatMap((change) => (change.kind === 'replace' ? change.path : [])));
  return changes.filter((change) => {
    if (change.kind !== 'replace') return true;
    const isFirst = !written.has(change.path);
    written.add(change.path);
    return isFirst;
  });
}
