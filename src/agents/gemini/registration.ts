import { BatonError } from '../../errors.ts';
import type { Registration } from '../adapter.ts';

// STARTER: replace this whole file.
export const gemini: Registration = {
  name: 'gemini',
  traces: () => [],
  load: () => Promise.reject(new BatonError('The gemini adapter is not built yet.')),
};
