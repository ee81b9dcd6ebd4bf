import { plural } from '../base/text.ts';
import { withPlan } from '../flows/land/operation.ts';
import { type MoveReport, type MoveResult, planMove } from '../flows/move/index.ts';
import { DRY_RUN, defineVerb, TARGET_PROFILE } from './command.ts';
import { resumeLines } from './parts/landing-report.ts';
import { labelled, section, table } from './parts/printing.ts';

const DIRECTORY: Record<MoveReport['directory'], string> = {
  moved: 'is moved',
  merged: 'is merged into the one that is there',
  untouched: 'is left alone',
};

export const verb = defineVerb({
  positionals: {
    source: { type: 'string', demandOption: true, describe: "The project's path so far" },
    destination: { type: 'string', demandOption: true, describe: 'Its new path, in full' },
  },
  options: {
    ...DRY_RUN,
    'state-only': { type: 'boolean', describe: 'Move only the history: the directory is in its new place already' },
    merge: { type: 'boolean', describe: 'Join the directory with one that is at the destination' },
    'ignore-running': { type: 'boolean', describe: 'Go ahead although an agent is running there' },
    agent: { type: 'string', alias: 'tool', describe: "Move only this agent's history" },
    ...TARGET_PROFILE,
  },
  examples: [
    ['$0 mv ~/tmp/spike ~/work/billing', 'Move a project, and keep its sessions'],
    ['$0 mv /Users/me/app ~/app --state-only', 'Attach a history that was copied from another machine'],
  ],
  async run({ source, destination, stateOnly, merge, ignoreRunning, agent, dryRun = false }, ui) {
    const options = { ...ui.controls, source, destination, stateOnly, merge, ignoreRunning, agent, dryRun };
    const result = await withPlan(
      () => planMove(options),
      async (plan): Promise<MoveResult> => {
        ui.show(planLines(plan.report));
        if (dryRun) return plan.report;
        await ui.confirm('Move this?');
        const moved = await plan.commit();
        ui.show(moved.notes.slice(plan.report.notes.length).flatMap((note) => labelled('Note', note)));
        return moved;
      },
    );
    const newest = result.sessions.filter(
      ({ agent }, index, all) => all.findIndex((one) => one.agent === agent) === index,
    );
    ui.outcome(result, dryRun, () => [
      `Moved to ${result.destination}, with ${plural(result.sessions.length, 'session')}. "baton undo" reverses it.`,
      ...resumeLines(newest, ui.host),
    ]);
  },
});

function planLines({ source, destination, directory, sessions, agents, notes }: MoveReport): string[] {
  const rows = agents.map(({ agent, paths }) => [
    agent,
    plural(sessions.filter((session) => session.agent === agent).length, 'session'),
    plural(paths.length, 'file'),
  ]);
  return [
    ...labelled('From', source),
    ...labelled('To', destination),
    ...labelled('Directory', DIRECTORY[directory]),
    ...section('History', table(rows, '  ')),
    ...notes.flatMap((note) => labelled('Note', note)),
  ];
}
