import { storeOf } from '../antigravity.js';

export const store = storeOf('cli');
