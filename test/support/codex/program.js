import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { expect, onTestFinished } from 'vitest';
import { withMockModel } from '../mock-model.js';
import { terminal } from '../terminal.js';

// Runs the real Codex against a model on loopback.

const token = (prefix) => `${prefix}_${randomUUID().replaceAll('-', '')}`;

export const says = (text) => ({
  type: 'message',
  id: token('msg'),
  role: 'assistant',
  content: [{ type: 'output_text', text }],
});
export const thinks = (text) => ({
  type: 'reasoning',
  id: token('rs'),
  summary: [{ type: 'summary_text', text }],
  encrypted_content: token('gAAAAA'),
});
export const calls = (name, input, more) => ({
  type: 'function_call',
  id: token('fc'),
  call_id: token('call'),
  name,
  arguments: JSON.stringify(input),
  ...more,
});

/** Answers with the scripted items, in order, and then with one word. */
export function responsesModel(script) {
  return ({ url }) => {
    if (!url.endsWith('/responses')) return undefined;
    const response = { id: token('resp') };
    const events = [
      { type: 'response.created', response },
      ...(script.shift() ?? [says('Done.')]).flatMap((item, output_index) =>
        ['added', 'done'].map((step) => ({ type: `response.output_item.${step}`, output_index, item })),
      ),
      {
        type: 'response.completed',
        response: { ...response, usage: { input_tokens: 9, output_tokens: 1, total_tokens: 10 } },
      },
    ];
    return events.map((event) => [event.type, event]);
  };
}

/** Each machine has a provider of its own, which no other machine knows. */
export const providerOf = (machine) => `${machine.home.split('/').at(-1)}-ai`;

export function configure(machine, { url = 'http://127.0.0.1:9', sandbox = 'read-only', cwd = machine.project } = {}) {
  machine.write(
    '.codex/config.toml',
    `model = "gpt-5.5"
model_provider = "${providerOf(machine)}"
sandbox_mode = "${sandbox}"
check_for_update_on_startup = false
openai_base_url = "${url}/unconfigured"
chatgpt_base_url = "${url}/unconfigured"
analytics.enabled = false
features = { plugins = false, apps = false, daemon_auto_start = false }
notice.model_migrations = { "gpt-5.5" = "gpt-6-sol" }

[model_providers.${providerOf(machine)}]
name = "Mock"
base_url = "${url}/v1"
request_max_retries = 0
stream_max_retries = 0

[projects."${cwd}"]
trust_level = "trusted"
`,
  );
}

function withModel(machine, { script = [], ...options }, use) {
  return withMockModel(responsesModel(script), ({ url, requests }) => {
    configure(machine, { url, ...options });
    return use(() => JSON.stringify(requests.findLast((request) => request.url === '/v1/responses')?.body));
  });
}

/** One headless turn. Returns the last request that the model got. */
export function exec(machine, args, options = {}) {
  return withModel(machine, options, async (lastRequest) => {
    const { code, stdout, stderr } = await machine.run('codex', ['exec', '--skip-git-repo-check', ...args], {
      cwd: options.cwd,
    });
    expect(code, stdout + stderr).toBe(0);
    return lastRequest();
  });
}

/** Runs `use` on the interactive program. */
export function interactive(machine, args, options, use) {
  return withModel(machine, options, async () => {
    const tty = terminal(machine, ['codex', '--no-daemon', ...args], { cwd: options.cwd });
    try {
      return await use(tty);
    } finally {
      tty.close();
    }
  });
}

/** Runs `use` on the server behind Codex's interfaces, which takes one JSON-RPC message a line. */
export function server(machine, options, use) {
  return withModel(machine, options, async (lastRequest) => {
    const child = spawn('codex', ['app-server'], {
      cwd: options.cwd ?? machine.project,
      env: machine.env,
      stdio: ['pipe', 'pipe', 'ignore'],
    });
    onTestFinished(() => void child.kill());
    const closed = once(child, 'close');
    const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
    const send = (message) => child.stdin.write(`${JSON.stringify(message)}\n`);
    async function until(isWanted) {
      for (let line = await lines.next(); !line.done; line = await lines.next()) {
        const message = JSON.parse(line.value);
        if (isWanted(message)) return message;
      }
      throw new Error('codex app-server stopped');
    }
    async function call(method, params) {
      const id = randomUUID();
      send({ id, method, params });
      const { result, error } = await until((message) => message.id === id);
      expect(error, method).toBeUndefined();
      return result;
    }
    async function finish(method, params) {
      await call(method, params);
      await until((message) => message.method === 'turn/completed' && message.params.threadId === params.threadId);
      return lastRequest();
    }
    try {
      await call('initialize', {
        clientInfo: { name: 'tests', version: '0' },
        capabilities: { experimentalApi: true },
      });
      send({ method: 'initialized' });
      return await use({
        call,
        start: async (params) => (await call('thread/start', params ?? {})).thread.id,
        turn: (threadId, text, ...more) => finish('turn/start', { threadId, input: [{ type: 'text', text }, ...more] }),
        compact: (threadId) => finish('thread/compact/start', { threadId }),
        /** Opens a thread, and returns the transcript that a person would see. */
        async shown(threadId) {
          await call('thread/resume', { threadId });
          return JSON.stringify((await call('thread/read', { threadId, includeTurns: true })).thread.turns);
        },
        /** As the picker asks once the index has any thread. */
        listed: async (cwd = machine.project, more) =>
          (await call('thread/list', { cwd, useStateDbOnly: true, ...more })).data,
      });
    } finally {
      child.stdin.end();
      await closed;
    }
  });
}
