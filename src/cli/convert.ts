import { Tally } from '../base/collections.ts';
import { UsageError } from '../base/errors.ts';
import type { Host, StoreChoice } from '../base/host.ts';
import { oneLine, plural } from '../base/text.ts';
import { sizeText } from '../flows/convert/fit.ts';
import { type Conversion, type ConvertReport, type ConvertResult, planConversion } from '../flows/convert/index.ts';
import { withPlan } from '../flows/land/operation.ts';
import { realLosses } from '../session/counts.ts';
import { DRY_RUN, defineVerb, TARGET_PROFILE } from './command.ts';
import { AGENT_SETTINGS, agentSettings, CARRY_OPTIONS, carryOptions, withChoices } from './parts/landing.ts';
import { resumeLines } from './parts/landing-report.ts';
import { SELECTION_OPTIONS, selectionFrom } from './parts/packing.ts';
import { abridged, clip, counted, labelled, listed, section, table } from './parts/printing.ts';
import { offerToResume, RESUME_OPTION } from './parts/resuming.ts';
import { withSelection } from './parts/selection.ts';
import { statusCounts, statusWord } from './parts/session-lines.ts';

export const verb = defineVerb({
  positionals: {
    ids: { type: 'string', array: true, describe: 'Session ids, projects, transcript files or folders of them' },
  },
  options: {
    to: { type: 'string', demandOption: true, describe: 'The agent to continue in, or json for a plain file' },
    ...SELECTION_OPTIONS,
    agent: { type: 'string', alias: ['tool', 'from'], describe: 'Only sessions of this agent' },
    ...CARRY_OPTIONS,
    move: { type: 'boolean', describe: 'Remove each source, once its conversion has been read back' },
    dir: { type: 'string', describe: "Attach here, instead of the source's project" },
    out: { type: 'string', alias: 'o', describe: 'Write portable files to this folder, and register nothing' },
    'source-root': { type: 'string', describe: "Read this data folder, instead of the source agent's usual one" },
    'target-root': { type: 'string', describe: "Write to this data folder, instead of the target's usual one" },
    ...DRY_RUN,
    ...RESUME_OPTION,
    ...TARGET_PROFILE,
    ...AGENT_SETTINGS,
  },
  examples: [
    ['$0 convert --last --to codex --resume', "Continue this project's newest session in Codex"],
    ['$0 convert --project . --to claude --text-only', "Convert all of a project's sessions, without tool activity"],
    ['$0 convert saved/ --to codex --out converted/', 'Convert a folder of transcripts into files'],
  ],
  async run(args, ui) {
    const { to, move, dir, out, dryRun = false } = args;
    // The agent would not find the session.
    const isElsewhere = out !== undefined || args.targetRoot !== undefined;
    if (args.resume && isElsewhere)
      throw new UsageError(
        '--resume starts the agent on its usual store, so it goes with neither --out nor --target-root.',
      );
    const selection = selectionFrom(args);
    const options = {
      // The picker shows the usual stores.
      ...(args.sourceRoot === undefined ? await withSelection(selection, ui) : selection),
      ...{ ...ui.controls, ...carryOptions(args), to, move, dir, out, dryRun, settings: agentSettings(args) },
      host: { ...ui.host, store: undefined },
      source: storeChoice({ root: args.sourceRoot, stateDb: args.sourceStateDb }),
      target: storeChoice({ root: args.targetRoot, stateDb: args.targetStateDb }),
    };
    const result = await withPlan(
      () => withChoices(options, ui, () => planConversion(options)),
      async (plan): Promise<ConvertResult> => {
        ui.show(planLines(plan.report));
        if (dryRun) return plan.report;
        if (!plan.changesNothing) await ui.confirm(move ? 'Convert this, and remove the source?' : 'Convert this?');
        return plan.commit();
      },
    );
    ui.outcome(result, dryRun, () => outcomeLines(result, ui.host));
    const failures = result.sessions.filter(({ status, source }) => status === 'failed' || source.removed === false);
    ui.warn(...failures.map((failure) => oneLine(`${nameOf(failure)}: ${failure.detail}`)));
    const resumed = dryRun || isElsewhere ? undefined : await offerToResume(result.sessions, args.resume, ui);
    return failures.length > 0 ? 1 : resumed;
  },
});

function storeChoice(choice: StoreChoice): StoreChoice | undefined {
  return Object.values(choice).some((value) => value !== undefined) ? choice : undefined;
}

function nameOf({ source }: Conversion): string {
  return source.path ?? `${source.agent} ${source.id}`;
}

function planLines({ sessions, leftOut, notes }: ConvertReport): string[] {
  const rows = sessions.map((session) => {
    const { status, agent, id, title, detail } = session;
    return [statusWord(status), nameOf(session), id ? `→ ${agent} ${id}` : '', id ? clip(title, 40) : (detail ?? '')];
  });
  const masked = new Tally();
  for (const session of sessions) masked.addAll(session.masked ?? {});
  const sizes = sessions.flatMap(({ size, status, agent }) =>
    size && status !== 'unchanged' && agent !== 'json' ? size : [],
  );
  const [largest] = sizes.sort((a, b) => b.tokens - a.tokens);
  const digests = sizes.filter(({ hasDigest }) => hasDigest).length;
  const size =
    sizes.length > 1
      ? `at most ${sizeText({ ...largest, hasDigest: false })}; ${digests} with a digest`
      : largest && sizeText(largest);
  const removed = sessions.filter(({ source }) => source.removed).length;
  const waits = new Set(sessions.flatMap(({ status, detail }) => (status === 'pending' && detail) || []));
  return [
    ...section('Sessions', table(rows, '  ')),
    ...labelled('Size', size ?? ''),
    ...labelled('Masked', counted(masked.toJSON())),
    // Once the source is removed, even its bookkeeping is gone for good.
    ...labelled('Left out', counted(removed > 0 ? leftOut : realLosses(leftOut))),
    ...labelled('Removes', removed > 0 ? `${plural(removed, 'source session')}, with all that is left out` : ''),
    ...[...waits, ...notes].flatMap((note) => labelled('Note', note)),
  ];
}

function outcomeLines({ sessions, operation }: ConvertResult, host: Host): string[] {
  const { written, others } = statusCounts(sessions);
  const files = sessions.flatMap(({ path }) => (path ? `  ${oneLine(path)}` : []));
  const removed = sessions.filter(({ source }) => source.removed).length;
  const done = [
    ...(written.length > 0 ? [`Converted: ${listed(written)}.`] : []),
    ...(removed > 0 ? [`Removed ${plural(removed, 'source session')}.`] : []),
  ];
  const headline =
    files.length > 0 ? [`Wrote ${plural(files.length, 'file')}, and added no session to an agent.`] : done;
  return [
    [
      ...(headline.length > 0 ? headline : [operation ? 'Updated.' : 'Nothing was changed.']),
      ...(operation ? ['"baton undo" reverses it.'] : []),
      ...others,
    ].join(' '),
    ...abridged(files),
    ...resumeLines(
      sessions.map(({ project = host.cwd, ...session }) => ({ ...session, project })),
      host,
    ),
  ];
}
