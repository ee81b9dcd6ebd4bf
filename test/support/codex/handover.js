import { join } from 'node:path';
import { land, pack } from '../../../src/index.ts';
import { randomText } from '../machine.js';

export const packed = async (from, options) =>
  (await pack({ host: from.host, out: join(from.root, randomText(8)), ...options })).path;

export const handOver = async (from, to, id) => land(await packed(from, { ids: [id] }), { host: to.host });

/** The words in capitals, in order of first use. A scratch folder's name has random letters. */
export const markers = (text) => [...new Set(text.replace(/baton-test-\w+/g, '').match(/\b[A-Z]{4,}(?:-\d+)?\b/g))];

/** Only those that end in a number, for text that Codex has added to. */
export const words = (text) => [...new Set(text.replace(/baton-test-\w+/g, '').match(/[A-Z]{4,}-\d(?=["\\])/g))];
