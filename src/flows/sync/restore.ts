import { BatonError, UsageError } from '../../base/errors.ts';
import { groupBy } from '../../base/groups.ts';
import type { Controls } from '../../base/progress.ts';
import { Spool } from '../../bundle/workers/spool.ts';
import { chainOf, sessionKey, turnsKey, type Version } from '../../carriers/git/history.ts';
import { sideFiles } from '../../carriers/git/seen.ts';
import type { SyncStore } from '../../carriers/git/store.ts';
import { sourceOfContents } from '../../carriers/loose.ts';
import type { Source } from '../../carriers/source.ts';
import { type Adapter, landingOf } from '../../session/adapter.ts';
import { compareCheckout } from '../land/checkouts.ts';
import { type LandOptions, type LandResult, land } from '../land/index.ts';
import type { LandedSession } from '../land/sessions.ts';
import { shortTitle } from '../masking.ts';
import { findSessions, type Stored } from '../select.ts';
import type { Assembler } from './assemble.ts';
import { narrows, type SyncSelection, selectVersions } from './log.ts';
import { storeFor } from './open.ts';
import { longestFirst, Survey } from './survey.ts';

export interface SyncRestoreOptions extends SyncSelection, Pick<LandOptions, 'dryRun' | 'keep' | 'settings'> {
  all?: boolean;
}

export type Lander = (source: Source, options: LandOptions) => Promise<LandResult>;

/** Lands stored sessions as an import does. */
export function syncRestore(options: SyncRestoreOptions): Promise<LandResult>;
/** @internal `lander` is for a caller that shows the plan and asks. */
export function syncRestore(options: SyncRestoreOptions, lander: Lander): Promise<LandResult>;
export async function syncRestore(options: SyncRestoreOptions, lander: Lander = land): Promise<LandResult> {
  if (!options.all && !narrows(options))
    throw new UsageError('Say what to restore: --all, --latest, --current, --branch, --commit, an id or an index.');
  const store = await storeFor(options);
  const survey = await Survey.of(store);
  const { assembler } = survey;
  const chosen = await furthestOf(store, survey.versions, options);
  const unknown = new Set(chosen.flatMap((version) => (assembler.adapterOf(version) ? [] : version.session.agent)));
  const notes = [...unknown].map((agent) => `Left out what is for ${agent}, an agent that this baton does not know.`);
  const holders = new Map(chosen.map((version) => [version, survey.holderOf(version)]));
  const unchanged = [...holders].flatMap(([version, holder]) =>
    holder ? alreadyHere(assembler, version, holder) : [],
  );
  const wanted = chosen.filter(
    (version) => assembler.adapterOf(version) && !holders.get(version) && !survey.isUnreadableHere(version),
  );
  notes.push(...survey.problems);
  survey.seen.save();
  if (wanted.length === 0)
    return { kind: 'share', sessions: unchanged, projects: [], extras: [], leftOut: {}, cleanUps: [], notes };

  notes.push(...(await compareCheckout(store.host, store.project.root, wanted[0].push.checkout)));
  const { dryRun, keep, settings, signal, onProgress } = options;
  const source = await sourceFrom(store, assembler, wanted.sort(longestFirst), { onProgress, notes });
  const landing = { host: store.host, dryRun, keep, settings, signal, onProgress, notes };
  const result = await lander(source, { ...landing, inPlace: true, operation: 'restore' }).finally(() =>
    source.close(),
  );
  if (!dryRun) await remember(survey, wanted, result.sessions);
  return { ...result, sessions: [...result.sessions, ...unchanged] };
}

/** The selected versions, newest first, without those that another of them adds to. Never none. */
export async function furthestOf(store: SyncStore, versions: Version[], selection: SyncSelection): Promise<Version[]> {
  const chosen = await selectVersions(store, versions, selection);
  const passed = new Set(chosen.flatMap((version) => (version.base ? chainOf(version.base).map(turnsKey) : [])));
  const furthest = chosen.filter((version) => !passed.has(turnsKey(version)) && passed.add(turnsKey(version)));
  if (furthest.length > 0) return furthest;
  throw new BatonError('No stored session fits. "baton sync pull" fetches them, and "baton sync log" lists them.');
}

/** Stored versions as a source in this machine's paths. Damaged ones are named in `notes`, unless all of them are. */
export async function sourceFrom(
  { host, repository }: SyncStore,
  assembler: Assembler,
  versions: Version[],
  { onProgress, notes }: Controls & { notes?: string[] },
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
      return { adapter: assembler.adapterOf(version) as Adapter, session, files: () => files };
    });
    const contents = { sessions, extras: [], notes: [], origin: { os: host.os, home: host.home } };
    return sourceOfContents(host, { kind: 'share', ...contents }, () => spool.close());
  } catch (error) {
    spool.close();
    throw error;
  }
}

function alreadyHere(assembler: Assembler, version: Version, { adapter, session }: Stored): LandedSession {
  const { id, agent, project } = session;
  const [title, resume] = [shortTitle(assembler.titleOf(version)), landingOf(adapter).resumeCommand(id)];
  return { id, agent, project, title, turns: version.session.turns, status: 'unchanged', resume };
}

/** Notes which session holds which version now, so that a fork is not pushed back as a session of its own. */
async function remember({ store, seen }: Survey, versions: Version[], landed: LandedSession[]): Promise<void> {
  const { stored } = await findSessions(store.host, {});
  const here = new Map(stored.map((item) => [`${sessionKey(item.session)} ${item.session.project}`, item]));
  const sources = groupBy(versions, ({ session }) => sessionKey(session));
  for (const { agent, id, project, status, forkedFrom } of landed) {
    const item = here.get(`${sessionKey({ agent, id })} ${project}`);
    if (!item || status === 'pending') continue;
    const [version, rival] = sources.get(sessionKey({ agent, id: forkedFrom ?? id })) ?? [];
    const sides = [...sideFiles(store, item.adapter, item.session).values()];
    // Where it is not plain which version a session now equals, the next comparison reads it.
    const transcript = rival || status === 'unchanged' ? undefined : version?.transcript;
    seen.note(item.session, { transcript, sides });
    if (forkedFrom) seen.noteFork(item.session, forkedFrom);
  }
  seen.save();
}
