import { versionsOf } from '../../carriers/git/store.ts';
import { inspect, type Readable } from '../inspect.ts';
import { Assembler } from './assemble.ts';
import { entriesFor, narrows, type SyncEntry, type SyncSelection } from './log.ts';
import { storeFor } from './open.ts';
import { furthestOf, sourceFrom } from './restore.ts';

/** Hands `read` the selected sessions, by default those of the newest push. Their files last until it has finished. */
export async function syncShow(
  selection: SyncSelection,
  read: (entries: SyncEntry[], content: Readable) => Promise<void>,
): Promise<void> {
  const store = await storeFor(selection);
  const versions = await versionsOf(store);
  const chosen = await furthestOf(store, versions, narrows(selection) ? selection : { latest: true });
  const assembler = await Assembler.for(store, chosen);
  const readable = chosen.filter((version) => assembler.adapterOf(version));
  const source = await sourceFrom(store, assembler, readable, selection);
  const entries = entriesFor(assembler, versions, readable);
  await inspect(source, { ...selection, read: (_, content) => read(entries, content) }).finally(source.close);
}
