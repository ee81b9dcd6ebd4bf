import { BatonError } from '../../errors.ts';
import type { Registration } from '../adapter.ts';

// STARTER: replace this whole file.
export const codex: Registration = {
  name: 'codex',
  traces: () => [],
  load: () => Promise.reject(new BatonError('The codex adapter is not built yet.')),
};
