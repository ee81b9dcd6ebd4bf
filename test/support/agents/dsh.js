import { randomUUID } from 'node:crypto';
import { appendFileSync, mkdirSync, readFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { decompress } from 'fzstd';
import { expect } from 'vitest';
import { packFrame } from '../../../src/agents/dsh/frames.ts';
import { folderName } from '../../../src/agents/dsh/layout.ts';
import { filesAndFolders, jsonLines, parseLines } from '../machine.js';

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

const framed = (records) => packFrame(Buffer.from(jsonLines(records)));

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

export const store = {
  prepare: (machine) => mkdirSync(join(machine.home, '.dsh/sessions'), { recursive: true }),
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
