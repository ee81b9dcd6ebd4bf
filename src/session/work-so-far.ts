import type { FinishedCall, PortableItem } from './conversation.ts';
import { filesIn } from './patches.ts';
import { REPORT_TOOL } from './steps.ts';
import type { Todo } from './tools.ts';

/** How agents word the result of a call that the user turned down. What the user typed then follows. */
const REJECTIONS = [
  /^(Error: |\[Operation Cancelled\] )?(Reason: )?(The user (doesn't want|rejected|dismissed)|User (rejected|denied))/,
  /^(Error: )?Permission for this tool use was denied/,
  // Kimi Code 2.12.0.
  /^Tool "[^"]+" was not run because the (user rejected|approval request was cancelled)/,
];
/** A subagent that runs in the background reports later, outside its call. */
const LAUNCHED = /^Async agent launched/;
const PLAN_FILE = /plans?[\\/][^\\/]+\.md$/;
/** Codex's plan mode has no tool. */
const PROPOSED_PLAN = /<proposed_plan>([\s\S]+)<\/proposed_plan>/;

/** What a call holds that must outlive its output. */
export interface Lasting {
  /** What the model put to the user: a plan or questions. */
  asked?: string;
  /** The user's answer, approval or rejection. */
  answer?: string;
  report?: string;
  changesTodos?: boolean;
}

export const isOpen = ({ status }: Todo): boolean => status !== 'completed' && status !== 'cancelled';

export const listed = (todos: Todo[]): string =>
  todos.map(({ status = 'pending', content }) => `- [${status}] ${content}`).join('\n');

/** Where the work stands, as a conversation is read: the plan, the to-do list and the files edited. */
export class WorkSoFar {
  plan?: string;
  readonly files = new Set<string>();
  #todos: Todo[] = [];
  #added = new Map<string, Todo>();
  #planFile?: string;

  get todos(): Todo[] {
    return [...this.#todos, ...this.#added.values()].filter(({ status }) => status !== 'deleted');
  }

  /** Empty if nothing is open. */
  get todoList(): string {
    return this.todos.some(isOpen) ? listed(this.todos) : '';
  }

  add(item: PortableItem): Lasting {
    if (!('calls' in item)) return {};
    if (item.text.includes('</proposed_plan>')) this.plan = PROPOSED_PLAN.exec(item.text)?.[1].trim() ?? this.plan;
    return item.calls.length > 0 ? this.#addCall(item.calls[0]) : {};
  }

  #addCall({ name, input, output, failed, shared }: FinishedCall): Lasting {
    if (shared?.tool === 'plan') {
      const plan = typeof shared.args.plan === 'string' && shared.args.plan ? shared.args.plan : this.#planFile;
      // The user can edit a plan as they approve it, and the result then has their version.
      if (!failed) this.plan = /^## Approved Plan.*\n([\s\S]+)/m.exec(output)?.[1] ?? plan ?? output;
      return { asked: plan, answer: plan ? output.replace(plan.trim(), '[the plan]') : output };
    }
    if (shared?.tool === 'question') return { asked: JSON.stringify(input), answer: output };
    if (failed)
      return REJECTIONS.some((form) => form.test(output)) ? { answer: `On the call of ${name}: ${output}` } : {};
    if (shared?.tool === 'subagent' || name === REPORT_TOOL) return LAUNCHED.test(output) ? {} : { report: output };

    if (shared?.tool === 'write' || shared?.tool === 'edit') {
      this.files.add(shared.args.path);
      if (!PLAN_FILE.test(shared.args.path)) return {};
      const { args } = shared;
      this.#planFile = 'content' in args ? args.content : this.#planFile?.replace(args.old, () => args.new);
    } else if (shared?.tool === 'todo') this.#todos = shared.args.todos;
    else if (shared?.tool === 'addTodo') {
      const id = /#(\d+)/.exec(output)?.[1] ?? String(this.#added.size + 1);
      this.#added.set(id, { content: shared.args.content, status: 'pending' });
    } else if (shared?.tool === 'updateTodo') {
      const todo = this.#added.get(String(shared.args.id));
      const { content = todo?.content, status = todo?.status } = shared.args;
      if (todo) Object.assign(todo, { content, status });
    } else this.#addPatches(input);
    return { changesTodos: /^(todo|addTodo|updateTodo)$/.test(shared?.tool ?? '') };
  }

  /** A patch can also stand in a command, or as a string in a script. */
  #addPatches(input: FinishedCall['input']): void {
    for (const text of Object.values(input).flat()) {
      if (typeof text !== 'string' || !text.includes('*** Begin Patch')) continue;
      for (const { path, movedTo } of filesIn(text.replaceAll('\\n*** ', '\n*** ')))
        this.files.add((movedTo ?? path).replace(/\\n[@+ -].*/, ''));
    }
  }
}
