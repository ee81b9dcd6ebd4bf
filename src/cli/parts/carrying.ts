import type { CarryOptions } from '../../flows/convert/types.ts';

export const CARRY_OPTIONS = {
  'with-tools': { type: 'boolean', describe: 'In a conversion, carry tool calls and results; the default' },
  'text-only': { type: 'boolean', describe: 'In a conversion, leave out tool calls and results' },
  budget: {
    type: 'string',
    describe: "In a conversion, the tokens that the history may take; by default 70% of the target's window",
  },
  redact: { type: 'boolean', default: true, describe: 'In a conversion, mask secrets; --no-redact leaves them in' },
} as const;

export function carryOptions({
  withTools,
  textOnly,
  budget,
  redact,
}: Omit<CarryOptions, 'budget'> & { budget?: string }): CarryOptions {
  return { withTools, textOnly, redact, budget: budget === undefined ? undefined : tokensFrom(String(budget)) };
}

/** Takes `100000`, `100,000`, `100k` and `1M`. Anything else is NaN, which the conversion refuses. */
function tokensFrom(typed: string): number {
  const [, digits, unit = ''] = /^(\d+(?:\.\d+)?)([km]?)$/.exec(typed.toLowerCase().replace(/[\s,_]/g, '')) ?? [];
  return Number(digits) * 1000 ** ['', 'k', 'm'].indexOf(unit);
}
