import { oneLine, plural } from '../../base/text.ts';
import { installedAgents } from '../../flows/programs.ts';
import { clip } from '../parts/printing.ts';
import type { Ui } from '../ui.ts';
import { selectionOf } from './index.ts';
import type { SessionList } from './list.ts';

/** The arguments of a baton command, or something that the picker does itself. */
export type Decision = string[] | 'back' | 'resume';

type Menu = Record<string, () => Decision | Promise<Decision>>;

/** What the prompt library puts before a line. */
const PROMPT_MARGIN = 6;

export function decideOnSessions(list: SessionList, ui: Ui): Promise<Decision> {
  const { chosen } = list;
  const [{ cells }] = chosen;
  const { ids, agent, project } = selectionOf(list);
  const selection = [...ids, ...(agent ? ['--agent', agent] : []), ...(project ? ['--project', project] : [])];
  const page = `baton-${chosen.length > 1 ? 'sessions' : cells.id.replace(/[^\w-]/g, '')}.html`;
  const targets = installedAgents(ui.host).filter((name) => chosen.some(({ session }) => session.agent !== name));
  return choose(ui, chosen.length > 1 ? plural(chosen.length, 'session') : cells.title, {
    'Send under a short code': () => ['send', ...selection],
    'Send on this network': () => ['send', ...selection, '--local'],
    'Save as a bundle': () => ['share', ...selection],
    'Read here': () => ['inspect', ...selection, '--transcript'],
    'Write as a web page': () => ['inspect', ...selection, '--html', page],
    ...(targets.length > 0 && {
      'Continue in another agent': () =>
        choose(
          ui,
          'Which agent?',
          Object.fromEntries(targets.map((to) => [to, () => ['convert', ...selection, '--to', to]])),
        ),
    }),
    'Show how to resume': () => 'resume',
    'Other actions': () => decideOnMachine(list, ui),
    Back: () => 'back',
  });
}

export function decideOnMachine({ all }: SessionList, ui: Ui): Promise<Decision> {
  const arriving: Menu = {
    'Receive with a code': () => ['receive'],
    'Receive on this network': () => ['receive', '--local'],
    'Import a bundle': async () => ['import', await askPath(ui, 'Which file?')],
    'Inspect a bundle': async () => ['inspect', await askPath(ui, 'Which file?')],
  };
  const checking: Menu = { 'Check for problems': () => ['doctor'] };
  if (all.length === 0) return choose(ui, 'There are no sessions here yet.', { ...arriving, ...checking });
  return choose(ui, 'Other actions', {
    ...arriving,
    'Export this machine': () => ['export'],
    'Send this machine': () => ['send', '--all'],
    'Move a project': async () => ['mv', await askPath(ui, 'Which folder?'), await askPath(ui, 'Where to?')],
    "Show this project's sync status": () => ['sync', 'status'],
    'Undo the last change': () => ['undo'],
    ...checking,
    Back: () => 'back',
  });
}

async function choose(ui: Ui, question: string, menu: Menu): Promise<Decision> {
  const message = clip(oneLine(question), (process.stderr.columns || 80) - PROMPT_MARGIN);
  const options = Object.keys(menu).map((value) => ({ value }));
  return menu[await ui.select(message, options)]();
}

/** A file that is dropped on a terminal arrives quoted for a shell. */
async function askPath(ui: Ui, message: string): Promise<string> {
  const validate = (typed = ''): string | undefined => (typed.trim() ? undefined : 'Type a path.');
  const typed = (await ui.text(message, { validate })).trim();
  const path = /^(["'])(.+)\1$/.exec(typed)?.[2] ?? (ui.host.os === 'windows' ? typed : typed.replaceAll('\\ ', ' '));
  return path.startsWith('-') ? `./${path}` : path;
}
