import { isAgent, loadAdapter } from '../agents/index.ts';
import { BusyError } from '../errors.ts';
import type { Host } from '../host.ts';
import {
  assertUndoable,
  history,
  type Operation,
  planUndo,
  recover,
  type UndoAction,
  type UndoPlan,
  undo,
  unfinished,
} from '../store/index.ts';
import { oneLine } from '../text.ts';
import { defineVerb } from './command.ts';
import { abridged, table } from './parts/layout.ts';
import type { Ui } from './ui.ts';

const LABELS: Record<UndoAction['action'], string> = {
  remove: 'remove',
  restore: 'restore',
  move: 'move',
  'revert-rows': 'revert rows in',
};

export const verb = defineVerb({
  positionals: { id: { type: 'string', describe: 'A number from "baton history"; by default the latest' } },
  options: { 'dry-run': { type: 'boolean', describe: 'Show the plan and change nothing' } },
  examples: [
    ['$0 undo', 'Reverse the latest operation'],
    ['$0 undo 3 --dry-run', 'See what reversing operation 3 would do'],
  ],
  async run({ id, dryRun = false }, ui) {
    if (await settleInterrupted(id, dryRun, ui)) return;
    const { plans, kept } = planCommand(ui.host, id);
    const [actions, missing] = [plans.flatMap((plan) => plan.actions), plans.flatMap((plan) => plan.missing)];
    ui.show(plans.flatMap(planLines));
    if (kept) ui.warn(`${kept.operation.kind} ${kept.operation.id} stays: ${kept.conflicts[0]}`);
    const [{ operation }] = plans;
    if (dryRun) return ui.result({ operation, actions, missing, dryRun }, ['Dry run: nothing was changed.']);
    await ui.confirm('Undo this?');
    for (const plan of plans) await requireClosed(ui.host, plan.operation);
    const undone: Operation[] = [];
    for (const plan of plans) {
      const onProgress = (done: number, total: number): void => ui.progress('Undoing', done, total, String);
      undone.push(await undo(ui.host, plan, { signal: ui.signal, onProgress }));
    }
    const lines = undone.map(({ kind, id }) => `Undid ${kind} ${id}.`);
    ui.result({ operation: undone[0], actions, missing, dryRun }, lines);
  },
});

/** `convert --move` is several operations. They are undone, newest first, as far as nothing would be discarded. */
function planCommand(host: Host, id: string | undefined): { plans: UndoPlan[]; kept?: UndoPlan } {
  const plans = [planUndo(host, id)];
  assertUndoable(plans[0]);
  for (let earlier = plans[0].operation.continues; earlier; earlier = plans.at(-1)?.operation.continues) {
    if (!history(host).some((past) => past.id === earlier && past.status === 'done')) break;
    const plan = planUndo(host, earlier);
    if (plan.conflicts.length > 0) return { plans, kept: plan };
    plans.push(plan);
  }
  return { plans };
}

/** Whoever types `baton undo` after a crash means the operation that crashed, not the one before it. True if so. */
async function settleInterrupted(id: string | undefined, dryRun: boolean, ui: Ui): Promise<boolean> {
  const recovery = dryRun ? undefined : await recover(ui.host);
  const interrupted = dryRun ? unfinished(ui.host) : recovery;
  if (!interrupted) return false;
  const kept = recovery?.kept ?? [];
  const lines = [
    `An interrupted ${interrupted.kind} ${dryRun ? 'would be' : 'was'} rolled back: ${oneLine(interrupted.summary)}`,
    ...abridged(kept.map((path) => `  kept, because it has been used since: ${oneLine(path)}`)),
  ];
  const isWanted = id === undefined && interrupted.kind !== 'undo';
  const operation = { ...interrupted, status: 'interrupted', kept };
  if (isWanted) ui.result({ operation, actions: [], missing: [], dryRun }, lines);
  else ui.status(...lines);
  return isWanted;
}

function planLines({ operation, actions, missing }: UndoPlan): string[] {
  const rows = actions.map((step) => [LABELS[step.action], 'to' in step ? `${step.path} → ${step.to}` : step.path]);
  return [
    `Undo ${operation.kind} ${operation.id}: ${oneLine(operation.summary)}`,
    ...abridged(table([...rows, ...missing.map((path) => ['no longer there', path])], '  ')),
  ];
}

/** An agent that has a session open would go on writing to a file that is no longer there. */
async function requireClosed(host: Host, { sessions }: Operation): Promise<void> {
  for (const name of new Set(sessions.map(({ agent }) => agent).filter(isAgent))) {
    const adapter = await loadAdapter(name);
    const ids = new Set(sessions.filter(({ agent }) => agent === name).map(({ id }) => id));
    const open = adapter.list(host, (id) => ids.has(id)).find((session) => adapter.isOpen(host, session));
    if (open) throw new BusyError(`${adapter.label} has session ${open.id} open. Close it there and try again.`);
  }
}
