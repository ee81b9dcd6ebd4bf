import { dirname } from 'node:path';
import { type Host, typedPath } from '../../base/host.ts';
import { isSettings, parseSettings } from '../../base/settings/documents.ts';

/** A file that some set-up needs. `script` is run, and `text` is read in. */
export interface Reference {
  kind: 'script' | 'text';
  path: string;
  /** As it stands in the referring file. */
  written: string;
}

export const SETTINGS_FILE = /\.(jsonc?|toml)$/i;

/** What the file at `path` refers to. The targets need not exist. */
export function referencesIn(host: Host, path: string, text: string): Reference[] {
  if (/\.md$/i.test(path)) return importsIn(text).map((written) => reference(host, 'text', written, path));
  if (!SETTINGS_FILE.test(path)) return text.startsWith('#!') ? scriptsIn(host, text, path) : [];
  try {
    return referencesOf(host, path, parseSettings(text, path));
  } catch {
    // Its agent cannot read it either.
    return [];
  }
}

const COMMAND_KEY = /^(command|args|notify|bash|powershell)$|(helper|command|refresh|CredentialExport)$/i;
const FILE_KEY = /^(instructions|plugin|extensions)$|(instructions|config|prompt)_file$/;

/** The same for a value in a settings file. Rules also name files, but only to guard them, so they do not count. */
export function referencesOf(host: Host, file: string, value: unknown, key = ''): Reference[] {
  if (Array.isArray(value)) return value.flatMap((item) => referencesOf(host, file, item, key));
  if (isSettings(value)) return Object.entries(value).flatMap(([name, each]) => referencesOf(host, file, each, name));
  if (typeof value !== 'string') return [];
  const texts = [...value.matchAll(/\{file:([^}]+)\}/g)].map(([, written]) => written);
  const isPath = /^(~|\.{0,2}|[a-z]:|file:)[\\/][^*\n]*\.\w+$/i.test(value) || key.endsWith('_file');
  if (FILE_KEY.test(key) && isPath && texts.length === 0) texts.push(value);
  const isOneWord = ROOTED.test(value) && SCRIPT.test(value) && !/\s[~$/"'-]/.test(value);
  const scripts = COMMAND_KEY.test(key) ? scriptsIn(host, isOneWord ? `"${value}"` : value, file) : [];
  return [...texts.map((written) => reference(host, 'text', written, file)), ...scripts];
}

const HOME = /^(\$HOME|\$\{HOME\}|%USERPROFILE%)(?=[\\/])/;
const ROOTED = /^(~|\$HOME|\$\{HOME\}|%USERPROFILE%|[A-Za-z]:)?[\\/]/;
const SCRIPT = /\.(sh|bash|zsh|fish|py|[cm]?[jt]s|rb|pl|ps1|cmd|bat|lua|jq|awk)$/i;

/** The paths in a command that stand where a program does, or end as a script's name does. */
function scriptsIn(host: Host, command: string, file: string): Reference[] {
  return command.split(/[;&|\n`]|\$\(/).flatMap((simple) => {
    const words = (simple.match(/(?:"[^"]*"|'[^']*'|[^\s"'<>()])+/g) ?? []).map((word) => word.replace(/["']/g, ''));
    return words.flatMap((word, index) => {
      const isPath = ROOTED.test(word) && !/[$*]/.test(word.replace(HOME, ''));
      const isRun = index === 0 || SCRIPT.test(word) || /^((ba|z)?sh|source|node|python3?)$/.test(words[index - 1]);
      return isPath && isRun ? reference(host, 'script', word, file) : [];
    });
  });
}

/** An `@path` outside code. A name with neither a folder's start nor an ending is a person or a package. */
function importsIn(markdown: string): string[] {
  const prose = markdown.replace(/^(```|~~~)[\s\S]*?^\1|`[^`\n]*`/gm, '');
  return [...prose.matchAll(/(?<=^|\s)@((?:\\ |\S)+)/g)]
    .map(([, written]) => written.replace(/#.*|[.,;:!?)]+$/, '').replaceAll('\\ ', ' '))
    .filter((written) => /^(~|\.{0,2})\/.|\.(md|mdc|txt|json|ya?ml|toml)$/i.test(written));
}

function reference(host: Host, kind: Reference['kind'], written: string, file: string): Reference {
  const plain = written.trim().replace(/^file:\/\//, '');
  return { kind, written, path: typedPath(host, plain.replace(HOME, '~'), dirname(file)) };
}
