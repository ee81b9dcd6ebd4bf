// Values that JavaScript would alter, such as a 64-bit id or a TOML date, are held as strings that wrap their text.

const LITERAL = /(?<!\\)"\{\{literal (-?\d[\w:.+ -]*|[+-]?(?:inf|nan))\}\}"/g;
const INTEGER = /^-?\d+$/;

export function literal(text: string): string {
  return `{{literal ${text}}}`;
}

export function isInexactInteger(text: string): boolean {
  return INTEGER.test(text) && !Number.isSafeInteger(Number(text));
}

/** Unwraps the literals in text that is about to be written to a settings file. */
export function spellLiterals(text: string): string {
  return text.replace(LITERAL, '$1');
}

/** Integers stand bare, where the scanner can tell if one is a secret. JSON has no way to write the others. */
export function toPortableJson(value: unknown): string {
  return JSON.stringify(value).replace(LITERAL, (wrapped, text) => (INTEGER.test(text) ? text : wrapped));
}
