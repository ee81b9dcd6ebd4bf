import { oneLine } from '../base/text.ts';
import { undoOperation } from '../flows/undo.ts';
import { recover, type UndoAction, type UndoPlan, unfinished } from '../journal/index.ts';
import { DRY_RUN, defineVerb, TARGET_PROFILE } from './command.ts';
import { abridged, table } from './parts/printing.ts';
import type { Ui } from './ui.ts';

const LABELS: Record<UndoAction['action'], string> = {
  remove: 'remove',
  restore: 'restore',
  move: 'move',
  'revert-rows': 'revert rows in',
};

export const verb = defineVerb({
  positionals: { id: { type: 'string', describe: 'A number from "baton history"; by default the latest' } },
  options: { ...DRY_RUN, ...TARGET_PROFILE },
  examples: [
    ['$0 undo', 'Reverse the latest operation'],
    ['$0 undo 3 --dry-run', 'See what reversing operation 3 would do'],
  ],
  async run({ id, dryRun = false }, ui) {
    if (await settleInterrupted(id, dryRun, ui)) return;
    async function review(plans: UndoPlan[], kept?: UndoPlan): Promise<void> {
      ui.show(plans.flatMap(planLines));
      if (kept) ui.warn(`${kept.operation.kind} ${kept.operation.id} stays: ${kept.conflicts[0]}`);
      if (!dryRun) await ui.confirm('Undo this?');
    }
    const { undone, ...result } = await undoOperation({ ...ui.controls, id, dryRun, review, confirmed: ui.yes });
    ui.outcome(result, dryRun, () => undone.map(({ kind, id }) => `Undid ${kind} ${id}.`));
  },
});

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
