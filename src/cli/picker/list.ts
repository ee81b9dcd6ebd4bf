import type { Host } from '../../base/host.ts';
import { shortIds, shownTitles } from '../../flows/list.ts';
import { sessionsMentioning } from '../../flows/search.ts';
import { type StoredSession, sessionsHere } from '../../flows/select.ts';
import { type Cells, cellsOf, widestCells } from '../parts/session-table.ts';

export interface Row extends StoredSession {
  cells: Cells;
  /** Whether it belongs to the current directory's project. */
  isHere: boolean;
  /** What the search looks through. */
  words: string;
}

const fold = (text: string): string => text.normalize().toLowerCase();

function rowsOf(host: Host, stored: StoredSession[]): Row[] {
  const titles = shownTitles(host, stored);
  const short = shortIds(stored.map(({ session }) => session.id));
  const projects = [...new Set(stored.map(({ session }) => session.project))];
  const nearby = sessionsHere(
    host,
    projects.map((project) => ({ session: { project } })),
  );
  const here = new Set(nearby.map(({ session }) => session.project));
  const rows = stored.map(({ adapter, session }, index) => {
    const cells = cellsOf({ ...session, id: short.get(session.id) ?? session.id, title: titles[index] }, host);
    const words = fold(`${cells.title} ${cells.project} ${cells.agent}`);
    return { adapter, session, cells, words, isHere: here.has(session.project) };
  });
  return rows.sort((a, b) => Number(b.isHere) - Number(a.isHere));
}

/** What the picker shows and what has been done to it. It knows nothing of the terminal. */
export class SessionList {
  readonly host: Host;
  /** This project's first, and otherwise newest first. */
  readonly all: Row[];
  readonly widest: ReturnType<typeof widestCells>;
  readonly marked = new Set<Row>();
  matches: Row[];
  query = '';
  index = 0;
  /** Whether the conversations are searched too, and how far that has got. */
  deepSearch?: 'running' | 'done';
  #searching?: AbortController;

  constructor(host: Host, stored: StoredSession[]) {
    this.host = host;
    this.all = rowsOf(host, stored);
    this.matches = this.all;
    this.widest = widestCells(this.all.map(({ cells }) => cells));
  }

  get current(): Row | undefined {
    return this.matches[this.index];
  }

  get chosen(): Row[] {
    return this.marked.size > 0 ? [...this.marked] : this.matches.slice(this.index, this.index + 1);
  }

  move(step: number): void {
    this.index = Math.max(0, Math.min(this.matches.length - 1, this.index + step));
  }

  toggleMark(): void {
    if (this.current && !this.marked.delete(this.current)) this.marked.add(this.current);
  }

  /** Every word must be in the title, the project or the agent, or start the id. */
  filter(query: string): void {
    this.stopSearching();
    const words = fold(query).split(/\s+/).filter(Boolean);
    const fits = (row: Row, word: string): boolean =>
      row.words.includes(word) || row.session.id.toLowerCase().startsWith(word);
    this.matches = this.all.filter((row) => words.every((word) => fits(row, word)));
    [this.query, this.index] = [query, 0];
  }

  /** Adds the sessions whose conversation holds the query, below the others so that nothing moves. */
  async searchConversations(onChange: () => void): Promise<void> {
    if (this.deepSearch || this.query.trim() === '') return;
    this.#searching = new AbortController();
    this.deepSearch = 'running';
    const { signal } = this.#searching;
    const shown = new Set(this.matches);
    const others = this.all.filter((row) => !shown.has(row));
    try {
      for await (const row of sessionsMentioning(this.host, others, this.query, { signal })) {
        signal.throwIfAborted();
        this.matches.push(row);
        onChange();
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    }
    if (!signal.aborted) this.deepSearch = 'done';
    onChange();
  }

  stopSearching(): void {
    this.#searching?.abort();
    this.deepSearch = undefined;
  }
}
