import { randomUUID } from 'node:crypto';
import { appendFileSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fill, material } from './material.mjs';

export const store = '.claude';

const folderOf = (home, project) => join(home, '.claude/projects', project.replace(/[^A-Za-z0-9]/g, '-'));

const USAGE = {
  input_tokens: 12,
  cache_creation_input_tokens: 1840,
  cache_read_input_tokens: 48_211,
  output_tokens: 211,
  service_tier: 'standard',
  cache_creation: { ephemeral_1h_input_tokens: 0, ephemeral_5m_input_tokens: 1840 },
};

/** Records shaped as Claude Code 2.1 writes them, with each file's text in both places. */
export function writeSession(home, project, bytes, { turn, uuid, word }) {
  const sessionId = uuid();
  const folder = folderOf(home, project);
  mkdirSync(folder, { recursive: true });
  let last = null;
  function record(type, body) {
    const parentUuid = last;
    last = uuid();
    const common = {
      userType: 'external',
      entrypoint: 'cli',
      cwd: project,
      sessionId,
      version: '2.1.358',
      gitBranch: 'main',
    };
    return {
      parentUuid,
      isSidechain: false,
      type,
      ...body,
      uuid: last,
      timestamp: new Date().toISOString(),
      ...common,
    };
  }
  const user = (content, more) => record('user', { message: { role: 'user', content }, ...more });
  function assistant(block) {
    const message = {
      id: `msg_01${word(22)}`,
      type: 'message',
      role: 'assistant',
      model: 'claude-opus-5-6',
      usage: USAGE,
    };
    return record('assistant', {
      message: { ...message, content: [block], stop_reason: 'tool_use' },
      requestId: `req_01${word(22)}`,
    });
  }
  function read({ path, text }) {
    const id = `toolu_01${word(22)}`;
    const content = text
      .split('\n')
      .map((line, index) => `${index + 1}\t${line}`)
      .join('\n');
    return [
      assistant({ type: 'tool_use', id, name: 'Read', input: { file_path: path } }),
      user([{ tool_use_id: id, type: 'tool_result', content }], {
        toolUseResult: { type: 'text', file: { filePath: path, content: text } },
      }),
    ];
  }

  fill(
    (text) => appendFileSync(join(folder, `${sessionId}.jsonl`), text),
    bytes,
    () => {
      const { prompt, image, reasoning, calls, reply } = turn();
      const picture = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: image } };
      return [
        user(image ? [{ type: 'text', text: prompt }, picture] : prompt, { permissionMode: 'acceptEdits' }),
        record('attachment', { attachment: { type: 'task_reminder', content: [] } }),
        assistant({ type: 'thinking', thinking: reasoning.text, signature: reasoning.signature }),
        ...calls.flatMap(read),
        assistant({ type: 'text', text: reply }),
        { type: 'last-prompt', lastPrompt: prompt.slice(0, 200), leafUuid: last, sessionId },
      ];
    },
  );
  return sessionId;
}

/** Continues a session of the first project by one prompt and its answer. */
export function addTurn(home, sessionId) {
  const cwd = join(home, 'work/project-0');
  const path = join(folderOf(home, cwd), `${sessionId}.jsonl`);
  const { turn } = material(randomUUID(), cwd);
  const { prompt, reply } = turn();
  const [asked, answered] = [randomUUID(), randomUUID()];
  const last = JSON.parse(readFileSync(path, 'utf8').trimEnd().split('\n').at(-1));
  const records = [
    { type: 'user', uuid: asked, parentUuid: last.leafUuid ?? last.uuid, message: { role: 'user', content: prompt } },
    { type: 'assistant', uuid: answered, parentUuid: asked, message: { content: [{ type: 'text', text: reply }] } },
  ];
  appendFileSync(path, records.map((record) => `${JSON.stringify({ ...record, cwd, sessionId })}\n`).join(''));
}
