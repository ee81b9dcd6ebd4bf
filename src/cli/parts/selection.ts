import { BatonError } from '../../base/errors.ts';
import { OtherProjectError, type Selection, selectSessions } from '../../flows/select.ts';
import { DeclinedError, type Ui } from '../ui.ts';
import { withTurns } from './turns.ts';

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
