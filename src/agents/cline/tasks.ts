import { join } from 'node:path';
import { textAt } from '../../base/loose-json.ts';
import { isSettings, type Settings } from '../../base/settings/documents.ts';
import { type Message, objectIn, readDocument } from './documents.ts';

// The tasks that the editor extension kept before it had sessions. Their messages are Anthropic's, and most of their
// tool calls are tags in the text.

export const historyIn = (folder: string): string => join(folder, 'state', 'taskHistory.json');
export const taskTranscript = (folder: string, id: string): string =>
  join(folder, 'tasks', id, 'api_conversation_history.json');

export function readHistory(path: string): Settings[] {
  const tasks = readDocument(path);
  return Array.isArray(tasks) ? tasks.filter(isSettings) : [];
}

const TOOLS = `execute_command read_file write_to_file replace_in_file search_files list_files browser_action web_fetch
  list_code_definition_names use_mcp_tool access_mcp_resource ask_followup_question new_task`;
const CALL = new RegExp(`^<(${TOOLS.split(/\s+/).join('|')})>`, 'm');
const CLOSING_WORDS = /<\/?(attempt_completion|plan_mode_respond|result|response)>\n?/g;
const TYPED = /(?:^|\n)<(task|feedback|user_message)>\n?/;
const INJECTED = /^\s*(<environment_details>|# (task_progress|TODO LIST)|\[ERROR\] You did not use a tool)/i;
const RESULT = /^\[\w+( [^\n]*)?\] Result:\s*/;

/** The messages in the form that a session has. */
export function fromTask(messages: Message[]): Message[] {
  let unanswered: Settings | undefined;
  return messages.flatMap(({ id, role, content, ts }): Message[] => {
    const blocks = blocksIn(content);
    if (role === 'assistant') {
      const said = blocks.flatMap((block, index): Settings[] =>
        block.type === 'text' ? withCall(block, `${id}-${index}`) : [block],
      );
      unanswered = said.find((block) => block.type === 'tool_use' && !blocks.includes(block));
      return [{ id, role, content: said, ts }];
    }
    const call = unanswered;
    unanswered = undefined;
    const parts = userParts(
      blocks.filter(({ text }) => !INJECTED.test(textAt(text) ?? '')),
      call,
    );
    return parts.map((part, index) => ({ id: index ? `${id}-${index}` : id, role, content: part, ts }));
  });
}

function blocksIn(content: unknown): Settings[] {
  if (!Array.isArray(content)) return [{ type: 'text', text: textAt(content) ?? '' }];
  return content.filter(isSettings).map((block) => {
    const { data, media_type: mediaType } = objectIn(block.source);
    if (block.type === 'image' && data) return { type: 'image', data, mediaType };
    return block.type === 'tool_result' ? { ...block, content: blocksIn(block.content) } : block;
  });
}

/** Splits a text at its first `opening` tag. Returns undefined unless that is closed. */
function around(text: string, opening: RegExp): { name: string; before: string; inside: string } | undefined {
  const match = opening.exec(text);
  const end = match ? text.lastIndexOf(`</${match[1]}>`) : -1;
  if (!match || end < match.index) return undefined;
  return { name: match[1], before: text.slice(0, match.index), inside: text.slice(match.index + match[0].length, end) };
}

function withCall(block: Settings, id: string): Settings[] {
  const text = textAt(block.text) ?? '';
  const call = around(text, CALL);
  if (!call) return [{ type: 'text', text: text.replace(CLOSING_WORDS, '').trim() }];
  const input: Settings = {};
  let rest = call.inside;
  for (let part = around(rest, /<(\w+)>/); part; part = around(rest, /<(\w+)>/)) {
    input[part.name] = part.inside.replace(/^\n|\n$/g, '');
    rest = rest.slice(rest.lastIndexOf(`</${part.name}>`) + 1);
  }
  const before = call.before.trim();
  const callId = `call_${id.replaceAll('-', '').slice(-24)}`;
  return [
    ...(before ? [{ type: 'text', text: before }] : []),
    { type: 'tool_use', id: callId, name: call.name, input },
  ];
}

/** One message for each result, as Cline stores them now, and then one for what the person said. */
function userParts(blocks: Settings[], call: Settings | undefined): Settings[][] {
  const results = blocks.filter(({ type }) => type === 'tool_result');
  const others = blocks.filter(({ type }) => type !== 'tool_result');
  // What a file or a command printed is never taken for the person's words.
  const typedIn = ({ text }: Settings, isOutput: boolean): string | undefined => {
    const typed = around(textAt(text) ?? '', TYPED);
    const isSaid = !isOutput || /^\s*(\[TASK RESUMPTION\]|The user (has )?(provided|denied))/.test(typed?.before ?? '');
    return isSaid ? typed?.inside.trim() : undefined;
  };
  const prompt = (text: string): Settings => ({ type: 'text', text });
  const feedback = results
    .flatMap(({ content }) => content as Settings[])
    .flatMap((block) => typedIn({ text: textAt(block.text)?.replace(RESULT, '') }, true) ?? [])
    .map(prompt);
  const [output, said]: Settings[][] = [[], feedback];
  for (const block of others) {
    const text = textAt(block.text)?.replace(RESULT, '');
    const typed = typedIn({ text }, call !== undefined);
    if (typed) said.push(prompt(typed));
    else if (text !== '') (call ? output : said).push(text ? prompt(text) : block);
  }
  if (call) {
    const content = output.length > 0 ? output : '(no output)';
    results.push({ type: 'tool_result', tool_use_id: call.id, name: call.name, content });
  }
  return [...results.map((result) => [result]), ...(said.length > 0 ? [said] : [])];
}
