import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { Script } from 'node:vm';
import type * as Program from './program.ts';

// Compiling takes a quarter of a short run, so the build stores V8's bytecode. Another Node finds none, and compiles.

const PROGRAM = new URL('./program.js', import.meta.url);
export const BYTECODE = new URL(`./program-${process.version}-${process.platform}-${process.arch}.bin`, PROGRAM);

export function compileProgram(): Script {
  const cachedData = existsSync(BYTECODE) ? readFileSync(BYTECODE) : undefined;
  return new Script(readFileSync(PROGRAM, 'latin1'), { filename: fileURLToPath(PROGRAM), cachedData });
}

export function loadProgram(): typeof Program {
  return compileProgram().runInThisContext()(createRequire(PROGRAM), PROGRAM.href);
}
