import { BatonError } from '../../errors.ts';
import type { Registration } from '../adapter.ts';

// STARTER: replace this whole file.
export const dsh: Registration = {
  name: 'dsh',
  traces: () => [],
  load: () => Promise.reject(new BatonError('The dsh adapter is not built yet.')),
};
