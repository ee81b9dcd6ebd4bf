import { history, unfinished } from '../journal/index.ts';
import { defineVerb } from './command.ts';
import { localTime, table } from './parts/printing.ts';

export const verb = defineVerb({
  options: {},
  examples: [['$0 history', 'Past imports, conversions, restores and moves, newest first']],
  async run(_, ui) {
    const operations = history(ui.host);
    const interrupted = unfinished(ui.host);
    if (interrupted) ui.warn(`The last ${interrupted.kind} was interrupted. "baton undo" settles it.`);
    const rows = operations.map(({ id, at, kind, status, summary }) => [id, localTime(at), kind, status, summary]);
    ui.result(
      operations,
      rows.length > 0 ? table([['ID', 'WHEN', 'KIND', 'STATUS', 'SUMMARY'], ...rows]) : ['Nothing to undo yet.'],
    );
  },
});
