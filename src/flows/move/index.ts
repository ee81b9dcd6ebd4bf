import { existsSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import { adaptersOn } from '../../agents/index.ts';
import { isFolder } from '../../base/disk.ts';
import { BatonError, BusyError } from '../../base/errors.ts';
import type { Host } from '../../base/host.ts';
import { DatabaseError } from '../../base/sqlite.ts';
import type { Change } from '../../journal/changes.ts';
import { undeleted } from '../../journal/crossing.ts';
import type { Stage } from '../../journal/stage.ts';
import { movePath } from '../../rewrite/index.ts';
import type { Adapter, ProjectMove, Session } from '../../session/adapter.ts';
import { withParents } from '../../session/stores/moving.ts';
import { Scan } from '../../session/stores/scan.ts';
import { commitPlanned, planOnStage, withPlan } from '../land/operation.ts';
import { type FlowOptions, hostOf } from '../options.ts';
import { moveDirectory, type PlaceOptions, placesOf, relinkWorktrees, requireSeparate } from './places.ts';

export interface MoveOptions extends PlaceOptions, FlowOptions {
  /** Only this agent's history. */
  agent?: string;
  /** Goes ahead although an agent is running in the project. */
  ignoreRunning?: boolean;
  /** The plan will only be shown. */
  dryRun?: boolean;
}

export interface MovedSession {
  id: string;
  agent: string;
  /** Its new directory. */
  project: string;
  status: 'moved';
  resume: string[];
}

export interface MoveReport {
  source: string;
  destination: string;
  directory: 'moved' | 'merged' | 'untouched';
  /** Newest first. */
  sessions: MovedSession[];
  /** The files and databases that are edited, moved or copied for each agent, by their present paths. */
  agents: { agent: string; paths: string[] }[];
  notes: string[];
}

export interface MoveResult extends MoveReport {
  /** For `undo`. */
  operation?: string;
}

/** A checked, staged move. It must be discarded. */
export interface MovePlan {
  report: MoveReport;
  commit(): Promise<MoveResult>;
  discard(): void;
}

/** Moves a project directory with all that the agents keep under its path. */
export function moveProject(options: MoveOptions): Promise<MoveResult> {
  return withPlan(
    () => planMove(options),
    (plan) => (options.dryRun ? plan.report : plan.commit()),
  );
}

export async function planMove(options: MoveOptions): Promise<MovePlan> {
  const host = hostOf(options);
  return planOnStage(host, options, (stage) => plan(host, stage, options));
}

async function plan(host: Host, stage: Stage, options: MoveOptions): Promise<MovePlan> {
  const { stateOnly = false, merge = false, signal } = options;
  const project = placesOf(host, options);
  const { from, to } = project;
  const installed = await adaptersOn(host);
  const adapters = options.agent ? await adaptersOn(host, options.agent) : installed;
  requireSeparate(host, installed, project);
  const directory = stateOnly ? [] : moveDirectory(project, merge);
  const requireIdle = (): void => {
    if (!options.ignoreRunning) requireNoneRunning(host, stateOnly ? adapters : installed, project);
  };
  requireIdle();

  const scan = new Scan();
  const stored = adapters
    .flatMap((adapter) => sessionsOf(host, adapter, scan).map((session) => ({ adapter, ...session })))
    .sort((a, b) => b.updatedAt - a.updatedAt);
  const sessions = stored.flatMap(({ adapter, id, agent, project }): MovedSession[] => {
    const place = movePath(project, from, to);
    if (!place || !adapter.upkeep) return [];
    return [{ id, agent, project: place, status: 'moved', resume: adapter.landing?.resumeCommand(id) ?? [] }];
  });
  const staying = stored.filter(({ adapter, project }) => !adapter.upkeep && movePath(project, from, to));
  const warnings = [...new Set(staying.map(({ adapter }) => adapter.label))].map(
    (label) => `baton only reads ${label}'s sessions, so they keep the old path.`,
  );
  const histories: { agent: string; changes: Change[] }[] = [];
  const notes: string[] = [];
  for (const adapter of adapters) {
    try {
      const changes = (await adapter.upkeep?.move(project, { host, stage, scan, moveNotes: notes })) ?? [];
      if (changes.length > 0) histories.push({ agent: adapter.name, changes });
    } catch (error) {
      // A broken database stops only a move that would leave one of its agent's sessions half moved.
      if (!isBrokenDatabase(error) || sessions.some(({ agent }) => agent === adapter.name)) throw error;
      warnings.push(`${adapter.label}'s history is not updated. ${error.message}`);
    }
    // Lets a Ctrl-C through.
    await setImmediate();
    signal?.throwIfAborted();
  }
  for (const [path, reason] of scan.skipped) warnings.push(`The paths in ${path} are not updated: ${reason}.`);
  if (stateOnly && histories.length === 0) {
    const nothing = `No agent keeps anything under ${from}. "baton sessions" shows the paths that they have.`;
    throw new BatonError([...(staying.length > 0 ? [] : [nothing]), ...warnings].join('\n'));
  }

  const checkouts = withParents([from, ...stored.map((session) => session.project)], from);
  const links = relinkWorktrees(checkouts, project, stateOnly, stage);
  const isMerge = directory.some(({ kind }) => kind === 'remove-folder');
  const report: MoveReport = {
    source: from,
    destination: to,
    directory: stateOnly ? 'untouched' : isMerge ? 'merged' : 'moved',
    sessions,
    agents: histories.map(({ agent, changes }) => ({ agent, paths: [...new Set(changes.flatMap(pathOf))] })),
    notes: [
      ...warnings,
      ...notes,
      histories.length + staying.length === 0 && `No agent keeps anything under ${from}, so only the directory moves.`,
      links.length > 0 && 'The links between git and its worktrees are updated too.',
      stateOnly && !isFolder(to) && `${to} is not there yet. The sessions resume once it is.`,
      stateOnly && existsSync(from) && `${from} stays where it is, without its history.`,
    ].filter((note) => note !== false),
  };
  return {
    report,
    discard: () => stage.discard(),
    async commit() {
      requireIdle();
      // The directory goes last, since the other changes may name files inside it.
      const changes = [...links, ...histories.flatMap((history) => history.changes), ...directory];
      const request = { kind: 'move' as const, summary: `${from} → ${to}`, sessions };
      const operation = await commitPlanned(host, request, { changes }, options);
      const left = undeleted(from).map((path) => `Not all of the original could be deleted. Remove ${path} yourself.`);
      return { ...report, notes: [...report.notes, ...left], operation };
    },
  };
}

/** SQLITE_CORRUPT and SQLITE_NOTADB. Any other fault may pass, and the move can then be repeated. */
const isBrokenDatabase = (error: unknown): error is DatabaseError =>
  error instanceof DatabaseError && [11, 26].includes(error.errcode & 0xff);

/** A broken database lists none. It is named when its agent's history is to be moved. */
function sessionsOf(host: Host, { store }: Adapter, scan: Scan): Session[] {
  try {
    return store.list(host, () => true, scan);
  } catch (error) {
    if (isBrokenDatabase(error)) return [];
    throw error;
  }
}

function requireNoneRunning(host: Host, adapters: Adapter[], { from, to }: ProjectMove): void {
  for (const folder of [from, to]) {
    const running = adapters.find((adapter) => adapter.upkeep?.isRunningIn(host, folder));
    if (running) throw new BusyError(`${running.label} is running in ${folder}. Close it, or add --ignore-running.`);
  }
}

function pathOf(change: Change): string | [] {
  if (change.kind === 'create-folder' || change.kind === 'remove-folder') return [];
  return change.kind === 'move' ? change.from : change.kind === 'rows' ? change.database : change.path;
}
