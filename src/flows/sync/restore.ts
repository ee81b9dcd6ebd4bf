import { agentName } from '../../agents/index.ts';
import { UsageError } from '../../base/errors.ts';
import { plural } from '../../base/text.ts';
import { lastFetch, tryPull } from '../../carriers/git/exchange.ts';
import { sessionKey, type Version } from '../../carriers/git/history.ts';
import { isMachine } from '../../carriers/git/project.ts';
import type { SyncStore } from '../../carriers/git/store.ts';
import { compareCheckout } from '../land/checkouts.ts';
import { type LandOptions, type LandResult, land } from '../land/index.ts';
import { readOnlyReason } from '../land/reconcile.ts';
import type { LandedSession } from '../land/sessions.ts';
import { withShownTitles } from '../masking.ts';
import { type Lander, landVersions } from './landing.ts';
import { furthestOf, isIndex, narrows, type SyncSelection } from './log.ts';
import { withStore } from './open.ts';
import { Survey } from './survey.ts';

export interface SyncRestoreOptions extends SyncSelection, Pick<LandOptions, 'dryRun' | 'keep' | 'settings' | 'to'> {
  /** Every stored session but those that were deleted on this machine. */
  all?: boolean;
  /** From the machine's sync store: also the set-up, unless sessions are named, and the stored state of sessions. */
  trust?: boolean;
  /** Does not fetch first. */
  offline?: boolean;
  /** @internal The caller has just fetched, and an empty sync store is no error. */
  isFetched?: boolean;
  /** @internal */
  operation?: LandOptions['operation'];
}

/** Fetches, and lands stored sessions as an import does. */
export function syncRestore(options: SyncRestoreOptions): Promise<LandResult>;
/** @internal `lander` is for a caller that shows the plan and asks. */
export function syncRestore(options: SyncRestoreOptions, lander?: Lander): Promise<LandResult>;
export async function syncRestore(options: SyncRestoreOptions, lander: Lander = land): Promise<LandResult> {
  if (!options.all && !options.trust && !narrows(options))
    throw new UsageError('Say what to restore: --all, --latest, --current, --branch, --commit, an id or an index.');
  return withStore(options, (store) => restore(store, options, lander));
}

async function restore(store: SyncStore, options: SyncRestoreOptions, lander: Lander): Promise<LandResult> {
  const { all, trust, ids = [], offline, isFetched } = options;
  if (trust && !isMachine(store))
    throw new UsageError("A project's sync store holds only conversations, so there is nothing to --trust.");
  // An index means what `log` showed, which a fetch would renumber.
  const isStale = offline || ids.some(isIndex);
  const caveat = isStale ? store.local.remote && lastFetch(store) : !isFetched && (await tryPull(store)).offline;
  const notes = caveat ? [caveat] : [];
  const survey = await Survey.of(store);
  const isEmpty = (isFetched || trust) && ids.length === 0 && survey.versions.length === 0;
  const chosen = (all || narrows(options)) && !isEmpty ? await furthestOf(store, survey.versions, options) : [];
  const { wanted, ...here } = sortOut(survey, chosen, options, notes);
  const unchanged = await withShownTitles(store.host, here.unchanged);
  const machine = isMachine(store) ? await import('./machine/receive.ts') : undefined;
  const agent = options.agent === undefined ? undefined : agentName(options.agent);
  const extras = trust && ids.length === 0 ? await machine?.storedSetup(survey, agent) : undefined;
  notes.push(...survey.problems);
  survey.seen.save();
  if (wanted.length === 0 && !extras?.length)
    return { kind: 'share', sessions: unchanged, projects: [], extras: [], leftOut: {}, cleanUps: [], notes };

  if (!machine) notes.push(...(await compareCheckout(store.host, store.project.root, wanted[0].push.checkout)));
  const landing = { ...options, notes, extras, withMemory: all, isUnnamed: all && ids.length === 0 };
  const result = await (machine?.landWithDocuments ?? landVersions)(survey, wanted, landing, lander);
  return { ...result, sessions: [...result.sessions, ...unchanged] };
}

/** Which of the chosen versions are to land, and which are here already. The others are counted in `notes`. */
function sortOut(
  survey: Survey,
  chosen: Version[],
  { all, ids = [], trust, to, isFetched }: SyncRestoreOptions,
  notes: string[],
): { wanted: Version[]; unchanged: LandedSession[] } {
  const { assembler } = survey;
  const wanted: Version[] = [];
  const unchanged: LandedSession[] = [];
  const [deleted, waiting, unknown] = [new Set<string>(), new Set<string>(), new Set<string>()];
  for (const version of chosen) {
    const holder = survey.holderOf(version);
    const isUnasked = ids.length === 0 && survey.localsOf(version).length === 0;
    const { push, session } = version;
    const adapter = assembler.adapterOf(version);
    const { id, agent, turns } = session;
    const about = () => ({
      id,
      agent,
      project: assembler.projectOf(version),
      title: assembler.titleOf(version),
      turns,
    });
    if (!adapter) unknown.add(agent);
    // With trust, a session that landed inert gains its stored state.
    else if (holder && !trust && (to === undefined || agentName(to) === adapter.name)) {
      const { id, project } = holder.session;
      unchanged.push({
        ...about(),
        id,
        project,
        status: 'unchanged',
        resume: holder.adapter.landing?.resumeCommand(id) ?? [],
      });
    } else if (isUnasked && all && survey.isDeletedHere(version)) deleted.add(sessionKey(session));
    else if (isUnasked && assembler.places.of(push, session.project).waitsFor) waiting.add(sessionKey(session));
    else if (isFetched && !adapter.landing) {
      // A plain `sync` takes no --to, so it would plan the same landing in vain each time.
      const detail = readOnlyReason(survey.store.host, adapter, 'Run: baton sync restore --all');
      unchanged.push({ ...about(), status: 'pending', resume: [], detail });
    } else if (!survey.isUnreadableHere(version)) wanted.push(version);
  }
  for (const agent of unknown) notes.push(`Left out what is for ${agent}, an agent that this baton does not know.`);
  if (deleted.size > 0)
    notes.push(
      `Left out ${plural(deleted.size, 'session')} deleted on this machine. "baton sync restore ID" returns one.`,
    );
  if (waiting.size > 0) notes.push(`Left out ${plural(waiting.size, 'session')} of projects that are not here yet.`);
  return { wanted, unchanged };
}
