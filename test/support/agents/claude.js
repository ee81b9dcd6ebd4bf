import { randomUUID } from 'node:crypto';
import { appendFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { filesAndFolders, jsonLines, PNG, parseLines, textBelow } from '../machine.js';
import { withMockModel } from '../mock-model.js';
import { terminal } from '../terminal.js';

export const folderOf = (project) => `.claude/projects/${project.replace(/[^A-Za-z0-9]/g, '-')}`;

export const user = (content, more) => ({ type: 'user', message: { role: 'user', content }, ...more });
export const assistant = (content, more) => ({
  type: 'assistant',
  message: { role: 'assistant', content: typeof content === 'string' ? [{ type: 'text', text: content }] : content },
  ...more,
});
export const attachment = (type, more) => ({ type: 'attachment', attachment: { type, ...more } });

/** Links the records that belong in the chain, as Claude Code does. */
export function chained(records, { id, project, parent = null }) {
  let parentUuid = parent;
  return records.map((record) => {
    if (!['user', 'assistant', 'system', 'attachment'].includes(record.type)) return { ...record, sessionId: id };
    const timestamp = new Date().toISOString();
    const linked = {
      parentUuid,
      isSidechain: false,
      uuid: randomUUID(),
      timestamp,
      cwd: project,
      sessionId: id,
      ...record,
    };
    parentUuid = linked.uuid;
    return linked;
  });
}

export function writeSession(machine, records, { id = randomUUID(), project = machine.project } = {}) {
  const path = machine.write(`${folderOf(project)}/${id}.jsonl`, jsonLines(chained(records, { id, project })));
  return { id, path };
}

export function transcriptOf(machine, id) {
  return filesAndFolders(join(machine.home, '.claude/projects')).find(({ path }) => path.endsWith(`/${id}.jsonl`))
    ?.path;
}

export const recordsOf = (machine, id) => parseLines(readFileSync(transcriptOf(machine, id), 'utf8'));

const turnRecords = ([prompt, reply]) => [user(prompt), attachment('date', { date: '2027-01-01' }), assistant(reply)];

export const store = {
  seed: (machine, { project, turns }) => writeSession(machine, turns.flatMap(turnRecords), { project }).id,
  addTurn(machine, id, turn) {
    const { uuid, cwd } = recordsOf(machine, id).findLast((record) => record.uuid);
    appendFileSync(
      transcriptOf(machine, id),
      jsonLines(chained(turnRecords(turn), { id, project: cwd, parent: uuid })),
    );
  },
  text: (machine, id) => (transcriptOf(machine, id) ? readFileSync(transcriptOf(machine, id), 'utf8') : ''),
  dump: (machine) => textBelow(join(machine.home, '.claude')),
};

/** Answers turns with the scripted blocks, in order, and everything else with one word. */
function model(script) {
  return ({ url, body }) => {
    if (url.includes('count_tokens')) return { input_tokens: 100 };
    if (!url.startsWith('/v1/messages')) return undefined;
    const blocks = (body.tools?.length && script.shift()) || [{ type: 'text', text: 'Done.' }];
    const usage = { input_tokens: 100, output_tokens: 5 };
    const stop_reason = blocks.some(({ type }) => type === 'tool_use') ? 'tool_use' : 'end_turn';
    const message = {
      id: `msg_${randomUUID().slice(-12)}`,
      type: 'message',
      role: 'assistant',
      model: body.model,
      usage,
    };
    if (!body.stream) return { ...message, content: blocks, stop_reason };
    const events = [
      { type: 'message_start', message: { ...message, content: [] } },
      ...blocks.flatMap((block, index) => blockEvents(block).map((event) => ({ ...event, index }))),
      { type: 'message_delta', delta: { stop_reason }, usage },
      { type: 'message_stop' },
    ];
    return events.map((event) => [event.type, event]);
  };
}

function blockEvents(block) {
  const deltas = {
    text: [{ type: 'text_delta', text: block.text }],
    tool_use: [{ type: 'input_json_delta', partial_json: JSON.stringify(block.input) }],
    thinking: [
      { type: 'thinking_delta', thinking: block.thinking },
      { type: 'signature_delta', signature: block.signature },
    ],
  };
  const empty = { text: { text: '' }, tool_use: { input: {} }, thinking: { thinking: '', signature: '' } };
  return [
    { type: 'content_block_start', content_block: { ...block, ...empty[block.type] } },
    ...deltas[block.type].map((delta) => ({ type: 'content_block_delta', delta })),
    { type: 'content_block_stop' },
  ];
}

export const call = (name, input) => ({ type: 'tool_use', id: `toolu_${randomUUID().slice(-12)}`, name, input });

const KEY = 'not-a-key';
const envFor = (machine, url) => ({
  ANTHROPIC_BASE_URL: url,
  ANTHROPIC_API_KEY: KEY,
  CLAUDE_CODE_TMPDIR: machine.temp,
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
  CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: '1',
  DISABLE_AUTOUPDATER: '1',
});

/** One headless turn. Returns the last request that offered tools. */
export function turn(machine, prompt, args, { script = [], cwd } = {}) {
  return withMockModel(model(script), async ({ url, requests }) => {
    const { code, stdout, stderr } = await machine.run('claude', ['-p', prompt, ...args], {
      cwd,
      env: envFor(machine, url),
    });
    expect(code, stdout + stderr).toBe(0);
    return JSON.stringify(requests.findLast(({ body }) => body.tools?.length)?.body);
  });
}

/** Runs `use` on the interactive program. */
export function interactive(machine, args, { script = [], cwd = machine.project }, use) {
  const path = join(machine.home, '.claude.json');
  const config = existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')) : {};
  const welcomed = { hasCompletedOnboarding: true, customApiKeyResponses: { approved: [KEY], rejected: [] } };
  writeFileSync(
    path,
    JSON.stringify({
      ...config,
      ...welcomed,
      projects: { ...config.projects, [cwd]: { hasTrustDialogAccepted: true } },
    }),
  );
  return withMockModel(model(script), async ({ url, requests }) => {
    const tty = terminal(machine, ['claude', ...args], { cwd, env: envFor(machine, url) });
    try {
      return await use(tty, requests);
    } finally {
      tty.press('C-c');
      tty.close();
    }
  });
}

export const real = {
  programs: ['claude', 'tmux'],
  listedEnv: { CLAUDE_CODE_ENTRYPOINT: 'mock-driver' },
  use: (machine) => turn(machine, 'An earlier chat', []),

  work: (machine, prompt, steps) =>
    turn(machine, prompt, ['--permission-mode', 'acceptEdits', '--allowedTools', 'Bash'], {
      script: steps.map((tools) => tools.map(({ name, args }) => call(name, args))),
    }),

  async create(machine, { opening, closing }) {
    const id = randomUUID();
    const permissive = ['--permission-mode', 'acceptEdits'];
    await turn(machine, opening, ['--session-id', id, ...permissive]);
    await turn(machine, '/compact', ['--resume', id]);
    const image = join(machine.project, 'logo.png');
    writeFileSync(image, Buffer.from(PNG, 'base64'));
    const thinking = {
      type: 'thinking',
      thinking: 'I will read both.',
      signature: Buffer.from(randomUUID()).toString('base64'),
    };
    const script = [
      [thinking, call('Read', { file_path: join(machine.project, 'notes.txt') }), call('Read', { file_path: image })],
    ];
    await turn(machine, closing, ['--resume', id, ...permissive], { script });
    // Only the interactive program stores its mode.
    appendFileSync(
      transcriptOf(machine, id),
      jsonLines([{ type: 'permission-mode', permissionMode: 'acceptEdits', sessionId: id }]),
    );
    return id;
  },

  /** The picker shows no ids, so the row is known by its size. */
  lists: (machine, id, cwd) =>
    interactive(machine, ['--resume'], { cwd }, async (tty) => {
      const screen = await tty.waitFor(/ (ago|now) · |No (sessions|conversations)/);
      const size = `${(readFileSync(transcriptOf(machine, id)).length / 1024).toFixed(1).replace(/\.0$/, '')}KB`;
      return screen.includes(size) || screen.includes(`${readFileSync(transcriptOf(machine, id)).length} bytes`);
    }),

  resume: (machine, id, prompt, cwd) => turn(machine, prompt, ['--resume', id], { cwd }),

  shows: (machine, id) => interactive(machine, ['--resume', id], {}, (tty) => tty.waitFor(/Done\./)),

  canWrite(machine, id, permissive = false) {
    const path = join(machine.project, `made-${randomUUID()}.txt`);
    machine.write(
      '.claude/settings.json',
      JSON.stringify({ permissions: { defaultMode: permissive ? 'acceptEdits' : 'default' } }),
    );
    const script = [[call('Write', { file_path: path, content: 'x' })], [{ type: 'text', text: 'FILE-WRITTEN' }]];
    return interactive(machine, ['--resume', id, 'Make a file'], { script }, async (tty) => {
      await tty.waitFor(/Do you want to|FILE-WRITTEN/);
      return existsSync(path);
    });
  },
};
