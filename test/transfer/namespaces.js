import { execFileSync, spawnSync } from 'node:child_process';
import { expect } from 'vitest';
import { run } from '../relay/programs.js';
import { lacks } from '../support/programs.js';
import { scratch } from '../support/scratch.js';

/** Like `lacks`, and also true without the right to make a network namespace. */
export function lacksNamespaces(...programs) {
  if (lacks('unshare', 'nsenter', 'ip', ...programs)) return true;
  const refused = spawnSync('unshare', ['--net', '--mount', 'true']).status !== 0;
  if (refused && process.env.BATON_TEST_ALL) throw new Error('making a network namespace needs root');
  return refused;
}

export function printed({ output }, wanted) {
  return expect.poll(() => output.stdout + output.stderr, { timeout: 60_000, interval: 20 }).toMatch(wanted);
}

/** A machine whose only network is its loopback, until it is cabled to another. It ends with the test. */
export async function namespace() {
  const holder = run('unshare', ['--net', '--mount', 'sh', '-c', 'ip link set lo up && echo up && exec sleep 600']);
  await printed(holder, 'up\n');
  const { pid } = holder.child;
  const enter = ['--target', String(pid), '--net', '--mount'];
  return {
    pid,
    sh: (script) => execFileSync('nsenter', [...enter, 'sh', '-ec', script]),
    run: (program, args, { cwd = scratch(), env } = {}) =>
      run('nsenter', [...enter, `--wd=${cwd}`, program, ...args], { cwd, env }),
  };
}

/** Joins two machines as 10.77.N.1 and 10.77.N.2, with no default route. */
export async function cable(first, second, n) {
  first.sh(`ip link add eth${n} type veth peer name eth${n} netns ${second.pid}`);
  for (const [index, machine] of [first, second].entries()) {
    machine.sh(`ip address add 10.77.${n}.${index + 1}/24 dev eth${n}; ip link set eth${n} up`);
  }
  for (const machine of [first, second]) {
    await expect.poll(() => String(machine.sh(`ip link show eth${n}`)), { timeout: 10_000 }).toContain('state UP');
  }
}
