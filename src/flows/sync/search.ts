import { Spool } from '../../bundle/workers/spool.ts';
import { pushesOf, type Version, withoutPassed } from '../../carriers/git/history.ts';
import type { SyncStore } from '../../carriers/git/store.ts';
import { sessionsMentioning } from '../search.ts';
import { Assembler } from './assemble.ts';

/** So many sessions are unpacked at a time. */
const STEP = 200;

/** The furthest of these versions whose title or conversation holds `text`, ignoring case. */
export async function versionsMentioning(
  store: SyncStore,
  versions: Version[],
  text: string,
  titleOf: (version: Version) => string | undefined,
): Promise<Version[]> {
  const assembler = await Assembler.for(store, pushesOf(versions));
  const readable = withoutPassed(versions).filter((version) => assembler.adapterOf(version));
  const found: Version[] = [];
  for (let start = 0; start < readable.length; start += STEP) {
    const spool = new Spool();
    try {
      const { assembled } = await assembler.assemble(readable.slice(start, start + STEP), spool);
      const items = [...assembled].flatMap(([version, files]) => {
        const adapter = assembler.adapterOf(version);
        const session = { ...version.session, project: '', title: titleOf(version) ?? assembler.titleOf(version) };
        return adapter
          ? { version, session, adapter: { ...adapter, store: { ...adapter.store, files: () => files } } }
          : [];
      });
      for await (const { version } of sessionsMentioning(store.host, items, text, store)) found.push(version);
    } finally {
      spool.close();
    }
  }
  return found;
}
