import { oneLine } from '../../base/text.ts';
import type { Source } from '../../carriers/source.ts';
import type { LandOptions } from '../../flows/land/index.ts';
import type { PackOptions } from '../../flows/pack/index.ts';
import { amountOfWork } from '../../work/rows.ts';
import type { Ui } from '../ui.ts';
import { destinationOf } from './work-report.ts';

// The questions about code, on both sides.

/** Offers to take along the work that the remote lacks, unless the command line has said. */
export async function withWork<Options extends PackOptions>(options: Options, ui: Ui): Promise<Options> {
  if (!ui.asks || options.withChanges !== undefined) return options;
  const [{ offerWork }, { amountOf }] = await Promise.all([
    import('../../flows/pack/offer.ts'),
    import('../../flows/pack/work.ts'),
  ]);
  const offers = await offerWork(options);
  if (offers.length === 0) return options;
  if (!(await ui.ask(`Take your changes along? The remote lacks ${offers.map(amountOf).join('; ')}.`, true)))
    return options;
  const files = offers.flatMap((offer) => offer.files);
  if (files.length === 0) return { ...options, withChanges: true };
  const rows = files.map(({ path, location, state }) => ({
    value: location,
    label: oneLine(`${offers.length > 1 ? location : path} (${state})`),
  }));
  const initialValues = files.flatMap(({ location, isSuggested }) => (isSuggested ? location : []));
  const message = 'Which uncommitted files go? Space ticks or unticks one.';
  const ticked = new Set(
    await ui.prompt<string[]>(({ multiselect }, io) =>
      multiselect({ message, options: rows, initialValues, required: false, ...io }),
    ),
  );
  return { ...options, withChanges: true, leaveOut: rows.flatMap(({ value }) => (ticked.has(value) ? [] : value)) };
}

/** Asks whether to apply the sender's code, and about each file in it that a program acts on. */
export async function withApplying(bundle: Source, options: LandOptions, ui: Ui): Promise<LandOptions> {
  if (options.apply === false || options.dryRun) return options;
  const work = await (await import('../../flows/land/arrive.ts')).previewWork(bundle, options);
  const { grantLines } = await import('./files-report.ts');
  const ready = work.filter(({ status }) => status === 'withheld');
  if (ready.length === 0) return options;
  // The plan that follows lists every commit and file.
  const what = ready.map((each) => `(${amountOfWork(each)}) ${destinationOf(each)}`).join('; ');
  if (!options.apply && !(await ui.ask(`Apply the sender's changes ${what}?`, true))) return options;
  const grants: string[] = [];
  const asked = ready.flatMap((each) => each.grants.filter(({ setting }) => each.withheld.includes(setting)));
  for (const path of new Set(asked.map(({ setting }) => setting))) {
    ui.show(grantLines(asked.filter(({ setting }) => setting === path)));
    if (await ui.ask(`Programs act on ${path} when the folder is opened. Land it?`)) grants.push(path);
  }
  return { ...options, apply: true, grants };
}
