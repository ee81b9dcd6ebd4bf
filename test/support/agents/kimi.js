import { createHash, randomUUID } from 'node:crypto';
import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect } from 'vitest';
import { withChatModel } from '../chat-completions.js';
import { filesAndFolders, jsonLines, parseLines, textBelow } from '../machine.js';
import { NEW_NODE, runScript } from '../new-node.js';
import { noisyPng } from '../png.js';
import { findProgram } from '../programs.js';
import { terminal } from '../terminal.js';
import { end, say, writesUnasked } from '../tty.js';

export const keyOf = (project) =>
  `wd_${basename(project).replaceAll(' ', '-')}_${createHash('sha256').update(project).digest('hex').slice(0, 12)}`;

let clock = Date.now() - 600_000;
const stamped = (records) => records.map((record) => ({ agentId: 'main', time: ++clock, ...record }));
const partsOf = (content) => (typeof content === 'string' ? [{ type: 'text', text: content }] : content);

export const message = (content, origin, more) => ({
  type: 'context.append_message',
  message: { role: 'user', content: partsOf(content), toolCalls: [], origin, ...more },
});

export function user(content) {
  const [id, origin] = [randomUUID(), { kind: 'user' }];
  return [
    { type: 'turn.prompt', input: partsOf(content), origin, promptId: id, trigger: 'normal' },
    message(content, origin, { id }),
  ];
}

/** One response of the model, from its text or from the events between its beginning and its end. */
export function step(content) {
  const stepUuid = randomUUID();
  const events = typeof content === 'string' ? [{ type: 'content.part', part: partsOf(content)[0] }] : content;
  return [
    { type: 'step.begin', uuid: stepUuid },
    ...events.map((event) => ({ uuid: randomUUID(), stepUuid, ...event })),
    { type: 'step.end', uuid: stepUuid },
  ].map((event) => ({ type: 'context.append_loop_event', event }));
}

export const transcriptOf = (machine, id) =>
  filesAndFolders(join(machine.home, '.kimi-code')).find(({ path }) => path.endsWith(`/${id}/agents/main/wire.jsonl`))
    ?.path;
export const recordsOf = (machine, id) => parseLines(readFileSync(transcriptOf(machine, id), 'utf8'));
export const addRecords = (machine, id, records) =>
  appendFileSync(transcriptOf(machine, id), jsonLines(stamped(records)));

export function writeSession(machine, records, { project = machine.project, state, files = {} } = {}) {
  const id = `session_${randomUUID()}`;
  const write = (name, content) => machine.write(`.kimi-code/sessions/${keyOf(project)}/${id}/${name}`, content);
  const header = { type: 'metadata', protocol_version: '1.5', created_at: clock };
  write('agents/main/wire.jsonl', jsonLines([header, ...stamped(records)]));
  write(
    'state.json',
    JSON.stringify({ id, version: 2, cwd: project, archived: false, createdAt: clock, updatedAt: clock, ...state }),
  );
  for (const [name, content] of Object.entries(files)) write(name, content);
  return id;
}

export const turnRecords = ([prompt, reply]) => [
  ...user(prompt),
  message('<system-reminder>A date</system-reminder>', { kind: 'injection', variant: 'date_change' }),
  ...step(reply),
  { type: 'turn.ended', turnId: 0, reason: 'completed' },
];

export const store = {
  seed: (machine, { project, turns }) =>
    writeSession(machine, turns.flatMap(turnRecords), { project, state: { title: turns[0][0] } }),
  addTurn: (machine, id, turn) => addRecords(machine, id, turnRecords(turn)),
  text: (machine, id) => (transcriptOf(machine, id) ? readFileSync(transcriptOf(machine, id), 'utf8') : ''),
  dump: (machine) => textBelow(join(machine.home, '.kimi-code/sessions')),
};

const envFor = (url) => ({
  KIMI_CODE_NO_AUTO_UPDATE: '1',
  KIMI_DISABLE_TELEMETRY: '1',
  KIMI_MODEL_PROVIDER_TYPE: 'openai',
  KIMI_MODEL_NAME: 'mock-1',
  KIMI_MODEL_BASE_URL: url,
  KIMI_MODEL_API_KEY: 'unused',
  KIMI_MODEL_MAX_CONTEXT_SIZE: '200000',
  KIMI_MODEL_CAPABILITIES: 'image_in,thinking',
});

function run(machine, args, { script, cwd } = {}) {
  return withChatModel({ script }, async ({ url, lastTurn }) => {
    const stdout = await runScript(machine, 'kimi', args, { cwd, env: envFor(url) });
    return { stdout, request: lastTurn() };
  });
}

/** One headless turn. A session that it starts stays in the mode Never Ask. Returns the last request that offered tools. */
export const turn = async (machine, prompt, args, options) =>
  (await run(machine, [...args, '-p', prompt], options)).request;

/** Starts the machine's first session, and returns its id. */
export async function begin(machine, prompt) {
  await turn(machine, prompt, []);
  const paths = filesAndFolders(join(machine.home, '.kimi-code/sessions')).map(({ path }) => path);
  return basename(paths.find((path) => /session_[\da-f-]+$/.test(path)));
}

const listed = async (machine, cwd) => (await run(machine, ['session', 'list', '--json'], { cwd })).stdout;

/** Runs `use(tty, model)` on the terminal interface, in a project that its owner trusts. */
export function interactive(machine, args, use, { script, cwd = machine.project } = {}) {
  return withChatModel({ script }, async (model) => {
    const tty = terminal(machine, [NEW_NODE, findProgram('kimi'), ...args], { cwd, env: envFor(model.url) });
    try {
      if (/Trust this/.test(await tty.waitFor(/Trust this project|context: /))) tty.press('Enter');
      await tty.waitFor('context: ');
      return await use(tty, model);
    } finally {
      await end(tty);
    }
  });
}

/** Has one turn in the terminal, or runs one command, and returns the last request. */
async function turnIn(tty, { lastTurn }, machine, id, prompt, record = 'turn.ended') {
  const count = () => store.text(machine, id).split(`"type":"${record}"`).length;
  const before = count();
  await say(tty, prompt);
  await expect.poll(() => count() > before || tty.screen(), { timeout: 60_000 }).toBe(true);
  return lastTurn();
}

/** Types each of `[prompt, record]` in one sitting, and waits for a record of that type. */
export const converse = (machine, id, inputs, options) =>
  interactive(
    machine,
    ['--session', id],
    async (tty, model) => {
      for (const input of inputs) await turnIn(tty, model, machine, id, ...input);
      return model.lastTurn();
    },
    options,
  );

export const real = {
  programs: ['kimi', NEW_NODE, 'tmux'],
  use: (machine) => turn(machine, 'An earlier chat', []),

  work: (machine, prompt, steps) => turn(machine, prompt, [], { script: steps.map((tools) => ({ tools })) }),

  async create(machine, { opening, closing }) {
    const id = await begin(machine, opening);
    await converse(machine, id, [['More'], ['/compact', 'context.apply_compaction']]);
    const image = join(machine.project, 'logo.png');
    // It is large enough for Kimi Code to keep it in a file.
    writeFileSync(image, noisyPng());
    const tools = [join(machine.project, 'notes.txt'), image].map((path) => ({ name: 'Read', args: { path } }));
    await turn(machine, closing, ['--session', id], { script: [{ reasoning: 'I will read both.', tools }] });
    return id;
  },

  lists: async (machine, id, cwd) => (await listed(machine, cwd)).includes(id),

  resume: (machine, id, prompt, cwd) => turn(machine, prompt, ['--session', id, '-m', '__kimi_env_model__'], { cwd }),

  /** Only the terminal interface restores stored permissions. */
  canWrite(machine, id, permissive = false) {
    const path = join(machine.project, `made-${randomUUID()}.txt`);
    const script = [{ tools: [{ name: 'Bash', args: { command: `touch '${path}'` } }] }];
    const use = (tty) => writesUnasked(tty, path, /Approve/);
    return interactive(machine, ['--session', id, ...(permissive ? ['--auto'] : [])], use, { script });
  },
};
