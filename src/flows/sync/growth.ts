import { type LogMark, markOf, namesStartWith, type StoredFile } from '../../carriers/git/format.ts';
import { chainOf, type Version } from '../../carriers/git/history.ts';
import { formatOf } from '../../jsonl/formats.ts';
import { TRANSCRIPT } from '../../session/adapter.ts';
import { recordsAfter } from '../../session/lineage.ts';
import type { Packing, Spooled, SpooledFile } from '../pack/packing.ts';
import { namesIn } from './survey.ts';

export interface Growth {
  /** Absent if the session is stored whole. */
  base?: Version;
  transcript: LogMark;
  files: StoredFile[];
}

/**
 * Cuts a session in a packing down to what `base` lacks. All of it was scanned, so a secret from an old turn is also
 * masked where it stands bare in a new one.
 */
export function keepGrowth(
  packing: Packing,
  item: Spooled,
  proposed: Version | undefined,
  isUnchanged: (name: string) => boolean,
): Growth {
  const { adapter, folder } = item;
  const sources = packing.filesOf(item);
  const turns = sources[0]?.name === TRANSCRIPT ? namesIn(adapter, sources[0]) : [];
  // The agent may have rewritten the session since it was compared.
  const fits = proposed && turns.length > proposed.transcript.records && namesStartWith(turns, proposed.transcript);
  const base = fits ? proposed : undefined;
  const stored = new Map((base ? chainOf(base) : []).flatMap(({ session }) => session.files.map((f) => [f.name, f])));
  const files: StoredFile[] = [];

  item.files = sources.flatMap((source, index): SpooledFile | [] => {
    const { name } = source;
    const before = stored.get(name);
    if (formatOf(name) !== 'log') {
      if (before && isUnchanged(name)) return [];
      files.push({ name });
      return item.files[index];
    }
    const names = name === TRANSCRIPT ? turns : namesIn(adapter, source);
    const start = before?.log?.records ? before.log : undefined;
    if (start && names.length <= start.records) return [];
    const continues = start && namesStartWith(names, start);
    files.push({ name, log: markOf(names), continues });
    if (!continues) return item.files[index];
    const path = `${folder}/${name}`;
    return { name: path, parts: [...packing.addFile(path, recordsAfter(adapter, source, start.records))] };
  });
  return { base, transcript: markOf(turns), files };
}
