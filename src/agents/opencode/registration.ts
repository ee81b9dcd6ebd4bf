import { BatonError } from '../../errors.ts';
import type { Registration } from '../adapter.ts';

// STARTER: replace this whole file.
export const opencode: Registration = {
  name: 'opencode',
  traces: () => [],
  load: () => Promise.reject(new BatonError('The opencode adapter is not built yet.')),
};
