import type { Key } from 'node:readline';
import { findSessions, type Selection } from '../../flows/select.ts';
import { charactersOf } from '../parts/printing.ts';
import type { Ui } from '../ui.ts';
import { type Row, SessionList } from './list.ts';
import { Painter } from './painter.ts';
import { type Preview, previewOf } from './preview.ts';
import { Screen } from './screen.ts';

/** A preview is read only once the keys pause, so that holding one down scrolls smoothly. */
const PREVIEW_MS = 60;
const HINTS = ['Enter choose', 'Esc quit', '↑↓ move', 'Tab mark', '^F search in text'];

export type Outcome = 'chosen' | 'cancelled' | 'other';

export async function loadList(ui: Ui, agent?: string): Promise<SessionList> {
  ui.busy('Looking for sessions…');
  const { stored, problems } = await findSessions(ui.host, { agent });
  const list = new SessionList(ui.host, stored);
  ui.endProgress();
  ui.warn(...problems);
  return list;
}

/** Shows the list until the user leaves it. With `hasOther`, Ctrl-O is one more way out. */
export function pick(list: SessionList, { signal }: Ui, { hasOther = false } = {}): Promise<Outcome> {
  const painter = new Painter(list, hasOther ? HINTS.toSpliced(2, 0, '^O other actions') : HINTS);
  let previewed: { row?: Row; preview?: Preview } = {};
  let previewing: NodeJS.Timeout | undefined;

  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const screen = new Screen({
      picture(size) {
        const row = list.current;
        clearTimeout(previewing);
        if (row && row !== previewed.row) previewing = setTimeout(showPreview, PREVIEW_MS, row);
        return painter.picture(size, row === previewed.row ? previewed.preview : undefined);
      },
      onKey(key) {
        const name = `${key.ctrl ? '^' : ''}${key.name}`;
        if (name === 'escape' || name === '^c' || name === '^d') leave('cancelled');
        else if ((name === 'return' || name === 'enter') && list.chosen.length > 0) leave('chosen');
        else if (name === '^o' && hasOther) leave('other');
        else if (name === '^f') list.searchConversations(screen.redraw).catch(reject);
        else edit(list, name, key, painter.pageRows);
      },
    });
    const cancel = (): void => leave('cancelled');
    signal.addEventListener('abort', cancel);

    function showPreview(row: Row): void {
      previewed = { row, preview: previewOf(list.host, row) };
      screen.redraw();
    }

    function leave(outcome: Outcome): void {
      signal.removeEventListener('abort', cancel);
      clearTimeout(previewing);
      list.stopSearching();
      screen.close();
      resolve(outcome);
    }
  });
}

function edit(list: SessionList, name: string, { sequence = '', shift }: Key, page: number): void {
  const { query } = list;
  const steps: Record<string, number> = {
    up: -1,
    '^p': -1,
    down: 1,
    '^n': 1,
    pageup: -page,
    pagedown: page,
    home: -Infinity,
    end: Infinity,
    tab: shift ? -1 : 1,
  };
  if (name === 'tab') list.toggleMark();
  if (name in steps) list.move(steps[name]);
  else if (name === 'backspace') list.filter(charactersOf(query).slice(0, -1).join(''));
  else if (name === '^w') list.filter(query.replace(/\S*\s*$/, ''));
  else if (name === '^u') list.filter('');
  else if (/^\P{Cc}+$/u.test(sequence)) list.filter(query + sequence);
}

/** Ids alone select the chosen sessions, unless one is also in another project or another agent. */
export function selectionOf({ chosen, all }: SessionList): Selection & { ids: string[] } {
  const ids = new Set(chosen.map(({ session }) => session.id));
  const [{ session: first }] = chosen;
  const namesakes = all.filter(({ session }) => ids.has(session.id));
  const narrowing = (key: 'agent' | 'project'): Selection => {
    const isShared = (rows: Row[]): boolean => rows.every(({ session }) => session[key] === first[key]);
    return isShared(chosen) && !isShared(namesakes) ? { [key]: first[key] } : {};
  };
  return { ids: [...ids], ...narrowing('agent'), ...narrowing('project') };
}
