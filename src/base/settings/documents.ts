import { readText } from '../disk.ts';
import { BatonError } from '../errors.ts';
import { json, stringEdits } from './json-document.ts';
import { spellLiterals } from './literals.ts';
import { toml } from './toml-document.ts';

// Settings files, read as values and edited without disturbing their comments or spacing.

export type Settings = Record<string, unknown>;

/** Gives the key at `path` this value, or with `append`, adds these items to its list. The parent exists. */
export type SettingEdit = { path: string[]; value: unknown } | { path: string[]; append: unknown[] };

export interface TextEdit {
  start: number;
  end: number;
  text: string;
}

export interface DocumentFormat {
  /** Throws a plain error that says what is wrong. */
  parse(text: string): unknown;
  edit(text: string, edits: SettingEdit[]): TextEdit[];
  /** Removes a key with all that is below it. */
  remove(text: string, path: string[]): TextEdit[];
  /** Renames the keys under `parent` for which `rename` gives a name. */
  renameKeys(text: string, parent: string[], rename: (key: string) => string | undefined): TextEdit[];
}

const BOM = /^\uFEFF/;

function formatFor(path: string): DocumentFormat {
  return path.endsWith('.toml') ? toml : json;
}

export function isSettings(value: unknown): value is Settings {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function parseSettings(text: string, path: string): Settings {
  try {
    const value = text.trim() === '' ? {} : formatFor(path).parse(text.replace(BOM, ''));
    if (isSettings(value)) return value;
    throw new Error('it does not hold an object');
  } catch (error) {
    throw new BatonError(`${path} cannot be read: ${(error as Error).message}. Correct it and try again.`);
  }
}

/** Returns undefined if the file is missing or broken, in which case its agent goes by its defaults too. */
export function readSettings(path: string): Settings | undefined {
  try {
    const text = readText(path);
    return text === undefined ? undefined : parseSettings(text, path);
  } catch (error) {
    if (error instanceof BatonError) return undefined;
    throw error;
  }
}

export function editSettings(text: string, path: string, edits: SettingEdit[]): string {
  return change(text, path, (body) => formatFor(path).edit(body, edits));
}

export function removeSetting(text: string, path: string, key: string[]): string {
  return change(text, path, (body) => formatFor(path).remove(body, key));
}

export function renameSettingKeys(
  text: string,
  path: string,
  parent: string[],
  rename: (key: string) => string | undefined,
): string {
  return change(text, path, (body) => formatFor(path).renameKeys(body, parent, rename));
}

/** Only for JSON. */
export function replaceStrings(text: string, path: string, replace: Parameters<typeof stringEdits>[1]): string {
  return change(text, path, (body) => stringEdits(body, replace));
}

function change(text: string, path: string, editsFor: (body: string) => TextEdit[]): string {
  const body = text.replace(BOM, '');
  const lineEnding = body.includes('\r\n') ? '\r\n' : '\n';
  parseSettings(body, path);
  let result = '';
  let from = 0;
  for (const edit of editsFor(body).sort((a, b) => a.start - b.start)) {
    result += body.slice(from, edit.start) + spellLiterals(edit.text).replaceAll('\n', lineEnding);
    from = edit.end;
  }
  result += body.slice(from);
  // Better to refuse than to leave an agent with settings that it cannot read.
  parseSettings(result, path);
  return text.slice(0, text.length - body.length) + result;
}
