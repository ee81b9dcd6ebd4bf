import { randomUUID } from 'node:crypto';
import { appendFileSync, existsSync, mkdirSync, readFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { decompress } from 'fzstd';
import { expect } from 'vitest';
import { withChatModel } from '../chat-completions.js';
import { filesAndFolders, jsonLines, PNG, parseLines } from '../machine.js';
import { NEW_NODE } from '../new-node.js';
import { findProgram } from '../programs.js';

export const text = (words) => ({ type: 'text', text: words });
const message = (role, source, content) => ({ id: randomUUID(), role, source, content: [content].flat() });

/** Adds events to a log, or starts one, in the order in which DSH does. */
export class Log {
  constructor(events = []) {
    this.events = [...events];
    this.turn = events.filter(({ type }) => type === 'turn/start').length;
  }

  add(type, data = {}, more = {}) {
    return this.events.push({ type, seq: this.events.length, time: Date.now(), data, ...more }) - 1;
  }

  user(content, kind = 'user') {
    return this.add('user/message', message('user', { kind }, content), { surfaceOp: 'append' });
  }

  /** `calls` are `[arguments, result]`. */
  exchange(prompt, reply, { calls = [], source, stream = [] } = {}) {
    const place = { turn: ++this.turn, step: 1 };
    const say = (type, body, data, more) =>
      this.add(type, { ...place, message: body, ...data }, { surfaceOp: 'append', ...more });
    this.add('sandbox/mode', { mode: 'danger-full-access' });
    this.add('turn/start', { turn: this.turn });
    this.add('step/start', place);
    if (this.turn === 1) say('system/message', message('system', { kind: 'system-prompt' }, text('SYSTEM-PROMPT')));
    this.user(text('INJECTED-MEMORY'), 'agent-instructions');
    this.user(typeof prompt === 'string' ? text(prompt) : prompt);
    this.add('request/header', { header: { config: { provider: 'deepseek' }, tools: [] } });
    const blocks = calls.map(([input]) => ({
      type: 'tool-call',
      id: randomUUID(),
      name: 'bash',
      arguments: JSON.stringify(input),
    }));
    const content = [...(typeof reply === 'string' ? [text(reply)] : reply), ...blocks];
    say(
      'assistant/message',
      message('assistant', { kind: 'model', provider: 'deepseek', model: 'v4', ...source }, content),
      { stream },
    );
    blocks.forEach(({ id: callId, name, arguments: input }, index) => {
      const call = this.add('tool/call', { ...place, callId, name, arguments: input });
      const result = {
        ...message('tool', { kind: 'tool', callId }, text(calls[index][1])),
        toolCallId: callId,
        isError: false,
      };
      say('tool/result', result, { meta: { before: 'WHOLE-FILE' } }, { sourceEventSeqs: [call] });
    });
    this.add('step/end', place);
    this.add('turn/end', { turn: this.turn, reason: { kind: 'completed' } });
    return this;
  }

  /** Summarises the context but for its system message and its last `keep` nodes. */
  compact(summary, keep = 0) {
    const shadowedSeqs = contextOf(this.events)
      .slice(1, -keep || undefined)
      .map(({ seq }) => seq);
    const [compactionId, start, end] = [randomUUID(), shadowedSeqs[0], shadowedSeqs.at(-1)];
    const opening = this.add('compaction/start', { compactionId, turn: null });
    this.add('compaction/summary', {
      compactionId,
      summary: [text(summary)],
      shadowedRange: { start, end },
      shadowedSeqs,
    });
    this.add('user/message', message('user', { kind: 'compact-checkpoint', compactionId }, text(summary)), {
      surfaceOp: { op: 'replace', startSeq: start, endSeq: end },
      sourceEventSeqs: [[opening, opening + 1], ...shadowedSeqs],
    });
    this.add('compaction/end', { compactionId, turn: null });
    return this;
  }
}

/** The events that the model would see. Checks, apart from baton's own code, that all references hold. */
export function contextOf(events) {
  const nodes = [];
  const span = (start, end) => {
    expect(nodes).toEqual(expect.arrayContaining([start, end]));
    return nodes.slice(nodes.indexOf(start), nodes.indexOf(end) + 1);
  };
  events.forEach(({ type, seq, data, surfaceOp, sourceEventSeqs = [] }, index) => {
    expect(seq).toBe(index);
    if (data.shadowedRange) expect(data.shadowedSeqs).toEqual(span(data.shadowedRange.start, data.shadowedRange.end));
    if (surfaceOp === 'append') {
      if (type === 'tool/result')
        for (const cited of sourceEventSeqs) expect(events[cited].data.callId).toBe(data.message.toolCallId);
      nodes.push(seq);
    } else if (surfaceOp) {
      const covered = span(surfaceOp.startSeq, surfaceOp.endSeq);
      expect(sourceEventSeqs).toEqual(expect.arrayContaining(covered));
      nodes.splice(nodes.indexOf(covered[0]), covered.length, seq);
    }
  });
  expect(events[nodes[0]].type).toBe('system/message');
  return nodes.map((seq) => events[seq]);
}

/** XXH64 with seed 0, from its specification. Slow, and apart from baton's own. */
function xxh64(bytes) {
  const [P1, P2, P3] = [0x9e3779b185ebca87n, 0xc2b2ae3d27d4eb4fn, 0x165667b19e3779f9n];
  const [P4, P5] = [0x85ebca77c2b2ae63n, 0x27d4eb2f165667c5n];
  const wrap = (value) => BigInt.asUintN(64, value);
  const rotate = (value, bits) => wrap((wrap(value) << bits) | (wrap(value) >> (64n - bits)));
  const round = (sum, lane) => wrap(rotate(sum + lane * P2, 31n) * P1);
  let at = 0;
  let hash = P5;
  if (bytes.length >= 32) {
    let sums = [P1 + P2, P2, 0n, -P1];
    for (; at + 32 <= bytes.length; at += 32)
      sums = sums.map((sum, i) => round(sum, bytes.readBigUInt64LE(at + 8 * i)));
    hash = [1n, 7n, 12n, 18n].reduce((total, bits, i) => total + rotate(sums[i], bits), 0n);
    for (const sum of sums) hash = (hash ^ round(0n, sum)) * P1 + P4;
  }
  hash += BigInt(bytes.length);
  for (; at + 8 <= bytes.length; at += 8) hash = rotate(hash ^ round(0n, bytes.readBigUInt64LE(at)), 27n) * P1 + P4;
  for (; at + 4 <= bytes.length; at += 4) hash = rotate(hash ^ (BigInt(bytes.readUInt32LE(at)) * P1), 23n) * P2 + P3;
  for (; at < bytes.length; at++) hash = rotate(hash ^ (BigInt(bytes[at]) * P5), 11n) * P1;
  const fold = (value, bits) => wrap(value) ^ (wrap(value) >> bits);
  return fold(fold(fold(hash, 33n) * P2, 29n) * P3, 32n);
}

const MAX_BLOCK = 128 * 1024;

/** One zstd frame of raw blocks, with a four-byte content size and a checksum, as DSH's have (RFC 8878, section 3.1.1). */
export function framed(records) {
  const plain = Buffer.from(jsonLines(records));
  const parts = [Buffer.from([0x28, 0xb5, 0x2f, 0xfd, 0xa4, 0, 0, 0, 0])];
  parts[0].writeUInt32LE(plain.length, 5);
  for (let at = 0; at === 0 || at < plain.length; at += MAX_BLOCK) {
    const block = plain.subarray(at, at + MAX_BLOCK);
    const header = Buffer.alloc(3);
    header.writeUIntLE(block.length * 8 + Number(at + MAX_BLOCK >= plain.length), 0, 3);
    parts.push(header, block);
  }
  const checksum = Buffer.alloc(8);
  checksum.writeBigUInt64LE(xxh64(plain));
  return Buffer.concat([...parts, checksum.subarray(0, 4)]);
}

function folderName(project) {
  const escaped = (unit) => `~${unit.charCodeAt(0).toString(16).padStart(4, '0').toUpperCase()}`;
  const parts = project.split(/[/\\:]/).filter(Boolean);
  return `--${parts.join('-').replace(/[^\w.-]/g, escaped)}--`;
}

export function writeSession(
  machine,
  { events },
  { project = machine.project, file = 'session.v4.jsonl.zstd', ...more } = {},
) {
  const id = `session-${randomUUID()}`;
  const header = {
    type: 'session',
    version: 4,
    id,
    createdAt: 1,
    cwd: project,
    isSeeded: false,
    delegationDepth: 0,
    agentPreset: 'mine',
    ...more,
  };
  const content = file.endsWith('.zstd')
    ? Buffer.concat([[header], events].map(framed))
    : jsonLines([header, ...events]);
  machine.write(`.dsh/sessions/${folderName(project)}/${header.id}/${file}`, content);
  return header.id;
}

const logsOf = (machine) =>
  filesAndFolders(join(machine.home, '.dsh/sessions')).flatMap(({ path }) => (path.includes('.jsonl') ? path : []));
export const logOf = (machine, id) => logsOf(machine).findLast((path) => basename(dirname(path)) === id);
const readLog = (path) =>
  Buffer.from(path.endsWith('.zstd') ? decompress(readFileSync(path)) : readFileSync(path)).toString();
export const eventsOf = (machine, id) => parseLines(readLog(logOf(machine, id))).slice(1);

export function continueSession(machine, id, go) {
  const events = eventsOf(machine, id);
  const log = new Log(events);
  go(log);
  appendFileSync(logOf(machine, id), framed(log.events.slice(events.length)));
}

/** What a DSH of this format leaves when it has been started once. */
export function started(machine, format) {
  mkdirSync(join(machine.home, '.dsh/sessions'), { recursive: true });
  const source = '.dsh/profiles/node_modules/@deepseek-ai/dsh-session/lib/index.js';
  machine.write(source, `const SESSION_FORMAT_VERSION = ${format};\n`);
}

export const store = {
  prepare: (machine) => started(machine, 4),
  seed: (machine, { project, turns }) =>
    writeSession(
      machine,
      turns.reduce((log, turn) => log.exchange(...turn), new Log()),
      { project },
    ),
  addTurn: (machine, id, turn) => continueSession(machine, id, (log) => log.exchange(...turn)),
  text: (machine, id) => (logOf(machine, id) ? readLog(logOf(machine, id)) : ''),
  dump: (machine) => logsOf(machine).sort().map(readLog),
};

const POLLING = { timeout: 90_000, interval: 100 };
const MODELS = 'llm-deepseek:\n  models:\n    - id: deepseek-v4-flash\n      inputModalities: [text, image]\n';

/** Runs `use({ call, prompt, lastTurn })` on `dsh web`, through the API of its page. This client writes format 0. */
export function withClient(machine, use, { script, cwd, env, settings = MODELS } = {}) {
  machine.write('.dsh/settings.yaml', settings);
  return withChatModel({ script }, async ({ url, lastTurn }) => {
    const { child, output, finished } = machine.start(
      NEW_NODE,
      [findProgram('dsh'), 'web', '--port', '0', '--no-open'],
      {
        cwd,
        env: {
          DEEPSEEK_BASE_URL: url,
          DEEPSEEK_API_KEY: 'unused',
          DSH_TELEMETRY_DISABLED: '1',
          DSH_PERMISSION_MODE: 'read-only',
          ...env,
        },
      },
    );
    const address = /http:\/\/127\.0\.0\.1:\d+/;
    async function call(method, payload) {
      const response = await fetch(`${address.exec(output.stdout)[0]}/api/${method}`, {
        method: 'POST',
        headers: { 'content-type': 'application/json' },
        body: JSON.stringify({ type: 'client-request', rpcId: randomUUID(), method, payload }),
      });
      const body = await response.text();
      expect(response.ok && JSON.parse(body).result.ok, `${method}: ${body}`).toBe(true);
      return JSON.parse(body).result.value;
    }
    const eventsNow = async (sessionId) =>
      (await call('session.history', { sessionId })).events.map(({ event }) => event);
    /** Waits until the turn has ended or asks for approval, and gives that event. */
    async function prompt(sessionId, ...content) {
      const last = async () =>
        (await eventsNow(sessionId)).findLast(({ type }) => /^(turn\/end|approval\/asked)$/.test(type));
      const before = await last();
      await call('session.prompt', { sessionId, mode: 'queue', content });
      await expect.poll(last, POLLING).not.toEqual(before);
      return last();
    }
    try {
      await expect.poll(() => output.stdout + output.stderr, POLLING).toMatch(address);
      return await use({ call, prompt, lastTurn });
    } finally {
      child.kill();
      await finished;
    }
  });
}

const UNSANDBOXED = { DSH_PERMISSION_MODE: 'danger-full-access' };
const newSession = async (machine, call) => (await call('session.create', { cwd: machine.project })).sessionId;

export const real = {
  programs: ['dsh'],
  configure: (machine) => withClient(machine, () => {}),
  use: (machine) =>
    withClient(machine, async ({ call, prompt }) => prompt(await newSession(machine, call), text('An earlier chat'))),

  work: (machine, words, steps) =>
    withClient(
      machine,
      async ({ call, prompt, lastTurn }) => prompt(await newSession(machine, call), text(words)).then(lastTurn),
      {
        script: steps.map((tools) => ({ tools })),
        env: UNSANDBOXED,
      },
    ),

  resumeEach: (machine, ids, words) =>
    withClient(machine, async ({ prompt, lastTurn }) => {
      const requests = [];
      for (const id of ids) {
        expect((await prompt(id, text(words))).data).toMatchObject({ reason: { kind: 'completed' } });
        requests.push(lastTurn());
      }
      return requests;
    }),

  create(machine, { opening, closing }) {
    const read = { name: 'read', args: { file_path: join(machine.project, 'notes.txt') } };
    const script = [
      { text: 'A long answer. '.repeat(300) },
      { text: 'A summary.' },
      { reasoning: 'I will read it.', tools: [read] },
    ];
    const use = async ({ call, prompt }) => {
      const id = await newSession(machine, call);
      await prompt(id, text(opening));
      await call('commands/execute', { args: { agentId: id, line: '/compact', images: [] } });
      await prompt(id, text(closing), { type: 'image', mediaType: 'image/png', data: PNG });
      await expect
        .poll(() => store.text(machine, id), POLLING)
        .toMatch(/compaction\/summary.*tool\/result.*turn\/end/s);
      return id;
    };
    return withClient(machine, use, { script, env: UNSANDBOXED });
  },

  async lists(machine, id, cwd = machine.project) {
    const { items } = await withClient(machine, ({ call }) => call('session.list', {}), { cwd });
    return items.some((session) => session.sessionId === id && session.cwd === cwd);
  },

  resume(machine, id, words, cwd) {
    const use = async ({ prompt, lastTurn }) => {
      expect((await prompt(id, text(words))).data).toMatchObject({ reason: { kind: 'completed' } });
      return lastTurn();
    };
    return withClient(machine, use, { cwd });
  },

  /** A session keeps the permissions of its first turn here, so the control changes them as a person would. */
  canWrite(machine, id, permissive = false) {
    const path = join(machine.project, `made-${randomUUID()}.txt`);
    const script = [{ tools: [{ name: 'write', args: { file_path: path, content: 'Made' } }] }];
    const use = async ({ call, prompt }) => {
      const line = '/permission danger-full-access';
      if (permissive) await call('commands/execute', { args: { agentId: id, line, images: [] } });
      await prompt(id, text('Make a file'));
      return existsSync(path);
    };
    return withClient(machine, use, { script });
  },
};
