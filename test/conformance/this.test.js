import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { land, listSessions } from '../../src/index.ts';
import * as claude from '../support/agents/claude.js';
import { real as codexReal } from '../support/agents/codex.js';
import * as kimi from '../support/agents/kimi.js';
import * as opencode from '../support/agents/opencode.js';
import * as codex from '../support/codex/program.js';
import { packed, twoMachines } from '../support/handover.js';
import { CLI } from '../support/machine.js';
import { lacks } from '../support/programs.js';

vi.mock('node:timers/promises', { spy: true });

const SEND = `${process.execPath} ${CLI} send --this --yes --rendezvous ws://127.0.0.1:9`;

/** `runs` has the agent's model run a command in a turn of the session, and returns what the model got last. */
const AGENTS = {
  claude: {
    real: claude.real,
    runs: (machine, id, command) =>
      claude.turn(machine, 'LYNX', ['--resume', id, '--allowedTools', 'Bash'], {
        script: [[claude.call('Bash', { command })]],
      }),
  },
  codex: {
    real: codexReal,
    runs: (machine, id, cmd) =>
      codex.exec(machine, ['--sandbox', 'workspace-write', 'resume', id, 'LYNX'], {
        script: [[codex.calls('exec_command', { cmd: `${cmd}; ${SEND}`, yield_time_ms: 30_000 })]],
      }),
  },
  opencode: {
    real: opencode.real,
    runs: (machine, id, command) =>
      opencode.turn(machine, 'LYNX', ['--session', id], {
        script: [{ tools: [{ name: 'bash', args: { command, description: 'Hand over' } }] }],
      }),
  },
  kimi: {
    real: kimi.real,
    runs: (machine, id, command) =>
      kimi.turn(machine, 'LYNX', ['--session', id], { script: [{ tools: [{ name: 'Bash', args: { command } }] }] }),
  },
};

for (const [name, { real, runs }] of Object.entries(AGENTS)) {
  test.skipIf(lacks(...real.programs))(
    `the real ${name} finds the skill, hands itself over and takes the return`,
    { timeout: 600_000 },
    async () => {
      const [alex, sam] = twoMachines();
      await alex.json(['skill', 'install', '--agent', name]);
      await real.use(alex);
      const [{ id }] = (await listSessions({ host: alex.host })).sessions;
      const bundle = join(alex.project, 'this.tar.zst');
      const request = await runs(alex, id, `${process.execPath} ${CLI} share --this --out ${bundle} -m BADGER --yes`);
      expect(request).toMatch(/Hand this coding session to a teammate|baton\/SKILL\.md/);
      expect(request).toContain('Wrote ');
      if (name === 'codex') expect(request).toContain('sandbox blocks the network');

      await real.configure?.(sam);
      expect((await land(bundle, { host: sam.host })).sessions).toMatchObject([{ id, status: 'new', turns: 1 }]);
      const resumed = await real.resume(sam, id, 'WALRUS');
      expect(resumed).toMatch(/> BADGER.*WALRUS/s);
      expect(resumed).not.toContain('LYNX');

      const { sessions } = await land(await packed(sam, { ids: [id], message: 'STOAT' }), { host: alex.host });
      expect(sessions).toMatchObject([{ id, status: 'updated' }]);
      expect(await real.resume(alex, id, 'CRANE')).toMatch(/WALRUS.*> STOAT.*CRANE/s);
    },
  );
}

test('the turn that hands a session over stays behind, even if it is stored after the command has begun', async () => {
  const [alex, sam] = twoMachines();
  const id = claude.store.seed(alex, { project: alex.project, turns: [['Work', 'Done']] });
  const host = { ...alex.host, env: { ...alex.env, CLAUDE_CODE_SESSION_ID: id } };
  // It stands in for the pause between two looks at the log.
  vi.mocked(setTimeout).mockImplementationOnce(async () => claude.store.addTurn(alex, id, ['Hand this over', 'LYNX']));
  await land(await packed(alex, { host, this: true }), { host: sam.host });
  claude.store.addTurn(sam, id, ['More', 'Done']);
  const { sessions } = await land(await packed(sam, { ids: [id] }), { host: alex.host });
  expect(sessions).toMatchObject([{ id, status: 'updated' }]);
  expect(claude.store.text(alex, id)).toContain('LYNX');
  expect(claude.store.text(sam, id)).not.toContain('LYNX');
});
