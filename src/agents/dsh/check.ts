import type { Json } from '../../jsonl/json.ts';
import { firstRecord } from '../../jsonl/records.ts';
import { blocksOf, messageOf, Surface, seqOf, sourceOf } from './events.ts';
import { gapIn } from './format-zero.ts';
import { readLog } from './frames.ts';
import { FORMAT, type Generation, OLD_FORMAT } from './layout.ts';
import { readEvents } from './list.ts';

const NEEDS_STEP = new Set(['system/message', 'assistant/message', 'tool/call', 'step/end']);

/** The first rule of DSH's that a log breaks. One that merely stops in mid-turn breaks none. */
export function faultIn(log: Generation): string | undefined {
  const isOld = log.version === OLD_FORMAT;
  const gap = isOld ? gapIn(readLog(log)) : undefined;
  if (gap !== undefined) return `event ${gap} is missing`;
  const surface = new Surface();
  const calls = new Map<string | undefined, string | undefined>();
  let seq = -1;
  let [turn, step, isInTurn, isInStep] = [0, 0, false, false];

  function surfaceFault(event: Json, type: string): string | undefined {
    const operation = event.get('surfaceOp');
    if (!operation) return /\/message$|^tool\/result$/.test(type) ? 'has no place in the context' : undefined;
    const [head] = surface.nodes;
    const replaced = surface.add(event);
    if (sourceOf(event) === 'plugin') return 'has a source that DSH has retired';
    if (operation.isObject && replaced.length === 0) return 'replaces what is not in the context';
    if (type === 'system/message' || isOld) return undefined;
    if (head === undefined) return 'comes before any system message';
    return replaced[0] === head ? 'replaces the system message' : undefined;
  }

  function orderFault(event: Json, type: string, data: Json | undefined): string | undefined {
    const isThisTurn = isInTurn && data?.value('turn') === turn;
    if (NEEDS_STEP.has(type) && !(isThisTurn && isInStep && data?.value('step') === step)) return 'is outside its step';
    switch (type) {
      case 'turn/start':
        if (isInTurn || data?.value('turn') !== ++turn) return 'is out of order';
        [isInTurn, step] = [true, 0];
        return undefined;
      case 'step/start':
        if (!isThisTurn || isInStep || data?.value('step') !== ++step) return 'is out of order';
        isInStep = true;
        return undefined;
      case 'assistant/message':
        for (const block of blocksOf(messageOf(event))) {
          if (block.text('type') === 'tool-call') calls.set(block.text('id'), block.text('arguments'));
        }
        return undefined;
      case 'tool/call':
        return calls.get(data?.text('callId')) === data?.text('arguments') ? undefined : 'differs from its reply';
      case 'tool/result':
        return event.get('surfaceOp')?.isObject || calls.delete(messageOf(event)?.text('toolCallId'))
          ? undefined
          : 'answers no call';
      case 'step/end':
        isInStep = false;
        return calls.size > 0 ? 'leaves a call unanswered' : undefined;
      case 'turn/end':
        isInTurn = false;
        return isThisTurn && !isInStep ? undefined : 'is out of order';
      default:
        return undefined;
    }
  }

  return firstRecord(readEvents(log), (event) => {
    const type = event.text('type') ?? '';
    if (seq++ < 0)
      return type === 'session' && event.value('version') === FORMAT ? undefined : `it has no format ${FORMAT} header`;
    if (seqOf(event) !== seq - 1) return `event ${seq - 1} is missing`;
    const fault = surfaceFault(event, type) ?? orderFault(event, type, event.get('data'));
    return fault && `${isOld ? 'an event' : `event ${seq - 1}`} (${type}) ${fault}`;
  });
}
