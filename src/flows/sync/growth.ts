import { totalLength } from '../../base/collections.ts';
import { MIB } from '../../base/limits.ts';
import type { Controls } from '../../base/progress.ts';
import { inBatches } from '../../bundle/workers/spool.ts';
import { emptyIndex, type PushedFile, type PushedSession } from '../../carriers/git/format.ts';
import { PushWriter } from '../../carriers/git/frames.ts';
import { chainOf } from '../../carriers/git/history.ts';
import { placeKey, type Seen } from '../../carriers/git/seen.ts';
import { formatOf } from '../../jsonl/formats.ts';
import { asBuffer } from '../../jsonl/lines.ts';
import { type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import { filtered } from '../../session/filtering.ts';
import { type LogMark, Trail } from '../../session/lineage.ts';
import { storedContents } from '../pack/contents.ts';
import { SealContext } from '../pack/context.ts';
import { type PackedSession, Packing, type SpooledFile } from '../pack/packing.ts';
import { sealBatches } from '../pack/seal.ts';
import { linesAfter } from './assemble.ts';
import { MOST_PER_PUSH } from './machine/documents.ts';
import type { OutgoingSession, Survey } from './survey.ts';

/** What a push adds of one session. */
export interface Growth {
  outgoing: OutgoingSession;
  spooled: PackedSession;
  transcript: LogMark;
  /** Its entry in the index, as far as masking does not decide it. */
  stored: Omit<PushedSession, 'title' | 'turns' | 'bytes' | 'frames'>;
}

/**
 * Cuts each session of a packing down to what the sync store lacks. All of it was scanned, so a secret from an old
 * turn is also masked where it stands bare in a new one.
 */
export function keepGrowths(packing: Packing, outgoing: OutgoingSession[], seen: Seen): Growth[] {
  const bySession = new Map(outgoing.map((each) => [placeKey(each.session), each]));
  return packing.sessions.map((item) =>
    keepGrowth(packing, item, bySession.get(placeKey(item.session)) as OutgoingSession, seen),
  );
}

function keepGrowth(packing: Packing, item: PackedSession, outgoing: OutgoingSession, seen: Seen): Growth {
  const { base: proposed, session, sides } = outgoing;
  const knownSides = new Set(seen.get(session)?.sides);
  const { adapter } = item;
  const sourceOf = (file: SpooledFile): SessionFile => packing.filesOf({ ...item, files: [file] })[0];
  const trailOf = (log: SessionFile): Trail =>
    new Trail(adapter, packing.kind === 'export' ? filtered(adapter, log) : log);
  const [first] = packing.filesOf(item);
  const turns = first?.name === TRANSCRIPT ? trailOf(first) : new Trail(adapter);
  // The agent may have rewritten the session since it was compared.
  const base = proposed && turns.continues(proposed.transcript) ? proposed : undefined;
  const stored = new Map((base ? chainOf(base) : []).flatMap(({ session }) => session.files.map((f) => [f.name, f])));

  /** What the sync store lacks of a file, with its entry in the index. Returns undefined if it lacks nothing. */
  function newPartOf(file: SpooledFile): { file: SpooledFile; entry: PushedFile } | undefined {
    const source = sourceOf(file);
    const { name } = source;
    const before = stored.get(name);
    if (formatOf(name) !== 'log')
      return before && knownSides.has(sides.get(name) ?? '') ? undefined : { file, entry: { name } };
    const trail = name === TRANSCRIPT ? turns : trailOf(source);
    const start = before?.log?.records ? before.log : undefined;
    if (start && trail.records <= start.records) return undefined;
    const entry = { name, log: trail.mark(), continues: start && trail.continues(start) };
    if (!start || !entry.continues) return { file, entry };
    const parts = [...packing.addFile(file.name, linesAfter(adapter, source, start.records))];
    return { file: { name: file.name, parts }, entry };
  }

  const added = item.files.flatMap((file) => newPartOf(file) ?? []);
  item.files = added.map(({ file }) => file);
  const files = added.map(({ entry }) => entry);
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

/** Hands the growths' frames to `writer`, and returns their entries in the index. */
export async function sealGrowths(
  growths: Growth[],
  { packing, context, writer }: { packing: Packing; context: SealContext; writer: PushWriter },
  controls: Controls,
): Promise<PushedSession[]> {
  const sessions = growths.map(({ stored, spooled }, position) => {
    const parts = spooled.files.flatMap((file) => file.parts);
    const entry: PushedSession = {
      ...stored,
      files: stored.files.map((file) => ({ ...file, name: context.nameIn(`${spooled.folder}/`, file.name) })),
      title: context.neutralTitles[position],
      turns: spooled.counts.kept.of('turns'),
      bytes: totalLength(parts),
      frames: [],
    };
    return { entry, parts };
  });
  // No frame spans two sessions, so that one can be restored without reading the others.
  const jobs = sessions.flatMap(({ entry, parts }) => [...inBatches(parts)].map((batch) => ({ entry, batch })));
  const batches = jobs.map(({ batch }) => batch);
  let sealed = 0;
  for await (const { frame } of sealBatches(packing, context, batches, controls))
    jobs[sealed++].entry.frames.push(...(await writer.add(asBuffer(frame))));
  return sessions.map(({ entry }) => entry);
}

/** Once they are stored, so that the sessions are not read again until they change. */
export function noteGrowths(growths: Growth[], seen: Seen): void {
  for (const { outgoing, transcript } of growths)
    seen.note(outgoing.session, { transcript, sides: [...outgoing.sides.values()] });
}

/** A first push is stored in steps of about this much, so that one that is cut short keeps most of its work. */
const STEP_BYTES = 256 * MIB;

/** Stores sessions whole and unmasked. Returns the `placeKey` of each that went, and the bytes that they took. */
export async function storeSessions(
  survey: Survey,
  outgoing: OutgoingSession[],
  controls: Controls,
): Promise<{ stored: Set<string>; bytes: number }> {
  const { store, seen, problems: notes } = survey;
  const { host } = store;
  const result = { stored: new Set<string>(), bytes: 0 };
  for (const step of inSteps(outgoing)) {
    const contents = { kind: 'export' as const, sessions: storedContents(host, step), extras: [], notes };
    const packing = await Packing.read(host, contents, { ...controls, redact: false });
    const writer = new PushWriter(store);
    try {
      const growths = keepGrowths(packing, step, seen);
      if (growths.length === 0) continue;
      const context = new SealContext(packing);
      const sessions = await sealGrowths(growths, { packing, context, writer }, controls);
      await writer.commit({ ...emptyIndex(context.roots), sessions });
      result.bytes += writer.bytesOf(sessions.flatMap(({ frames }) => frames));
      noteGrowths(growths, seen);
      for (const { outgoing } of growths) result.stored.add(placeKey(outgoing.session));
    } finally {
      writer.close();
      await packing.close();
    }
  }
  return result;
}

function* inSteps(outgoing: OutgoingSession[]): Generator<OutgoingSession[]> {
  let step: OutgoingSession[] = [];
  let bytes = 0;
  for (const item of outgoing) {
    step.push(item);
    bytes += item.session.bytes;
    if (step.length < MOST_PER_PUSH && bytes < STEP_BYTES) continue;
    yield step;
    step = [];
    bytes = 0;
  }
  if (step.length > 0) yield step;
}
