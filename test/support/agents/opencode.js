import { randomUUID } from 'node:crypto';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { withChatModel } from '../chat-completions.js';
import { PNG, textBelow } from '../machine.js';
import {
  addMessages,
  assistant,
  databaseOf,
  dataOf,
  makeDatabase,
  messagesOf,
  productOf,
  sessionRow,
  user,
  withDatabase,
  writeSession,
} from '../opencode-database.js';
import { terminal } from '../terminal.js';

const turnMessages = ([prompt, reply]) => [user(prompt), assistant([{ type: 'step-start' }, reply])];

export const store = {
  prepare: (machine) => makeDatabase(databaseOf(machine)),
  seed: (machine, { project, turns }) =>
    writeSession(machine, turns.flatMap(turnMessages), { project, title: turns[0][0] }),
  addTurn: (machine, id, turn) => void addMessages(machine, id, turnMessages(turn)),
  text(machine, id) {
    const session = existsSync(databaseOf(machine)) && sessionRow(machine, id);
    return session ? JSON.stringify([session, messagesOf(machine, id)]) : '';
  },
  dump(machine) {
    if (!existsSync(databaseOf(machine))) return {};
    const tables = withDatabase(machine, (run) =>
      run("SELECT name FROM sqlite_master WHERE type = 'table'").map(({ name }) => [
        name,
        run(`SELECT * FROM ${name}`)
          .map((row) => JSON.stringify(row))
          .sort(),
      ]),
    );
    return { ...Object.fromEntries(tables), overflow: textBelow(join(dataOf(machine), 'tool-output')) };
  },
};

const variable = (machine, ending) => `${productOf(machine).toUpperCase()}_${ending}`;

const OFF = ['AUTOUPDATE', 'MODELS_FETCH', 'LSP_DOWNLOAD', 'DEFAULT_PLUGINS', 'SESSION_INGEST'];
const quiet = (machine) => ({
  ...Object.fromEntries(OFF.map((feature) => [variable(machine, `DISABLE_${feature}`), '1'])),
  KILO_TELEMETRY_LEVEL: 'off',
  npm_config_offline: 'true',
});

/** Each person has a provider of their own, so a session that kept its sender's model would not resume. */
export const providerOf = (machine) => `mock-${machine.home.split('/').at(-1)}`;

function envFor(machine, url, settings) {
  const provider = providerOf(machine);
  const small = {
    modalities: { input: ['text', 'image'], output: ['text'] },
    limit: { context: 200_000, output: 8000 },
  };
  const config = {
    model: `${provider}/small`,
    enabled_providers: [provider],
    provider: {
      [provider]: { npm: '@ai-sdk/openai-compatible', options: { baseURL: url, apiKey: 'unused' }, models: { small } },
    },
    ...machine.settings,
    ...settings,
  };
  return { ...quiet(machine), [variable(machine, 'CONFIG_CONTENT')]: JSON.stringify(config) };
}

export async function opencode(machine, args, { env = quiet(machine), ...options } = {}) {
  const { code, stdout, stderr } = await machine.run(productOf(machine), args, { ...options, env });
  expect(code, stdout + stderr).toBe(0);
  return stdout;
}

/** One headless turn. Returns the last request that offered tools. */
export function turn(machine, prompt, args, { script, cwd, settings } = {}) {
  return withChatModel({ script }, async ({ url, lastTurn }) => {
    await opencode(machine, ['run', ...args], { input: prompt, cwd, env: envFor(machine, url, settings) });
    return lastTurn();
  });
}

/** Runs `use({ call, lastTurn })` beside `opencode serve`. `call(path, body?)` is the API that its terminal uses. */
export function serving(machine, { script, settings, cwd } = {}, use) {
  return withChatModel({ script }, async ({ url, lastTurn }) => {
    const env = envFor(machine, url, settings);
    const { child, output, finished } = machine.start(productOf(machine), ['serve', '--port', '0'], { cwd, env });
    try {
      await expect.poll(() => output.stdout, { timeout: 120_000 }).toMatch(/http:\/\/127\.0\.0\.1:\d+\s/);
      const [server] = /http:\/\/127\.0\.0\.1:\d+/.exec(output.stdout);
      async function call(path, body) {
        const post = { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) };
        const response = await fetch(server + path, body && post);
        const text = await response.text();
        expect(response.status, text).toBe(200);
        return JSON.parse(text);
      }
      return await use({ call, lastTurn });
    } finally {
      child.kill('SIGKILL');
      await finished;
    }
  });
}

/** Runs `use(tty, lastTurn)` on the terminal interface. */
export function interactive(machine, args, use, { script, settings } = {}) {
  return withChatModel({ script }, async ({ url, lastTurn }) => {
    const tty = terminal(machine, [productOf(machine), ...args], { env: envFor(machine, url, settings) });
    try {
      return await use(tty, lastTurn);
    } finally {
      tty.close();
    }
  });
}

/** Where baton found no default model it says that `run` needs one. */
function resumeArgs(machine, id) {
  return ['--session', id, ...(sessionRow(machine, id).model ? [] : ['--model', `${providerOf(machine)}/small`])];
}

export const real = {
  programs: ['opencode'],
  configure: (machine) =>
    machine.write(
      `.config/${productOf(machine)}/${productOf(machine)}.json`,
      JSON.stringify({ model: `${providerOf(machine)}/small` }),
    ),
  use: (machine) => turn(machine, 'An earlier chat', []),

  work: (machine, prompt, steps) => turn(machine, prompt, ['--auto'], { script: steps.map((tools) => ({ tools })) }),

  resumeEach: (machine, ids, text) =>
    serving(machine, {}, async ({ call, lastTurn }) => {
      const requests = [];
      for (const id of ids) {
        await call(`/session/${id}/message`, { parts: [{ type: 'text', text }] });
        requests.push(lastTurn());
      }
      return requests;
    }),

  create(machine, { opening, closing }) {
    const image = join(machine.project, 'logo.png');
    writeFileSync(image, Buffer.from(PNG, 'base64'));
    const read = { name: 'read', args: { filePath: join(machine.project, 'notes.txt') } };
    const script = [{ text: 'Begun.' }, { reasoning: 'I will read it.', tools: [read] }];
    return serving(machine, { script }, async ({ call }) => {
      const { id } = await call('/session', { permission: [{ permission: '*', pattern: '*', action: 'allow' }] });
      await call(`/session/${id}/message`, { parts: [{ type: 'text', text: opening }] });
      await call(`/session/${id}/summarize`, { providerID: providerOf(machine), modelID: 'small' });
      const picture = { type: 'file', mime: 'image/png', filename: 'logo.png', url: `file://${image}` };
      await call(`/session/${id}/message`, { parts: [{ type: 'text', text: closing }, picture] });
      return id;
    });
  },

  /** A session that can be prompted may still hold a row that no interface can load. */
  lists: (machine, id, cwd = machine.project) =>
    serving(machine, { cwd }, async ({ call }) => {
      const sessions = await call(`/session?roots=true&directory=${encodeURIComponent(cwd)}`);
      return sessions.some((session) => session.id === id) && (await call(`/session/${id}/message`)).length > 0;
    }),

  shows: (machine, id) =>
    serving(machine, {}, async ({ call }) => JSON.stringify(await call(`/session/${id}/message`))),

  resume: (machine, id, prompt, cwd) => turn(machine, prompt, resumeArgs(machine, id), { cwd }),

  async canWrite(machine, id, permissive = false) {
    const filePath = join(machine.project, `made-${randomUUID()}.txt`);
    const script = [{ tools: [{ name: 'write', args: { filePath, content: 'x' } }] }];
    const settings = { permission: { edit: permissive ? 'allow' : 'deny' } };
    await turn(machine, 'Make a file', resumeArgs(machine, id), { script, settings });
    return existsSync(filePath);
  },
};
