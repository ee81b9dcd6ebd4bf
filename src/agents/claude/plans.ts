import { statSync } from 'node:fs';
import { join } from 'node:path';
import { entriesOf, unlessMissing } from '../../base/disk.ts';
import { Scratch } from '../../base/scratch.ts';
import type { Json } from '../../jsonl/json.ts';
import { readBatches } from '../../jsonl/lines.ts';
import { editRecords, forEachRecord } from '../../jsonl/records.ts';
import type { Arrival, ChangeContext } from '../../session/adapter.ts';
import { readTail } from '../../session/files.ts';
import { restaged } from '../../session/stores/landing.ts';
import { type ClaudeSession, dataDir, PLANS } from './layout.ts';

// The plans of all sessions lie in one folder, each under a slug that its session's records state for themselves.

const TAIL_BYTES = 64 * 1024;

/** A subagent's plan has its id after the slug. Letter case does not count, as on some disks. */
const slugOf = (plan: string): string => plan.replace(/^.*[\\/]|(-agent-\w+)?(\.md)?$/gs, '').toLowerCase();

function slugsIn(batches: Iterable<Buffer>): Set<string> {
  const names = new Set<string | undefined>();
  forEachRecord(batches, (record) => {
    names.add(record.text('slug')).add(record.get('attachment')?.text('planFilePath'));
  });
  return new Set([...names].flatMap((name) => (name ? slugOf(name) : [])));
}

const scratch = new Scratch();

/**
 * The arrivals with only the plans that their records name. A slug that another session has here is changed, or Claude
 * Code would read and overwrite that session's plan, and handing this one back would carry it.
 */
export function withOwnPlans(
  arrivals: Arrival<ClaudeSession>[],
  stored: () => ClaudeSession[],
  { host, stage }: ChangeContext,
): Arrival<ClaudeSession>[] {
  let taken: Set<string> | undefined;
  function isTaken(slug: string): boolean {
    const tailOf = (path: string): string[] => [...slugsIn([readTail(path, statSync(path).size, TAIL_BYTES)])];
    taken ??= new Set([
      ...entriesOf(join(dataDir(host), PLANS)).map(({ name }) => slugOf(name)),
      ...stored().flatMap(({ path }) => unlessMissing(() => tailOf(path)) ?? []),
    ]);
    return taken.has(slug);
  }

  return arrivals.map((arrival) => {
    if (arrival.files.every(({ name, lineage }) => lineage.action === 'keep' && !name.startsWith(PLANS)))
      return arrival;
    const { id, local, kept } = arrival;
    const named = Object.keys(kept.toJSON()).flatMap((kind) => /^plan (.+)/s.exec(kind)?.[1] ?? []);
    const slugs = new Set(named.map(slugOf));
    const own = slugsIn(local && slugs.size > 0 ? readBatches(local.path, { scratch }) : []);
    const renamed = new Map<string, string>();
    for (const slug of slugs) {
      let free = slug;
      while (!own.has(free) && isTaken(free)) free = `${free}-${id.slice(0, 8).toLowerCase()}`;
      if (free !== slug) renamed.set(slug, free);
    }
    const rename = (name: string): string => {
      const free = renamed.get(slugOf(name));
      return free ? name.replace(/[^\\/]*?(?=(-agent-\w+)?(\.md)?$)/s, free) : name;
    };
    function renameIn(record: Json): void {
      for (const [holder, key] of [
        [record, 'slug'],
        [record.get('attachment'), 'planFilePath'],
      ] as const) {
        const name = holder?.text(key);
        if (name) holder?.set(key, rename(name));
      }
    }
    const edit = (batch: Buffer): Buffer => editRecords(batch, renameIn);
    const files = arrival.files.flatMap((file) => {
      if (file.name.startsWith(PLANS)) return slugs.has(slugOf(file.name)) ? { ...file, name: rename(file.name) } : [];
      return renamed.size > 0 && file.name.endsWith('.jsonl') ? restaged(file, edit, stage) : file;
    });
    return { ...arrival, files };
  });
}
