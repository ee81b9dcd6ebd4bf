import { backslashesBefore } from '../../base/byte-strings.ts';
import { matchEnd } from '../patterns.ts';

/** What a string is to the agent that will read it back. */
export type Role = 'content' | 'vocabulary' | 'id' | 'record-id' | 'data' | 'sealed';

export interface JsonString {
  /** The content lies between these, without the quotes. */
  start: number;
  end: number;
  isKey: boolean;
  /** The member that this string, or its array, is the value of. */
  key: string;
  /** Whether it lies inside what a tool was given or returned, where names mean nothing to the agent. */
  inPayload: boolean;
  /** Whether it lies inside a payload, or inside a tool's result that the agent only displays. */
  inToolData: boolean;
  role?: Role;
}

const PAYLOAD_KEY = /^(?:input|args|arguments|parameters|env|headers|structuredContent|mcpServers)$/;
const RESULT_KEY = /^(?:toolUseResult|response|details)$/;
const GRAMMAR = /(?:[\s,:{}[\]]+|true|false|null|-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?|^\xef\xbb\xbf){1,1000}/y;
const COLON = /[ \t\r\n]*:/y;
const LONGEST_KEY = 64;

/** Says which JSON string an offset lies in. Offsets must not decrease; only the lines asked about are read. */
export class JsonCursor {
  readonly #text: string;
  #at = 0;
  #lineEnd = -1;
  #key = '';
  #containers: { key: string; inPayload: boolean; inToolData: boolean }[] = [];
  #lineStart = 0;
  #isJson: boolean | undefined;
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
      else if (char === '{' || char === '[') this.#open();
      else if (char === '}' || char === ']') this.#key = this.#containers.pop()?.key ?? '';
    }
    const current = this.#current;
    return current && current.start <= offset && offset < current.end ? current : undefined;
  }

  /** Whether the line last asked about is made of JSON's tokens. A `.json` file may hold comments, or plain text. */
  get isJson(): boolean {
    if (this.#isJson === undefined) {
      let at = this.#lineStart;
      while (at >= 0 && at < this.#lineEnd)
        at = this.#text[at] === '"' ? this.#closingQuote(at + 1) + 1 : matchEnd(GRAMMAR, this.#text, at);
      this.#isJson = at >= 0;
    }
    return this.#isJson;
  }

  /** The member in whose value the offset last asked about lies. */
  get key(): string {
    return this.#key;
  }

  /** Where the offset last asked about lies. */
  get zone(): Pick<JsonString, 'inPayload' | 'inToolData'> {
    const { inPayload = false, inToolData = false } = this.#containers.at(-1) ?? {};
    return { inPayload, inToolData };
  }

  #open(): void {
    const key = this.#key;
    const outer = this.#containers.at(-1);
    const inPayload = outer?.inPayload || PAYLOAD_KEY.test(key);
    this.#containers.push({ key, inPayload, inToolData: inPayload || outer?.inToolData || RESULT_KEY.test(key) });
  }

  /** A string that is never closed ends with its line. */
  #closingQuote(start: number): number {
    const text = this.#text;
    let end = text.indexOf('"', start);
    while (end >= 0 && end < this.#lineEnd && backslashesBefore(text, end) % 2) end = text.indexOf('"', end + 1);
    return end < 0 || end > this.#lineEnd ? this.#lineEnd : end;
  }

  /** No JSON string holds a raw line feed, so every line starts outside one. */
  #startLine(offset: number): void {
    const end = this.#text.indexOf('\n', offset);
    this.#at = this.#text.lastIndexOf('\n', offset) + 1;
    this.#lineEnd = end < 0 ? this.#text.length : end;
    this.#lineStart = this.#at;
    this.#isJson = undefined;
    this.#key = '';
    this.#containers = [];
  }

  #readString(): void {
    const text = this.#text;
    const start = this.#at;
    const end = this.#closingQuote(start);
    this.#at = end + 1;
    const isKey = matchEnd(COLON, text, end + 1) >= 0;
    if (isKey) this.#key = end - start <= LONGEST_KEY ? text.slice(start, end) : '';
    this.#current = { start, end, isKey, key: this.#key, ...this.zone };
  }
}
