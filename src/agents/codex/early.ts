import { readText } from '../../base/disk.ts';
import { at, listAt, parsed, textAt } from '../../base/loose-json.ts';
import type { Json } from '../../jsonl/json.ts';
import { toJsonLines } from '../../jsonl/lines.ts';
import { firstRecord } from '../../jsonl/records.ts';
import { isAbsolutePath } from '../../rewrite/index.ts';
import { inputOf } from '../../session/content.ts';
import { rebuilt } from '../../session/stores/logs.ts';
import { isImageTag, partKinds } from './records.ts';

// Until September 2025 a rollout was a bare header and bare items, at first in one document. Today's Codex resumes none of them.

export function isEarlyHeader(record: Json): boolean {
  return record.get('type') === undefined && record.text('id') !== undefined && record.text('timestamp') !== undefined;
}

/** A rollout that is one document, as lines. Empty if it is damaged. */
export function readDocument(path: string): Iterable<Buffer> {
  const document = parsed(readText(path));
  const header = at(document, 'session');
  return toJsonLines(header ? [header, ...listAt(document, 'items')] : [], path);
}

/** How many records are searched for the directory. */
const OPENING_RECORDS = 200;

/** No header has it. The model was told, or said where to run a command, or else asked. */
function directoryIn(batches: Iterable<Buffer>): string {
  let count = 0;
  let workdir: string | undefined;
  let asked: string | undefined;
  let answer: string | undefined;
  const told = firstRecord(batches, (record) => {
    if (++count > OPENING_RECORDS) return '';
    const named =
      textAt(inputOf(record.text('arguments')), 'workdir') ?? record.get('action')?.text('working_directory');
    if (named && isAbsolutePath(named)) workdir ??= named;
    const call = record.text('call_id');
    if (ASKS_DIRECTORY.test(record.text('arguments') ?? '')) asked ??= call;
    else if (call && call === asked) answer ??= firstLineOf(record);
    const context = textsOf(record).find((text) => text.trimStart().startsWith('<environment_context>')) ?? '';
    return record.text('cwd') ?? /(?:<cwd>|Current working directory: )([^<\r\n]+)/.exec(context)?.[1];
  });
  return told || workdir || (answer && isAbsolutePath(answer) ? answer : '');
}

/** A command line that starts with `pwd`. */
const ASKS_DIRECTORY = /"pwd(?:"| ?[;&])/;

function firstLineOf(result: Json): string {
  const output = result.get('output')?.text('content') ?? result.text('output') ?? '';
  return (textAt(inputOf(output), 'output') ?? output).split(/\r?\n/, 1)[0];
}

const textsOf = (item: Json): string[] => (item.get('content')?.items() ?? []).map((part) => part.text('text') ?? '');

/** OpenAI's servers kept these items under their ids, and reasoning nowhere else. Today they refuse both. */
function itemFor(record: Json): object | undefined {
  const type = record.text('type');
  if (type === 'reasoning') return record.text('encrypted_content') ? (record.parse() as object) : undefined;
  // Output was at times stored with its outcome.
  const output = record.get('output')?.text('content') ?? record.value('output');
  const item = { ...(record.parse() as object), id: undefined, output };
  return type === 'local_shell_call_output' ? { ...item, type: 'function_call_output' } : item;
}

/** What Codex shows of a message, in a legacy rollout. */
function eventFor(item: Json): object | undefined {
  const role = item.text('type') === 'message' ? item.text('role') : undefined;
  if (role === 'assistant') return { type: 'agent_message', message: textsOf(item).join('\n') };
  const kinds = role === 'user' ? partKinds(item) : [];
  const typed = textsOf(item).filter((text, index) => kinds[index] === 'typed' && text && !isImageTag(text));
  return kinds.includes('typed') ? { type: 'user_message', message: typed.join('\n') } : undefined;
}

/** The rollout in the legacy form, which every later Codex resumes. Its items have no times, so they get the header's. */
export function upgraded(read: () => Iterable<Buffer>, source: string): Iterable<Buffer> {
  let timestamp: string | undefined;
  const line = (type: string, payload?: object): string[] =>
    payload ? [JSON.stringify({ timestamp, type, payload })] : [];
  return rebuilt(read(), source, (record) => {
    if (timestamp === undefined) {
      timestamp = record.text('timestamp') ?? '';
      const origin = { cwd: directoryIn(read()), originator: 'codex_cli_rs', cli_version: '0.0.0', source: 'cli' };
      return line('session_meta', { ...origin, ...(record.parse() as object) });
    }
    if (record.get('payload')) return [record.raw];
    return record.get('record_type')
      ? []
      : [...line('response_item', itemFor(record)), ...line('event_msg', eventFor(record))];
  });
}
