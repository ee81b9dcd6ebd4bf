import { installSkill } from '../flows/skill.ts';
import { DRY_RUN, defineVerb } from './command.ts';
import { table } from './parts/printing.ts';

export const verb = defineVerb({
  positionals: { action: { type: 'string', choices: ['install'], demandOption: true, describe: 'What to do' } },
  options: {
    agent: { type: 'string', alias: 'tool', describe: 'Only for this agent, installed or not' },
    ...DRY_RUN,
  },
  examples: [
    ['$0 skill install', 'Teach every installed agent to hand its session over'],
    ['$0 skill install --agent codex', 'Teach only Codex'],
  ],
  async run({ agent, dryRun = false }, ui) {
    const result = await installSkill({
      ...ui.controls,
      agent,
      dryRun,
      async review(skills) {
        const rows = skills.map(({ status, agent, path }) => [status, agent, path]);
        ui.show(table(rows, '  '));
        if (!dryRun && skills.some(({ status }) => status !== 'unchanged')) await ui.confirm('Install the skill?');
      },
    });
    const done = 'Installed. In a new session, ask the agent to hand it over. "baton undo" removes the skill.';
    ui.outcome(result, dryRun, () => [result.operation ? done : 'Nothing was changed.']);
  },
});
