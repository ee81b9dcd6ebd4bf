import type { Tally } from '../../base/collections.ts';
import type { FinishedCall, PortableItem, Reply } from '../../session/conversation.ts';
import { BYTES_PER_TOKEN, cutMiddle, DIGEST_HEADING, Digest, tokensIn, tokensOf } from '../../session/digest.ts';
import { convertedIdFrom } from '../../session/ids.ts';
import { NO_RESULT, type Step } from '../../session/steps.ts';
import { type Dialect, fromShared } from '../../session/tools.ts';
import { type Lasting, WorkSoFar } from '../../session/work-so-far.ts';
import { digestTokens } from './fit.ts';
import { withOpenTasks } from './tasks.ts';

export interface Carrying {
  /** The target's. */
  dialect?: Dialect;
  textOnly: boolean;
  budget: number;
  /** Absent if the steps continue a session that the target has. */
  notice?: string;
  /** The steps that the target has already. They only inform the digest. */
  held?: Iterable<Step>;
  /** The position of the step before which a digest goes. */
  cut?: number;
  /** Stands in where no time was recorded. */
  updatedAt: number;
  leftOut?: Tally;
}

/** The steps as the target's writer takes them. */
export function* portable(steps: Iterable<Step>, carrying: Carrying): Generator<PortableItem> {
  const { notice, updatedAt, textOnly, dialect } = carrying;
  const latest = Date.now();
  let time: number | undefined;
  for (const item of carried(textOnly ? steps : withOpenTasks(steps, dialect), carrying)) {
    const isFirst = time === undefined;
    const recorded = Number.isFinite(item.time) ? item.time : undefined;
    time = Math.round(Math.min(latest, Math.max(time ?? 0, recorded ?? time ?? updatedAt)));
    if (isFirst && notice) yield { kind: 'message', role: 'user', text: notice, id: convertedIdFrom('notice'), time };
    yield { ...item, time };
  }
}

function* carried(steps: Iterable<Step>, carrying: Carrying): Generator<PortableItem> {
  const { dialect, textOnly, budget, notice, held = [], cut, leftOut } = carrying;
  const digest = new Digest();
  const prose = new Prose(digest.work, leftOut);
  const summary = ({ id, time }: Pick<Step, 'id' | 'time'>, own?: string): PortableItem => {
    const texts = own ? [own, ...lacking(own, digest.work, budget)] : [digest.text(digestTokens(budget), { textOnly })];
    return { kind: 'compaction', id, time, summary: [notice, ...texts].filter(Boolean).join('\n\n') };
  };
  let position = 0;
  let last: Step | undefined;
  function* digestAfter(last: Step | undefined): Generator<PortableItem> {
    if (!last) return;
    yield* prose.flush();
    yield summary({ id: convertedIdFrom(`digest after ${last.id}`), time: last.time });
  }

  for (last of held) digest.add(last);
  for (const step of steps) {
    if (position++ === cut) yield* digestAfter(last);
    last = step;
    if (textOnly && !('calls' in step)) yield* prose.flush();
    const lasting = digest.add(step);
    if (step.kind === 'compaction') yield summary(step, step.summary);
    else if (!('calls' in step)) yield step;
    else if (textOnly) yield* prose.add(step, lasting);
    else yield { ...step, calls: translated(step, dialect) };
  }
  if (position === cut) yield* digestAfter(last);
  yield* prose.flush();
}

/** The most of the budget that a plan adds to a summary. */
const PLAN_SHARE = 0.1;

/** After its own summary, an agent shows its model the plan and the to-do list by means that do not travel. */
function lacking(summary: string, work: WorkSoFar, budget: number): string[] {
  if (summary.includes(DIGEST_HEADING)) return [];
  const { plan = '', todoList } = work;
  return [
    summary.includes(plan) ? '' : `[The plan]\n${cutMiddle(plan, budget * PLAN_SHARE * BYTES_PER_TOKEN)}`,
    summary.includes(todoList) ? '' : todoText(work),
  ];
}

const todoText = ({ todoList }: WorkSoFar): string => todoList && `[To-do list]\n${todoList}`;

/** The strictest of the vendors' rules for a tool's name. */
const validName = (name: string): string =>
  name
    .replace(/[^\w-]/g, '_')
    .replace(/^(?![A-Za-z_])/, '_')
    .slice(0, 64);

const SEE_NEXT = '[One part of a patch. Its result is with the last part.]';

/** A call's id holds the reply's, which some formats have no other place for. OpenAI takes 40 characters at most. */
function translated({ calls, id: reply }: Step & Reply, dialect: Dialect | undefined): FinishedCall[] {
  const parts = calls.flatMap((call) => {
    const own = (call.shared && fromShared(dialect, call.shared)) ?? [{ name: validName(call.name) }];
    return own.map((form, index) => {
      const result = index < own.length - 1 && { output: SEE_NEXT, images: [] };
      return { ...call, shared: undefined, ...form, ...result };
    });
  });
  const id = `${dialect?.callPrefix ?? 'call_'}${reply.replaceAll('-', '')}`;
  return parts.map((part, index) => ({ ...part, id: index > 0 ? id + index.toString(36) : id }));
}

/** For `textOnly`: joins the parts of a reply, and spells out what the calls between them held that must last. */
class Prose {
  readonly #work: WorkSoFar;
  readonly #leftOut?: Tally;
  #texts: string[] = [];
  /** The reply has its last step's id, and so gets another if it grows. */
  #last?: Reply;
  #changesTodos = false;

  constructor(work: WorkSoFar, leftOut?: Tally) {
    this.#work = work;
    this.#leftOut = leftOut;
  }

  *add(step: Reply & Step, { asked, answer, report, changesTodos }: Lasting): Generator<PortableItem> {
    for (const { images, output } of step.isRepeat ? [] : step.calls) {
      this.#leftOut?.add('tool calls');
      if (output !== NO_RESULT) this.#leftOut?.add('tool results');
      this.#leftOut?.add('tool images', images.length);
    }
    const texts = [step.text, asked && `[Put to the user]\n${asked}`, report && `[A subagent's report]\n${report}`];
    this.#texts.push(...texts.flatMap((text) => text || []));
    this.#last = step;
    this.#changesTodos ||= Boolean(changesTodos);
    if (!answer) return;
    this.#last = { ...step, id: convertedIdFrom(`before ${step.id}`) };
    yield* this.flush();
    yield { kind: 'message', role: 'user', text: answer, id: step.id, time: step.time };
  }

  *flush(): Generator<PortableItem> {
    const text = [...this.#texts, this.#changesTodos && todoText(this.#work)].filter(Boolean).join('\n\n');
    if (text && this.#last) yield { ...this.#last, text, calls: [] };
    this.#texts = [];
    this.#changesTodos = false;
  }
}

/** What each step of one conversation, in order, will cost once its calls are left out. They must come from `withMeaning`. */
export function proseMeasure(): (step: Step) => number {
  const work = new WorkSoFar();
  return (step) => {
    if (!('calls' in step)) return tokensOf(step);
    const { asked = '', answer = '', report = '', changesTodos } = work.add(step);
    return tokensOf({ ...step, calls: [] }) + tokensIn(asked + answer + report + (changesTodos ? work.todoList : ''));
  };
}
