import type { Host } from '../base/host.ts';
import { everyId, type ListedSession, listSessions, shortIds } from '../flows/list.ts';
import { defineVerb } from './command.ts';
import { SCOPE_OPTIONS } from './parts/packing.ts';
import { cellsOf, HEADINGS, parseSince, rowFormatter, widestCells } from './parts/session-table.ts';

export const verb = defineVerb({
  options: {
    ...SCOPE_OPTIONS,
    search: { type: 'string', describe: 'Only sessions whose title or conversation has this text, in any case' },
    since: { type: 'string', describe: 'Only sessions used since then: 12h, 3d, 2w, yesterday or 2027-01-31' },
  },
  examples: [
    ['$0 sessions --project .', "This project's sessions"],
    ['$0 sessions --search "rate limit" --since 2w', 'Find a recent conversation'],
  ],
  async run({ agent, project, search, since }, ui) {
    const filters = { agent, project, search, since: since === undefined ? undefined : parseSince(since) };
    const { sessions, problems } = await listSessions({ ...ui.controls, ...filters });
    ui.warn(...problems);
    if (ui.json) return ui.result(sessions, []);
    const isNarrowed = Object.values(filters).some((filter) => filter !== undefined);
    if (sessions.length === 0) {
      return ui.status(
        isNarrowed ? 'No session matches.' : 'No sessions found. "baton doctor" shows where baton looks.',
      );
    }
    // A short id must also select only one session in a command that has none of these filters.
    ui.result(sessions, tableOf(sessions, isNarrowed ? await everyId(ui.host) : [], ui.host));
  },
});

function tableOf(sessions: ListedSession[], otherIds: string[], host: Host): string[] {
  const short = shortIds([...sessions.map(({ id }) => id), ...otherIds]);
  const rows = sessions.map((session) =>
    cellsOf({ ...session, id: short.get(session.id) ?? session.id, updatedAt: Date.parse(session.updatedAt) }, host),
  );
  rows.unshift(HEADINGS);
  const formatRow = rowFormatter(widestCells(rows), process.stdout.columns || Infinity, [
    'size',
    'project',
    'agent',
    'updated',
  ]);
  return rows.map((row) => formatRow(row).join(''));
}
