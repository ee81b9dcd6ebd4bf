import { pushesOf } from '../../carriers/git/history.ts';
import { versionsOf } from '../../carriers/git/store.ts';
import { inspect, type Readable } from '../inspect.ts';
import { Assembler } from './assemble.ts';
import { sourceFrom } from './landing.ts';
import { entriesOf, narrows, type SyncEntry, type SyncSelection } from './log.ts';
import { withStore } from './open.ts';
import { furthestOf } from './restore.ts';

/** Hands `read` the selected sessions, by default those of the newest push. Their files last until it has finished. */
export async function syncShow(
  selection: SyncSelection,
  read: (entries: SyncEntry[], content: Readable) => Promise<void>,
): Promise<void> {
  const { source, entries } = await withStore(selection, async (store) => {
    const versions = await versionsOf(store);
    const chosen = await furthestOf(store, versions, narrows(selection) ? selection : { latest: true });
    const assembler = await Assembler.for(store, pushesOf(chosen));
    const readable = chosen.filter((version) => assembler.adapterOf(version));
    const entries = await entriesOf(store, versions, readable);
    return { entries, source: await sourceFrom(store, assembler, readable, selection) };
  });
  await inspect(source, { ...selection, read: (_, content) => read(entries, content) }).finally(source.close);
}
