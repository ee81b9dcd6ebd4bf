import type { Host } from '../base/host.ts';
import { MIB } from '../base/limits.ts';
import { plural } from '../base/text.ts';
import { forEachRecord } from '../jsonl/records.ts';
import type { Adapter, Session } from '../session/adapter.ts';
import { Drift } from '../session/drift.ts';
import { Scan } from '../session/stores/scan.ts';

// What a store holds that baton does not understand.

const STRAYS_SHOWN = 10;

/** A sentence, or none. */
export function strayNotes(host: Host, adapter: Adapter): string[] {
  const strays = new Scan().read(adapter.name, () => adapter.store.strays?.(host)) ?? [];
  if (strays.length === 0) return [];
  const more = strays.length > STRAYS_SHOWN ? ` and ${strays.length - STRAYS_SHOWN} more` : '';
  return [
    `Left out ${plural(strays.length, 'file')} among ${adapter.label}'s sessions that baton does not understand: ` +
      `${strays.slice(0, STRAYS_SHOWN).join(', ')}${more}.`,
  ];
}

const SESSIONS_READ = 10;
const MOST_BYTES = 16 * MIB;

/** A new version shows in the newest sessions, so only those are read. */
export function driftNotes(host: Host, adapter: Adapter, sessions: Session[]): string[] {
  const drift = new Drift(adapter);
  const newest = adapter.format.vocabulary ? sessions.toSorted((a, b) => b.updatedAt - a.updatedAt) : [];
  for (const session of newest.slice(0, SESSIONS_READ)) {
    new Scan().read(session.id, () => {
      const watch = drift.watching(Boolean);
      let bytes = 0;
      for (const batch of adapter.store.files(host, session)[0].read()) {
        forEachRecord([batch], watch);
        bytes += batch.length;
        if (bytes > MOST_BYTES) return;
      }
    });
  }
  return drift.notes();
}
