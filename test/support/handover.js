import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { loadAdapter } from '../../src/agents/index.ts';
import { land, pack } from '../../src/index.ts';
import { planUndo, undo } from '../../src/journal/index.ts';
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
  const [session] = adapter.store.list(host, (candidate) => candidate === id);
  return [...adapter.format.readConversation(adapter.store.files(host, session)[0])];
}

/** What was said, with each compaction as its summary followed by what it kept. */
export const spoken = (items) =>
  items.flatMap((item) => {
    if (item.kind === 'compaction') return [[item.summary, ...spoken(item.kept)]];
    return item.kind === 'message' ? item.text : [];
  });

/** Two machines on which the agent has been started once. */
export function pair(store) {
  const machines = twoMachines();
  for (const each of machines) store.prepare(each);
  return machines;
}

/** The landing's report, with what the sender's preview counted as left out. */
export async function handOver(from, to, selection, options) {
  const { path, leftOut } = await pack({ host: from.host, out: join(from.root, randomText(8)), ...selection });
  return { ...(await land(path, { host: to.host, ...options })), leftOut };
}

/** Has another process lock a file, as a running agent would. Returns a function that lets go. */
export async function holdLock(path) {
  const child = spawn('flock', [path, 'cat']);
  const release = async () => {
    if (child.exitCode === null) await Promise.all([once(child, 'close'), child.stdin.end()]);
  };
  onTestFinished(release);
  child.stdin.write('held\n');
  await once(child.stdout, 'data');
  return release;
}
