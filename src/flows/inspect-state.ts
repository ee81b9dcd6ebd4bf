import type { Source } from '../carriers/source.ts';
import { type SessionState, StateReader } from '../session/state.ts';
import { type Unpacked, type UnpackOptions, unpack, type Wanted } from './land/unpack.ts';

/**
 * As `unpack`, with what `--trust` would land besides, which is never staged. Nearly every export holds state, so that
 * is read on the way. Nearly no share does, so one is read again only where the filter took something out.
 */
export async function unpackWithState(
  bundle: Source,
  options: UnpackOptions,
): Promise<Unpacked & { state: SessionState[] }> {
  const readers: StateReader[] = [];
  function tapped({ entry, adapter, policy }: Wanted): Wanted {
    const reader = new StateReader(adapter, entry.id);
    readers.push(reader);
    return { entry, adapter, policy, tap: reader.tap };
  }
  const isExport = bundle.manifest.kind === 'export';
  const unpacked = await unpack(bundle, isExport ? { ...options, sessions: options.sessions.map(tapped) } : options);
  const sessions = isExport ? [] : unpacked.sessions.filter(({ wasFiltered }) => wasFiltered).map(tapped);
  if (sessions.length > 0) await unpack(bundle, { ...options, sessions, countOnly: true, audit: undefined });
  return { ...unpacked, state: readers.flatMap(({ state }) => state ?? []) };
}
