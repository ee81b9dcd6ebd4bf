import { filterContext } from '../../agents/shared/filtering.ts';
import { splitSessionFile } from '../../bundle/names.ts';
import type { Part } from '../../pipeline/pack-tasks.ts';
import { inBatches } from '../../pipeline/spool.ts';
import type { MaskTable } from '../../redact/index.ts';
import type { Draft, DraftSession } from './draft.ts';

/** Signed reasoning can hold a secret where no mask reaches, so a session with any mask in it travels without. */
export async function sessionsToLoseReasoning(draft: Draft, table: MaskTable): Promise<Set<DraftSession>> {
  const withReasoning = draft.sessions.filter(({ counts }) => counts.kept.of('reasoning') > 0);
  if (withReasoning.length === 0 || table.secrets.length === 0) return new Set();

  const masked = new Set([...draft.withFindings].map((name) => splitSessionFile(name).folder));
  // A secret that was found elsewhere may stand bare in the rest.
  const unsure = withReasoning.filter(({ folder }) => !masked.has(folder)).flatMap(({ files }) => files);
  const probes = draft.pool.map(
    'probe',
    { spool: draft.spool.descriptor, table },
    inBatches(unsure.flatMap(({ parts }) => parts)),
  );
  for await (const [parts, hits] of probes) {
    for (const [index, isHit] of hits.entries()) if (isHit) masked.add(splitSessionFile(parts[index].name).folder);
  }
  return new Set(withReasoning.filter(({ folder }) => masked.has(folder)));
}

/** Filters a session again, and yields its parts as they come. */
export function* withoutReasoning(draft: Draft, item: DraftSession): Generator<Part> {
  const files = draft.filesOf(item);
  item.files = [];
  item.counts = { ...filterContext({ state: true, reasoning: false }), leftOut: item.counts.leftOut };
  yield* draft.addSession(item, files);
}
