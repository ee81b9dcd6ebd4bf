import { BatonError, UsageError } from '../../base/errors.ts';
import { oneLine } from '../../base/text.ts';
import type { TurnOptions } from '../../flows/excerpt.ts';
import type { PackOptions } from '../../flows/pack/index.ts';
import { OtherProjectError, type Selection, selectSessions } from '../../flows/select.ts';
import { DeclinedError, type Ui } from '../ui.ts';
import { clip } from './printing.ts';

export function canPick(ui: Ui): boolean {
  return ui.asks && ui.host.env.TERM !== 'dumb';
}

/** Lets the user pick sessions if the command line named none, and then turns if it asks for that. */
export async function withSelection<Options extends Selection>(options: Options, ui: Ui): Promise<Options> {
  return withTurns(await withSessions(options, ui), ui);
}

async function withSessions<Options extends Selection>(options: Options, ui: Ui): Promise<Options> {
  const { ids = [], project, last, agent } = options;
  if (options.this) return options;
  if (last && project === undefined && ui.asks) return withLast(options, ui);
  if (ids.length > 0 || project !== undefined || last || !canPick(ui)) return options;
  const { loadList, pick, selectionOf } = await import('../picker/index.ts');
  const list = await loadList(ui, agent);
  if (list.all.length === 0)
    throw new BatonError('There is no session to choose from. "baton doctor" shows where baton looks.');
  if ((await pick(list, ui)) !== 'chosen') throw new DeclinedError('Cancelled. Nothing was changed.');
  return { ...options, ...selectionOf(list) };
}

/** In a checkout with no session, asks before it takes another project's. */
async function withLast<Options extends Selection>(options: Options, ui: Ui): Promise<Options> {
  const error = await selectSessions(ui.host, options).catch((thrown) => thrown);
  if (!(error instanceof OtherProjectError)) return options;
  const { project } = error;
  if (await ui.ask(`This checkout has no session. Take the newest one of ${project}?`)) return { ...options, project };
  throw new DeclinedError('Declined. Nothing was changed.');
}

/** Shows the checklist if the turns are given and empty, as `--pick-turns` leaves them. */
async function withTurns<Options extends Selection & TurnOptions>(options: Options, ui: Ui): Promise<Options> {
  if (options.turns === undefined || options.turns.trim() !== '') return options;
  if (!ui.asks)
    throw new UsageError('The checklist needs a terminal, and no --yes. Give --turns numbers, as in 3-7,9-.');
  const [{ listTurns }, { spellTurns }] = await Promise.all([
    import('../../flows/pack/choosing.ts'),
    import('../../flows/excerpt.ts'),
  ]);
  const turns = await listTurns({ host: ui.host, ...options });
  const width = Math.max(20, (process.stderr.columns || 80) - 14);
  const rows = turns.map(({ turn, prompt }) => ({ value: turn, label: `${turn}. ${clip(oneLine(prompt), width)}` }));
  const ticked = await ui.tick('Which turns go? Space ticks one, and A ticks all.', rows);
  return { ...options, turns: spellTurns(ticked.toSorted((a, b) => a - b)) };
}

/** Offers to take along the work that the remote lacks, unless the command line has said. */
export async function withWork<Options extends PackOptions>(options: Options, ui: Ui): Promise<Options> {
  if (!ui.asks || options.withChanges !== undefined) return options;
  const [{ offerWork }, { amountOf }] = await Promise.all([
    import('../../flows/pack/work.ts'),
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
  const ticked = new Set(await ui.tick(message, rows, { initialValues, required: false }));
  return { ...options, withChanges: true, leaveOut: rows.flatMap(({ value }) => (ticked.has(value) ? [] : value)) };
}
