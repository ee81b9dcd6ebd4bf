import { createHash, randomUUID } from 'node:crypto';
import { appendFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { filesAndFolders, jsonLines, PNG, parseLines, randomText, textBelow } from '../machine.js';
import { withMockModel } from '../mock-model.js';
import { terminal } from '../terminal.js';

export const hashOf = (project) => createHash('sha256').update(project).digest('hex');

/** The project's slug, which is allocated as Gemini CLI would if it has none. */
export function register(machine, project, wanted = project.split('/').at(-1)) {
  const hasRegistry = existsSync(join(machine.home, '.gemini/projects.json'));
  const projects = hasRegistry ? JSON.parse(machine.read('.gemini/projects.json')).projects : {};
  const slug = projects[project] ?? wanted;
  machine.write('.gemini/projects.json', JSON.stringify({ projects: { ...projects, [project]: slug } }, null, 2));
  for (const parent of ['tmp', 'history']) machine.write(`.gemini/${parent}/${slug}/.project_root`, project);
  return slug;
}

const message = (type) => (content, more) => ({
  id: randomUUID(),
  timestamp: new Date().toISOString(),
  type,
  content,
  ...more,
});
export const user = (content, more) =>
  message('user')(typeof content === 'string' ? [{ text: content }] : content, more);
export const reply = message('gemini');
export const info = message('info');
export const context = () => user('<session_context>\nFILE-LISTING</session_context>', { id: 'd04923d3' });

export function header(id, project, time = new Date().toISOString()) {
  return { sessionId: id, projectHash: hashOf(project), startTime: time, lastUpdated: time, kind: 'main' };
}

export function writeSession(machine, records, { id = randomUUID(), project = machine.project, time, slug } = {}) {
  const name = `.gemini/tmp/${slug ?? register(machine, project)}/chats/session-2027-01-01T00-00-${id.slice(0, 8)}.jsonl`;
  return { id, path: machine.write(name, jsonLines([header(id, project, time), ...records])) };
}

export const transcriptOf = (machine, id) =>
  filesAndFolders(join(machine.home, '.gemini')).find(
    ({ path }) => /chats\/session-[^/]*\.jsonl$/.test(path) && readFileSync(path, 'utf8').split('\n')[0].includes(id),
  )?.path;
export const recordsOf = (machine, id) => parseLines(readFileSync(transcriptOf(machine, id), 'utf8'));
export const addRecords = (machine, id, records) => appendFileSync(transcriptOf(machine, id), jsonLines(records));

const turnRecords = ([prompt, answer]) => [
  user(prompt),
  reply(answer),
  { $set: { lastUpdated: new Date().toISOString() } },
];

export const store = {
  seed: (machine, { project, turns }) =>
    writeSession(machine, [context(), ...turns.flatMap(turnRecords)], { project }).id,
  addTurn: (machine, id, turn) => addRecords(machine, id, [{ $set: { sessionId: id } }, ...turnRecords(turn)]),
  text: (machine, id) => (transcriptOf(machine, id) ? readFileSync(transcriptOf(machine, id), 'utf8') : ''),
  dump: (machine) => textBelow(join(machine.home, '.gemini')),
};

const isTurn = ({ url }) => url.includes(':streamGenerateContent');

/** Answers turns with the scripted parts, in order, and everything else with a summary. */
function model(script) {
  return (request) => {
    if (request.url.includes(':countTokens')) return { totalTokens: 100 };
    const aside = [{ text: '<state_snapshot>A summary.</state_snapshot>' }];
    const parts = isTurn(request) ? (script.shift() ?? [{ text: 'Done.' }]) : aside;
    const promptTokenCount = Math.ceil(JSON.stringify(request.body).length / 4);
    const answer = {
      candidates: [{ index: 0, content: { role: 'model', parts }, finishReason: 'STOP' }],
      usageMetadata: { promptTokenCount, candidatesTokenCount: 5, totalTokenCount: promptTokenCount + 5 },
    };
    return isTurn(request) ? [[undefined, answer]] : answer;
  };
}

function configure(machine, url, { general, ...more } = {}) {
  const settings = {
    general: { enableAutoUpdate: false, enableAutoUpdateNotification: false, ...general },
    privacy: { usageStatisticsEnabled: false },
    security: { auth: { selectedType: 'gemini-api-key' } },
    ...more,
  };
  machine.write('.gemini/settings.json', JSON.stringify(settings));
  return {
    GEMINI_API_KEY: 'mock',
    GOOGLE_GEMINI_BASE_URL: url,
    GEMINI_MODEL: 'gemini-2.5-pro',
    GEMINI_CLI_TRUST_WORKSPACE: 'true',
    GEMINI_CLI_NO_RELAUNCH: 'true',
  };
}

function run(machine, args, { script = [], cwd, settings } = {}) {
  return withMockModel(model(script), async ({ url, requests }) => {
    const { code, stdout, stderr } = await machine.run('gemini', args, { cwd, env: configure(machine, url, settings) });
    expect(code, stdout + stderr).toBe(0);
    return { output: stdout + stderr, request: JSON.stringify(requests.findLast(isTurn)?.body) };
  });
}

/** One headless turn. Returns the last request of a turn. */
export const turn = async (machine, prompt, args, options) =>
  (await run(machine, [...args, '-p', prompt], options)).request;

/** Runs `use` on the interactive program. */
export const interactive = (machine, args, use) =>
  withMockModel(model([]), ({ url }) => use(terminal(machine, ['gemini', ...args], { env: configure(machine, url) })));

export const call = (name, args) => ({ functionCall: { name, args }, thoughtSignature: btoa(randomUUID()) });

export const real = {
  programs: ['gemini'],
  use: (machine) => turn(machine, 'An earlier chat', []),

  work: (machine, prompt, steps) =>
    turn(machine, prompt, ['--yolo'], {
      script: steps.map((tools) => tools.map(({ name, args }) => call(name, args))),
    }),

  async create(machine, { opening, closing }) {
    const id = randomUUID();
    await turn(machine, opening, ['--session-id', id, '--yolo'], { script: [[{ text: randomText(20_000) }]] });
    await turn(machine, 'Go on', ['--resume', id], { settings: { model: { compressionThreshold: 0.001 } } });
    const image = join(machine.project, 'logo.png');
    writeFileSync(image, Buffer.from(PNG, 'base64'));
    const reads = [join(machine.project, 'notes.txt'), image].map((path) => call('read_file', { file_path: path }));
    const script = [[{ text: '**Planning** I will read both.', thought: true }, ...reads]];
    await turn(machine, closing, ['--resume', id, '--yolo'], { script });
    if (!store.text(machine, id).includes('"removeIds"')) throw new Error('Gemini CLI did not compact the session');
    return id;
  },

  lists: async (machine, id, cwd) => (await run(machine, ['--list-sessions'], { cwd })).output.includes(id),

  resume: (machine, id, prompt, cwd) => turn(machine, prompt, ['--resume', id], { cwd }),

  async canWrite(machine, id, permissive = false) {
    const path = join(machine.project, `made-${randomUUID()}.txt`);
    const script = [[call('write_file', { file_path: path, content: 'x' })]];
    await turn(machine, 'Make a file', ['--resume', id, ...(permissive ? ['--yolo'] : [])], { script });
    return existsSync(path);
  },
};
