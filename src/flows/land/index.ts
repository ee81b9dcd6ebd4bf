import { loadAdapter, targetName } from '../../agents/index.ts';
import type { Host } from '../../base/host.ts';
import { projectAt } from '../../bundle/manifest.ts';
import type { Source } from '../../carriers/source.ts';
import type { Change } from '../../journal/changes.ts';
import type { OperationRequest } from '../../journal/index.ts';
import type { Stage } from '../../journal/stage.ts';
import { PathIndex, tailOf } from '../../rewrite/index.ts';
import { agentOf } from '../../session/accounts.ts';
import type { Adapter } from '../../session/adapter.ts';
import { Drafts } from '../../session/extras/drafts.ts';
import { classifyExtra } from '../../session/extras/incoming.ts';
import { type ExtraLanding, type ExtraOutcome, landExtras } from '../../session/extras/land.ts';
import { type SessionState, stateIn, statesOf } from '../../session/state.ts';
import type { LandedWork } from '../../work/types.ts';
import type { CarryOptions } from '../convert/types.ts';
import { type BundleSource, type OpenOptions, withSource } from '../open.ts';
import { hostOf } from '../options.ts';
import { maskShownText } from '../shown-files.ts';
import { type Arrangement, type ArrangeOptions, arrange } from './arrangement.ts';
import { arrive } from './arrive.ts';
import { compareCheckout } from './checkouts.ts';
import { commitPlanned, planOnStage, summaryOf, withPlan } from './operation.ts';
import { planOwnSessions } from './own.ts';
import type { Placement } from './placement.ts';
import { type CleanUp, Retentions } from './retention.ts';
import { type LandedSession, planSessions } from './sessions.ts';
import type { Unpacked } from './unpack.ts';
import type { WorkOptions } from './work.ts';

export interface LandOptions extends CarryOptions, ArrangeOptions, WorkOptions, OpenOptions {
  /** Lands project memory. */
  withContext?: boolean;
  /** The plan will only be shown. */
  dryRun?: boolean;
  /** Raises the agents' retention settings, so that their clean-up spares what lands. */
  keep?: boolean;
  /** Choices that only some agents have, by the name of their flag. */
  settings?: Record<string, string | undefined>;
  /** Lands every session in this agent, converting those of the others. */
  to?: string;
  /** As `to`, but only for the sessions of agents that baton cannot write to. */
  readOnlyTo?: string;
  /** @internal Sentences to show with the plan. */
  notes?: string[];
  /** @internal The operation that `undo` reverses along with this one. */
  continues?: string;
  /** @internal Nobody named these sessions, so an old one must not become the one that its agent continues. */
  isUnnamed?: boolean;
  /** @internal What `history` calls it. */
  operation?: OperationRequest['kind'];
}

export interface LandReport {
  kind: 'share' | 'export';
  /** From the sender. */
  message?: string;
  sessions: LandedSession[];
  projects: Placement[];
  extras: ExtraOutcome[];
  /** The sender's code, for each checkout. */
  work?: LandedWork[];
  /** What lands in sessions besides the conversation, which only `trust` allows. */
  state?: SessionState[];
  /** How many of the bundle's sessions and other files do not land now: pending, withheld or not chosen. */
  remaining?: {
    sessions: number;
    files: number;
    /** Whether an export's sessions hold state that only `trust` lands. */
    state: boolean;
  };
  leftOut: Record<string, number>;
  cleanUps: CleanUp[];
  notes: string[];
}

export interface LandResult extends LandReport {
  /** For `undo`. Absent if nothing changed. */
  operation?: string;
}

/** A verified, staged landing. The one value is behind the dry run, the question and the commit. It must be discarded. */
export interface LandPlan {
  report: LandReport;
  changesNothing: boolean;
  commit(choices?: { keep?: boolean }): Promise<LandResult>;
  discard(): void;
}

/** Plans and commits. */
export function land(given: BundleSource, options: LandOptions = {}): Promise<LandResult> {
  return withPlan(
    () => planLanding(given, options),
    (plan) => (options.dryRun ? plan.report : plan.commit()),
  );
}

/** How much of a bundle is now in the agents: all, a part, or nothing that one could go on with. */
export function outcomeOf({ sessions, extras, remaining }: LandReport): 'landed' | 'partly' | 'saved' {
  if (!remaining?.sessions && !remaining?.files && !remaining?.state) return 'landed';
  const hasSession = sessions.some(({ status }) => status !== 'pending');
  const hasSetup = extras.some(({ status, needs }) => status !== 'withheld' && needs !== 'none');
  return hasSession || hasSetup ? 'partly' : 'saved';
}

/** Where a bundle's projects would go. It reads only the manifest, so it is quick. */
export async function previewPlacements(source: Source, options: LandOptions = {}): Promise<Placement[]> {
  return [...(await arrange(hostOf(options), source, options)).placements.values()];
}

export async function planLanding(given: BundleSource, options: LandOptions = {}): Promise<LandPlan> {
  const usual = await planInPlace(given, options);
  if (options.dir === undefined) return usual;
  const { withMoves } = await import('./misplaced.ts');
  return withMoves(hostOf(options), usual, options, (changed) => planInPlace(given, changed));
}

/** Leaves each session that is here already where it is. */
function planInPlace(given: BundleSource, options: LandOptions): Promise<LandPlan> {
  const host = hostOf(options);
  return planOnStage(host, options, (stage, notes) =>
    withSource(given, options, (source) =>
      plan(host, source, stage, { ...options, notes: [...notes, ...(options.notes ?? [])] }),
    ),
  );
}

async function plan(host: Host, source: Source, stage: Stage, options: LandOptions): Promise<LandPlan> {
  const { dryRun = false, settings = {}, operation = 'import' } = options;
  const named = options.to ?? options.readOnlyTo;
  const target = named === undefined ? undefined : await loadAdapter(targetName(named));
  const to = target && { ...options, adapter: target, takesAll: options.to !== undefined };
  const { arrangement, unpacked, work } = await arrive(host, source, stage, options);
  const drafts = new Drafts();
  const formerHomes = source.manifest.roots.flatMap((root) => (root.role === 'home' ? root.path : []));
  const setup = { host, stage, drafts, formerHomes, changes: [] as Change[], notes: [] as string[] };
  const extras = planExtras(arrangement, unpacked, setup, options);
  const retentions = new Retentions(host, drafts, options);
  // A shared session is dated now, so that the agent continues it first.
  const keepsDates = source.manifest.kind === 'export' || options.inPlace;
  const planner = keepsDates ? planOwnSessions.bind(undefined, retentions) : planSessions;
  const context = { host, stage, dryRun, settings, drafts };
  const { sessions, changes, notes, checks, precondition } = await planner(
    arrangement,
    unpacked.sessions,
    context,
    to,
    work?.landed,
  );
  changes.push(...setup.changes);
  for (const change of work?.changes ?? []) changes.push(change);
  notes.push(...setup.notes);
  const written = sessions.filter(({ status }) => status !== 'unchanged' && status !== 'pending');
  const landedIn = [
    ...new Set(
      written.map(({ agent }) => (agent === target?.name ? target : (arrangement.adapters.get(agent) as Adapter))),
    ),
  ];
  if (options.keep) notes.push(...retentions.raise(landedIn));
  for (const { counts } of unpacked.sessions) unpacked.leftOut.addAll(counts.leftOut.toJSON());

  const native = new Set(written.flatMap((each) => (each.convertedFrom ? [] : (each.forkedFrom ?? each.id))));
  const trusted = unpacked.sessions.filter(({ entry, policy }) => policy.state && native.has(entry.id));
  for (const session of trusted) session.grants ??= stateIn(session.adapter.format, session.files);
  const { manifest } = source;
  const report: LandReport = {
    kind: manifest.kind,
    message: arrangement.message,
    sessions,
    projects: [...arrangement.placements.values()],
    extras,
    work: work?.landed,
    state: statesOf(trusted),
    remaining: {
      sessions: manifest.sessions.length - sessions.filter(({ status }) => status !== 'pending').length,
      files:
        manifest.extras.length - extras.filter(({ status }) => status !== 'withheld').length + (work?.remaining ?? 0),
      state: manifest.kind === 'export' && !options.trust && unpacked.sessions.some(({ wasFiltered }) => wasFiltered),
    },
    leftOut: unpacked.leftOut.toJSON(),
    cleanUps: retentions.nearing(landedIn),
    notes: [
      ...(options.notes ?? []),
      ...arrangement.notes,
      ...notes,
      ...(await checkoutNotes(host, source, arrangement, work?.settled)),
    ],
  };
  maskShownText(host, report, [...new Set(sessions.map(({ project }) => project))]);
  return {
    report,
    changesNothing: changes.length === 0 && extras.every(({ status }) => status !== 'new' && status !== 'merged'),
    discard: () => stage.discard(),
    async commit({ keep = options.keep } = {}) {
      if (keep) retentions.raise(landedIn);
      const request = {
        kind: operation,
        summary: summaryOf(written),
        sessions: written.map(({ id, agent, status, turns }) => ({
          id,
          agent,
          newTurns: status === 'new' ? turns : undefined,
        })),
        continues: options.continues,
      };
      const planned = { changes: changes.concat(drafts.changes(stage, changes)), precondition, checks };
      await stage.flushed();
      const id = await commitPlanned(host, request, work?.guarded(planned) ?? planned, options);
      return { ...report, cleanUps: keep ? [] : report.cleanUps, operation: id };
    },
  };
}

function planExtras(
  { adapters, placements, skipped, sessions }: Arrangement,
  unpacked: Unpacked,
  context: Pick<ExtraLanding, 'host' | 'stage' | 'drafts' | 'changes' | 'notes' | 'formerHomes'>,
  { trust = false, withContext = false, project, agent, ids = [] }: LandOptions,
): ExtraOutcome[] {
  if (ids.length > 0) return [];
  const places = new Set([...placements.values()].map(({ to }) => to));
  const skippedPlaces = new Set(skipped);
  const repositories = new PathIndex(
    [...placements.values()].filter(({ remote }) => remote),
    ({ to }) => to,
  );
  const landing: ExtraLanding = {
    ...context,
    trust,
    withContext,
    wantsProject: (path) => (project === undefined ? !skippedPlaces.has(path) : places.has(path)),
    sessions: skipped.length > 0 ? new Set(sessions.map(({ entry }) => entry.id)) : undefined,
  };
  const arriving = unpacked.extras.flatMap(({ entry, path }) => {
    const place = entry.project === undefined ? undefined : placements.get(entry.project);
    const isOtherAgent =
      agent !== undefined && entry.agent !== undefined && agentOf(entry.agent) !== agentOf(sessions[0].entry.agent);
    if ((entry.project !== undefined && !place) || isOtherAgent) return [];
    const repository = place && repositories.around(place.to).find(({ to }) => tailOf(place.to, to));
    return {
      extra: classifyExtra(entry, path, adapters),
      project: place?.to,
      awaitsClone: repository?.exists === false,
    };
  });
  return landExtras(arriving, landing);
}

async function checkoutNotes(
  host: Host,
  { manifest }: Source,
  { placements }: Arrangement,
  settled: number[] = [],
): Promise<string[]> {
  const notes: string[] = [];
  for (const [index, { to, exists, remote, suggestion }] of placements) {
    if (settled.includes(index)) continue;
    const { git } = projectAt(manifest, index);
    if (!exists && remote) notes.push(`${to} is not cloned yet. Its remote is ${remote}.`);
    else if (exists && git && manifest.kind === 'share') notes.push(...(await compareCheckout(host, to, git)));
    if (suggestion)
      notes.push(`The sender's project is checked out at ${suggestion}; --dir would attach the session there.`);
  }
  return notes;
}
