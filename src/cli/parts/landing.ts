import { targetName } from '../../agents/index.ts';
import { ChoiceError } from '../../base/errors.ts';
import { oneLine } from '../../base/text.ts';
import type { Source } from '../../carriers/source.ts';
import type { CarryOptions } from '../../flows/convert/types.ts';
import { type LandOptions, type LandPlan, type LandResult, outcomeOf, planLanding } from '../../flows/land/index.ts';
import { withPlan } from '../../flows/land/operation.ts';
import { withSource } from '../../flows/open.ts';
import { type Args, DRY_RUN, TARGET_PROFILE } from '../command.ts';
import type { Ui } from '../ui.ts';
import { settle } from './arriving.ts';
import { outcomeLines } from './landing-report.ts';
import { getPassphrase } from './passphrase.ts';
import { planLines } from './plan-report.ts';
import { RESUME_OPTION } from './resuming.ts';

// What `import` and `receive` have in common.

/** Choices that only some agents have. They reach the adapters by these names. */
export const AGENT_SETTINGS = {
  model: { type: 'string', describe: 'The model to resume on, for agents that store one' },
  provider: { type: 'string', describe: 'The provider to resume on, likewise' },
  'workbuddy-user-id': { type: 'string', describe: 'The account to file it under, if WorkBuddy has several' },
} as const;

export const CARRY_OPTIONS = {
  'with-tools': { type: 'boolean', describe: 'In a conversion, carry tool calls and results; the default' },
  'text-only': { type: 'boolean', describe: 'In a conversion, leave out tool calls and results' },
  budget: {
    type: 'string',
    describe: "In a conversion, the tokens that the history may take; by default 70% of the target's window",
  },
  redact: { type: 'boolean', default: true, describe: 'In a conversion, mask secrets; --no-redact leaves them in' },
} as const;

export const LAND_OPTIONS = {
  ...DRY_RUN,
  map: { type: 'string', array: true, describe: "OLD=NEW: put the sender's path OLD at NEW" },
  dir: { type: 'string', describe: 'Attach here, instead of the current directory' },
  project: { type: 'string', describe: 'Land only this project' },
  agent: { type: 'string', alias: 'tool', describe: "Land only this agent's sessions" },
  trust: { type: 'boolean', describe: 'It is your own bundle: also land settings, hooks, skills and checkpoints' },
  'with-context': { type: 'boolean', describe: "Also land the project's memory" },
  apply: { type: 'boolean', describe: "Put the sender's code in place; --yes does not imply it" },
  keep: { type: 'boolean', describe: "Raise the agent's retention setting, so that it does not delete old sessions" },
  'target-os': {
    type: 'string',
    choices: ['linux', 'darwin', 'windows'],
    coerce: (os: string): string => String(os).toLowerCase(),
    describe: 'Spell paths for this system',
  },
  'target-home': { type: 'string', describe: 'Spell paths for this home' },
  to: { type: 'string', describe: 'Continue in this agent, whichever the sender used' },
  ...RESUME_OPTION,
  ...CARRY_OPTIONS,
  ...TARGET_PROFILE,
  ...AGENT_SETTINGS,
} as const;

export function agentSettings(args: Record<string, unknown>): Record<string, string | undefined> {
  return Object.fromEntries(Object.keys(AGENT_SETTINGS).map((name) => [name, args[name] as string | undefined]));
}

/** Plans, and where an agent needs a choice that no flag gave, asks for it and plans again. */
export async function withChoices<T>(
  options: Pick<LandOptions, 'settings'>,
  ui: Ui,
  plan: () => Promise<T>,
): Promise<T> {
  try {
    return await plan();
  } catch (error) {
    if (!(error instanceof ChoiceError) || !ui.asks) throw error;
    const choices = error.choices.map((value) => ({ value, label: oneLine(value) }));
    options.settings = { ...options.settings, [error.flag]: await ui.select(error.question, choices) };
    return withChoices(options, ui, plan);
  }
}

export function landOptions(args: Args<typeof LAND_OPTIONS>, ui: Ui): LandOptions {
  const { dryRun, map, dir, project, agent, trust, withContext, keep, targetHome } = args;
  // A mistyped name is refused here, before `receive` spends its code.
  const to = args.to === undefined ? undefined : targetName(args.to);
  const targetOs = args.targetOs as LandOptions['targetOs'];
  const passphrase = (): Promise<string> => getPassphrase(ui);
  return {
    ...ui.controls,
    dryRun,
    map,
    dir,
    project,
    agent,
    trust,
    withContext,
    keep,
    targetOs,
    targetHome,
    to,
    ...carryOptions(args),
    apply: args.apply,
    passphrase,
    settings: agentSettings(args),
  };
}

/** Verifies a bundle, shows the plan, asks, lands it and prints the result. Throws `DeclinedError` on a no. */
export async function landFile(file: string | Source, options: LandOptions, ui: Ui): Promise<LandResult> {
  const result = await withSource(file, options, async (bundle) =>
    planAndLand(bundle, ui.asks ? await settle(bundle, options, ui) : options, ui),
  );
  printLanding(result, options, ui);
  return result;
}

export function exitCodeOf(result: LandResult, { dryRun }: LandOptions): number {
  const causes = new Set(result.sessions.map(({ cause }) => cause));
  if (dryRun) return 0;
  if (causes.has('error')) return 1;
  if (causes.has('busy')) return 3;
  return outcomeOf(result) === 'saved' ? 1 : 0;
}

export function printLanding(result: LandResult, { dryRun = false }: LandOptions, ui: Ui): void {
  // The plan is a dry run's result, so --quiet does not hide it.
  if (dryRun && ui.quiet && !ui.asks && !ui.json) ui.result(null, planLines(result, ui.host));
  ui.outcome(result, dryRun, () => outcomeLines(result, ui.host));
}

export function planAndLand(bundle: Source, options: LandOptions, ui: Ui): Promise<LandResult> {
  function makePlan(attempt: number): Promise<LandPlan> {
    if (attempt > 1) ui.status('Something changed meanwhile, so the plan is made again.');
    return withChoices(options, ui, () => planKeeping(bundle, options, ui));
  }
  return withPlan(makePlan, async (plan) => {
    ui.show(planLines(plan.report, ui.host));
    if (options.dryRun) return plan.report;
    if (!plan.changesNothing) await ui.confirm('Land this?');
    return plan.commit();
  });
}

/** The answer decides which dates the sessions can keep, so after a yes the plan is made again. */
async function planKeeping(bundle: Source, options: LandOptions, ui: Ui): Promise<LandPlan> {
  const plan = await planLanding(bundle, options);
  const { cleanUps } = plan.report;
  if (!ui.asks || options.keep !== undefined || cleanUps.length === 0) return plan;
  const threat = cleanUps
    .map(({ agent, deletesOn }) => `${agent} deletes unused sessions from ${deletesOn}`)
    .join(', and ');
  try {
    options.keep = await ui.ask(`${threat}. Raise the retention setting, so that old sessions are kept?`, true);
  } finally {
    if (options.keep !== false) plan.discard();
  }
  return options.keep ? planLanding(bundle, options) : plan;
}

export function carryOptions({
  withTools,
  textOnly,
  budget,
  redact,
}: Omit<CarryOptions, 'budget'> & { budget?: string }): CarryOptions {
  return { withTools, textOnly, redact, budget: budget === undefined ? undefined : tokensFrom(String(budget)) };
}

/** Takes `100000`, `100,000`, `100k` and `1M`. Anything else is NaN, which the conversion refuses. */
function tokensFrom(typed: string): number {
  const [, digits, unit = ''] = /^(\d+(?:\.\d+)?)([km]?)$/.exec(typed.toLowerCase().replace(/[\s,_]/g, '')) ?? [];
  return Number(digits) * 1000 ** ['', 'k', 'm'].indexOf(unit);
}
