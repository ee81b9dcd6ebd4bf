import type { FinishedCall, Reply } from '../../session/conversation.ts';
import { tokensOf } from '../../session/digest.ts';
import { type Step, withMeaning } from '../../session/steps.ts';
import type { Dialect, Todo } from '../../session/tools.ts';
import { isOpen, listed, WorkSoFar } from '../../session/work-so-far.ts';

const addsTasks = (dialect: Dialect | undefined): boolean =>
  dialect?.tools.some(({ tool }) => tool === 'addTodo') ?? false;
const isTaskCall = ({ shared }: FinishedCall): boolean => shared?.tool === 'addTodo' || shared?.tool === 'updateTodo';

/**
 * Some agents add and update one task a call, where most replace the whole list. A list for each such call would fill
 * the window, so the target's to-do tool gets the open tasks once in each turn that changed them. That call joins the
 * turn's last, since a step of its own would look like new work in the target.
 */
export function* withOpenTasks(steps: Iterable<Step>, target: Dialect | undefined): Generator<Step> {
  if (addsTasks(target)) return yield* steps;
  const work = new WorkSoFar();
  let wasOpen = false;
  /** The latest step with a call, once the tasks have changed. */
  let held: (Step & Reply) | undefined;

  function* release(): Generator<Step> {
    if (!held) return;
    const todos = work.todos.filter(isOpen).map((todo) => ({ ...todo }));
    yield todos.length > 0 || wasOpen ? { ...held, calls: [...held.calls, listing(todos)] } : held;
    wasOpen = todos.length > 0;
    held = undefined;
  }

  for (const step of steps) {
    if (!('calls' in step) || step.calls.length === 0 || step.isRepeat) {
      yield* release();
      yield step;
      continue;
    }
    const changesTasks = isTaskCall(step.calls[0]);
    if (changesTasks) work.add(step);
    if (held) yield held;
    if (held || changesTasks) held = step;
    else yield step;
  }
  yield* release();
}

/** What each step of one conversation, in order, will cost at most with those lists. Undefined if there are none. */
export function openTasksMeasure(source?: Dialect, target?: Dialect): ((step: Step) => number) | undefined {
  if (!addsTasks(source) || addsTasks(target)) return undefined;
  const work = new WorkSoFar();
  /** For the list of this run of calls. */
  let charged = 0;
  return (plain) => {
    const step = withMeaning(plain, source);
    if (!('calls' in step) || step.calls.length === 0) charged = 0;
    else if (isTaskCall(step.calls[0])) {
      work.add(step);
      const todos = work.todos.filter(isOpen);
      const cost = tokensOf({ ...step, text: '', calls: [{ ...listing(todos), input: { todos } }] });
      const more = Math.max(0, cost - charged);
      charged += more;
      return tokensOf(step) + more;
    }
    return tokensOf(step);
  };
}

/** The result repeats the list, for a target that has no to-do tool. */
function listing(todos: Todo[]): FinishedCall {
  const output = todos.length > 0 ? `[Open tasks]\n${listed(todos)}` : '[No open tasks]';
  return {
    id: '',
    name: 'todo_list',
    input: {},
    output,
    failed: false,
    images: [],
    shared: { tool: 'todo', args: { todos } },
  };
}
