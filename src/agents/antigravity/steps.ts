import { encode, ifDecodable, Message, timestamp } from '../../base/protobuf.ts';
import { inputOf } from '../../session/content.ts';

// A conversation is a table of protobuf steps. What baton can decode of them travels as JSON, and nothing else does.

export interface Call {
  id: string;
  name: string;
  /** JSON text. */
  arguments: string;
}

export type Step = { time?: number } & (
  | { type: 'user'; text: string }
  | { type: 'reply'; text: string; messageId?: string; calls: Call[] }
  /** It answers the earliest call that has no answer yet. */
  | { type: 'tool'; text: string; input: Record<string, unknown>; failed: boolean }
);

/** Stands for what stays on this machine, so that the filter can count it. */
export interface Withheld {
  type: 'withheld';
  steps?: number;
  fields?: number;
  reasoning?: number;
}

export interface StepRow {
  step_type: number;
  status: number;
  metadata: Uint8Array | null;
  step_payload: Uint8Array | null;
  /** How many of its other columns hold something. */
  others: number;
}

export const [USER, REPLY, TOOL] = [14, 15, 132];
const [DONE, CLEARED, FAILED] = [3, 5, 7];
/** Checkpoints and history are the client's own notes. Any other step may be a tool's. */
const NOT_TOOLS = [USER, REPLY, 23, 98];
const REASONING = [3, 4, 14, 16];
const NO_RESULT = '[The result of this tool could not be carried over.]';

interface Kind {
  /** The field of the payload that holds its body. */
  field: number;
  /** The fields of the body that `read` accounts for. */
  known: number[];
  read(body: Message): Step;
}

const tool = (input: Record<string, unknown>, text = ''): Step => ({ type: 'tool', text, input, failed: false });

const KINDS: Record<number, Kind> = {
  [USER]: {
    field: 19,
    known: [1, 2, 3],
    read: (body) => ({
      type: 'user',
      text:
        body.text(2, 1) ??
        body
          .messages(3)
          .map((item) => item.text(1) ?? '')
          .join(''),
    }),
  },
  [REPLY]: {
    field: 20,
    known: [1, 6, 7, 8, ...REASONING],
    read: (body) => ({
      type: 'reply',
      text: body.text(8, 1) ?? '',
      messageId: body.text(6),
      calls: body.messages(7).map(callIn),
    }),
  },
  [TOOL]: {
    field: 140,
    known: [1, 2],
    read(body) {
      const input = body.messages(1).map((pair) => [pair.text(1) ?? '', inputOf(pair.text(2) ?? '""')]);
      return tool(Object.fromEntries(input), body.message(2).text(1));
    },
  },
  21: {
    field: 28,
    known: [4, 5, 21, 23, 25, 26],
    read: (body) =>
      tool(
        { CommandLine: body.text(23, 25) },
        body.message(21).text(1) ?? body.message(26).text(1) ?? outputIn(body, 4, 5),
      ),
  },
  8: { field: 14, known: [1, 4, 9], read: (body) => tool({ AbsolutePath: body.text(1) }, body.text(4, 9)) },
  112: { field: 127, known: [1, 3, 4], read: (body) => tool({ CommandLine: body.text(1) }, outputIn(body, 3, 4)) },
  38: {
    field: 47,
    known: [2, 3, 8],
    read: (body) => tool({ Arguments: inputOf(callIn(body.message(2)).arguments) }, body.text(3, 8)),
  },
};

function outputIn(body: Message, ...numbers: number[]): string {
  return numbers.flatMap((number) => body.text(number) ?? []).join('\n');
}

function callIn(call: Message): Call {
  return { id: call.text(1) ?? '', name: call.text(2) ?? '', arguments: call.text(3) ?? '{}' };
}

function decodeStep(row: StepRow): [Step, Withheld] | undefined {
  const kind = KINDS[row.step_type];
  const payload = new Message(row.step_payload);
  if (!kind || !payload.has(kind.field)) return undefined;
  const body = payload.message(kind.field);
  const step = { ...kind.read(body), time: ifDecodable(() => new Message(row.metadata).time(1)) };
  if (step.type === 'tool') step.failed = row.status === FAILED;
  const fields = row.others + payload.countOthers([1, 4, kind.field]) + body.countOthers(kind.known);
  const reasoning = Number(step.type === 'reply' && REASONING.some((number) => body.has(number)));
  return [step, { type: 'withheld', fields, reasoning }];
}

/** Results pair with calls by their order, so one that is missing or cannot be read leaves a stand-in. */
export function* decodeSteps(rows: Iterable<StepRow>): Generator<Step | Withheld> {
  let unanswered = 0;
  for (const row of rows) {
    const [step, withheld] = ifDecodable(() => decodeStep(row)) ?? [];
    if (step && step.type !== 'tool') {
      for (; unanswered > 0; unanswered--) yield tool({}, NO_RESULT);
      if (step.type === 'reply') unanswered = step.calls.length;
    } else if (unanswered > 0 && !NOT_TOOLS.includes(row.step_type)) {
      unanswered--;
      if (!step) yield tool({}, NO_RESULT);
    }
    if (step) yield step;
    if (withheld?.fields || withheld?.reasoning) yield withheld;
    else if (!step && row.status !== CLEARED) yield { type: 'withheld', steps: 1 };
  }
}

/** Every tool is written as the generic one. */
export function encodeStep(step: Step): Omit<StepRow, 'others'> {
  const step_type = { user: USER, reply: REPLY, tool: TOOL }[step.type];
  const status = step.type === 'tool' && step.failed ? FAILED : DONE;
  const step_payload = encode({ 1: step_type, 4: status, [KINDS[step_type].field]: encodeBody(step) });
  const metadata = step.time === undefined ? null : encode({ 1: timestamp(step.time) });
  return { step_type, status, metadata, step_payload };
}

function encodeBody(step: Step): Uint8Array {
  if (step.type === 'user') return encode({ 2: step.text });
  if (step.type === 'reply') {
    const calls = step.calls.map((call) => encode({ 1: call.id, 2: call.name, 3: call.arguments }));
    return encode({ 1: step.text, 6: step.messageId, 7: calls });
  }
  const input = Object.entries(step.input).map(([key, value]) => encode({ 1: key, 2: JSON.stringify(value) }));
  return encode({ 1: input, 2: encode({ 1: step.text }) });
}
