import { join } from 'node:path';
import { loadAdapter } from '../../src/agents/index.ts';
import { land, pack } from '../../src/index.ts';
import { planUndo, undo } from '../../src/store/index.ts';
import { machine, randomText } from './machine.js';

export const twoMachines = () => [machine('alex', 'work/app'), machine('sam', 'dev/web')];

export const packed = async (from, selection) =>
  (await pack({ host: from.host, out: join(from.root, randomText(8)), ...selection })).path;

/** Shares one session, and returns the landing's report. */
export const share = async (from, to, id, options) =>
  land(await packed(from, { ids: [id] }), { host: to.host, ...options });

/** Exports a whole machine, and returns the landing's report. */
export const migrate = async (from, to, options) =>
  land(await packed(from, { all: true }), { host: to.host, ...options });

export const undoOn = async ({ host }, id) => undo(host, await planUndo(host, id));

/** A stored session's conversation, as its adapter reads it. */
export async function itemsOf({ host }, agent, id) {
  const adapter = await loadAdapter(agent);
  const [session] = adapter.list(host, (candidate) => candidate === id);
  return [...adapter.readConversation(adapter.files(host, session)[0])];
}

/** What was said, with each compaction as its summary followed by what it kept. */
export const spoken = (items) =>
  items.flatMap((item) => {
    if (item.kind === 'compaction') return [[item.summary, ...spoken(item.kept)]];
    return item.kind === 'message' ? item.text : [];
  });
