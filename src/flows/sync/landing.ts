import { groupBy } from '../../base/collections.ts';
import type { Controls } from '../../base/progress.ts';
import { Spool } from '../../bundle/workers/spool.ts';
import { sessionKey, type Version } from '../../carriers/git/history.ts';
import { placeKey, sideFiles } from '../../carriers/git/seen.ts';
import type { SyncStore } from '../../carriers/git/store.ts';
import { sourceOfContents } from '../../carriers/loose.ts';
import type { Source } from '../../carriers/source.ts';
import type { Adapter, SessionFile } from '../../session/adapter.ts';
import type { ExtraFile } from '../../session/extras/read.ts';
import type { LandOptions, LandResult } from '../land/index.ts';
import type { Assembler } from './assemble.ts';
import { sessionsWith } from './machine/look.ts';
import { longestFirst, type Survey } from './survey.ts';

export type Lander = (source: Source, options: LandOptions) => Promise<LandResult>;

/** What a landing's outcome says of the difference that there was. */
export const DIFFERENCES = { new: 'new', updated: 'grown', forked: 'diverged' } as const;

interface Reading extends Controls {
  /** Receives the names of damaged versions. Without it, or if all are, they throw. */
  notes?: string[];
  /** Changes a version's files. */
  overlay?(version: Version, files: SessionFile[]): SessionFile[];
  extras?: ExtraFile[];
}

export type VersionLanding = Reading &
  Pick<LandOptions, 'dryRun' | 'keep' | 'settings' | 'trust' | 'operation' | 'isUnnamed' | 'to'>;

/** Lands stored versions as an import does, and notes which session holds which. */
export async function landVersions(
  survey: Survey,
  versions: Version[],
  options: VersionLanding,
  lander: Lander,
): Promise<LandResult> {
  const { store, assembler } = survey;
  const { dryRun, keep, settings, trust, to, operation = 'restore', signal, onProgress, notes } = options;
  const source = await sourceFrom(store, assembler, versions.toSorted(longestFirst), options);
  const landing = { host: store.host, dryRun, keep, settings, trust, to, operation, signal, onProgress, notes };
  const result = await lander(source, { ...landing, inPlace: true, isUnnamed: options.isUnnamed }).finally(() =>
    source.close(),
  );
  if (!dryRun) await remember(survey, versions, result);
  return result;
}

/** Stored versions as a source in this machine's paths. */
export async function sourceFrom(
  { host, repository }: SyncStore,
  assembler: Assembler,
  versions: Version[],
  { onProgress, notes, overlay, extras = [] }: Reading,
): Promise<Source> {
  const spool = new Spool();
  try {
    const { assembled, damaged } = await assembler.assemble(versions, spool, { onProgress });
    for (const [{ session }, fault] of damaged) {
      if (!notes || assembled.size === 0) throw repository.damaged(fault);
      notes.push(`Left out ${session.agent} session ${session.id}, which is damaged in the sync store: ${fault}.`);
    }
    const sessions = [...assembled].map(([version, files]) => {
      const { id, agent, updatedAt, bytes } = version.session;
      const [project, title] = [assembler.projectOf(version), assembler.titleOf(version)];
      const session = { id, agent, project, title, updatedAt, bytes };
      return {
        adapter: assembler.adapterOf(version) as Adapter,
        session,
        files: () => overlay?.(version, files) ?? files,
      };
    });
    const contents = { sessions, extras, notes: [], origin: { os: host.os, home: host.home } };
    return sourceOfContents(host, { kind: 'share', ...contents }, () => spool.close());
  } catch (error) {
    spool.close();
    throw error;
  }
}

/** Notes which session holds which version now, so that a fork is not pushed back as a session of its own. */
async function remember(
  { store, seen }: Survey,
  versions: Version[],
  { sessions, operation }: LandResult,
): Promise<void> {
  const stored = await sessionsWith(store.host, seen, new Set(sessions.map(({ id }) => id)));
  const here = new Map(stored.map((item) => [placeKey(item.session), item]));
  const sources = groupBy(versions, ({ session }) => sessionKey(session));
  for (const landed of sessions) {
    const { agent, id, status, forkedFrom } = landed;
    const item = here.get(placeKey(landed));
    if (!item || status === 'pending') continue;
    const [version, rival] = sources.get(sessionKey({ agent, id: forkedFrom ?? id })) ?? [];
    const sides = [...sideFiles(store, item.adapter, item.session).values()];
    // Where it is not plain which version a session now equals, the next comparison reads it.
    const transcript = status === 'new' && !rival ? version?.transcript : undefined;
    seen.note(item.session, { transcript, sides, ...(status === 'new' && { landedBy: operation }) });
    if (forkedFrom) seen.noteFork(item.session, forkedFrom);
  }
  seen.save();
}
