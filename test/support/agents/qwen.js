import { randomUUID } from 'node:crypto';
import { appendFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { withChatModel } from '../chat-completions.js';
import { filesAndFolders, jsonLines, PNG, parseLines, textBelow } from '../machine.js';
import { NEW_NODE, runScript } from '../new-node.js';
import { findProgram } from '../programs.js';
import { terminal } from '../terminal.js';

export const folderOf = (project) => `.qwen/projects/${project.replace(/[^A-Za-z0-9]/g, '-')}`;

const partsOf = (content) => (typeof content === 'string' ? [{ text: content }] : content);
const record = (type, role) => (content, more) => ({ type, message: { role, parts: partsOf(content) }, ...more });
export const user = record('user', 'user');
export const assistant = record('assistant', 'model');
export const toolResult = record('tool_result', 'user');
export const system = (subtype, systemPayload = {}, more = {}) => ({ type: 'system', subtype, systemPayload, ...more });

/** Each record hangs from the one before, unless it names its own parent. */
function chained(records, { uuid = null, sessionId, cwd }) {
  let parentUuid = uuid;
  return records.map((each) => {
    const timestamp = new Date().toISOString();
    const linked = { uuid: randomUUID(), parentUuid, sessionId, timestamp, cwd, version: '0.35.1', ...each };
    parentUuid = linked.uuid;
    return linked;
  });
}

export function writeSession(machine, records, { id = randomUUID(), project = machine.project, folder } = {}) {
  const lines = jsonLines(chained(records, { sessionId: id, cwd: project }));
  return { id, path: machine.write(`${folder ?? `${folderOf(project)}/chats`}/${id}.jsonl`, lines) };
}

export const transcriptOf = (machine, id) =>
  filesAndFolders(machine.home).find(({ path }) => path.endsWith(`/${id}.jsonl`))?.path;
export const recordsOf = (machine, id) => parseLines(readFileSync(transcriptOf(machine, id), 'utf8'));

export function addRecords(machine, id, records) {
  appendFileSync(transcriptOf(machine, id), jsonLines(chained(records, recordsOf(machine, id).at(-1))));
}

const turnRecords = ([prompt, reply]) => [user(prompt), system('ui_telemetry'), assistant(reply)];

export const store = {
  seed: (machine, { project, turns }) => writeSession(machine, turns.flatMap(turnRecords), { project }).id,
  addTurn: (machine, id, turn) => addRecords(machine, id, turnRecords(turn)),
  text: (machine, id) => (transcriptOf(machine, id) ? readFileSync(transcriptOf(machine, id), 'utf8') : ''),
  dump: (machine) => textBelow(join(machine.home, '.qwen')),
};

const SETTINGS = {
  general: { enableAutoUpdate: false },
  privacy: { usageStatisticsEnabled: false },
  security: { auth: { selectedType: 'openai' } },
  memory: { enableManagedAutoMemory: false, enableManagedAutoDream: false },
  tools: { approvalMode: 'default' },
  model: { generationConfig: { modalities: { image: true } } },
};

function configure(machine, url) {
  machine.write('.qwen/settings.json', JSON.stringify(SETTINGS));
  return { OPENAI_API_KEY: 'mock', OPENAI_BASE_URL: url, OPENAI_MODEL: 'mock-model' };
}

function run(machine, args, { script, cwd } = {}) {
  const aside = '<state_snapshot>A summary.</state_snapshot>';
  return withChatModel({ script, aside }, async ({ url, lastTurn }) => {
    const stdout = await runScript(machine, 'qwen', args, { cwd, env: configure(machine, url) });
    return { stdout, request: lastTurn() };
  });
}

/** One headless turn. Returns the last request that offered tools. */
export const turn = async (machine, prompt, args, options) =>
  (await run(machine, [...args, '-p', prompt], options)).request;

/** Runs `use` on the interactive program. */
export const interactive = (machine, args, use) =>
  withChatModel({}, ({ url }) =>
    use(terminal(machine, [NEW_NODE, findProgram('qwen'), ...args], { env: configure(machine, url) })),
  );

export const real = {
  programs: ['qwen', NEW_NODE],
  use: (machine) => turn(machine, 'An earlier chat', []),

  work: (machine, prompt, steps) => turn(machine, prompt, ['--yolo'], { script: steps.map((tools) => ({ tools })) }),

  async create(machine, { opening, closing }) {
    const id = randomUUID();
    const long = [{ text: 'Noted. '.repeat(3000), promptTokens: 30_000 }];
    await turn(machine, opening, ['--session-id', id, '--yolo'], { script: long });
    await turn(machine, '/compress', ['--resume', id], {
      script: [{ text: '<state_snapshot>A summary.</state_snapshot>' }],
    });
    const image = join(machine.project, 'logo.png');
    writeFileSync(image, Buffer.from(PNG, 'base64'));
    const paths = [join(machine.project, 'notes.txt'), image];
    const tools = paths.map((path) => ({ name: 'read_file', args: { file_path: path } }));
    await turn(machine, closing, ['--resume', id, '--yolo'], { script: [{ reasoning: 'I will read both.', tools }] });
    if (!store.text(machine, id).includes('"compressedHistory"'))
      throw new Error('Qwen Code did not compact the session');
    return id;
  },

  lists: async (machine, id, cwd) => (await run(machine, ['sessions', 'list', '--json'], { cwd })).stdout.includes(id),

  resume: (machine, id, prompt, cwd) => turn(machine, prompt, ['--resume', id], { cwd }),

  async canWrite(machine, id, permissive = false) {
    const path = join(machine.project, `made-${randomUUID()}.txt`);
    const script = [{ tools: [{ name: 'write_file', args: { file_path: path, content: 'x' } }] }];
    await turn(machine, 'Make a file', ['--resume', id, ...(permissive ? ['--yolo'] : [])], { script });
    return existsSync(path);
  },
};
