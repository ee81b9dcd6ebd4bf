import type { Scratch } from '../base/scratch.ts';
import { formatOf } from '../jsonl/formats.ts';
import { dropRecords } from '../jsonl/records.ts';
import type { DeadBranches, Format, SessionFile } from './adapter.ts';

export function deadBranchesOf(format: Format, file: SessionFile): DeadBranches | undefined {
  return formatOf(file.name) === 'log' ? format.findDeadBranches?.(file) : undefined;
}

/** A log without its dead branches. */
export function pruned(log: SessionFile, dead: DeadBranches | undefined): SessionFile {
  if (!dead) return log;
  return {
    name: log.name,
    *read(scratch?: Scratch) {
      const keep = dead.prune();
      for (const batch of log.read(scratch)) yield dropRecords(batch, keep);
    },
  };
}
