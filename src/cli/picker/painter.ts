import { oneLine } from '../../base/text.ts';
import { charactersOf, clip, pad, widthOf } from '../parts/printing.ts';
import { rowFormatter } from '../parts/session-table.ts';
import type { Row, SessionList } from './list.ts';
import type { Preview, Said } from './preview.ts';
import type { Picture, Size } from './screen.ts';

const STYLES = { plain: '', faint: '2', strong: '1', accent: '36', chosen: '7' };
const PROMPT = 'Search: ';
const SPEAKER_WIDTH = 7;
const MESSAGE_LINES = 2;
/** A shorter terminal has no preview. */
const PREVIEW_MIN_ROWS = 14;
const PREVIEW_SHARE = 0.4;

/** Draws the list. Only what is in sight is laid out, and signs rather than colours carry the meaning. */
export class Painter {
  readonly #list: SessionList;
  readonly #hints: string[];
  #top = 0;
  /** How many sessions were in sight last. */
  pageRows = 1;

  /** `hints` come most important first, as a narrow terminal drops the last. */
  constructor(list: SessionList, hints: string[]) {
    this.#list = list;
    this.#hints = hints;
  }

  picture({ columns, rows }: Size, preview: Preview | undefined): Picture {
    // With wrapping off, a wide character in the last column would be lost.
    const width = Math.max(1, columns - 1);
    const previewRows = rows < PREVIEW_MIN_ROWS ? 0 : Math.floor(rows * PREVIEW_SHARE);
    this.pageRows = Math.max(1, rows - previewRows - 2);
    const count = clip(this.#count(), Math.floor(width / 2));
    const search = clip(PROMPT + this.#list.query, width - widthOf(count) - 1, 'start');
    const hints = this.#hints.reduce((line, hint) =>
      widthOf(`${line} · ${hint}`) <= width ? `${line} · ${hint}` : line,
    );
    const lines = [
      this.#paint('strong', pad(search, width - widthOf(count))) + this.#paint('faint', count),
      ...filled(this.#rows(width), this.pageRows),
      ...filled(this.#preview(preview, width, previewRows), previewRows),
      this.#paint('faint', clip(hints, width)),
    ];
    return { lines, cursor: widthOf(search) };
  }

  #paint(style: keyof typeof STYLES, text: string): string {
    return this.#list.host.env.NO_COLOR || style === 'plain' ? text : `\x1b[${STYLES[style]}m${text}\x1b[0m`;
  }

  #count(): string {
    const { matches, all, marked, deepSearch } = this.#list;
    const notes = [deepSearch === 'running' && 'searching…', marked.size > 0 && `${marked.size} marked`];
    return [`${matches.length}/${all.length}`, ...notes].filter(Boolean).join(', ');
  }

  #rows(width: number): string[] {
    const { matches, index, marked, widest, deepSearch } = this.#list;
    if (matches.length === 0) {
      const advice = { running: 'Searching the conversations…', done: 'No conversation has that either.' };
      return [clip(`  ${deepSearch ? advice[deepSearch] : 'No match. Ctrl-F searches the conversations.'}`, width)];
    }
    this.#top = Math.max(index - this.pageRows + 1, Math.min(this.#top, index));
    const formatRow = rowFormatter(widest, width - 3, ['size', 'id', 'project', 'agent', 'updated']);
    return matches.slice(this.#top, this.#top + this.pageRows).map((row, offset) => {
      const isCurrent = this.#top + offset === index;
      const signs = `${isCurrent ? '>' : ' '}${marked.has(row) ? '*' : ' '} `;
      const [details, title] = formatRow(row.cells);
      if (isCurrent) return this.#paint('chosen', pad(signs + details + title, width));
      return signs + this.#paint(row.isHere ? 'accent' : 'faint', details) + title;
    });
  }

  #preview(preview: Preview | undefined, width: number, height: number): string[] {
    const row = this.#list.current;
    const heading = [
      this.#paint('faint', '─'.repeat(width)),
      ...(row ? [this.#paint('faint', factsOf(row, width))] : []),
    ];
    if (!preview) return heading;
    const linesOf = ({ speaker, text }: Said): string[] =>
      wrapped(text, width - SPEAKER_WIDTH).map(
        (line, index) =>
          this.#paint(speaker === 'you' ? 'accent' : 'faint', pad(index === 0 ? speaker : '', SPEAKER_WIDTH)) + line,
      );

    // How it began, and then where it has got to.
    const [first, ...rest] = preview.messages;
    const lines = [...heading, ...(first ? linesOf(first) : [])];
    const later: string[][] = [];
    let room = height - lines.length - 1;
    for (const message of preview.isWhole ? rest.toReversed() : rest) {
      const block = linesOf(message);
      room -= block.length;
      if (room < 0) break;
      later.push(block);
    }
    const gap = later.length < rest.length || !preview.isWhole ? [this.#paint('faint', '…')] : [];
    return [...lines, ...(preview.isWhole ? [gap, ...later.reverse()] : [...later, gap]).flat()];
  }
}

function factsOf({ adapter, session, cells }: Row, width: number): string {
  return clip([cells.project, adapter.label, cells.size, oneLine(session.id)].join(' · '), width);
}

function filled(lines: string[], height: number): string[] {
  return Array.from({ length: height }, (_, index) => lines[index] ?? '');
}

/** Breaks at a space where there is one near the end. */
function wrapped(text: string, width: number, most = MESSAGE_LINES): string[] {
  const line = clip(text, width);
  if (line === text || most === 1) return [line];
  const start = charactersOf(line).slice(0, -1).join('');
  const space = start.lastIndexOf(' ');
  const end = space > start.length / 2 ? space : start.length;
  return [text.slice(0, end), ...wrapped(text.slice(end).trimStart(), width, most - 1)];
}
