import type { Host } from '../base/host.ts';
import { oneLine, plural } from '../base/text.ts';
import { type Checkup, checkUp, type Finding, repair } from '../flows/doctor.ts';
import { markGone } from '../flows/move/missing.ts';
import { defineVerb, SOURCE_PROFILE } from './command.ts';
import { offerMoves } from './parts/found-projects.ts';
import { SCOPE_OPTIONS } from './parts/packing.ts';
import { commandLine, homeRelative, labelled, table } from './parts/printing.ts';
import { TRANSFER_OPTIONS } from './parts/transfer.ts';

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
    problems.length > 0 ? `${plural(problems.length, 'problem')}:` : 'No problems found.',
    ...problems.flatMap((problem) => [
      `  ${describe(problem)}`,
      ...(problem.fix ? [`    Fix: ${commandLine(problem.fix, host.os)}`] : []),
      ...(problem.missing
        ? [
            `    If it is gone for good: ${commandLine(['baton', 'doctor', '--gone', problem.missing.project], host.os)}`,
          ]
        : []),
    ]),
  ];
}
