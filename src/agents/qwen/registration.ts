import { BatonError } from '../../errors.ts';
import type { Registration } from '../adapter.ts';

// STARTER: replace this whole file.
export const qwen: Registration = {
  name: 'qwen',
  traces: () => [],
  load: () => Promise.reject(new BatonError('The qwen adapter is not built yet.')),
};
