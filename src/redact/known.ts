import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { parseEnv } from 'node:util';
import { visit } from 'jsonc-parser';
import { BatonError, errorCode, errorMessage } from '../base/errors.ts';
import { classifyName } from './names.ts';
import { createScanner } from './scan/scanner.ts';
import type { KnownSecret } from './types.ts';
import { isHarmless, isMixed, isRandom, isUnmistakable } from './values.ts';

interface Sources {
  env: Record<string, string | undefined>;
  /** Directories whose `.env*` files are read. */
  projects: string[];
  /** The files in which agents keep their logins. */
  loginFiles: string[];
}

const ENV_FILE = /^\.env|\.env$|^\.dev\.vars$/i;
const EXAMPLE_FILE = /example|sample|template|dist|default/i;
const OUT_OF_REACH = new Set(['ENOENT', 'ENOTDIR', 'EACCES', 'EPERM', 'ELOOP']);

/** A project may be gone, or another user's. Any other failure could hide a secret, so it stops the packing. */
function ifReadable<T>(path: string, read: (path: string) => T): T | undefined {
  try {
    return read(path);
  } catch (error) {
    if (OUT_OF_REACH.has(errorCode(error) ?? '')) return undefined;
    throw new BatonError(`Cannot read ${path} to learn its secrets: ${errorMessage(error)}. Fix that and try again.`);
  }
}

function readText(file: string): string {
  // `.env` is also a common name for a Python virtual environment, and password managers make it a pipe.
  return ifReadable(file, () => (statSync(file).isFile() ? new TextDecoder().decode(readFileSync(file)) : '')) ?? '';
}

const NOT_A_PACKAGE = /^(?:\.|node_modules$|vendor$|venv$|target$|dist$|build$)/;
const MOST_FOLDERS = 200;

/** A checkout and its folders two levels down, where the packages of a monorepo keep their own `.env` files. */
export function packageFolders(checkout: string): string[] {
  const below = (folder: string): string[] =>
    (ifReadable(folder, (path) => readdirSync(path, { withFileTypes: true })) ?? [])
      .filter((entry) => entry.isDirectory() && !NOT_A_PACKAGE.test(entry.name))
      .map(({ name }) => join(folder, name));
  const first = below(checkout).slice(0, MOST_FOLDERS);
  return [checkout, ...first, ...first.flatMap(below).slice(0, MOST_FOLDERS)];
}

function secretUnder(name: string, value: string): KnownSecret[] {
  const credential = classifyName(name);
  if (!credential || isHarmless(value) || !isUnmistakable(value)) return [];
  const convincing =
    credential.strength === 'password' || isRandom(value, 16) || (credential.strength === 'secret' && isMixed(value));
  return convincing ? [{ value, kind: credential.kind }] : [];
}

/** The sender's own secrets, to be masked as literals. They must stay in memory. */
export function knownSecrets({ env, projects, loginFiles }: Sources): KnownSecret[] {
  const scan = createScanner();
  const kinds = new Map<string, string>();
  const learn = (secrets: KnownSecret[]): void => {
    for (const { value, kind } of secrets) if (!kinds.has(value)) kinds.set(value, kind);
  };
  const learnInside = (text: string): void => learn(scan(Buffer.from(text), 'text').findings.filter((f) => f.anywhere));
  const learnVariables = (variables: object): void => {
    for (const [name, value = ''] of Object.entries(variables)) {
      learnInside(value);
      learn(secretUnder(name, value.trim()));
    }
  };

  // The shell's folders, though `PWD` is also short for a password.
  learnVariables({ ...env, PWD: undefined, OLDPWD: undefined });
  for (const project of projects) {
    for (const name of ifReadable(project, (path) => readdirSync(path)) ?? []) {
      if (!ENV_FILE.test(name) || EXAMPLE_FILE.test(name)) continue;
      const text = readText(join(project, name));
      learnVariables(parseEnv(text));
      // Comments hold retired secrets, and parsers disagree on where a value with `#` ends.
      learnInside(text);
    }
  }
  for (const file of loginFiles) {
    const text = readText(file);
    if (!file.endsWith('.json')) learnInside(text);
    visit(text, {
      onLiteralValue(value: unknown, _offset, _length, _line, _column, path): void {
        if (typeof value !== 'string') return;
        const name = String(path().findLast((part) => typeof part === 'string'));
        learnInside(value);
        learn(secretUnder(/^(?:access|refresh)$/.test(name) ? 'token' : name, value));
      },
    });
  }
  return [...kinds].map(([value, kind]) => ({ value, kind }));
}
