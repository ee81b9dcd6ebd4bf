import { BatonError } from '../../errors.ts';
import type { Registration } from '../adapter.ts';

// STARTER: replace this whole file.
export const antigravity: Registration = {
  name: 'antigravity',
  traces: () => [],
  load: () => Promise.reject(new BatonError('The antigravity adapter is not built yet.')),
};

export const antigravityDesktop: Registration = {
  name: 'antigravity-desktop',
  traces: () => [],
  load: () => Promise.reject(new BatonError('The antigravity-desktop adapter is not built yet.')),
};
