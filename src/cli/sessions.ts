import { listSessions } from '../flows/list.ts';
import { defineVerb } from './command.ts';
import { table } from './parts/layout.ts';
import { SCOPE_OPTIONS } from './parts/packing.ts';

export const verb = defineVerb({
  options: { ...SCOPE_OPTIONS, search: { type: 'string', describe: 'Only sessions that mention this' } },
  examples: [['$0 sessions --project .', "This project's sessions"]],
  async run({ agent, project, search }, ui) {
    const { sessions, problems } = await listSessions({ ...ui.controls, agent, project, search });
    ui.warn(...problems);
    ui.result(
      sessions,
      ui.json
        ? []
        : table(sessions.map(({ id, agent, updatedAt, project, title }) => [id, agent, updatedAt, project, title])),
    );
  },
});
