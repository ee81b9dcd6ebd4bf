import type { Script } from 'node:vm';
import type * as Program from './program.ts';

// Compiling would take a quarter of a short run, so the build stores V8's bytecode. Another Node finds none, and compiles.

// An import would evaluate every lazy member of these modules, and so load several others.
const { existsSync, readFileSync } = process.getBuiltinModule('node:fs');
const { createRequire } = process.getBuiltinModule('node:module');
const { fileURLToPath } = process.getBuiltinModule('node:url');
const vm = process.getBuiltinModule('node:vm');

/** Only how hard compilers try: a flag that switches a mode is not safe to set once V8 runs. */
const SPARING_FLAGS = [
  '--max-inlined-bytecode-size-cumulative=100',
  '--interrupt-budget=250000',
  '--no-regexp-peephole-optimization',
];
const NEEDS_FLAGS = process.versions.node.startsWith('20.');

/**
 * Node 20 has only its costly optimiser, which would take a third of a short run's CPU time. The flags hold for the
 * whole process, so the library leaves them alone. They are set late, since Node's own bytecode then no longer loads.
 */
export function optimiseSparingly(): void {
  if (NEEDS_FLAGS) for (const flag of SPARING_FLAGS) process.getBuiltinModule('node:v8').setFlagsFromString(flag);
}

/** Bytecode loads only under the flags that it was stored with, and threads start after `optimiseSparingly`. */
type Role = 'command' | 'thread';

export function bytecodeOf(role: Role): URL {
  const { version, platform, arch } = process;
  return new URL(`./${NEEDS_FLAGS ? role : 'program'}-${version}-${platform}-${arch}.bin`, import.meta.url);
}

export function loadProgram(role: Role): { script: Script; program: typeof Program } {
  const source = new URL('./program.js', import.meta.url);
  const cachedData = existsSync(bytecodeOf(role)) ? readFileSync(bytecodeOf(role)) : undefined;
  const script = new vm.Script(readFileSync(source, 'latin1'), { filename: fileURLToPath(source), cachedData });
  return { script, program: script.runInThisContext()(createRequire(source), source.href) };
}
