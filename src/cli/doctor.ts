import { groupBy } from '../base/collections.ts';
import type { Host } from '../base/host.ts';
import { oneLine, plural } from '../base/text.ts';
import { type Checkup, checkUp, type Finding, repair } from '../flows/doctor.ts';
import { withPlan } from '../flows/land/operation.ts';
import { planMove } from '../flows/move/index.ts';
import { markGone } from '../flows/move/missing.ts';
import type { ProjectMove } from '../session/adapter.ts';
import { defineVerb, SOURCE_PROFILE } from './command.ts';
import { SCOPE_OPTIONS } from './parts/packing.ts';
import { commandLine, homeRelative, labelled, table } from './parts/printing.ts';
import { TRANSFER_OPTIONS } from './parts/transfer.ts';
import type { Ui } from './ui.ts';

export const verb = defineVerb({
  options: {
    agent: SCOPE_OPTIONS.agent,
    ...SOURCE_PROFILE,
    fix: { type: 'boolean', describe: 'Mend what baton can mend itself; "baton undo" reverses it' },
    gone: { type: 'string', describe: 'Stop reporting this missing directory; its sessions stay' },
    network: { type: 'boolean', describe: 'Also contact the transfer servers and the sync remote' },
    rendezvous: TRANSFER_OPTIONS.rendezvous,
    relay: TRANSFER_OPTIONS.relay,
  },
  examples: [
    ['$0 doctor', 'Check every agent that has been used here'],
    ['$0 doctor --network', 'Also check that sending would work'],
    ['$0 doctor --fix', 'Refile misplaced sessions, and keep old ones from being deleted'],
    ['$0 doctor --gone ~/tmp/spike', 'Say that a project was deleted on purpose'],
  ],
  async run({ agent, fix, gone, network, rendezvous, relay }, ui) {
    const options = { ...ui.controls, agent, network, rendezvous, relay };
    let checkup = await checkUp(options);
    let operation: string | undefined;
    if (gone !== undefined) {
      const missing = checkup.problems.flatMap((problem) => problem.missing?.project ?? []);
      operation = await markGone(gone, missing, options);
      ui.show([`${gone} is taken as gone. Its sessions stay. "baton undo" reverses this.`, '']);
      checkup = await checkUp(options);
    }
    const moved = fix ? await offerMoves(checkup.problems, agent, ui) : undefined;
    if (moved) {
      operation = moved;
      checkup = await checkUp(options);
    }
    const mendable = fix ? checkup.problems.filter((problem) => problem.repair) : [];
    if (mendable.length > 0) {
      ui.show(['To mend:', ...mendable.map((problem) => `  ${describe(problem)}`)]);
      await ui.confirm('Mend these?');
      operation = await repair(mendable, options);
      ui.show(['Mended. "baton undo" reverses it.', '']);
      checkup = await checkUp(options);
    }
    ui.result({ ...checkup, operation }, checkupLines(checkup, ui.host));
    return checkup.problems.length > 0 ? 1 : 0;
  },
});

function describe({ agent, session, message }: Finding): string {
  const subject = [agent, session].filter(Boolean).join(' ');
  return oneLine(subject ? `${subject}: ${message}` : message);
}

function checkupLines({ agents, config, sync, servers, notes, problems }: Checkup, host: Host): string[] {
  const rows = agents.map(({ agent, store, sessions, version, testedVersion }) => [
    agent,
    homeRelative(store, host),
    `${sessions ?? '?'}`,
    version ?? 'unknown',
    version === testedVersion ? 'the same' : testedVersion,
  ]);
  const remote = sync?.remote ? `${sync.remote}${sync.remoteChecked ? '' : ' (--network checks it)'}` : 'no remote';
  // A missing directory is found once for each agent.
  const distinct = [...groupBy(problems, (problem) => problem.missing?.project ?? problem).values()];
  const working = servers?.filter(({ problem }) => !problem).map(({ role, url }) => `the ${role} ${url} answers`);
  return [
    ...(rows.length > 0
      ? table([['AGENT', 'STORE', 'SESSIONS', 'VERSION', 'BUILT FOR'], ...rows])
      : [`No agent has been used in ${host.home}. "baton agents" shows where baton looks.`]),
    '',
    ...labelled('Config', homeRelative(config, host)),
    ...labelled('Sync', sync ? `${sync.identity}, ${remote}` : ''),
    ...labelled('Servers', working?.join('; ') ?? 'not contacted (--network does)'),
    '',
    ...notes.flatMap((note) => [oneLine(note), '']),
    distinct.length > 0 ? `${plural(distinct.length, 'problem')}:` : 'No problems found.',
    ...distinct.flatMap((alike) => {
      const [{ fix, missing }] = alike;
      const gone = missing && ['baton', 'doctor', '--gone', missing.project];
      return [
        `  ${describe({ ...alike[0], agent: alike.flatMap(({ agent }) => agent ?? []).join(', ') })}`,
        ...(fix
          ? [
              `    ${missing?.moves.length === 0 ? 'Put it there, or if it is elsewhere' : 'Fix'}: ${commandLine(fix, host.os)}`,
            ]
          : []),
        ...(gone ? [`    If it is gone for good: ${commandLine(gone, host.os)}`] : []),
      ];
    }),
  ];
}

/** Offers to take each missing project's history to where it was found. Returns the last move's id for `undo`. */
async function offerMoves(findings: Finding[], agent: string | undefined, ui: Ui): Promise<string | undefined> {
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
  return moves[await ui.select(`Where did ${moves[0].from} go?`, options)];
}
