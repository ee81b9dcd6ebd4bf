import { BatonError, UsageError } from '../base/errors.ts';
import { oneLine } from '../base/text.ts';
import type { SyncSelection } from '../flows/sync/log.ts';
import { type Args, defineVerb, SOURCE_PROFILE, TARGET_PROFILE } from './command.ts';
import { AGENT_SETTINGS, agentSettings, LAND_OPTIONS, planAndLand, printLanding } from './parts/landing.ts';
import { PACK_OPTIONS, previewLines, reviewBundle, SCOPE_OPTIONS } from './parts/packing.ts';
import { getPassphrase } from './parts/passphrase.ts';
import { entryLines, logLines, pushLines, setupLines, statusLines } from './parts/sync-report.ts';
import type { Ui } from './ui.ts';

const SELECTING = {
  latest: { type: 'boolean', describe: 'log, show, restore: what the newest push stored' },
  current: { type: 'boolean', describe: 'log, show, restore: what was pushed at this commit, or else branch' },
  branch: { type: 'string', describe: 'log, show, restore: what was pushed on this branch' },
  commit: { type: 'string', describe: 'log, show, restore: what was pushed at this commit' },
  agent: SCOPE_OPTIONS.agent,
} as const;

const OPTIONS = {
  project: { type: 'string', describe: 'The checkout, if it is not the current directory' },
  encrypt: { type: 'boolean', describe: 'init: keep everything under a passphrase' },
  offline: { type: 'boolean', describe: 'status: do not fetch first' },
  message: { type: 'string', alias: 'm', describe: 'push: a note for the log' },
  mask: { ...PACK_OPTIONS.mask, describe: 'push: also mask this text, now and in later pushes' },
  ...SELECTING,
  all: { type: 'boolean', describe: 'restore: every stored session' },
  'dry-run': { ...LAND_OPTIONS['dry-run'], describe: 'push, restore: show the plan and change nothing' },
  keep: LAND_OPTIONS.keep,
  ...AGENT_SETTINGS,
  ...SOURCE_PROFILE,
  ...TARGET_PROFILE,
} as const;

type SyncArgs = Args<typeof OPTIONS> & { args: string[] };

interface Action {
  flags: string[];
  /** How many words may follow its name. */
  words: number;
  run(args: SyncArgs, ui: Ui): Promise<void>;
}

const ACTIONS: Record<string, Action> = {
  init: { flags: ['encrypt'], words: 1, run: init },
  status: { flags: ['offline', 'agent', 'source-state-db'], words: 0, run: status },
  push: { flags: ['message', 'mask', 'agent', 'dry-run', 'source-state-db'], words: 0, run: push },
  pull: { flags: [], words: 0, run: pull },
  log: { flags: Object.keys(SELECTING), words: Infinity, run: log },
  show: { flags: Object.keys(SELECTING), words: Infinity, run: show },
  restore: {
    flags: [...Object.keys({ ...SELECTING, ...AGENT_SETTINGS, ...TARGET_PROFILE }), 'all', 'dry-run', 'keep'],
    words: Infinity,
    run: restore,
  },
};

export const verb = defineVerb({
  positionals: {
    action: { type: 'string', choices: Object.keys(ACTIONS) },
    args: { type: 'string', array: true, describe: 'init: the remote. log, show, restore: session ids or indexes' },
  },
  options: OPTIONS,
  examples: [
    ['$0 sync init git@example.com:me/sessions.git', "Join this project's history there, or start one"],
    ['$0 sync push -m "before the refactor"', 'Store what is new'],
    ['$0 sync pull && $0 sync restore --all', "Land the other machines' sessions"],
    ['$0 sync show --current', 'Read the conversations that go with this commit'],
  ],
  async run({ action: name, args = [], ...given }, ui) {
    if (name === undefined) throw new UsageError(`Name an action: ${Object.keys(ACTIONS).join(', ')}.`);
    const action = ACTIONS[name];
    // Passing over a flag such as --encrypt would leave the user believing that it applied.
    const stray = Object.keys(OPTIONS).find((flag) => flag in given && ![...action.flags, 'project'].includes(flag));
    if (stray) throw new UsageError(`"sync ${name}" does not take --${stray}. Add --help to see the usage.`);
    if (args.length > action.words) throw new UsageError(`"sync ${name}" does not take "${args[action.words]}".`);
    await action.run({ ...given, args } as SyncArgs, ui);
  },
});

function selectionOf({ args, project, latest, current, branch, commit, agent }: SyncArgs, ui: Ui): SyncSelection {
  return { ...ui.controls, ids: args, project, latest, current, branch, commit, agent };
}

async function init({ args: [remote], project, encrypt }: SyncArgs, ui: Ui): Promise<void> {
  const { syncInit } = await import('../flows/sync/init.ts');
  const passphrase = (purpose: { isNew: boolean }): Promise<string> => getPassphrase(ui, purpose);
  const setup = await syncInit({ ...ui.controls, remote, project, encrypt, passphrase });
  ui.result(setup, setupLines(setup));
}

async function status({ project, agent, offline }: SyncArgs, ui: Ui): Promise<void> {
  const { syncStatus } = await import('../flows/sync/status.ts');
  const result = await syncStatus({ ...ui.controls, project, agent, offline });
  ui.warn(...result.notes);
  ui.result(result, statusLines(result));
}

async function pull({ project }: SyncArgs, ui: Ui): Promise<void> {
  const { syncPull } = await import('../flows/sync/status.ts');
  const result = await syncPull({ ...ui.controls, project });
  ui.warn(...result.notes);
  ui.result(result, statusLines(result));
}

async function push({ project, agent, message, mask, dryRun = false }: SyncArgs, ui: Ui): Promise<void> {
  const { preparePush } = await import('../flows/sync/push.ts');
  const prepared = await preparePush({ ...ui.controls, project, agent, message, mask });
  try {
    const { preview, result, unsent } = prepared;
    if (!preview) ui.warn(...result.notes.map(oneLine));
    if (unsent) ui.show([`${result.remote} lacks earlier pushes that are stored here, so they are sent too.`]);
    if (dryRun) {
      ui.show(preview ? previewLines(preview.summary) : ['Nothing is new.']);
      return ui.result({ ...result, dryRun }, ['Dry run: nothing was stored.']);
    }
    if (preview) await reviewBundle(preview, ui, result.remote ? `Push to ${result.remote}` : 'Store on this machine');
    else if (unsent) await ui.confirm('Send them?');
    const pushed = await prepared.commit();
    ui.result({ ...pushed, dryRun }, pushLines(pushed));
  } catch (error) {
    if (!ui.signal.aborted || !prepared.isStored) throw error;
    throw new BatonError(`Interrupted. ${(await import('../carriers/git/exchange.ts')).PUSH_IS_KEPT}`);
  } finally {
    await prepared.close();
  }
}

async function log(args: SyncArgs, ui: Ui): Promise<void> {
  const { syncLog } = await import('../flows/sync/log.ts');
  const entries = await syncLog(selectionOf(args, ui));
  ui.result(entries, ui.json ? [] : logLines(entries));
}

async function show(args: SyncArgs, ui: Ui): Promise<void> {
  const { syncShow } = await import('../flows/sync/show.ts');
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
  const { all, dryRun, keep } = args;
  const options = { ...selectionOf(args, ui), all, dryRun, keep, settings: agentSettings(args) };
  printLanding(await syncRestore(options, (bundle, landing) => planAndLand(bundle, landing, ui)), { dryRun }, ui);
}
