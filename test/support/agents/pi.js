import { randomUUID } from 'node:crypto';
import { appendFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { withChatModel } from '../chat-completions.js';
import { filesAndFolders, jsonLines, PNG, parseLines, textBelow } from '../machine.js';
import { NEW_NODE, runScript } from '../new-node.js';
import { findProgram } from '../programs.js';
import { terminal } from '../terminal.js';

export const folderOf = (project) => `.pi/agent/sessions/--${project.slice(1).replaceAll('/', '-')}--`;

const tokens = { input: 1, output: 1, cacheRead: 0, cacheWrite: 0 };
const blocks = (content) => (typeof content === 'string' ? [{ type: 'text', text: content }] : content);
export const message = (role, fields, more) => ({ type: 'message', message: { role, ...fields }, ...more });
export const user = (content, more) => message('user', { content: blocks(content) }, more);
export const assistant = (content, more) =>
  message(
    'assistant',
    {
      content: blocks(content),
      api: 'openai-completions',
      provider: 'mock',
      model: 'mock-1',
      usage: { ...tokens, totalTokens: 2, cost: { ...tokens, total: 0 } },
      stopReason: 'stop',
    },
    more,
  );
const bash = { name: 'bash', description: 'Runs a command', parameters: { type: 'object', properties: {} } };
export const system = (more) => message('system', { content: 'OBEY-ME', toolsAdded: [bash] }, more);

/** Each entry hangs from the one before, unless it names its own parent. */
export function chained(entries, parent = null) {
  let parentId = parent;
  return entries.map((entry) => {
    const linked = { id: randomUUID().slice(0, 8), parentId, timestamp: new Date().toISOString(), ...entry };
    parentId = linked.id;
    return linked;
  });
}

export function writeSession(machine, entries, { id = randomUUID(), project = machine.project, folder, ...more } = {}) {
  const header = { type: 'session', version: 3, id, timestamp: '2027-01-01T00:00:00.000Z', cwd: project, ...more };
  const name = `${folder ?? folderOf(project)}/2027-01-01T00-00-00-000Z_${id}.jsonl`;
  return { id, path: machine.write(name, jsonLines([header, ...chained(entries)])) };
}

export const transcriptOf = (machine, id) =>
  filesAndFolders(machine.home).find(({ path }) => path.endsWith(`_${id}.jsonl`))?.path;
export const recordsOf = (machine, id) => parseLines(readFileSync(transcriptOf(machine, id), 'utf8'));

export function addEntries(machine, id, entries) {
  appendFileSync(transcriptOf(machine, id), jsonLines(chained(entries, recordsOf(machine, id).at(-1).id)));
}

const turnEntries = ([prompt, reply]) => [system(), user(prompt), assistant(reply)];

export const store = {
  seed: (machine, { project, turns }) => writeSession(machine, turns.flatMap(turnEntries), { project }).id,
  addTurn: (machine, id, turn) => addEntries(machine, id, turnEntries(turn)),
  text: (machine, id) => (transcriptOf(machine, id) ? readFileSync(transcriptOf(machine, id), 'utf8') : ''),
  dump: (machine) => textBelow(join(machine.home, '.pi')),
};

const env = { PI_OFFLINE: '1', PI_SKIP_VERSION_CHECK: '1', PI_TELEMETRY: '0' };

/** A pi that may only read, unless a run asks for more. */
function configure(machine, baseUrl) {
  const models = [{ id: 'mock-1', input: ['text', 'image'], contextWindow: 200_000, maxTokens: 8000 }];
  const mock = { baseUrl, api: 'openai-completions', apiKey: 'unused', models };
  machine.write('.pi/agent/models.json', JSON.stringify({ providers: { mock } }));
  const settings = { defaultProvider: 'mock', defaultModel: 'mock-1', defaultTools: ['read'] };
  machine.write('.pi/agent/settings.json', JSON.stringify({ ...settings, compaction: { keepRecentTokens: 1 } }));
}

/** One headless turn. Returns the last request that offered tools. */
export function turn(machine, prompt, args, { script, cwd } = {}) {
  return withChatModel({ script }, async ({ url, lastTurn }) => {
    configure(machine, url);
    await runScript(machine, 'pi', ['--print', ...args], { input: prompt, cwd, env });
    return lastTurn();
  });
}

/** Runs `use` on the interactive program. */
export function interactive(machine, args, cwd, use) {
  return withChatModel({}, async ({ url }) => {
    configure(machine, url);
    const tty = terminal(machine, [NEW_NODE, findProgram('pi'), ...args], { cwd: cwd ?? machine.project, env });
    try {
      return await use(tty);
    } finally {
      tty.close();
    }
  });
}

const ALL_TOOLS = ['--tools', 'read,write,edit,bash'];

export const real = {
  programs: ['pi', NEW_NODE, 'tmux'],
  use: (machine) => turn(machine, 'An earlier chat', []),

  work: (machine, prompt, steps) =>
    turn(machine, prompt, ['--tools', 'read,write,edit,bash,grep,find'], { script: steps.map((tools) => ({ tools })) }),

  async create(machine, { opening, closing }) {
    const id = randomUUID();
    // A full context sets off a compaction.
    const full = [{ text: 'Noted.', promptTokens: 199_000 }];
    await turn(machine, opening, ['--session-id', id, ...ALL_TOOLS], { script: full });
    const image = join(machine.project, 'logo.png');
    writeFileSync(image, Buffer.from(PNG, 'base64'));
    const tools = [join(machine.project, 'notes.txt'), image].map((path) => ({ name: 'read', args: { path } }));
    const script = [{ reasoning: 'I will read both.', tools }];
    await turn(machine, closing, ['--session', id, ...ALL_TOOLS], { script });
    if (!store.text(machine, id).includes('"type":"compaction"')) throw new Error('pi did not compact the session');
    return id;
  },

  /** The picker shows no ids, but its search matches them. */
  lists: (machine, id, cwd) =>
    interactive(machine, ['--resume'], cwd, async (tty) => {
      await tty.waitFor(/Resume Session/);
      tty.type(`"${id}"`);
      // It also says "No sessions" while it loads.
      const screen = await tty.waitFor(
        new RegExp(`^(?![^]*Loading)[^]*${id}"[^]*(\\d+ +(now|\\d+\\w+) *\\n|No sessions)`),
      );
      return !screen.includes('No sessions');
    }),

  resume: (machine, id, prompt, cwd) => turn(machine, prompt, ['--session', id], { cwd }),

  async canWrite(machine, id, permissive = false) {
    const path = join(machine.project, `made-${randomUUID()}.txt`);
    const script = [{ tools: [{ name: 'write', args: { path, content: 'x' } }] }];
    await turn(machine, 'Make a file', ['--session', id, ...(permissive ? ALL_TOOLS : [])], { script });
    return existsSync(path);
  },
};
