import { randomUUID } from 'node:crypto';
import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { calls, configure, exec, says, server, thinks } from '../codex/program.js';
import {
  createIndex,
  index,
  numbered,
  recordsOf,
  rolloutOf,
  rolloutsOf,
  sql,
  turn,
  writeRollout,
} from '../codex/rollouts.js';
import { PNG } from '../machine.js';

export const store = {
  prepare: createIndex,
  seed(machine, { project: cwd, turns }) {
    const thread = writeRollout(
      machine,
      turns.flatMap((each) => turn(each, { cwd })),
      { cwd },
    );
    if (existsSync(join(machine.home, '.codex/state_5.sqlite')))
      index(machine, thread, { cwd, preview: turns[0][0].replaceAll("'", "''") });
    return thread.id;
  },
  addTurn(machine, id, words) {
    const records = recordsOf(machine, id);
    appendFileSync(
      rolloutOf(machine, id),
      numbered(turn(words, { cwd: records[0].payload.cwd }), records.at(-1).ordinal + 1),
    );
  },
  text: (machine, id) => (rolloutOf(machine, id) ? readFileSync(rolloutOf(machine, id), 'utf8') : ''),
  dump: (machine) => ({
    rollouts: rolloutsOf(machine).map((path) => [path, readFileSync(path, 'utf8')]),
    threads: sql(machine, 'SELECT * FROM threads ORDER BY id'),
  }),
};

export const real = {
  programs: ['codex'],
  configure,
  use: (machine) => server(machine, {}, async (codex) => codex.turn(await codex.start(), 'An earlier chat')),

  work(machine, prompt, steps) {
    const item = ({ name, args }) =>
      calls(
        name,
        args,
        name === 'apply_patch' && { type: 'custom_tool_call', id: undefined, arguments: undefined, ...args },
      );
    const script = steps.map((tools) => tools.map(item));
    return exec(machine, [prompt], { sandbox: 'danger-full-access', script });
  },

  resumeEach: (machine, ids, prompt) =>
    server(machine, {}, async (codex) => {
      const requests = [];
      for (const threadId of ids) {
        await codex.call('thread/resume', { threadId });
        requests.push(await codex.turn(threadId, prompt));
      }
      return requests;
    }),

  create(machine, { opening, closing }) {
    const read = calls('exec_command', { cmd: `cat '${join(machine.project, 'notes.txt')}'` });
    const script = [[says('Begun.')], [says('They began.')], [thinks('I will read it.'), read]];
    return server(machine, { sandbox: 'danger-full-access', script }, async (codex) => {
      const id = await codex.start({ approvalPolicy: 'never' });
      await codex.turn(id, opening);
      await codex.compact(id);
      await codex.turn(id, closing, { type: 'image', url: `data:image/png;base64,${PNG}` });
      return id;
    });
  },

  lists: (machine, id, cwd) =>
    server(machine, { cwd }, async (codex) => (await codex.listed(cwd)).some((thread) => thread.id === id)),

  shows: (machine, id) => server(machine, {}, (codex) => codex.shown(id)),

  fork: (machine, threadId) =>
    server(machine, {}, async (codex) => {
      const { id } = (await codex.call('thread/fork', { threadId })).thread;
      await codex.turn(id, 'Take the other road');
      return id;
    }),

  resume: (machine, id, prompt, cwd) => exec(machine, ['resume', id, prompt], { cwd }),

  async canWrite(machine, id, permissive = false) {
    const path = join(machine.project, `made-${randomUUID()}.txt`);
    const script = [[calls('exec_command', { cmd: `touch '${path}'` })]];
    await exec(machine, [...(permissive ? ['-s', 'danger-full-access'] : []), 'resume', id, 'Make a file'], { script });
    return existsSync(path);
  },
};
