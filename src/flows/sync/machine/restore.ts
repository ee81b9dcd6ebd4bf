import { readPushes } from '../../../carriers/git/catalogue.ts';
import { sessionKey, type Version } from '../../../carriers/git/history.ts';
import { toBatches } from '../../../jsonl/lines.ts';
import type { ExtraFile } from '../../../session/extras/read.ts';
import type { LandResult } from '../../land/index.ts';
import { Assembler } from '../assemble.ts';
import { type Lander, landVersions, type VersionLanding } from '../landing.ts';
import type { Survey } from '../survey.ts';
import { MEMORY } from './documents.ts';
import { Receiving } from './receive.ts';
import { currentDocuments, readContents } from './revisions.ts';

/** The stored settings, hooks and skills: of each file, the newest that another machine has stored, or else this one. */
export async function storedSetup({ store, seen, problems }: Survey, agent?: string): Promise<ExtraFile[]> {
  const pushes = await readPushes(store, ['"kind":"setup"']);
  const assembler = await Assembler.for(store, pushes);
  const documents = currentDocuments(
    store.host,
    assembler,
    pushes,
    (stored) => stored.kind === 'setup' && stored.agent === (agent ?? stored.agent),
  ).filter(({ place }) => !place?.waitsFor);
  for (const document of documents) {
    const own = seen.documents.get(document.key)?.revisions ?? [];
    document.heads = [document.heads.find(({ stored }) => !own.includes(stored.revision)) ?? document.heads[0]];
  }
  return (await readContents(store, assembler, documents, problems)).map(
    ({ adapter, name, place, heads: [{ stored }], contents }) => {
      const { executable } = stored;
      // Landing asks the adapter what kind of file it is.
      return {
        kind: 'commands',
        adapter,
        name,
        project: place?.path,
        executable,
        read: () => toBatches(contents, name),
      };
    },
  );
}

/** Lands versions with their plans, tasks and titles as they are now. `withMemory` also lands all memory. */
export async function landWithDocuments(
  survey: Survey,
  versions: Version[],
  options: VersionLanding & { withMemory?: boolean },
  lander: Lander,
): Promise<LandResult> {
  const keys = new Set([
    ...versions.map(({ session }) => sessionKey(session)),
    ...(options.withMemory ? [MEMORY] : []),
  ]);
  const receiving = new Receiving(survey, options);
  await receiving.readDocuments(await readPushes(survey.store), keys);
  const result = await landVersions(survey, versions, { ...options, overlay: receiving.overlay }, lander);
  if (options.dryRun) return result;
  await receiving.reviseDocuments(result.sessions, result.operation);
  survey.seen.save();
  return result;
}
