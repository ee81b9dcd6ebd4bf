import * as opencode from './opencode.js';

/** The same machine, for opencode's helpers. A slow first snapshot would make Kilo Code ask whether to go on. */
export const asKilo = (machine) => ({ ...machine, product: 'kilo', settings: { snapshot: false } });

const forKilo = (helpers) =>
  Object.fromEntries(
    Object.entries(helpers).map(([name, helper]) => [name, (machine, ...rest) => helper(asKilo(machine), ...rest)]),
  );

export const store = forKilo(opencode.store);
export const real = { ...forKilo(opencode.real), programs: ['kilo'] };
