import { chmodSync, existsSync, readFileSync, renameSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { autoStatus, turnAutoOff, turnAutoOn } from '../../src/flows/sync/auto.ts';
import { sync, syncLog } from '../../src/index.ts';
import { commit, history, planUndo } from '../../src/journal/index.ts';
import { store as claude } from '../support/agents/claude.js';
import { CLI, machine } from '../support/machine.js';
import { fleet, seed } from '../support/sync.js';

/** Its PATH holds only the stand-in, so the real scheduler cannot be reached. */
function withStandIn(computer, os, program) {
  const script = `#!/bin/sh
echo "$*" >> "$HOME/calls"
case "$*" in
  *disable*|bootout*|/Delete*) echo off > "$HOME/state";;
  *enable*|bootstrap*|/Create*) echo on > "$HOME/state";;
  *is-active*|print*|/Query*) read state < "$HOME/state"; test "$state" = on;;
esac
`;
  const path = computer.write(`bin/${program}`, script);
  chmodSync(path, 0o755);
  const XDG_STATE_HOME = join(computer.home, '.local/state');
  return { ...computer.host, os, env: { HOME: computer.home, XDG_STATE_HOME, PATH: dirname(path), A_TOKEN: 'HERON' } };
}

test('auto is turned on and off in each scheduler, and what it schedules syncs', async () => {
  const desk = machine('al & 100%');
  const { storeOf } = await fleet(desk);
  const launcher = join(storeOf(desk), '../auto.mjs');
  for (const [os, program, encoding, spelled] of [
    ['linux', 'systemctl', 'utf8', launcher.replace('%', '%%')],
    ['darwin', 'launchctl', 'utf8', launcher.replace('&', '&#38;')],
    ['windows', 'schtasks', 'utf16le', launcher.replace('&', '&#38;')],
  ]) {
    const host = withStandIn(desk, os, program);
    expect(autoStatus(host).on).toBe(false);
    const { on, files } = turnAutoOn(host, CLI);
    expect(on).toBe(true);
    expect(readFileSync(files[0], encoding)).toContain(spelled);
    expect(readFileSync(launcher, 'utf8')).not.toContain('HERON');
    expect(turnAutoOff(host).on).toBe(false);
    expect([desk.read('state'), ...[...files, launcher].filter(existsSync)]).toEqual(['off\n']);
  }
  const host = withStandIn(desk, 'linux', 'systemctl');
  expect(() => turnAutoOn({ ...host, env: { ...host.env, PATH: desk.temp } }, CLI)).toThrow('--watch');
  turnAutoOn({ ...host, env: { ...host.env, PATH: `${host.env.PATH}:${desk.env.PATH}` } }, CLI);
  const id = seed(desk);
  expect(await desk.run(process.execPath, [launcher], { env: { PATH: '' } })).toMatchObject({ code: 0 });
  expect(await syncLog({ host: desk.host })).toMatchObject([{ id }]);
});

test('--watch outlasts an offline spell, which doctor and the next command tell of', async () => {
  const [desk, laptop] = [machine(), machine('al')];
  const { remote } = await fleet(desk, laptop);
  const id = seed(desk, 'HERON');
  await sync({ host: desk.host });
  renameSync(remote.path, `${remote.path}.away`);
  const { child, output, finished } = laptop.start(process.execPath, [CLI, 'sync', '--watch', '--every', '1']);
  await vi.waitUntil(() => output.stderr.includes('could not be read'), 60_000);
  expect((await laptop.baton(['history'])).stderr).toContain('automatic sync has failed');
  const { stdout, stderr } = await laptop.baton(['doctor']);
  expect([stdout, stderr].map((text) => text.includes('automatic sync has failed'))).toEqual([true, false]);
  renameSync(`${remote.path}.away`, remote.path);
  await vi.waitUntil(() => output.stdout.includes('Received'), 60_000);
  child.kill('SIGTERM');
  expect((await finished).code).toBe(0);
  expect(claude.text(laptop, id)).toContain('HERON');
  expect(history(laptop.host)).toMatchObject([{ kind: 'sync' }]);
  expect((await laptop.baton(['doctor'])).stdout).not.toContain('has failed');
});

test('an open session is passed over until it is closed', async () => {
  const [desk, laptop] = [machine(), machine('al')];
  await fleet(desk, laptop);
  const id = seed(desk);
  for (const { host } of [desk, laptop]) await sync({ host });
  claude.addTurn(desk, id, ['More', 'WALRUS']);
  await sync({ host: desk.host });
  const marker = laptop.write(
    `.claude/sessions/${process.pid}.json`,
    JSON.stringify({ pid: process.pid, sessionId: id }),
  );
  expect(await sync({ host: laptop.host, unattended: true })).toMatchObject({
    received: [],
    waiting: [{ sessions: [id] }],
  });
  renameSync(marker, join(laptop.temp, 'closed'));
  expect(await sync({ host: laptop.host, unattended: true })).toMatchObject({ received: [{ id }], waiting: [] });
});

test("unattended runs neither push out nor cover a person's own operation", async () => {
  const { host, home } = machine();
  for (const [n, kind] of ['import', ...Array(101).fill('sync')].entries())
    await commit(host, { kind, summary: '', sessions: [] }, [{ kind: 'create-folder', path: join(home, `${n}`) }]);
  expect(history(host)).toHaveLength(101);
  expect(planUndo(host).operation.kind).toBe('import');
});
