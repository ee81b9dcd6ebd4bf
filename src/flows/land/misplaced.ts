import { loadAdapter } from '../../agents/index.ts';
import { BusyError } from '../../base/errors.ts';
import type { Host } from '../../base/host.ts';
import { commit, history, planUndo, undo } from '../../journal/index.ts';
import { Stage } from '../../journal/stage.ts';
import { samePath } from '../../rewrite/index.ts';
import { LIVE, type Session } from '../../session/adapter.ts';
import { filtered } from '../../session/filtering.ts';
import { turnsIn } from '../../session/turns.ts';
import { typedFolder } from '../options.ts';
// A repeat with `dir` moves a session that landed in the wrong folder. Its text holds that folder's paths, so it is
// removed and landed afresh. The two are one command to `undo`.
import type { StoredSession } from '../select.ts';
import type { LandOptions, LandPlan, LandResult } from './index.ts';
import { summaryOf } from './operation.ts';
import type { LandedSession } from './sessions.ts';

interface MisplacedSession extends StoredSession {
  turns: number;
}

type Planner = (options: LandOptions) => Promise<LandPlan>;

/** `usual` is the plan that leaves every session where it is. It is discarded if another takes its place. */
export async function withMoves(host: Host, usual: LandPlan, options: LandOptions, plan: Planner): Promise<LandPlan> {
  const folder = typedFolder(host, options.dir ?? '.');
  const found = await Promise.all(usual.report.sessions.map((each) => misplaced(host, each, folder)));
  const moving = found.flatMap((each) => each ?? []);
  if (moving.length === 0) return usual;

  const leaving = moving.map(({ session }) => session.id);
  const preview = await plan({ ...options, leaving, dryRun: true }).catch((error) => {
    usual.discard();
    throw error;
  });
  preview.discard();
  const entryOf = ({ sessions }: { sessions: LandedSession[] }, { id }: Session): LandedSession | undefined =>
    sessions.find((each) => each.id === id);
  const fits = moving.every(({ session, turns }) => {
    const entry = entryOf(preview.report, session);
    return entry && entry.turns >= turns && !samePath(entry.project, session.project);
  });
  if (!fits) return usual;
  usual.discard();

  for (const { session } of moving) {
    // The adapter saw the copy that will be gone by then.
    const fresh = { status: 'new', movedFrom: session.project, detail: undefined, cause: undefined };
    Object.assign(entryOf(preview.report, session) ?? {}, fresh);
    preview.report.notes.push(`Session ${session.id} has not been continued, so it moves from ${session.project}.`);
  }
  async function commitBoth(choices?: Parameters<LandPlan['commit']>[0]): Promise<LandResult> {
    const continues = await remove(host, moving, options);
    let landing: LandPlan | undefined;
    try {
      landing = await plan({ ...options, continues });
      const entries = moving.map(({ session }) => entryOf((landing as LandPlan).report, session));
      const stuck = entries.find((entry) => entry?.status === 'pending');
      if (stuck) throw new BusyError(`Session ${stuck.id} cannot move yet: ${stuck.detail}`);
      entries.forEach((entry, index) => void Object.assign(entry ?? {}, { movedFrom: moving[index].session.project }));
      return await landing.commit(choices);
    } catch (error) {
      if (continues) await undo(host, planUndo(host, continues));
      throw error;
    } finally {
      landing?.discard();
    }
  }
  return { ...preview, changesNothing: false, commit: commitBoth, discard() {} };
}

/** Returns undefined unless an import made the session, in another folder, and it has gained no turn since. */
async function misplaced(host: Host, landed: LandedSession, folder: string): Promise<MisplacedSession | undefined> {
  const { id, agent, project, status, forkedFrom, convertedFrom } = landed;
  if (!/^(unchanged|updated)$/.test(status) || forkedFrom || convertedFrom || samePath(project, folder))
    return undefined;
  const turns = history(host)
    .flatMap((past) => (past.status === 'done' ? past.sessions : []))
    .find((each) => each.id === id && each.agent === agent)?.newTurns;
  const adapter = await loadAdapter(agent);
  if (turns === undefined || !adapter.upkeep) return undefined;
  const session = adapter.store.list(host, (other) => other === id).find((each) => samePath(each.project, project));
  return session && isUnused(host, { adapter, session, turns }) ? { adapter, session, turns } : undefined;
}

function isUnused(host: Host, { adapter, session, turns }: MisplacedSession): boolean {
  const [log] = adapter.store.files(host, session);
  // A turn that was rewound is the user's work too.
  return [undefined, LIVE].every((policy) => turnsIn(adapter, filtered(adapter, log, policy)).length === turns);
}

async function remove(host: Host, moving: MisplacedSession[], { signal }: LandOptions): Promise<string | undefined> {
  function precondition(): void {
    for (const each of moving) {
      if (each.adapter.upkeep?.isOpen(host, each.session) || !isUnused(host, each))
        throw new BusyError(`${each.adapter.label} is using session ${each.session.id}, so it was not moved.`);
    }
  }
  const stage = new Stage(host);
  try {
    const changes = moving.flatMap(({ adapter, session }) => adapter.upkeep?.remove(session, { host, stage }) ?? []);
    const summary = `removed ${summaryOf(moving.map(({ session }) => ({ title: session.id })))} from the wrong folder`;
    return (await commit(host, { kind: 'import', summary, sessions: [] }, changes, { signal, precondition }))?.id;
  } finally {
    stage.discard();
  }
}
