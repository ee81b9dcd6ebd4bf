import { BatonError } from '../errors.ts';
import { defineVerb } from './command.ts';

// STARTER: replace this whole file.
export const verb = defineVerb({
  options: {},
  examples: [],
  async run() {
    throw new BatonError('"baton mv" is not built yet.');
  },
});
