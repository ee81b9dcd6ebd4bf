import { randomUUID } from 'node:crypto';
import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll } from 'vitest';
import { AGENT_NAMES, AGENTS } from '../../src/agents/index.ts';
import { filesAndFolders, jsonLines, textBelow } from '../support/machine.js';
import { dataDir } from './layout.ts';

const stamped = (record) => ({ id: randomUUID(), timestamp: new Date().toISOString(), ...record });
const turnRecords = ([prompt, reply]) => [
  { type: 'prompt', text: prompt },
  { type: 'reply', text: reply },
];

export function writeSession(machine, records, project = machine.project) {
  const id = randomUUID();
  const lines = jsonLines(
    [{ type: 'session', sessionId: id, cwd: project, version: '1.0.0' }, ...records].map(stamped),
  );
  return { id, path: machine.write(`.acme/projects/${project.replace(/[^A-Za-z0-9]/g, '-')}/${id}.jsonl`, lines) };
}

export const transcriptOf = (machine, id) =>
  filesAndFolders(machine.home).find(({ path }) => path.endsWith(`/${id}.jsonl`))?.path;

/** As `test/support/agents.js` sets out. */
export const store = {
  seed: (machine, { project, turns }) => writeSession(machine, turns.flatMap(turnRecords), project).id,
  addTurn: (machine, id, turn) => appendFileSync(transcriptOf(machine, id), jsonLines(turnRecords(turn).map(stamped))),
  text: (machine, id) => (transcriptOf(machine, id) ? readFileSync(transcriptOf(machine, id), 'utf8') : ''),
  dump: (machine) => textBelow(join(machine.home, '.acme')),
};

/** Registers the example for one test file, and adds it to these agents. Only the source knows it, not the build. */
export function withExample(agents = []) {
  AGENTS.push({ name: 'acme', traces: (host) => [dataDir(host)], load: () => import('./index.ts') });
  AGENT_NAMES.push('acme');
  afterAll(() => {
    AGENTS.pop();
    AGENT_NAMES.pop();
  });
  return [...agents, { name: 'acme', store }];
}
