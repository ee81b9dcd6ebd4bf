import { UsageError } from '../../base/errors.ts';
import { oneLine } from '../../base/text.ts';
import type { TurnOptions } from '../../flows/excerpt.ts';
import type { Selection } from '../../flows/select.ts';
import type { Ui } from '../ui.ts';
import { clip } from './printing.ts';

export const TURN_OPTIONS = {
  this: { type: 'boolean', describe: 'The session that this command runs inside' },
  turns: { type: 'string', describe: 'Only these turns, such as 3-7,9-' },
  'pick-turns': { type: 'boolean', conflicts: ['turns', 'last-turns'], describe: 'Tick the turns in a checklist' },
  'last-turns': { type: 'number', conflicts: 'turns', describe: 'Only the last N turns' },
} as const;

/** Shows the checklist if the turns are given and empty, as `--pick-turns` leaves them. */
export async function withTurns<Options extends Selection & TurnOptions>(options: Options, ui: Ui): Promise<Options> {
  if (options.turns === undefined || options.turns.trim() !== '') return options;
  if (!ui.asks)
    throw new UsageError('The checklist needs a terminal, and no --yes. Give --turns numbers, as in 3-7,9-.');
  const [{ listTurns }, { spellTurns }] = await Promise.all([
    import('../../flows/pack/choosing.ts'),
    import('../../flows/excerpt.ts'),
  ]);
  const turns = await listTurns({ host: ui.host, ...options });
  const width = Math.max(20, (process.stderr.columns || 80) - 14);
  const rows = turns.map(({ turn, prompt }) => ({ value: turn, label: `${turn}. ${clip(oneLine(prompt), width)}` }));
  const message = 'Which turns go? Space ticks one, and A ticks all.';
  const ticked = await ui.prompt<number[]>(({ multiselect }, io) => multiselect({ message, options: rows, ...io }));
  return { ...options, turns: spellTurns(ticked.toSorted((a, b) => a - b)) };
}
