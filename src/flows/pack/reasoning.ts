import { filterContext } from '../../agents/shared/filtering.ts';
import { splitSessionFile } from '../../bundle/names.ts';
import { inBatches } from '../../pipeline/spool.ts';
import type { MaskTable } from '../../redact/index.ts';
import type { Draft } from './draft.ts';
import { partsOf } from './parts.ts';

/** Signed reasoning can hold a secret where no mask reaches, so a session with any mask in it travels without. */
export async function dropReasoningNearSecrets(draft: Draft, table: MaskTable): Promise<void> {
  const withReasoning = draft.sessions.filter(({ counts }) => counts.kept.of('reasoning') > 0);
  if (withReasoning.length === 0 || table.secrets.length === 0) return;

  const masked = new Set([...draft.withFindings].map((name) => splitSessionFile(name).folder));
  // A secret that was found elsewhere may stand bare in the rest.
  const unsure = withReasoning.filter(({ folder }) => !masked.has(folder)).flatMap(({ files }) => files);
  const probes = draft.pool.map('probe', { spool: draft.spool.descriptor, table }, inBatches(partsOf(unsure)));
  for await (const [parts, hits] of probes) {
    for (const [index, isHit] of hits.entries()) if (isHit) masked.add(splitSessionFile(parts[index].name).folder);
  }

  for (const item of withReasoning.filter(({ folder }) => masked.has(folder))) {
    const files = item.files.map(({ name, extents }) => ({
      name: splitSessionFile(name).name,
      read: () => draft.spool.read(extents),
    }));
    item.files = [];
    item.counts = { ...filterContext({ state: true, reasoning: false }), leftOut: item.counts.leftOut };
    for (const _ of draft.addSession(item, files)) await draft.pool.breathe();
  }
}
