import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { startRelay } from '../relay/index.ts';
import { land, listOperations, pack, undoOperation } from '../src/index.ts';
import { store as claude } from './support/agents/claude.js';
import { CLI, fakeSecret, machine, parseLines } from './support/machine.js';

const file = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

function setUp() {
  const [alex, sam, secret] = [machine('alex'), machine('sam', 'dev/web'), fakeSecret()];
  const turns = [
    ['Fix it', `HERON ${secret}`],
    ['WALRUS', `In ${alex.project}/a.ts`],
  ];
  return { alex, sam, secret, id: claude.seed(alex, { project: alex.project, turns }) };
}

test('the example hands a session over through the built package', async () => {
  const { alex, sam, secret, id } = setUp();
  const args = [file('examples/hand-off.mjs'), alex.home, sam.home, sam.project];
  const { stdout, stderr } = await alex.run(process.execPath, args);
  expect(stdout).toBe(`Packed "Fix it" with 1 masked.\nIt will be new in ${sam.project}.\nclaude --resume ${id}\n`);
  for (const phase of ['scanning', 'packing', 'unpacking', 'writing']) expect(stderr).toContain(phase);
  expect(claude.text(sam, id)).toContain(`In ${sam.project}/a.ts`);
  expect(claude.text(sam, id)).not.toContain(secret);
});

test('an aborted call throws its reason and changes nothing, and a landing can be undone', async () => {
  const { alex, sam, id } = setUp();
  const [reason, before] = [new Error('enough'), sam.snapshot()];
  const signal = AbortSignal.abort(reason);
  await expect(pack({ host: alex.host, last: true, signal })).rejects.toBe(reason);
  const { path } = await pack({ host: alex.host, last: true });
  await expect(land(path, { host: sam.host, signal })).rejects.toBe(reason);
  expect(sam.snapshot()).toEqual(before);

  const { operation } = await land(path, { host: sam.host });
  expect(listOperations({ host: sam.host })).toMatchObject([{ id: operation, sessions: [{ id }] }]);
  await undoOperation({ host: sam.host, dryRun: true });
  expect(claude.text(sam, id)).toContain('HERON');
  await undoOperation({ host: sam.host });
  expect(sam.snapshot()).toEqual(before);
});

test("the skill's commands make a hand-off, and print none of the conversation", async () => {
  const { alex, sam, id } = setUp();
  const relay = await startRelay({ links: join(alex.temp, 'links') });
  onTestFinished(() => relay.close());
  claude.addTurn(alex, id, ['Hand this over', 'Running baton']);
  const env = { BATON_RENDEZVOUS: `ws://127.0.0.1:${relay.port}/v1` };
  const inside = { ...env, CLAUDE_CODE_SESSION_ID: id };
  const words = { ID: id, FILE: join(sam.temp, 'bundle') };
  const lines = readFileSync(file('skills/baton/SKILL.md'), 'utf8').match(/^ *baton .*/gm);
  const running = [];
  for (const line of lines) {
    const args = line
      .trim()
      .split(' ')
      .slice(1)
      .map((word) => words[word] ?? word);
    const computer = ['receive', 'import'].includes(args[0]) ? sam : alex;
    const { output, finished } = computer.start(process.execPath, [CLI, ...args], {
      env: computer === alex ? inside : env,
    });
    running.push(finished);
    if (args[0] !== 'send' || args.includes('--link')) await finished;
    else {
      await expect.poll(() => output.stdout, { timeout: 60_000 }).toContain('\n');
      words.CODE = parseLines(output.stdout)[0].code;
    }
  }
  const results = await Promise.all(running);
  expect(results.map(({ code }) => code)).toEqual(lines.map(() => 0));
  expect(JSON.stringify(results)).not.toMatch(/HERON|WALRUS/);
  expect(claude.text(sam, id)).toContain('WALRUS');
});
