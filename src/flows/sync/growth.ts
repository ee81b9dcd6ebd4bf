import {
  type LogMark,
  markOf,
  namesStartWith,
  type StoredFile,
  type StoredSession,
} from '../../carriers/git/format.ts';
import { chainOf } from '../../carriers/git/history.ts';
import { placeKey, type Seen } from '../../carriers/git/seen.ts';
import { formatOf } from '../../jsonl/formats.ts';
import { TRANSCRIPT } from '../../session/adapter.ts';
import { recordsAfter } from '../../session/lineage.ts';
import type { Packing, Spooled, SpooledFile } from '../pack/packing.ts';
import { namesIn, type Outgoing } from './survey.ts';

/** What a push adds of one session. */
export interface Growth {
  outgoing: Outgoing;
  spooled: Spooled;
  transcript: LogMark;
  /** Its entry in the index, as far as masking does not decide it. */
  stored: Omit<StoredSession, 'title' | 'turns' | 'bytes' | 'frames'>;
}

/**
 * Cuts each session of a packing down to what the sync store lacks. All of it was scanned, so a secret from an old
 * turn is also masked where it stands bare in a new one.
 */
export function keepGrowths(packing: Packing, outgoing: Outgoing[], seen: Seen): Growth[] {
  const bySession = new Map(outgoing.map((each) => [placeKey(each.session), each]));
  return packing.sessions.map((item) =>
    keepGrowth(packing, item, bySession.get(placeKey(item.session)) as Outgoing, seen),
  );
}

function keepGrowth(packing: Packing, item: Spooled, outgoing: Outgoing, seen: Seen): Growth {
  const { base: proposed, session, sides } = outgoing;
  const knownSides = new Set(seen.get(session)?.sides);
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
      if (before && knownSides.has(sides.get(name) ?? '')) return [];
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
  const { agent, id } = session;
  const updatedAt = Math.max(0, Math.round(session.updatedAt) || 0);
  const from = base && { push: base.push.id, session: base.position };
  return {
    outgoing,
    spooled: item,
    transcript: markOf(turns),
    stored: { agent, id, project: item.project, updatedAt, base: from, files },
  };
}
