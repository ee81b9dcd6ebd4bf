import type { ArgumentsCamelCase, InferredOptionTypes, Options } from 'yargs';
import type { Ui } from './ui.ts';

export type OptionSet = Record<string, Options>;
export type Args<Set extends OptionSet> = ArgumentsCamelCase<InferredOptionTypes<Set>>;

/** What a verb's file exports as `verb`. Its usage line and summary are in `verbs.ts`. */
export interface Verb<Flags extends OptionSet = OptionSet, Positionals extends OptionSet = OptionSet> {
  positionals?: Positionals;
  options: Flags;
  examples: [command: string, description: string][];
  /** It runs for long enough to repay all that the compiler can do. */
  isServer?: boolean;
  /** May return an exit code other than 0. */
  run(args: Args<Flags & Positionals>, ui: Ui): Promise<number | undefined> | Promise<void>;
}

export function defineVerb<const Flags extends OptionSet, const Positionals extends OptionSet = Record<never, never>>(
  verb: Verb<Flags, Positionals>,
): Verb {
  return verb as Verb;
}

export const GLOBAL_OPTIONS = {
  json: { type: 'boolean', describe: 'Print the result as JSON' },
  yes: { type: 'boolean', alias: 'y', describe: 'Do not ask' },
  quiet: { type: 'boolean', alias: 'q', describe: 'Print only the result' },
} as const;

// `Ui` puts whichever of these is given into its host.
export const SOURCE_PROFILE = {
  'source-state-db': { type: 'string', describe: 'The state.vscdb of a custom Antigravity desktop profile to read' },
} as const;

export const TARGET_PROFILE = {
  'target-state-db': { type: 'string', describe: 'The state.vscdb of a custom Antigravity desktop profile to change' },
} as const;

export const DRY_RUN = { 'dry-run': { type: 'boolean', describe: 'Show the plan and change nothing' } } as const;
