// The part of a path after its root: where it ends, and its separators.

import { backslashesAt, execAt, matchesAt, readEncoded, WINDOWS_SHELL_ESCAPE } from './escapes.ts';
import type { Enclosure, Quoting } from './quoting.ts';
import type { Style } from './style.ts';

const ORDINARY = /[\w.~@+=#$*?!-]+/y;
const ENCODED_SEPARATOR = /%2F|%5C|&#x2F;|\\+u002F/iy;
const ENDS_FREE_TAIL = /[\s"'`<>|,;:\u2018\u2019\u201c\u201d\u3001\u3002\uff08\uff09\uff0c\uff1a\uff1b]/;
/** No Windows name holds these, so what follows is a line number, a list's next entry or a command. */
const ENDS_QUOTED_TAIL = /[<>|:]|[ ;]\\*\/|;[a-z]:|;%| --?[a-z]| &&/iy;
const AFTER_EXTENSION = /(?<=\.[a-z]\w{0,4}) /iy;
const APOSTROPHE = /(?<=\w)'\w/y;
const SHELL_ESCAPED = /[ !#$&'()*;?[\]{}]/;

/** Reads one tail, which the tokens of encoded folder names may interrupt. */
export class Tail {
  /** Start and end of each separator that the last `read` passed. */
  readonly separators: number[] = [];
  /** Whether it holds a character that is escaped for a shell. */
  shell = false;
  end = 0;
  #brackets = 0;
  #runEnd = 0;
  #enclosure: Enclosure | undefined;
  readonly #text: string;
  readonly #start: number;
  readonly #style: Style;
  readonly #width: number;
  readonly #quoting: Quoting;

  /** `start` is the offset of the root's token, and `depth` the number of escaping strings around it. */
  constructor(text: string, start: number, style: Style, depth: number, quoting: Quoting) {
    this.#text = text;
    this.#start = start;
    this.#style = style;
    this.#width = 2 ** depth;
    this.#quoting = quoting;
  }

  /** With `inName`, the text at `from` need not start with a separator. */
  read(from: number, limit: number, inName: boolean): void {
    this.separators.length = 0;
    this.end = from;
    while (this.end < limit) {
      const separator = this.#separatorEnd(this.end);
      if (separator > 0) this.separators.push(this.end, separator);
      const next = separator || (inName || this.end > from ? this.#nameEnd(this.end) : 0);
      if (next === 0) return;
      this.end = Math.min(next, limit);
    }
  }

  #separatorEnd(at: number): number {
    const text = this.#text;
    const style = this.#style;
    const width = this.#width;
    const first = text[at];
    if (first === '/') return at + 1;
    if (first !== '\\' && first !== '%' && first !== '&') return 0;
    const run = this.#runAt(at);
    if (run >= width && style.backslashTail) {
      if (style.backslash !== undefined || !/[ ()&/]/.test(text.charAt(at + run))) return at + width;
    }
    if (run > 0 && text[at + run] === '/') return at + run + 1;
    const encoded = execAt(ENCODED_SEPARATOR, text, at)?.[0];
    return encoded && (first !== '%' || style.slash[0] === '%') ? at + encoded.length : 0;
  }

  /** The offset after the next characters of a name, or 0 where the path ends. */
  #nameEnd(at: number): number {
    const text = this.#text;
    if (text[at] === this.#style.shell && matchesAt(WINDOWS_SHELL_ESCAPE, text, at)) return at + 2;
    if (matchesAt(ORDINARY, text, at)) return ORDINARY.lastIndex;
    if (text[at] === '"' && this.#width > 1) return 0;
    const run = this.#runAt(at);
    if (run >= this.#width) {
      const escaped =
        run === this.#width && SHELL_ESCAPED.test(text.charAt(at + run)) && this.#enclosureOf() === 'free';
      this.shell ||= escaped;
      if (escaped) return at + run + 1;
      if (this.#enclosureOf() === 'field') return at + run - (run % this.#width);
      if (!/[ux23]/.test(text.charAt(at + run))) return 0;
    }
    const encoded = text[at] === '%' ? undefined : readEncoded(text, at);
    const { code, end } = encoded ?? { code: text.charCodeAt(at), end: at + 1 };
    return code < 0x20 || this.#endsAt(String.fromCodePoint(code), at) ? 0 : end;
  }

  #endsAt(character: string, at: number): boolean {
    const text = this.#text;
    if ('([{'.includes(character)) this.#brackets++;
    const closes = ')]}'.includes(character) && --this.#brackets < 0;
    if (!closes && !ENDS_FREE_TAIL.test(character)) return false;
    const enclosure = this.#enclosureOf();
    if (enclosure === 'free') return true;
    const quote = text[this.#start - 1];
    if (character === '"') return enclosure !== 'field' || this.#runAt(at) !== this.#width - 1 || this.#width === 1;
    if (character === quote) return !matchesAt(APOSTROPHE, text, at);
    if (enclosure === 'field') return false;
    return matchesAt(ENDS_QUOTED_TAIL, text, at) || (quote === '`' && matchesAt(AFTER_EXTENSION, text, at));
  }

  /** A long run of backslashes is read in steps, but counted once. */
  #runAt(at: number): number {
    if (at >= this.#runEnd) this.#runEnd = at + backslashesAt(this.#text, at);
    return this.#runEnd - at;
  }

  #enclosureOf(): Enclosure {
    this.#enclosure ??= this.#quoting.enclosureAt(this.#start);
    return this.#enclosure;
  }
}
