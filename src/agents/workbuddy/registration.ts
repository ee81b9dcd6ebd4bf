import { BatonError } from '../../errors.ts';
import type { Registration } from '../adapter.ts';

// STARTER: replace this whole file.
export const workbuddy: Registration = {
  name: 'workbuddy',
  traces: () => [],
  load: () => Promise.reject(new BatonError('The workbuddy adapter is not built yet.')),
};
