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
