import type { TurnOptions } from '../../flows/excerpt.ts';
import type { PackOptions } from '../../flows/pack/index.ts';
import type { Selection } from '../../flows/select.ts';
import { type Args, SOURCE_PROFILE } from '../command.ts';
import type { Ui } from '../ui.ts';

// The options that say what is packed.

export const IDS = { ids: { type: 'string', array: true, describe: 'Session ids, or unique prefixes' } } as const;

export const SCOPE_OPTIONS = {
  project: { type: 'string', describe: 'Only this project, with its subdirectories' },
  agent: { type: 'string', alias: 'tool', describe: 'Only this agent' },
  ...SOURCE_PROFILE,
} as const;

export const SELECTION_OPTIONS = {
  ...SCOPE_OPTIONS,
  last: { type: 'boolean', describe: "The newest session of this directory's project" },
  this: { type: 'boolean', describe: 'The session that this command runs inside' },
  turns: { type: 'string', describe: 'Only these turns, such as 3-7,9-' },
  'pick-turns': { type: 'boolean', conflicts: ['turns', 'last-turns'], describe: 'Tick the turns in a checklist' },
  'last-turns': { type: 'number', conflicts: 'turns', describe: 'Only the last N turns' },
} as const;

export const PACK_OPTIONS = {
  redact: { type: 'boolean', default: true, describe: 'Mask secrets; --no-redact leaves them in' },
  mask: { type: 'string', array: true, describe: 'Also mask this text' },
  message: { type: 'string', alias: 'm', describe: 'A message for the receiver and their model' },
  'with-context': { type: 'boolean', describe: "Add the project's memory" },
  'with-changes': { type: 'boolean', describe: 'Add the code that the remote lacks: commits, edits and new files' },
} as const;

/** Goes after `PACK_OPTIONS`: here `redact` has no default, since that depends on whether there is a terminal. */
export const MACHINE_OPTIONS = {
  redact: { type: 'boolean', describe: 'Mask secrets. That is the default, except for a whole machine on a terminal' },
  'include-temp': { type: 'boolean', describe: 'Also export projects in temporary directories' },
} as const;

type PackArgs = Partial<
  Args<typeof IDS & typeof SELECTION_OPTIONS & typeof MACHINE_OPTIONS & Omit<typeof PACK_OPTIONS, 'redact'>>
>;

/** `--pick-turns` leaves the turns empty, for `withSelection` to ask. */
export function selectionFrom(args: PackArgs): Selection & TurnOptions {
  const { ids, project, agent, last, lastTurns } = args;
  return { ids, project, agent, last, lastTurns, this: args.this, turns: args.pickTurns ? '' : args.turns };
}

export function packOptions(args: PackArgs, ui: Ui): PackOptions {
  const { redact, mask, message, withContext, withChanges, includeTemp } = args;
  return { ...ui.controls, ...selectionFrom(args), redact, mask, message, withContext, withChanges, includeTemp };
}
