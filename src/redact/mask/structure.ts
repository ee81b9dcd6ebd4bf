import { backslashesBefore } from '../../base/byte-strings.ts';
import { matchEnd } from '../escapes.ts';

export interface JsonString {
  /** The content lies between these, without the quotes. */
  start: number;
  end: number;
  isKey: boolean;
  /** The member that this string, or its array, is the value of. */
  key: string;
  /** Whether it lies inside what a tool was given or returned, where names mean nothing to the agent. */
  inPayload: boolean;
}

const PAYLOAD_KEY = /^(?:input|args|arguments|parameters|env|headers|structuredContent|mcpServers)$/;
const COLON = /[ \t\r\n]*:/y;
const LONGEST_KEY = 64;

/** Says which JSON string an offset lies in. Offsets must not decrease; only the lines asked about are read. */
export class JsonCursor {
  readonly #text: string;
  #at = 0;
  #lineEnd = -1;
  #key = '';
  #containers: { key: string; inPayload: boolean }[] = [];
  #current: JsonString | undefined;

  constructor(text: string) {
    this.#text = text;
  }

  stringAt(offset: number): JsonString | undefined {
    const text = this.#text;
    if (offset > this.#lineEnd) this.#startLine(offset);
    while (this.#at <= offset) {
      const char = text[this.#at++];
      if (char === '"') this.#readString();
      else if (char === '{' || char === '[')
        this.#containers.push({ key: this.#key, inPayload: this.#inPayload() || PAYLOAD_KEY.test(this.#key) });
      else if (char === '}' || char === ']') this.#key = this.#containers.pop()?.key ?? '';
    }
    const current = this.#current;
    return current && current.start <= offset && offset < current.end ? current : undefined;
  }

  #inPayload(): boolean {
    return this.#containers.at(-1)?.inPayload ?? false;
  }

  /** No JSON string holds a raw line feed, so every line starts outside one. */
  #startLine(offset: number): void {
    const end = this.#text.indexOf('\n', offset);
    this.#at = this.#text.lastIndexOf('\n', offset) + 1;
    this.#lineEnd = end < 0 ? this.#text.length : end;
    this.#key = '';
    this.#containers = [];
  }

  #readString(): void {
    const text = this.#text;
    const start = this.#at;
    let end = text.indexOf('"', start);
    while (end >= 0 && end < this.#lineEnd && backslashesBefore(text, end) % 2) end = text.indexOf('"', end + 1);
    if (end < 0 || end > this.#lineEnd) end = this.#lineEnd;
    this.#at = end + 1;
    const isKey = matchEnd(COLON, text, end + 1) >= 0;
    if (isKey) this.#key = end - start <= LONGEST_KEY ? text.slice(start, end) : '';
    this.#current = { start, end, isKey, key: this.#key, inPayload: this.#inPayload() };
  }
}
