import type { Controls } from '../../base/progress.ts';
import { totalLength } from '../../base/tally.ts';
import type { Part } from '../../bundle/workers/pack-tasks.ts';
import { inBatches } from '../../bundle/workers/spool.ts';
import type { StoredFile, StoredSession } from '../../carriers/git/format.ts';
import type { PushWriter } from '../../carriers/git/frames.ts';
import { chainOf } from '../../carriers/git/history.ts';
import { placeKey, type Seen } from '../../carriers/git/seen.ts';
import { formatOf } from '../../jsonl/formats.ts';
import { asBuffer } from '../../jsonl/lines.ts';
import { type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import { filtered } from '../../session/filtering.ts';
import { type LogMark, Trail } from '../../session/lineage.ts';
import type { SealContext } from '../pack/context.ts';
import type { Packing, Spooled, SpooledFile } from '../pack/packing.ts';
import { sealBatches } from '../pack/seal.ts';
import { linesAfter } from './counter.ts';
import type { Outgoing } from './survey.ts';

/** What a push adds of one session. */
export interface Growth {
  outgoing: Outgoing;
  spooled: Spooled;
  transcript: LogMark;
  /** Its entry in the index, as far as masking does not decide it. */
  stored: Omit<StoredSession, 'title' | 'turns' | 'bytes' | 'frames'>;
}

/**
 * Cuts each session of a packing down to what the sync store lacks. All of it was scanned, so a secret from an old
 * turn is also masked where it stands bare in a new one.
 */
export function keepGrowths(packing: Packing, outgoing: Outgoing[], seen: Seen): Growth[] {
  const bySession = new Map(outgoing.map((each) => [placeKey(each.session), each]));
  return packing.sessions.map((item) =>
    keepGrowth(packing, item, bySession.get(placeKey(item.session)) as Outgoing, seen),
  );
}

function keepGrowth(packing: Packing, item: Spooled, outgoing: Outgoing, seen: Seen): Growth {
  const { base: proposed, session, sides } = outgoing;
  const knownSides = new Set(seen.get(session)?.sides);
  const { adapter, folder } = item;
  const sources = packing.filesOf(item);
  const trailOf = (log: SessionFile): Trail =>
    new Trail(adapter, packing.kind === 'export' ? filtered(adapter, log) : log);
  const turns = sources[0]?.name === TRANSCRIPT ? trailOf(sources[0]) : new Trail(adapter);
  // The agent may have rewritten the session since it was compared.
  const base = proposed && turns.continues(proposed.transcript) ? proposed : undefined;
  const stored = new Map((base ? chainOf(base) : []).flatMap(({ session }) => session.files.map((f) => [f.name, f])));
  const files: StoredFile[] = [];

  item.files = sources.flatMap((source, index): SpooledFile | [] => {
    const { name } = source;
    const before = stored.get(name);
    if (formatOf(name) !== 'log') {
      if (before && knownSides.has(sides.get(name) ?? '')) return [];
      files.push({ name });
      return item.files[index];
    }
    const trail = name === TRANSCRIPT ? turns : trailOf(source);
    const start = before?.log?.records ? before.log : undefined;
    if (start && trail.records <= start.records) return [];
    const continues = start && trail.continues(start);
    files.push({ name, log: trail.mark(), continues });
    if (!continues) return item.files[index];
    const path = `${folder}/${name}`;
    return { name: path, parts: [...packing.addFile(path, linesAfter(adapter, source, start.records))] };
  });
  const { agent, id } = session;
  const updatedAt = Math.max(0, Math.round(session.updatedAt) || 0);
  const from = base && { push: base.push.id, session: base.position };
  return {
    outgoing,
    spooled: item,
    transcript: turns.mark(),
    stored: { agent, id, project: item.project, updatedAt, base: from, files },
  };
}

/** Hands the growths' frames to `writer`, and returns the entry of each in the index. */
export async function sealGrowths(
  growths: Growth[],
  { packing, context, writer }: { packing: Packing; context: SealContext; writer: PushWriter },
  controls: Controls,
): Promise<Map<Growth, StoredSession>> {
  const entries = new Map<Growth, StoredSession>();
  const titles = new Map(packing.sessions.map((item, at) => [item, context.neutralTitles[at]]));
  const owners = new Map<Part[], StoredSession>();
  for (const growth of growths) {
    const { stored, spooled } = growth;
    const parts = spooled.files.flatMap((file) => file.parts);
    const entry = {
      ...stored,
      files: stored.files.map((file) => ({ ...file, name: context.nameIn(`${spooled.folder}/`, file.name) })),
      title: titles.get(spooled) ?? '',
      turns: spooled.counts.kept.of('turns'),
      bytes: totalLength(parts),
      frames: [],
    };
    entries.set(growth, entry);
    // No frame spans two sessions, so that one can be restored without reading the others.
    for (const batch of inBatches(parts)) owners.set(batch, entry);
  }
  const waiting = owners.values();
  for await (const { frame } of sealBatches(packing, context, owners.keys(), controls))
    waiting.next().value?.frames.push(...(await writer.add(asBuffer(frame))));
  return entries;
}
