import { MIB } from '../../../base/limits.ts';
import type { Controls } from '../../../base/progress.ts';
import { emptyIndex } from '../../../carriers/git/format.ts';
import { PushWriter } from '../../../carriers/git/frames.ts';
import { placeKey } from '../../../carriers/git/seen.ts';
import { storedContents } from '../../pack/contents.ts';
import { SealContext } from '../../pack/context.ts';
import { Packing } from '../../pack/packing.ts';
import { keepGrowths, noteGrowths, sealGrowths } from '../growth.ts';
import type { Outgoing, Survey } from '../survey.ts';
import { MOST_PER_PUSH } from './documents.ts';

/** A first push is stored in steps of about this much, so that one that is cut short keeps most of its work. */
const STEP_BYTES = 256 * MIB;

/** Stores sessions whole and unmasked. Returns the `placeKey` of each that went, and the bytes that they took. */
export async function storeSessions(
  survey: Survey,
  outgoing: Outgoing[],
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

function* inSteps(outgoing: Outgoing[]): Generator<Outgoing[]> {
  let step: Outgoing[] = [];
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
