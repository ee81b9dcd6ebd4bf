import { setFlagsFromString } from 'node:v8';

/** Only thresholds: a flag that switches a mode is not safe to set once V8 runs. */
const SPARING = ['--max-inlined-bytecode-size-cumulative=100', '--interrupt-budget=250000'];

/**
 * Node 20 has only its costly optimiser, which would take a third of a short run's CPU time.
 * The flags hold for the whole process, so the library leaves them alone. Bytecode that was stored without them no longer loads.
 */
export function optimiseSparingly(): void {
  if (process.versions.node.startsWith('20.')) for (const flag of SPARING) setFlagsFromString(flag);
}
