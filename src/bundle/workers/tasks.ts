import { totalLength } from '../../base/tally.ts';
import type * as openTask from './open-task.ts';
import type * as packTasks from './pack-tasks.ts';

/** The work that may run on any thread. A task takes its set-up once and returns the function that does each job. */
type Tasks = Pick<typeof packTasks, 'scan' | 'probe' | 'seal'> & Pick<typeof openTask, 'open'>;

export type TaskName = keyof Tasks;
export type SetupOf<Name extends TaskName> = Parameters<Tasks[Name]>[0];
export type InputOf<Name extends TaskName> = Parameters<Awaited<ReturnType<Tasks[Name]>>>[0];
export type OutputOf<Name extends TaskName> = Awaited<ReturnType<Awaited<ReturnType<Tasks[Name]>>>>;

export type Job = (input: unknown) => unknown;

export async function startTask(name: TaskName, setup: unknown): Promise<Job> {
  const task = name === 'open' ? (await import('./open-task.ts')).open : (await import('./pack-tasks.ts'))[name];
  return (task as (setup: unknown) => Job | Promise<Job>)(setup);
}

/** How much plain content a job works on. */
export function bytesOf(input: InputOf<TaskName>): number {
  if (Array.isArray(input)) return totalLength(input);
  return 'plainBytes' in input ? input.plainBytes : input.bytes.length;
}

export type Request = { task: TaskName; setup: unknown } | { input: unknown };
export type Reply = { output: unknown } | { error: unknown; isForUser: boolean };
