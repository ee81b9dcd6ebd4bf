import { isAgent, loadAdapter } from '../agents/index.ts';
import { BusyError } from '../base/errors.ts';
import type { Host } from '../base/host.ts';
import {
  assertUndoable,
  history,
  type Operation,
  planUndo,
  recover,
  type UndoAction,
  type UndoPlan,
  undo,
} from '../journal/index.ts';
import { type FlowOptions, hostOf } from './options.ts';

export interface UndoOptions extends FlowOptions {
  /** By default, the latest operation that is still in effect. */
  id?: string;
  dryRun?: boolean;
  /** Sees the plans, newest first, before anything changes, and may throw. `kept` is a part that has to stay. */
  review?(plans: UndoPlan[], kept?: UndoPlan): Promise<void>;
  /** @internal `review` will not ask, so rows that are in the way need not be found before it. The undo still refuses. */
  confirmed?: boolean;
}

export interface UndoResult {
  operation: Operation;
  actions: UndoAction[];
  /** Files of the operation that something else has since removed or moved. */
  missing: string[];
  undone: Operation[];
}

/** Past imports, conversions, restores, moves and repairs, newest first. */
export function listOperations(options: FlowOptions = {}): Operation[] {
  return history(hostOf(options));
}

/** Reverses an operation. It throws rather than discard what has been added since. */
export async function undoOperation(options: UndoOptions = {}): Promise<UndoResult> {
  const { id, dryRun, review, confirmed = !review, signal } = options;
  const host = hostOf(options);
  if (!dryRun) await recover(host);
  const { plans, kept } = planCommand(host, id, Boolean(dryRun) || !confirmed);
  await review?.(plans, kept);
  const undone: Operation[] = [];
  if (!dryRun) {
    for (const plan of plans) await requireClosed(host, plan.operation);
    const onProgress = (done: number, total: number): void => options.onProgress?.({ phase: 'writing', done, total });
    for (const plan of plans) undone.push(await undo(host, plan, { signal, onProgress }));
  }
  const [actions, missing] = [plans.flatMap((plan) => plan.actions), plans.flatMap((plan) => plan.missing)];
  return { operation: undone[0] ?? plans[0].operation, actions, missing, undone };
}

/** `convert --move` is several operations. They are undone, newest first, as far as nothing would be discarded. */
function planCommand(host: Host, id: string | undefined, tryRows: boolean): { plans: UndoPlan[]; kept?: UndoPlan } {
  const plans = [planUndo(host, id, { tryRows })];
  assertUndoable(plans[0]);
  for (let earlier = plans[0].operation.continues; earlier; earlier = plans.at(-1)?.operation.continues) {
    if (!history(host).some((past) => past.id === earlier && past.status === 'done')) break;
    const plan = planUndo(host, earlier);
    // A session that an import moved stands in the way of its old copy until that import is undone. `undo` checks again.
    if (plan.conflicts.length > 0 && plan.operation.kind !== 'import') return { plans, kept: plan };
    plans.push({ ...plan, conflicts: [] });
  }
  return { plans };
}

/** An agent that has a session open would go on writing to a file that is no longer there. */
async function requireClosed(host: Host, { sessions }: Operation): Promise<void> {
  for (const name of new Set(sessions.map(({ agent }) => agent).filter(isAgent))) {
    const adapter = await loadAdapter(name);
    const ids = new Set(sessions.filter(({ agent }) => agent === name).map(({ id }) => id));
    const open = adapter.store.list(host, (id) => ids.has(id)).find((session) => adapter.upkeep?.isOpen(host, session));
    if (open) throw new BusyError(`${adapter.label} has session ${open.id} open. Close it there and try again.`);
  }
}
