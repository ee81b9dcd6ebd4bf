import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { loadAdapter } from '../../src/agents/index.ts';
import { land, pack } from '../../src/index.ts';
import { machine } from './machine.js';

/** Two machines on which the agent has been started once. */
export function pair(store) {
  const machines = [machine('alex', 'work/app'), machine('sam', 'dev/web')];
  for (const each of machines) store.prepare(each);
  return machines;
}

export const bundleOf = async ({ host, root }, options) =>
  (await pack({ host, out: join(root, randomUUID()), ...options })).path;

/** The result of the landing, with what the sender's preview counted as left out. */
export async function handOver(from, to, options, landOptions) {
  const { path, leftOut } = await pack({ host: from.host, out: join(from.root, randomUUID()), ...options });
  return { ...(await land(path, { host: to.host, ...landOptions })), leftOut };
}

/** What the adapter reads of a stored session, without times. */
export async function itemsOf({ host }, agent, id) {
  const adapter = await loadAdapter(agent);
  const [session] = adapter.list(host, (each) => each === id);
  return [...adapter.readConversation(adapter.files(host, session)[0])].map(({ time, ...item }) => item);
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
