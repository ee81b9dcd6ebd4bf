import { loadAdapter } from '../../agents/index.ts';
import { totalLength } from '../../base/collections.ts';
import { MIB } from '../../base/limits.ts';
import { Scratch } from '../../base/scratch.ts';
import type { Part } from '../../bundle/workers/pack-tasks.ts';
import type { Task } from '../../bundle/workers/pool.ts';
import { Spool } from '../../bundle/workers/spool.ts';
import { createScanner, type Scan, type ScannerOptions } from '../../redact/index.ts';
import type { Novelties } from '../../session/drift.ts';
import { fromPortable, type PortableFile } from '../../session/files.ts';
import { type BundleKind, countsFor, type SpooledFile, type SpooledSession, Spooler } from './spooler.ts';

// Packing's first pass, as far as it runs on any thread.

export interface ReadSetup {
  kind: BundleKind;
  rules?: ScannerOptions;
  /** The descriptor of a spool for each thread. */
  spools: number[];
}

/** A session for one thread to filter, spool and scan. `length` is about its size. */
export interface WholeSession extends Pick<SpooledSession, 'session' | 'folder'> {
  agent: string;
  label: string;
  files: PortableFile[];
  length: number;
}

export interface SessionRead {
  title: string;
  /** None if it was left out. */
  files: SpooledFile[];
  kept: Record<string, number>;
  leftOut: Record<string, number>;
  notes: string[];
  novelties: Novelties;
}

export interface Read {
  scans: Scan[];
  /** Absent for a part that the caller had spooled. */
  session?: SessionRead;
}

export const READ: Task<ReadSetup, (WholeSession | Part)[], Read[]> = { name: 'read', bytesOf: totalLength, start };

/** Most sessions fit twice, and so reach the disk once even if they lose their reasoning. */
const HELD_BYTES = 4 * MIB;

function start({ kind, rules, spools }: ReadSetup, thread: number): ReturnType<typeof READ.start> {
  const spool = new Spool(spools[thread], HELD_BYTES);
  const spooler = new Spooler(kind, spool, []);
  const [scanner, scratch] = [rules && createScanner(rules), new Scratch()];

  function scan(part: Part): Scan[] {
    const { syntax } = part;
    return scanner && syntax ? Array.from(spool.read([part], scratch), (bytes) => scanner(bytes, syntax)) : [];
  }

  async function readWhole({ agent, label, session, folder, files }: WholeSession): Promise<Read> {
    const adapter = { ...(await loadAdapter(agent)), label };
    const item: SpooledSession = { adapter, session: { ...session }, folder, files: [], counts: countsFor(kind) };
    const scans: Scan[] = [];
    for (const part of spooler.addSession(item, () => files.map(fromPortable))) scans.push(...scan(part));
    const hasSecret = item.files.length > 0 && scans.some(({ findings }) => findings.length > 0);
    if (hasSecret && item.counts.kept.of('reasoning') > 0) Array.from(spooler.dropReasoning(item));
    spool.flush(item.files[0]?.parts[0].offset);
    const [kept, leftOut] = [item.counts.kept.toJSON(), item.counts.leftOut.toJSON()];
    const { novelties } = spooler.driftOf(adapter);
    const notes = spooler.notes.splice(0);
    return { scans, session: { title: item.session.title, files: item.files, kept, leftOut, notes, novelties } };
  }

  return async (inputs) => {
    const results: Read[] = [];
    for (const input of inputs) results.push('agent' in input ? await readWhole(input) : { scans: scan(input) });
    return results;
  };
}
