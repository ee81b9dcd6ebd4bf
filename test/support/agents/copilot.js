import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { appendFileSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { expect } from 'vitest';
import { withChatModel } from '../chat-completions.js';
import { filesAndFolders, jsonLines, PNG, parseLines, textBelow } from '../machine.js';
import { terminal } from '../terminal.js';
import { end, writesUnasked } from '../tty.js';

export const event = (type, data = {}, more = {}) => ({ type, data, ...more });
export const user = (content, more) =>
  event('user.message', { content, transformedContent: `<now/>\n\n${content}`, ...more });
export const assistant = (content, more) => event('assistant.message', { messageId: randomUUID(), content, ...more });

function chained(events, last) {
  let parentId = last?.id ?? null;
  return events.map((each) => {
    const linked = { id: randomUUID(), timestamp: new Date().toISOString(), parentId, ...each };
    parentId = linked.id;
    return linked;
  });
}

export const transcriptOf = (machine, id) => join(machine.home, '.copilot/session-state', id, 'events.jsonl');
export const recordsOf = (machine, id) => parseLines(readFileSync(transcriptOf(machine, id), 'utf8'));

export function writeSession(machine, events, { id = randomUUID(), project = machine.project, yaml = '' } = {}) {
  const about = {
    version: 1,
    producer: 'copilot-agent',
    copilotVersion: '1.0.102',
    startTime: new Date().toISOString(),
  };
  const start = event('session.start', { sessionId: id, ...about, selectedModel: 'theirs', context: { cwd: project } });
  machine.write(`.copilot/session-state/${id}/events.jsonl`, jsonLines(chained([start, ...events])));
  machine.write(`.copilot/session-state/${id}/workspace.yaml`, `id: ${id}\ncwd: ${project}\n${yaml}`);
  return id;
}

export function addRecords(machine, id, events) {
  appendFileSync(transcriptOf(machine, id), jsonLines(chained(events, recordsOf(machine, id).at(-1))));
}

const turnEvents = ([prompt, reply]) => [
  user(prompt),
  event('assistant.turn_start', { turnId: '0' }),
  assistant(reply),
];

export const store = {
  seed: (machine, { project, turns }) => writeSession(machine, turns.flatMap(turnEvents), { project }),
  addTurn: (machine, id, turn) => addRecords(machine, id, turnEvents(turn)),
  text: (machine, id) => (existsSync(transcriptOf(machine, id)) ? readFileSync(transcriptOf(machine, id), 'utf8') : ''),
  dump: (machine) => textBelow(join(machine.home, '.copilot/session-state')),
};

/** Each person has a model of their own, so a request shows whose was used. */
export const modelOf = (machine) => `mock-${machine.home.split('/').at(-1)}`;

const envFor = (machine, url) => ({
  COPILOT_OFFLINE: 'true',
  COPILOT_AUTO_UPDATE: 'false',
  COPILOT_PROVIDER_BASE_URL: url,
  COPILOT_MODEL: modelOf(machine),
  // The program unpacks 250 MB into its cache, which all machines of a run share.
  XDG_CACHE_HOME: fileURLToPath(new URL('../../../node_modules/.cache/baton-test', import.meta.url)),
});

/** One headless turn. Returns the last request that offered tools. */
export function turn(machine, prompt, args, { script, cwd } = {}) {
  return withChatModel({ script }, async ({ url, lastTurn }) => {
    const { code, stdout, stderr } = await machine.run('copilot', [...args, '-p', prompt], {
      cwd,
      env: envFor(machine, url),
    });
    expect(code, stdout + stderr).toBe(0);
    return lastTurn();
  });
}

/** Runs `use(tty, model)` on the terminal interface, in a project that its owner trusts. */
export function interactive(machine, args, use, { script, cwd = machine.project } = {}) {
  machine.write('.copilot/config.json', JSON.stringify({ trustedFolders: [cwd], banner: 'never' }));
  return withChatModel({ script }, async (model) => {
    const tty = terminal(machine, ['copilot', ...args], { cwd, env: envFor(machine, model.url), columns: 200 });
    try {
      return await use(tty, model);
    } finally {
      await end(tty);
      // Copilot takes the lock of a killed process for a live one until the system has reaped it, and then asks first.
      for (const { path } of filesAndFolders(join(machine.home, '.copilot/session-state')))
        if (/inuse\.\d+\.lock$/.test(path)) rmSync(path);
    }
  });
}

export const real = {
  programs: ['copilot', 'tmux'],
  use: (machine) => turn(machine, 'An earlier chat', []),

  work: (machine, prompt, steps) => turn(machine, prompt, ['--yolo'], { script: steps.map((tools) => ({ tools })) }),

  async create(machine, { opening, closing }) {
    const id = randomUUID();
    await turn(machine, opening, ['--session-id', id, '--yolo']);
    await turn(machine, '/compact', [`--resume=${id}`]);
    const image = join(machine.project, 'logo.png');
    writeFileSync(image, Buffer.from(PNG, 'base64'));
    const read = { name: 'view', args: { path: join(machine.project, 'notes.txt') } };
    const script = [{ reasoning: 'I will read it.', tools: [read] }];
    await turn(machine, closing, [`--resume=${id}`, '--yolo', '--attachment', image], { script });
    expect(store.text(machine, id)).toContain('summaryContent');
    return id;
  },

  /** There is no command that lists, so this asks as an editor would, over the Agent Client Protocol. */
  lists: (machine, id, cwd = machine.project) =>
    withChatModel({}, async ({ url }) => {
      const options = { cwd, env: { ...machine.env, ...envFor(machine, url) }, stdio: ['pipe', 'pipe', 'ignore'] };
      const child = spawn('copilot', ['--acp'], options);
      const closed = once(child, 'close');
      const ask = (id, method, params) => child.stdin.write(jsonLines([{ jsonrpc: '2.0', id, method, params }]));
      try {
        ask(1, 'initialize', { protocolVersion: 1, clientCapabilities: {} });
        for await (const line of createInterface(child.stdout)) {
          const answer = JSON.parse(line);
          if (answer.id === 1) ask(2, 'session/list', { cwd });
          if (answer.id !== 2) continue;
          expect(answer.error).toBeUndefined();
          return answer.result.sessions.some((session) => session.sessionId === id && session.cwd === cwd);
        }
      } finally {
        child.stdin.end();
        child.stdout.resume();
        await closed;
      }
    }),

  resume: (machine, id, prompt, cwd) => turn(machine, prompt, [`--resume=${id}`], { cwd }),

  /** Only the terminal interface restores stored permissions. */
  canWrite(machine, id, permissive = false) {
    const path = join(machine.project, `made-${randomUUID()}.txt`);
    const script = [{ tools: [{ name: 'bash', args: { command: `touch '${path}'`, description: 'Make it' } }] }];
    const use = async (tty) => {
      await tty.waitFor(/Done\./);
      return writesUnasked(tty, path, /Do you want to/);
    };
    return interactive(machine, [`--resume=${id}`, ...(permissive ? ['--yolo'] : [])], use, { script });
  },
};
