import { appendFileSync, mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { findSessions } from '../../src/flows/select.ts';
import { sync } from '../../src/flows/sync/run.ts';
import { syncLog, syncRestore } from '../../src/index.ts';
import { store as claude, folderOf } from '../support/agents/claude.js';
import { CLI } from '../support/machine.js';
import { checkout, fleet, seed } from '../support/sync.js';

const DAYS = 7;
const EVENTS_A_DAY = 14;

function seeded(start) {
  let state = start;
  return (count) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * count);
  };
}

const wordsIn = (text, kind) => [...new Set(text.match(new RegExp(`${kind}-\\d+-`, 'g')))].sort();
const sessionsOn = async ({ host }) =>
  (await findSessions(host, {})).stored
    .map(({ session }) => session)
    .sort((a, b) => a.title.localeCompare(b.title) || a.bytes - b.bytes);

test.for([1, 2])(
  'three machines converge after a week, and no turn is lost (seed %i)',
  { timeout: 300_000 },
  async (start) => {
    const random = seeded(start * 7919);
    const machines = [
      await checkout('alex', 'work/app'),
      await checkout('al', 'dev/web'),
      await checkout('a', 'my code'),
    ];
    const { remote, storeOf } = await fleet(...machines);
    const [turns, notes, deleted] = [[], [], new Map(machines.map((each) => [each, new Set()]))];
    const next = (list, kind) => list[list.push(`${kind}-${list.length}-`) - 1];
    const memoryOf = (computer) => join(computer.home, folderOf(computer.project), 'memory/MEMORY.md');
    const offline = new Set();
    // A machine is offline if its git is sent to a folder that is not there.
    const envOf = (computer) =>
      offline.has(computer)
        ? {
            GIT_CONFIG_COUNT: '1',
            GIT_CONFIG_KEY_0: `url.${computer.temp}/none.insteadOf`,
            GIT_CONFIG_VALUE_0: remote.path,
          }
        : {};
    const run = (computer) =>
      sync({ host: { ...computer.host, env: { ...computer.env, ...envOf(computer) } }, unattended: true });

    async function turn(computer) {
      const sessions = await sessionsOn(computer);
      if (sessions.length === 0 || random(5) === 0) seed(computer, next(turns, 'TURN'));
      else claude.addTurn(computer, sessions[random(sessions.length)].id, [next(turns, 'TURN'), 'Done']);
    }
    function edit(computer) {
      mkdirSync(join(memoryOf(computer), '..'), { recursive: true });
      appendFileSync(memoryOf(computer), `- ${next(notes, 'NOTE')}\n`);
    }
    /** As an agent's clean-up does, long after the last sync. */
    async function remove(computer) {
      await run(computer);
      const sessions = await sessionsOn(computer);
      const session = sessions[random(sessions.length)];
      if (!session) return;
      rmSync(session.path);
      deleted.get(computer).add(session.id);
    }
    /** At some moment after it has taken its lock. */
    async function kill(computer) {
      const { child, finished } = computer.start(process.execPath, [CLI, 'sync'], { env: envOf(computer) });
      const delay = random(250);
      const isBusy = () =>
        child.exitCode !== null || readdirSync(storeOf(computer)).some((name) => name.startsWith('lock-'));
      while (!isBusy()) await sleep(5);
      await sleep(delay);
      child.kill('SIGKILL');
      await finished;
    }
    const toggle = (computer) => offline.delete(computer) || offline.add(computer);
    const events = [turn, turn, turn, turn, turn, edit, edit, run, run, run, run, run, toggle, remove, kill];
    for (let step = 0; step < DAYS * EVENTS_A_DAY; step++) await events[random(events.length)](machines[random(3)]);

    offline.clear();
    for (let round = 0; round < 3; round++) for (const each of machines) await run(each);
    for (const each of machines) {
      expect(await run(each)).toMatchObject({ received: [], sent: [], waiting: [], unsent: false, notes: [] });
      expect((await sessionsOn(each)).filter(({ id }) => deleted.get(each).has(id))).toEqual([]);
      expect(wordsIn(readFileSync(memoryOf(each), 'utf8'), 'NOTE')).toEqual(notes.toSorted());
    }
    for (const each of machines) {
      const stored = new Set((await syncLog({ host: each.host })).map(({ id }) => id));
      // A fork that was deleted comes back with the session that it was made of.
      await syncRestore({ host: each.host, ids: [...stored] });
      expect(wordsIn(claude.dump(each), 'TURN')).toEqual(turns.toSorted());
    }
  },
);
