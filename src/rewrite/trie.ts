// Finds which roots the text at an offset could spell, at a cost that does not depend on how many roots there are.
import {
  BACKSLASH,
  backslashesAt,
  depthOfRun,
  LINE_FEED,
  matchesAt,
  QUOTE,
  readEncoded,
  SLASH,
  WINDOWS_SHELL_ESCAPE,
} from './escapes.ts';

/** The loosest reading of a name. Whether a root's own system agrees is checked after a match. */
function fold(text: string): string {
  return text.normalize('NFD').toLowerCase().replaceAll('ς', 'σ').replaceAll('\\', '/');
}

const FOLDED = Array.from({ length: 128 }, (_, code) => fold(String.fromCharCode(code)));

/** Lower-case codes of the bytes that can only stand for themselves; zero for the rest. */
const PLAIN = Uint8Array.from({ length: 256 }, (_, code) => {
  const character = String.fromCharCode(code);
  return /[ -~]/.test(character) && !/["%&'/\\]/.test(character) ? character.toLowerCase().charCodeAt(0) : 0;
});

const BACKTICK = 0x60;
const CARET = 0x5e;

interface Entry<T> {
  key: string;
  value: T;
}

/** A node makes its children when a walk first reaches it, so roots that never occur cost almost nothing. */
class Node<T> {
  readonly code: number;
  readonly depth: number;
  values: T[] | undefined = undefined;
  #pending: Entry<T>[] | undefined = undefined;
  #first: Node<T> | undefined = undefined;
  #firstCode = -1;
  #others: Map<number, Node<T>> | undefined = undefined;

  constructor(code: number, depth: number) {
    this.code = code;
    this.depth = depth;
  }

  add(entry: Entry<T>): void {
    if (entry.key.length === this.depth) {
      this.values ??= [];
      this.values.push(entry.value);
    } else {
      this.#pending ??= [];
      this.#pending.push(entry);
    }
  }

  step(code: number): Node<T> | undefined {
    if (this.#firstCode === code) return this.#first;
    if (this.#pending) this.#grow(this.#pending);
    return this.#firstCode === code ? this.#first : this.#others?.get(code);
  }

  stepOver(codePoint: number): Node<T> | undefined {
    const key = FOLDED[codePoint] ?? fold(String.fromCodePoint(codePoint));
    let node: Node<T> | undefined = this;
    for (let i = 0; node && i < key.length; i++) node = node.step(key.charCodeAt(i));
    return node;
  }

  #grow(entries: Entry<T>[]): void {
    this.#pending = undefined;
    for (const entry of entries) {
      const code = entry.key.charCodeAt(this.depth);
      (this.step(code) ?? this.#adopt(new Node(code, this.depth + 1))).add(entry);
    }
  }

  #adopt(child: Node<T>): Node<T> {
    if (this.#first) this.#others = (this.#others ?? new Map()).set(child.code, child);
    else [this.#first, this.#firstCode] = [child, child.code];
    return child;
  }
}

export class Trie<T> {
  /** What the last walk passed, shortest first: the values of each key, and where in the text it ended. */
  readonly found: T[][] = [];
  readonly ends: number[] = [];
  readonly #top = new Node<T>(0, 0);
  readonly #json: boolean;

  constructor(json: boolean) {
    this.#json = json;
  }

  add(key: string, value: T): void {
    this.#top.add({ key: fold(key), value });
  }

  /** Whether a key can go on with this byte after its leading separator. */
  mayOpenWith(byte: number): boolean {
    const node = this.#top.step(SLASH);
    if (!node || node.values) return node !== undefined;
    if (byte === LINE_FEED || (byte === QUOTE && this.#json)) return false;
    return byte === SLASH ? !!node.step(SLASH) : PLAIN[byte] === 0 || !!node.step(PLAIN[byte]);
  }

  /** Returns how many keys it passed. `decoded` receives the code points that it read. */
  walk(text: string, start: number, decoded?: number[]): number {
    let count = 0;
    let node = this.#top;
    for (let at = start; at < text.length; ) {
      let code = text.charCodeAt(at);
      let end = at + 1;
      let next: Node<T> | undefined;
      if (PLAIN[code] !== 0) {
        next = node.step(PLAIN[code]);
        if (!next && (code === BACKTICK || code === CARET) && matchesAt(WINDOWS_SHELL_ESCAPE, text, at)) {
          code = text.charCodeAt(end++);
          next = node.step(code);
        }
      } else if (code === SLASH) next = this.#overSeparator(node);
      else if (code === LINE_FEED || (code === QUOTE && this.#json)) break;
      else {
        const run = backslashesAt(text, at);
        // Before a letter that starts no escape, which is most of them, a run can only be a separator.
        const encoded = run > 0 && !MAY_ESCAPE[text.charCodeAt(at + run)] ? undefined : readEncoded(text, at);
        if (encoded) next = encoded.code === SLASH ? this.#overSeparator(node) : node.stepOver(encoded.code);
        if (encoded && next) ({ code, end } = encoded);
        else if (code !== BACKSLASH) next = node.step(code);
        else if (run > 1 || !this.#json) {
          next = this.#overSeparator(node);
          end = at + (1 << depthOfRun(run));
        }
      }
      if (!next) break;
      at = end;
      if (next === node) continue;
      decoded?.push(code);
      node = next;
      if (node.values) {
        this.found[count] = node.values;
        this.ends[count++] = at;
      }
    }
    return count;
  }

  /** A doubled separator counts once, except at the start, where it means something else. */
  #overSeparator(node: Node<T>): Node<T> | undefined {
    return node.code === SLASH && node.depth > 1 ? node : node.step(SLASH);
  }
}

const MAY_ESCAPE = Uint8Array.from(
  { length: 256 },
  (_, code) => +/[^a-zA-Z]|[bfnrtux]/.test(String.fromCharCode(code)),
);
