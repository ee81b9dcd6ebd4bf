import { Tally } from '../../base/collections.ts';
import { entryName, workFolder } from '../../bundle/names.ts';
import type { Part } from '../../bundle/workers/pack-tasks.ts';
import { toBatches } from '../../jsonl/lines.ts';
import { createMasker, createScanner } from '../../redact/index.ts';
import { samePath } from '../../rewrite/index.ts';
import { encodeWork, textsOf } from '../../work/encode.ts';
import type { Work } from '../../work/gather.ts';
import { summariseWork } from '../../work/summary.ts';
import type { WorkSummary } from '../../work/types.ts';
import type { SealContext } from './context.ts';
import type { Packing } from './packing.ts';
import type { PackSummary } from './summary.ts';

export interface SealedWork {
  /** They have no syntax, so that no path in them is rewritten. The last pass only checks that no secret is left. */
  parts: Part[];
  /** For the manifest. */
  listed: { project: number }[];
  addTo(summary: PackSummary): PackSummary;
}

/** It must come before the values to mask are settled, so that one found in the code is masked in the sessions too. */
export function scanWork({ masking: { rules, secrets } }: Packing, code: Work[]): void {
  if (!rules) return;
  const scan = createScanner(rules);
  for (const work of code) for (const text of textsOf(work)) secrets.add(scan(text, 'text'));
}

export function sealWork(packing: Packing, context: SealContext, code: Work[]): SealedWork {
  const parts: Part[] = [];
  const summaries: WorkSummary[] = [];
  const notes: string[] = [];
  const unscanned = new Tally();
  const mask = createMasker({ ...context.table, protect: [] });
  const listed: SealedWork['listed'] = [];
  for (const work of code) {
    const project = packing.roots.findIndex((root) => root.role === 'project' && samePath(root.path, work.project));
    const root = context.roots[project];
    // All of its sessions were left out.
    if (root?.role !== 'project') continue;
    listed.push({ project });
    const encoded = encodeWork(work, mask);
    for (const [name, bytes] of encoded.files) {
      const file = `${workFolder(project)}/${name}`;
      if (name.endsWith('.bin')) unscanned.add('binary files');
      for (const [at, { isLast, ...span }] of [...packing.spool.add(toBatches([bytes], file))].entries())
        parts.push({ ...span, name: entryName(file, at, isLast) });
    }
    for (const { path, ...use } of encoded.uses) context.log.add(path, [use], []);
    for (const path of context.shown(encoded.withheld))
      notes.push(`Left out ${path}: its name or its binary content holds a secret, where no mask can go.`);
    // By the id of a commit that held a secret, a weak one could be found by trying.
    if (root.git && encoded.index.commits.some(({ isAltered }) => isAltered)) root.git.commit = undefined;
    summaries.push(summariseWork(root.path, encoded));
  }
  function addTo(summary: PackSummary): PackSummary {
    unscanned.addAll(summary.unscanned);
    return { ...summary, work: summaries, unscanned: unscanned.toJSON(), notes: [...summary.notes, ...notes] };
  }
  return { parts, listed, addTo };
}
