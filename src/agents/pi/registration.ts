import { BatonError } from '../../errors.ts';
import type { Registration } from '../adapter.ts';

// STARTER: replace this whole file.
export const pi: Registration = {
  name: 'pi',
  traces: () => [],
  load: () => Promise.reject(new BatonError('The pi adapter is not built yet.')),
};
