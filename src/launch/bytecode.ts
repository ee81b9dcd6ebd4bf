import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { Script } from 'node:vm';
import type * as Main from '../cli/main.ts';

// Compiling takes a quarter of a short run, so the build stores V8's bytecode. Another Node finds none, and compiles.

/** What each built script exports. */
interface Scripts {
  command: typeof Main;
  jobs: unknown;
}

export const sourceOf = (name: keyof Scripts): URL => new URL(`./${name}.js`, import.meta.url);

export const bytecodeOf = (name: keyof Scripts): URL =>
  new URL(`./${name}-${process.version}-${process.platform}-${process.arch}.bin`, import.meta.url);

export function compileScript(name: keyof Scripts): Script {
  const cachedData = existsSync(bytecodeOf(name)) ? readFileSync(bytecodeOf(name)) : undefined;
  return new Script(readFileSync(sourceOf(name), 'latin1'), { filename: fileURLToPath(sourceOf(name)), cachedData });
}

export function runScript<Name extends keyof Scripts>(name: Name): Scripts[Name] {
  return compileScript(name).runInThisContext()(createRequire(sourceOf(name)), sourceOf(name).href);
}
