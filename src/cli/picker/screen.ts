import { emitKeypressEvents, type Interface, type Key } from 'node:readline';

// The alternate screen, with wrapping off: a terminal that disagrees about a character's width then spoils one line only.
const ENTER = '\x1b[?1049h\x1b[?7l';
const LEAVE = '\x1b[?7h\x1b[?1049l\x1b[?25h';
const [HIDE_CURSOR, SHOW_CURSOR, CLEAR_LINE] = ['\x1b[?25l', '\x1b[?25h', '\x1b[2K'];
/** How long a lone Escape waits for the rest of a sequence. */
const ESCAPE_MS = 50;

export interface Size {
  columns: number;
  rows: number;
}

export interface Picture {
  lines: string[];
  /** The cursor's column on the first line. */
  cursor: number;
}

export interface Scene {
  picture(size: Size): Picture;
  onKey(key: Key): void;
}

/** Takes over the terminal until it is closed. It draws on stderr, so that stdout can hold a command's result. */
export class Screen {
  readonly #scene: Scene;
  #drawing?: NodeJS.Immediate;
  #isOpen = true;

  constructor(scene: Scene) {
    this.#scene = scene;
    emitKeypressEvents(process.stdin, { escapeCodeTimeout: ESCAPE_MS } as unknown as Interface);
    process.stdin.setRawMode(true).on('keypress', this.#onKey).resume();
    process.stderr.on('resize', this.redraw).write(ENTER);
    process.once('exit', this.close);
    this.redraw();
  }

  /** Draws once, however many keys came together. */
  readonly redraw = (): void => {
    if (this.#isOpen) this.#drawing ??= setImmediate(() => this.#draw());
  };

  readonly close = (): void => {
    if (!this.#isOpen) return;
    this.#isOpen = false;
    clearImmediate(this.#drawing);
    process.off('exit', this.close);
    process.stderr.off('resize', this.redraw).write(LEAVE);
    process.stdin.off('keypress', this.#onKey).setRawMode(false).pause();
  };

  readonly #onKey = (_text: string | undefined, key: Key): void => {
    this.#scene.onKey(key);
    this.redraw();
  };

  #draw(): void {
    this.#drawing = undefined;
    const size = { columns: process.stderr.columns || 80, rows: process.stderr.rows || 24 };
    const { lines, cursor } = this.#scene.picture(size);
    const painted = Array.from({ length: size.rows }, (_, row) => `\x1b[${row + 1}H${CLEAR_LINE}${lines[row] ?? ''}`);
    process.stderr.write(`${HIDE_CURSOR}${painted.join('')}\x1b[1;${cursor + 1}H${SHOW_CURSOR}`);
  }
}
