import { join } from 'node:path';
import { land, pack } from '../../../src/index.ts';
import { commit, planUndo, undo } from '../../../src/journal/index.ts';
import { Stage } from '../../../src/journal/stage.ts';
import { store } from '../../support/agents/opencode.js';
import { machine } from '../../support/machine.js';

export function pair() {
  const [alex, sam] = [machine('alex', 'work/app'), machine('sam', 'dev/web')];
  for (const each of [alex, sam]) store.prepare(each);
  return { alex, sam };
}

let bundles = 0;

export async function bundleOf(from, selection) {
  return (await pack({ host: from.host, out: join(from.root, `bundle-${bundles++}`), ...selection })).path;
}

/** Shares one session and returns how it landed. */
export async function handOver(from, to, id, options) {
  return (await land(await bundleOf(from, { ids: [id] }), { host: to.host, ...options })).sessions[0];
}

/** Commits the changes that `plan` describes. */
export async function apply({ host }, plan) {
  const stage = new Stage(host);
  try {
    await commit(host, { kind: 'move', summary: 'A test', sessions: [] }, await plan({ host, stage }));
  } finally {
    stage.discard();
  }
}

export const undoLast = ({ host }) => undo(host, planUndo(host));
export const textsOf = (messages) => messages.flatMap(({ parts }) => parts.flatMap(({ text }) => text ?? []));
