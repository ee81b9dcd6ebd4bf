import type { Tally } from '../../base/tally.ts';
import type { Json } from '../../jsonl/json.ts';
import { filterRecords } from '../../jsonl/records.ts';
import { type DeadBranches, type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import { lastBranch, offBranch, readBranch } from '../../session/branch.ts';
import { identifyLinked } from '../../session/chain.ts';
import type { Conversation, FinishedCall, Item, PortableItem } from '../../session/conversation.ts';
import { shownOutput } from '../../session/digest.ts';
import { logOf } from '../../session/files.ts';
import { withBatches } from '../../session/filtering.ts';
import { type Linked, linked, uuidFrom } from '../../session/ids.ts';
import { lastIn } from '../../session/note.ts';
import { type Dialect, FILE_ARGS, plainTodos } from '../../session/tools.ts';
import { answerParts, isAcknowledgement, partItems, textOf, toPart } from '../gemini/parts.ts';
import { isPrompt, isTitle, isUnchained } from './filter.ts';
import { LINKS } from './layout.ts';

function liveBranch(log: SessionFile): Set<string> {
  return lastBranch(
    withBatches(log, (batch) => filterRecords(batch, (record) => !isUnchained(record))),
    LINKS,
  );
}

export function findDeadBranches(log: SessionFile): DeadBranches | undefined {
  return offBranch(log, liveBranch(log), { links: LINKS, isPrompt, isSessionWide: isTitle });
}

export function readConversation(log: SessionFile, leftOut?: Tally): Iterable<Item> {
  return readBranch(log, { links: LINKS, branch: liveBranch(log), leftOut }, itemsOf);
}

/** Context that Qwen Code adds to a user's message opens with one of these tags. */
const INJECTED = /^\s*<(system-reminder|qwen:)/;

function itemsOf(record: Json): Item[] {
  const parts = record.get('message')?.get('parts');
  const payload = record.get('systemPayload');
  switch (record.text('type')) {
    case 'user': {
      if (isPrompt(record)) return partItems(parts, 'user').map(withoutInjected);
      const label = (record.text('subtype') ?? '').replaceAll('_', ' ');
      return [{ kind: 'note', label, text: textOf(parts), ...(label === 'notification' && { isReport: true }) }];
    }
    case 'assistant':
      return partItems(parts, 'assistant');
    case 'tool_result': {
      const result = record.get('toolCallResult');
      const diff = result?.get('resultDisplay')?.text('fileDiff');
      return partItems(parts, 'user').map((item) =>
        item.kind === 'result'
          ? { ...item, diff, failed: item.failed || result?.text('status') === 'error' }
          : withoutInjected(item),
      );
    }
    default: {
      const [summary, ...rest] = payload?.get('compressedHistory')?.items() ?? [];
      if (record.text('subtype') !== 'chat_compression' || !summary) return [];
      const kept = rest
        .flatMap((content) => partItems(content.get('parts'), content.text('role') === 'model' ? 'assistant' : 'user'))
        .filter((item) => !isAcknowledgement(item));
      return [{ kind: 'compaction', summary: textOf(summary.get('parts')), kept: kept.map(withoutInjected) }];
    }
  }
}

function withoutInjected(item: Item): Item {
  const isInjected = item.kind === 'message' && item.role === 'user' && INJECTED.test(item.text);
  return isInjected ? { kind: 'note', label: 'context', text: item.text } : item;
}

const shifted = (input: Record<string, unknown>, by: number): Record<string, unknown> =>
  typeof input.offset === 'number' ? { ...input, offset: Math.max(0, input.offset + by) } : input;

export const dialect: Dialect = {
  continues: true,
  tools: [
    { tool: 'shell', name: 'run_shell_command' },
    {
      tool: 'read',
      name: 'read_file',
      args: FILE_ARGS,
      // Qwen Code counts lines from 0.
      read: (input) => shifted(input, 1),
      write: (input) => shifted(input, -1),
    },
    { tool: 'write', name: 'write_file', args: FILE_ARGS },
    { tool: 'edit', name: 'edit', args: FILE_ARGS },
    { tool: 'search', name: 'grep_search', args: { include: 'glob' } },
    { tool: 'find', name: 'glob' },
    {
      tool: 'todo',
      name: 'todo_write',
      write: ({ todos }) => ({ todos: plainTodos(todos).map((todo, index) => ({ id: String(index + 1), ...todo })) }),
    },
    { tool: 'plan', name: 'exit_plan_mode' },
    { tool: 'question', name: 'ask_user_question' },
    { tool: 'subagent', name: 'agent' },
    { tool: 'subagent', name: 'task' },
  ],
};

export function writeConversation({ id, title, project, items, after }: Conversation): SessionFile[] {
  function record({ body, id: uuid, parent, time }: Linked): object {
    return { uuid, parentUuid: parent, sessionId: id, timestamp: new Date(time).toISOString(), cwd: project, ...body };
  }
  function* records(): Generator<object> {
    let last: Linked | undefined;
    for (last of linked(items, after && lastIn(after, identifyLinked(LINKS, isTitle)), bodiesOf)) yield record(last);
    if (after || !last) return;
    // Qwen Code looks for a title only near the end. It merges records that share a uuid, so a title that ends
    // appended turns needs its own, or those turns would be off the branch.
    const body = system('custom_title', { customTitle: title, titleSource: 'manual' });
    yield record({ body, id: uuidFrom(`title after ${last.id}`), parent: last.id, time: last.time });
  }
  return [logOf(TRANSCRIPT, records)];
}

function system(subtype: string, systemPayload: object): object {
  return { type: 'system', provenance: 'system', subtype, systemPayload };
}

function bodiesOf(item: PortableItem): object[] {
  if (item.kind === 'compaction') {
    return [system('chat_compression', { compressedHistory: [{ role: 'user', parts: [{ text: item.summary }] }] })];
  }
  if (item.role === 'user')
    return [{ type: 'user', provenance: 'real_user', message: { role: 'user', parts: [toPart(item)] } }];
  const calls = item.calls.map(({ id, name, input }) => ({ functionCall: { id, name, args: input } }));
  const message = { role: 'model', parts: item.text ? [toPart(item), ...calls] : calls };
  return [{ type: 'assistant', provenance: 'assistant_output', message }, ...item.calls.map(resultOf)];
}

function resultOf(call: FinishedCall): object {
  return {
    type: 'tool_result',
    provenance: 'tool_result',
    message: { role: 'user', parts: answerParts(call) },
    toolCallResult: {
      callId: call.id,
      status: call.failed ? 'error' : 'success',
      resultDisplay: shownOutput(call.output),
    },
  };
}
