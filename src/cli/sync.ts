import { UsageError } from '../base/errors.ts';
import { oneLine } from '../base/text.ts';
import type { SyncEntry, SyncSelection } from '../flows/sync/log.ts';
import { type Args, DRY_RUN, defineVerb, SOURCE_PROFILE, TARGET_PROFILE } from './command.ts';
import { withReadOnlyOffer } from './parts/arriving.ts';
import { AGENT_SETTINGS, agentSettings, LAND_OPTIONS, planAndLand, printLanding } from './parts/landing.ts';
import { PACK_OPTIONS, SCOPE_OPTIONS } from './parts/packing.ts';
import { getPassphrase, newPassphrase } from './parts/passphrase.ts';
import { entryLines, forgetLines, logLines, pushLines, setupLines, statusLines } from './parts/sync-report.ts';
import { DeclinedError, type Ui } from './ui.ts';

const SELECTING = {
  latest: { type: 'boolean', describe: 'log, show, restore: what the newest push stored' },
  current: { type: 'boolean', describe: 'log, show, restore: what was pushed at this commit, or else branch' },
  branch: { type: 'string', describe: 'log, show, restore: what was pushed on this branch' },
  commit: { type: 'string', describe: 'log, show, restore: what was pushed at this commit' },
  search: { type: 'string', describe: 'log, show, restore: sessions whose title or conversation holds this' },
  agent: SCOPE_OPTIONS.agent,
} as const;

const OPTIONS = {
  project: { type: 'string', describe: 'The checkout, if it is not the current directory' },
  machine: { type: 'boolean', describe: "The sync store for all your projects and machines, not the project's" },
  watch: { type: 'boolean', describe: 'Go on syncing, where there is no scheduler' },
  every: { type: 'string', describe: 'With --watch: the seconds between two syncs (60)' },
  unattended: { type: 'boolean', describe: 'For a scheduler: never ask, and keep a failure for the next command' },
  encrypt: { type: 'boolean', describe: 'init: keep everything under a passphrase' },
  offline: { type: 'boolean', describe: 'status, restore: do not fetch first' },
  message: { type: 'string', alias: 'm', describe: 'push: a note for the log' },
  mask: { ...PACK_OPTIONS.mask, describe: 'push: also mask this text, now and in later pushes' },
  ...SELECTING,
  all: { type: 'boolean', describe: 'restore: every stored session that was not deleted here' },
  trust: { type: 'boolean', describe: "restore: also the machine store's settings, hooks and skills" },
  ...DRY_RUN,
  keep: LAND_OPTIONS.keep,
  to: { ...LAND_OPTIONS.to, describe: 'restore: continue in this agent, whichever stored it' },
  ...AGENT_SETTINGS,
  ...SOURCE_PROFILE,
  ...TARGET_PROFILE,
} as const;

type SyncArgs = Args<typeof OPTIONS> & { args: string[] };

interface Action {
  flags: string[];
  /** How many words may follow its name. */
  words: number;
  run(args: SyncArgs, ui: Ui): Promise<number | undefined> | Promise<void>;
}

const ACTIONS: Record<string, Action> = {
  init: { flags: ['encrypt'], words: 1, run: init },
  status: { flags: ['offline', 'agent', 'source-state-db'], words: 0, run: status },
  push: { flags: ['message', 'mask', 'agent', 'dry-run', 'source-state-db'], words: 0, run: push },
  pull: { flags: [], words: 0, run: pull },
  log: { flags: Object.keys(SELECTING), words: Infinity, run: log },
  show: { flags: Object.keys(SELECTING), words: Infinity, run: show },
  restore: {
    flags: [
      ...Object.keys({ ...SELECTING, ...AGENT_SETTINGS, ...TARGET_PROFILE }),
      'all',
      'dry-run',
      'keep',
      'trust',
      'to',
      'offline',
    ],
    words: Infinity,
    run: restore,
  },
  forget: { flags: ['dry-run'], words: Infinity, run: forget },
  auto: { flags: [], words: 1, run: auto },
};

const BARE: Action = {
  flags: [...Object.keys({ ...AGENT_SETTINGS, ...TARGET_PROFILE }), 'watch', 'every', 'unattended', 'dry-run', 'keep'],
  words: 0,
  run: everything,
};

export const verb = defineVerb({
  positionals: {
    action: { type: 'string', choices: Object.keys(ACTIONS), describe: 'Without one: fetch, land and push' },
    args: { type: 'string', array: true, describe: 'init: the remote. auto: on, off or status. Else ids or indexes' },
  },
  options: OPTIONS,
  examples: [
    ['$0 sync init --machine git@example.com:me/all.git', 'Once on each of your machines'],
    ['$0 sync', 'Fetch, land and push'],
    ['$0 sync auto on', 'Do that every few minutes'],
    ['$0 sync init git@example.com:me/sessions.git', "Join this project's history there, or start one"],
    ['$0 sync push -m "before the refactor"', 'Store what is new'],
    ['$0 sync log --search "rate limit"', 'Find a session that an agent has deleted'],
    ['$0 sync show --current', 'Read the conversations that go with this commit'],
  ],
  async run({ action: name, args = [], ...given }, ui) {
    const action = name === undefined ? BARE : ACTIONS[name];
    const command = name === undefined ? 'sync' : `sync ${name}`;
    // Passing over a flag such as --encrypt would leave the user believing that it applied.
    const stray = Object.keys(OPTIONS).find(
      (flag) => flag in given && ![...action.flags, 'project', 'machine'].includes(flag),
    );
    if (stray) throw new UsageError(`"${command}" does not take --${stray}. Add --help to see the usage.`);
    if (args.length > action.words) throw new UsageError(`"${command}" does not take "${args[action.words]}".`);
    return (await action.run({ ...given, args } as SyncArgs, ui)) ?? 0;
  },
});

function selectionOf(
  { args, project, machine, latest, current, branch, commit, agent, search }: SyncArgs,
  ui: Ui,
): SyncSelection {
  return { ...ui.controls, ids: args, project, machine, latest, current, branch, commit, agent, search };
}

async function init({ args: [remote], project, machine, encrypt }: SyncArgs, ui: Ui): Promise<void> {
  const { syncInit } = await import('../flows/sync/init.ts');
  // The host can try passphrases for as long as it likes, and the machine's sync store holds secrets.
  const passphrase = async ({ isNew }: { isNew: boolean }): Promise<string> =>
    isNew && machine ? newPassphrase(ui) : getPassphrase(ui, { isNew });
  const setup = await syncInit({ ...ui.controls, remote, project, machine, encrypt, passphrase });
  ui.result(setup, setupLines(setup));
}

async function status({ project, machine, agent, offline }: SyncArgs, ui: Ui): Promise<void> {
  const { syncStatus } = await import('../flows/sync/status.ts');
  const result = await syncStatus({ ...ui.controls, project, machine, agent, offline });
  ui.warn(...result.notes);
  ui.result(result, statusLines(result, ui.host));
}

async function pull({ project, machine }: SyncArgs, ui: Ui): Promise<void> {
  const { syncPull } = await import('../flows/sync/status.ts');
  const result = await syncPull({ ...ui.controls, project, machine });
  ui.warn(...result.notes);
  ui.result(result, statusLines(result, ui.host));
}

async function push({ project, machine, agent, message, mask, dryRun = false }: SyncArgs, ui: Ui): Promise<void> {
  const options = { ...ui.controls, project, machine, agent, message, mask, dryRun };
  const isMachine = await (await import('../flows/sync/open.ts')).meansMachine(options);
  const result = isMachine
    ? await (await import('../flows/sync/push.ts')).syncPush(options)
    : await (await import('./parts/sync-running.ts')).reviewAndPush(options, ui);
  if (isMachine) ui.warn(...result.notes.map(oneLine));
  ui.result({ ...result, dryRun }, dryRun ? ['Dry run: nothing was stored.'] : pushLines(result, isMachine));
}

async function everything(args: SyncArgs, ui: Ui): Promise<number | undefined> {
  const { syncOnce, watch } = await import('./parts/sync-running.ts');
  const { project, machine, dryRun, keep, unattended, every } = args;
  const options = { ...ui.controls, project, machine, dryRun, keep, unattended, settings: agentSettings(args) };
  if (every !== undefined && !args.watch) throw new UsageError('--every goes with --watch.');
  if (!args.watch) return syncOnce(options, ui);
  await watch(options, every === undefined ? undefined : Number(every), ui);
  return 0;
}

async function auto({ args: [word = 'status'] }: SyncArgs, ui: Ui): Promise<void> {
  await (await import('./parts/sync-running.ts')).auto(word, ui);
}

async function forget({ args: ids, dryRun = false }: SyncArgs, ui: Ui): Promise<void> {
  const { syncForget } = await import('../flows/sync/machine/forget.ts');
  async function review(entries: SyncEntry[]): Promise<void> {
    ui.show([...logLines(entries), "This rewrites the remote's history, and cannot be undone."]);
    if (dryRun) return;
    if (!ui.asks) return ui.confirm('Forget this for good?');
    if (!(await ui.ask('Forget this for good?'))) throw new DeclinedError('Declined. Nothing was changed.');
  }
  const result = await syncForget({ ...ui.controls, ids, dryRun, review });
  ui.outcome(result, dryRun, () => forgetLines(result.forgotten));
}

async function log(args: SyncArgs, ui: Ui): Promise<void> {
  const { syncLog } = await import('../flows/sync/log.ts');
  const entries = await syncLog(selectionOf(args, ui));
  ui.result(entries, ui.json ? [] : logLines(entries));
}

async function show(args: SyncArgs, ui: Ui): Promise<void> {
  const { syncShow } = await import('../flows/sync/log.ts');
  const { conversationsOf, printTranscripts } = await import('./parts/transcripts.ts');
  await syncShow(selectionOf(args, ui), async (entries, content) => {
    if (ui.json) return ui.result({ sessions: entries, conversations: conversationsOf(content) }, []);
    for (const [index, session] of content.sessions.entries()) {
      ui.result(null, entryLines(entries[index]));
      await printTranscripts({ ...content, sessions: [session] }, ui);
    }
  });
}

async function restore(args: SyncArgs, ui: Ui): Promise<void> {
  const { syncRestore } = await import('../flows/sync/restore.ts');
  const { all, dryRun, keep, trust, offline, to } = args;
  const options = { ...selectionOf(args, ui), all, dryRun, keep, trust, offline, to, settings: agentSettings(args) };
  const result = await syncRestore(options, async (bundle, landing) =>
    planAndLand(bundle, await withReadOnlyOffer(bundle, landing, ui), ui),
  );
  printLanding(result, { dryRun }, ui);
}
