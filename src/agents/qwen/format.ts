import { anyOf } from '../../base/text.ts';
import type { Json } from '../../jsonl/json.ts';
import { filterRecords } from '../../jsonl/records.ts';
import type { Addition, Format, Session, SessionFile } from '../../session/adapter.ts';
import { lastBranch, treeReader } from '../../session/branch.ts';
import { identifyLinked } from '../../session/chain.ts';
import type { FinishedCall, Item, PortableItem } from '../../session/conversation.ts';
import { shownOutput } from '../../session/digest.ts';
import type { Vocabulary } from '../../session/drift.ts';
import { logOf } from '../../session/files.ts';
import { withBatches, words } from '../../session/filtering.ts';
import { uuidFrom } from '../../session/ids.ts';
import { endingWith, lastIn, lastNamed, transcriptIn } from '../../session/note.ts';
import { referencesByName } from '../../session/pruning.ts';
import { type Dialect, FILE_ARGS, plainTodos } from '../../session/tools.ts';
import { type Linked, linkedWriter } from '../../session/writing.ts';
import { answerParts, isAcknowledgement, partItems, textOf, toPart } from '../gemini/parts.ts';
import { filterSession, isPrompt, isTitle, isUnchained, TITLE_FILE } from './filter.ts';
import { LINKS } from './layout.ts';

function liveBranch(log: SessionFile): Set<string> {
  return lastBranch(
    withBatches(log, (batch) => filterRecords(batch, (record) => !isUnchained(record))),
    LINKS,
  );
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

const dialect: Dialect = {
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

function recordOf({ body, id, parent, timestamp }: Linked, session: Pick<Session, 'id' | 'project'>): object {
  return { uuid: id, parentUuid: parent, sessionId: session.id, timestamp, cwd: session.project, ...body };
}

const writeConversation = linkedWriter({
  bodiesOf,
  recordOf,
  leafOf: (log) => lastNamed(log, identifyLinked(LINKS, isTitle)),
  // Qwen Code looks for a title only near the end. It merges records that share a uuid, so a title that ends
  // appended turns needs its own, or those turns would be off the branch.
  closing(last, conversation) {
    const place = { id: uuidFrom(`title after ${last.id}`), parent: last.id };
    return [recordOf({ ...last, ...place, body: titleBody(conversation.title) }, conversation)];
  },
});

const titleBody = (customTitle: string): object => system('custom_title', { customTitle, titleSource: 'manual' });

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

const vocabulary: Vocabulary = {
  kindOf: (record) => record.text('subtype') ?? record.text('type'),
  versionOf: (record) => record.text('version'),
  known: words(`
    user assistant tool_result system chat_compression microcompaction memory_catalog_snapshot
    permission_context_snapshot input_rejected slash_command session_clear ui_telemetry at_command
    attribution_snapshot notification background_task_completed background_notification_delivery cron
    mid_turn_user_message realtime_message custom_title parent_session rewind agent_bootstrap agent_launch_prompt
    agent_retry agent_session_ready agent_mention agent_message file_history_snapshot session_source session_model
    omni_recall session_execution_engine session_sources_snapshot generated_ui_state session_approval_mode
    session_workflow_mode session_automatic_memory branch_checkpoint goal_state goal_runtime goal_turn_end
    code_mode_tool_result tool_loop_end turn_result turn_attempt user_text_elements session_artifact_event
    session_artifact_snapshot managed_session_header_v1 managed_session_event_v1 managed_session_commit_v1
    managed_session_snapshot_base_v1
  `),
};

function recordAfter(log: SessionFile, { id, sessionId, project, time }: Addition): object {
  const parentUuid = lastIn(log, (record) => (isUnchained(record) ? undefined : record.text(LINKS.id))) ?? null;
  return { uuid: id, parentUuid, sessionId, timestamp: new Date(time).toISOString(), cwd: project };
}

export const format: Format = {
  harmlessState: anyOf(/^system:(ui_telemetry|attribution_snapshot)$/, /^checkpoints\/\w+@v\d+$/),
  filter: filterSession,
  vocabulary,
  identify: () => identifyLinked(LINKS, isTitle),
  ...treeReader({ links: LINKS, isPrompt, isSessionWide: isTitle }, liveBranch, itemsOf),
  referencesTo: referencesByName,
  dialect,
  writeConversation,

  cut: { links: LINKS, isTitle, isSummary: (record) => record.text('subtype') === 'chat_compression' },

  writeNote: (log, note) => [
    { ...recordAfter(log, note), type: 'user', message: { role: 'user', parts: [{ text: note.text }] } },
  ],

  writeTitle(files, title) {
    const log = transcriptIn(files);
    const beside = logOf(TITLE_FILE, () => [{ version: 1, displayName: title.text, source: 'manual' }]);
    const hasFile = files.some(({ name }) => name === TITLE_FILE);
    return [endingWith(log, [{ ...recordAfter(log, title), ...titleBody(title.text) }]), ...(hasFile ? [beside] : [])];
  },
};
