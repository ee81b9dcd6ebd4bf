import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { expect } from 'vitest';
import { withChatModel } from '../chat-completions.js';
import { jsonLines, PNG, randomText, textBelow } from '../machine.js';
import { terminal } from '../terminal.js';
import { end, say, writesUnasked } from '../tty.js';

export const text = (words) => ({ type: 'text', text: words });
export const message = (role, content, more) => ({
  id: randomUUID(),
  role,
  content: [content].flat(),
  ts: Date.now(),
  ...more,
});
export const turnMessages = ([prompt, reply]) => [
  message('user', text(`<user_input mode="act">${prompt}</user_input>`)),
  message('assistant', text(reply), { modelInfo: { id: 'theirs', provider: 'theirs' }, metrics: { inputTokens: 1 } }),
];

export const fileOf = (machine, id, ending) => join(machine.home, '.cline/data/sessions', id, id + ending);
export const documentOf = (machine, id, ending) => JSON.parse(readFileSync(fileOf(machine, id, ending), 'utf8'));
export const putDocument = (machine, id, ending, document) =>
  machine.write(`.cline/data/sessions/${id}/${id}${ending}`, `${JSON.stringify(document, null, 2)}\n`);

export function writeSession(machine, messages, { project = machine.project, ...more } = {}) {
  const id = `${Date.now()}_${randomText(8).slice(3).toLowerCase()}`;
  const prompt = messages[0].content[0].text.replace(/<[^>]+>/g, '');
  putDocument(machine, id, '.json', {
    version: 1,
    session_id: id,
    source: 'cli',
    pid: 0,
    started_at: new Date().toISOString(),
    status: 'completed',
    interactive: true,
    provider: 'theirs',
    model: 'theirs',
    cwd: project,
    workspace_root: project,
    enable_tools: true,
    enable_spawn: true,
    enable_teams: true,
    prompt,
    metadata: { title: prompt.slice(0, 120) },
    messages_path: fileOf(machine, id, '.messages.json'),
    ...more,
  });
  putDocument(machine, id, '.messages.json', { version: 1, sessionId: id, messages, system_prompt: 'SYSTEM-PROMPT' });
  return id;
}

export const store = {
  seed: (machine, { project, turns }) => writeSession(machine, turns.flatMap(turnMessages), { project }),
  addTurn(machine, id, turn) {
    const document = documentOf(machine, id, '.messages.json');
    document.messages.push(...turnMessages(turn));
    putDocument(machine, id, '.messages.json', document);
  },
  text(machine, id) {
    const path = fileOf(machine, id, '.messages.json');
    return existsSync(path) ? readFileSync(path, 'utf8') : '';
  },
  dump: (machine) => textBelow(join(machine.home, '.cline/data/sessions')),
};

/** Without the local backend, a run leaves a hub daemon behind. */
const ENV = { CLINE_NO_AUTO_UPDATE: '1', CLINE_SESSION_BACKEND_MODE: 'local' };
const PROVIDER = 'openai-compatible';

/** Runs `use(model)` with Cline's provider pointed at a mock. */
export function withModel(machine, options, use) {
  return withChatModel(options, (model) => {
    const settings = { provider: PROVIDER, apiKey: 'unused', model: 'mock-1', baseUrl: model.url };
    const providers = { [PROVIDER]: { settings, updatedAt: new Date().toISOString(), tokenSource: 'manual' } };
    const file = JSON.stringify({ version: 1, lastUsedProvider: PROVIDER, providers });
    machine.write('.cline/data/settings/providers.json', file);
    return use(model);
  });
}

export async function run(machine, args, cwd) {
  const { code, stdout, stderr } = await machine.run('cline', args, { cwd, env: ENV });
  expect(code, stdout + stderr).toBe(0);
  return stdout;
}

export const history = async (machine) => JSON.parse(await run(machine, ['history', '--json']));

/** Runs `use(tty, model)` on the terminal interface. Only `--data-dir` keeps that from starting the hub. */
export function interactive(machine, args, use, { script } = {}) {
  return withModel(machine, { script }, async (model) => {
    const argv = ['cline', '--data-dir', join(machine.home, '.cline/data'), ...args];
    const tty = terminal(machine, argv, { env: ENV, columns: 200 });
    try {
      return await use(tty, model);
    } finally {
      await end(tty);
    }
  });
}

/** `--id` always opens the terminal interface, so this prompts as an editor would, over the Agent Client Protocol. */
function prompt(machine, sessionId, blocks, { cwd = machine.project, script } = {}) {
  return withModel(machine, { script }, async ({ lastTurn }) => {
    const env = { ...machine.env, ...ENV, CLINE_PROVIDER: PROVIDER, CLINE_MODEL: 'mock-1', CLINE_API_KEY: 'unused' };
    const child = spawn('cline', ['--acp'], { cwd, env, stdio: ['pipe', 'pipe', 'ignore'] });
    const closed = once(child, 'close');
    const send = (body) => child.stdin.write(jsonLines([{ jsonrpc: '2.0', ...body }]));
    const calls = [
      ['initialize', { protocolVersion: 1, clientCapabilities: {} }],
      ['session/load', { sessionId, cwd, mcpServers: [] }],
      ['session/prompt', { sessionId, prompt: blocks }],
    ];
    const ask = (id) => send({ id, method: calls[id][0], params: calls[id][1] });
    try {
      ask(0);
      for await (const line of createInterface(child.stdout)) {
        const { id, method, params, error } = line.startsWith('{') ? JSON.parse(line) : { method: 'noise' };
        if (method === 'session/request_permission')
          send({ id, result: { outcome: { outcome: 'selected', optionId: params.options[0].optionId } } });
        if (method) continue;
        expect(error).toBeUndefined();
        if (id === calls.length - 1) return lastTurn();
        ask(id + 1);
      }
    } finally {
      child.kill('SIGKILL');
      child.stdout.resume();
      await closed;
    }
  });
}

const headless = (machine, words) =>
  withModel(machine, {}, () => run(machine, ['--act', '--auto-approve', 'true', words]));

export const real = {
  programs: ['cline', 'tmux'],
  use: (machine) => headless(machine, 'An earlier chat'),

  work: (machine, words, steps) =>
    withModel(machine, { script: steps.map((tools) => ({ tools })) }, ({ lastTurn }) =>
      run(machine, ['--act', '--auto-approve', 'true', words]).then(lastTurn),
    ),

  async create(machine, { opening, closing }) {
    await headless(machine, opening);
    const [id] = /\d{13}_\w{5}/.exec(store.dump(machine));
    writeFileSync(join(machine.project, 'logo.png'), Buffer.from(PNG, 'base64'));
    const files = ['notes.txt', 'logo.png'].map((name) => ({ path: join(machine.project, name) }));
    const tools = files.map((file) => ({ name: 'read_files', args: { files: [file] } }));
    const script = [{ text: 'More.' }, { reasoning: 'I will read it.', tools }, { text: 'All read.' }];
    const use = async (tty) => {
      await tty.waitFor(/Done\./);
      await say(tty, 'Say some more');
      await expect.poll(() => store.text(machine, id), { timeout: 60_000 }).toContain('More.');
      await say(tty, '/compact');
      await expect
        .poll(() => existsSync(fileOf(machine, id, '.compaction.json')) || tty.screen(), { timeout: 60_000 })
        .toBe(true);
      tty.type(closing);
      await tty.waitFor(closing.slice(-8));
      await say(tty, ' Thanks.');
      await expect.poll(() => store.text(machine, id), { timeout: 60_000 }).toContain('All read.');
    };
    await interactive(machine, ['--id', id, '--auto-approve', 'true'], use, { script });
    return id;
  },

  lists: async (machine, id, cwd = machine.project) =>
    (await history(machine)).some((session) => session.sessionId === id && session.cwd === cwd),

  resume: (machine, id, words, cwd) => prompt(machine, id, [text(words)], { cwd }),

  canWrite(machine, id, permissive = false) {
    const path = join(machine.project, `made-${randomUUID()}.txt`);
    const script = [{ tools: [{ name: 'run_commands', args: { commands: [`touch '${path}'`] } }] }];
    const use = async (tty) => {
      await tty.waitFor(/Done\./);
      return writesUnasked(tty, path, /Approve|permission/);
    };
    return interactive(machine, ['--id', id, '--auto-approve', String(permissive)], use, { script });
  },
};
