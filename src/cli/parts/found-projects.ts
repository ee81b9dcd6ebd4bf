import { oneLine, plural } from '../../base/text.ts';
import type { Finding } from '../../flows/doctor.ts';
import { planMove } from '../../flows/move/index.ts';
import { withPlan } from '../../flows/plan.ts';
import type { ProjectMove } from '../../session/adapter.ts';
import type { Ui } from '../ui.ts';

/** Offers to take each missing project's history to where it was found. Returns the last move's id for `undo`. */
export async function offerMoves(findings: Finding[], agent: string | undefined, ui: Ui): Promise<string | undefined> {
  const found = findings.flatMap(({ missing }) => (missing?.moves.length ? [missing.moves] : []));
  let operation: string | undefined;
  for (const moves of new Map(found.map((each) => [each[0].from, each])).values()) {
    const move = moves.length === 1 ? moves[0] : await choose(moves, ui);
    if (!move) continue;
    await withPlan(
      () => planMove({ ...ui.controls, source: move.from, destination: move.to, stateOnly: true, agent }),
      async ({ report, commit }) => {
        ui.show([`${move.from} is missing, and its repository is now at ${move.to}.`, ...report.notes]);
        const question = `Move its history there, with ${plural(report.sessions.length, 'session')}?`;
        if (!ui.asks) await ui.confirm(question);
        else if (!(await ui.ask(question, true))) return;
        ({ operation } = await commit());
        ui.show([`Moved. "baton undo ${operation}" reverses it.`, '']);
      },
    );
  }
  return operation;
}

/** Only a person can say which of several clones it became. */
async function choose(moves: ProjectMove[], ui: Ui): Promise<ProjectMove | undefined> {
  if (!ui.asks) return undefined;
  const options = [
    { value: -1, label: 'None of these' },
    ...moves.map(({ to }, value) => ({ value, label: oneLine(to) })),
  ];
  const message = oneLine(`Where did ${moves[0].from} go?`);
  return moves[await ui.prompt<number>(({ select }, io) => select({ message, options, ...io }))];
}
