import { splitSessionFile } from '../../bundle/names.ts';
import type { Part } from '../../bundle/workers/pack-tasks.ts';
import { inBatches } from '../../bundle/workers/spool.ts';
import type { MaskTable } from '../../redact/index.ts';
import { filterContext } from '../../session/filtering.ts';
import type { Packing, Spooled } from './packing.ts';

export interface ReasoningCheck {
  /** The sessions that travel without their reasoning. */
  losing: Set<Spooled>;
  /** The parts in which the check found nothing to mask. */
  clean: Set<Part>;
}

/** Signed reasoning can hold a secret where no mask reaches, so a session with any mask in it travels without. */
export async function checkReasoning(packing: Packing, table: MaskTable): Promise<ReasoningCheck> {
  const withReasoning = packing.sessions.filter(({ counts }) => counts.kept.of('reasoning') > 0);
  const clean = new Set<Part>();
  if (withReasoning.length === 0 || table.secrets.length === 0) return { losing: new Set(), clean };

  const masked = new Set([...packing.withFindings].map((name) => splitSessionFile(name).folder));
  // A secret that was found elsewhere may stand bare in the rest.
  const unsure = withReasoning.filter(({ folder }) => !masked.has(folder)).flatMap(({ files }) => files);
  const probes = packing.pool.map(
    'probe',
    { spool: packing.spool.descriptor, table },
    inBatches(unsure.flatMap(({ parts }) => parts)),
  );
  for await (const [parts, hits] of probes) {
    for (const [index, part] of parts.entries()) {
      if (hits[index] === 'secret') masked.add(splitSessionFile(part.name).folder);
      else if (hits[index] === 'clean') clean.add(part);
    }
  }
  return { losing: new Set(withReasoning.filter(({ folder }) => masked.has(folder))), clean };
}

/** Filters a session again, and yields its parts as they come. */
export function* withoutReasoning(packing: Packing, item: Spooled): Generator<Part> {
  const files = packing.filesOf(item);
  item.files = [];
  item.counts = { ...filterContext({ state: true, reasoning: false }), leftOut: item.counts.leftOut };
  yield* packing.addSession(item, files);
}
