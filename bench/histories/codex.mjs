import { appendFileSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { fill } from './material.mjs';

export const store = '.codex';

const TOKENS = { input_tokens: 48_211, cached_input_tokens: 46_371, output_tokens: 211, total_tokens: 48_422 };
const INSTRUCTIONS = 'You are a coding agent. Work in small steps, and check each of them.\n'.repeat(300);

/** Records shaped as Codex 0.177 writes them, with each message and output both as sent and as shown. */
export function writeSession(home, project, bytes, { turn, uuid, hex }) {
  const id = uuid();
  const folder = join(home, '.codex/sessions/2027/01/02');
  mkdirSync(folder, { recursive: true });
  let ordinal = 0;
  let turn_id;
  const record = (type, payload, more) => ({
    timestamp: new Date().toISOString(),
    ordinal: ordinal++,
    type,
    payload,
    ...more,
  });
  const event = (type, more) => record('event_msg', { type, ...more });
  const shown = (type, more) =>
    event('item_completed', { thread_id: id, turn_id, item: { type, id: uuid(), ...more } });
  function sent(type, body, content_item_kinds) {
    const internal_chat_message_metadata_passthrough = { turn_id, content_item_kinds };
    const metadata = { history_sequence: ordinal, sampled_through_sequence: ordinal - 1, client_authored: false };
    return record(
      'response_item',
      { type, id: `item_${hex(24)}`, ...body, internal_chat_message_metadata_passthrough },
      { metadata },
    );
  }
  function header() {
    const origin = { originator: 'codex-tui', cli_version: '0.177.4', source: 'cli', model_provider: 'openai' };
    const place = { timestamp: new Date().toISOString(), cwd: project, runtime_workspace_roots: [project] };
    return record('session_meta', {
      session_id: id,
      id,
      ...place,
      ...origin,
      base_instructions: { text: INSTRUCTIONS },
      history_mode: 'paginated',
    });
  }
  function read({ path, text }) {
    const [call_id, cmd] = [`call_${hex(24)}`, `cat ${path}`];
    const run = { id: call_id, command: ['/bin/bash', '-lc', cmd], cwd: pathToFileURL(project).href, parsed_cmd: [] };
    return [
      sent('function_call', { name: 'exec_command', arguments: JSON.stringify({ cmd, workdir: project }), call_id }),
      record('token_usage_record', { thread_id: id, turn_id, usage: TOKENS }),
      shown('CommandExecution', {
        ...run,
        source: 'agent',
        status: 'completed',
        aggregated_output: text,
        exit_code: 0,
      }),
      sent('function_call_output', { call_id, output: `Process exited with code 0\nOutput:\n${text}` }),
      event('token_count', { info: { total_token_usage: TOKENS, last_token_usage: TOKENS } }),
    ];
  }

  fill(
    (text) => appendFileSync(join(folder, `rollout-2027-01-02T12-00-00-${id}.jsonl`), text),
    bytes,
    () => {
      const { prompt, image, reasoning, calls, reply } = turn();
      const pictures = image ? [{ type: 'input_image', image_url: `data:image/png;base64,${image}` }] : [];
      const labels = ['user.text', ...pictures.map(() => 'user.image')];
      turn_id = uuid();
      return [
        ...(ordinal === 0 ? [header()] : []),
        event('task_started', { turn_id, model_context_window: 258_400 }),
        record('turn_context', {
          cwd: project,
          approval_policy: 'on-request',
          sandbox_policy: { type: 'workspace-write' },
          model: 'gpt-5.5',
          summary: 'auto',
        }),
        sent('message', { role: 'user', content: [{ type: 'input_text', text: prompt }, ...pictures] }, labels),
        shown('UserMessage', { content: [{ type: 'text', text: prompt, text_elements: [] }] }),
        shown('Reasoning', { summary_text: [reasoning.text], raw_content: [] }),
        sent('reasoning', {
          summary: [{ type: 'summary_text', text: reasoning.text }],
          encrypted_content: `gAAAAA${reasoning.signature}`,
        }),
        ...calls.flatMap(read),
        shown('AgentMessage', { content: [{ type: 'Text', text: reply }] }),
        sent('message', { role: 'assistant', content: [{ type: 'output_text', text: reply }] }, ['unknown']),
        event('task_complete', { turn_id, last_agent_message: reply }),
      ];
    },
  );
  return id;
}
