import { createHash, randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { convert, listSessions, moveProject } from '../../../src/index.ts';
import { asKilo, real, store } from '../../support/agents/kilo.js';
import * as opencode from '../../support/agents/opencode.js';
import { migrate, share, twoMachines } from '../../support/handover.js';
import { machine } from '../../support/machine.js';
import { sql } from '../../support/opencode-database.js';
import { lacks } from '../../support/programs.js';
import { writesUnasked } from '../../support/tty.js';

const sha256 = (text) => createHash('sha256').update(text).digest('hex');
const seed = (on, { seed } = store) => seed(on, { project: on.project, turns: [['Hello', 'Greetings']] });

test("its sessions and opencode's are told apart, and so are their variables", async () => {
  const alex = machine();
  const [kilo, other] = [seed(alex), seed(alex, opencode.store)];
  const listed = async () =>
    (await listSessions({ host: alex.host })).sessions.map(({ agent, id }) => `${agent} ${id}`).sort();
  expect(await listed()).toEqual([`kilo ${kilo}`, `opencode ${other}`]);
  alex.env.KILO_DB = 'elsewhere.db';
  expect(await listed()).toEqual([`opencode ${other}`]);
});

test("it is written up to its own newest migration, which is past opencode's", async () => {
  const [alex, sam] = twoMachines();
  store.prepare(sam);
  const migrateTo = (id) => sql(asKilo(sam), 'INSERT INTO migration (id) VALUES (?)', id);
  migrateTo('20260907102000_kilocode_model_usage_index');
  expect((await share(alex, sam, seed(alex))).sessions).toMatchObject([{ status: 'new' }]);
  migrateTo('20261001000000_later');
  await expect(share(alex, sam, seed(alex))).rejects.toThrow(/kilo\.db .* has the migration 20261001/);
});

test("a session's sandbox settings and schedules move with it, and are removed with it", async () => {
  const alex = machine();
  const id = seed(alex);
  const to = join(alex.home, 'work/shop');
  const policy = (project) => `.local/state/kilo-sandbox-policy/${sha256(id)}/${sha256(project)}.json`;
  const [cron, diff] = [`cron/${id}/one.json`, `session_diff/${id}.json`].map(
    (name) => `.local/share/kilo/storage/${name}`,
  );
  alex.write(policy(alex.project), '{"enabled":true}');
  alex.write(cron, JSON.stringify({ directory: alex.project, prompt: alex.project }));
  alex.write(diff, '[]');

  await moveProject({ host: alex.host, source: alex.project, destination: to });
  expect(alex.read(policy(to))).toBe('{"enabled":true}');
  expect(JSON.parse(alex.read(cron))).toEqual({ directory: to, prompt: alex.project });
  await convert({ host: { ...alex.host, cwd: to }, ids: [id], to: 'claude', move: true });
  expect([policy(to), cron, diff].filter((name) => existsSync(join(alex.home, name)))).toEqual([]);
});

describe.skipIf(lacks(...real.programs, 'tmux'))('the real kilo', () => {
  function canWrite(on, id) {
    const path = join(on.project, `made-${randomUUID()}.txt`);
    const script = [{ tools: [{ name: 'bash', args: { command: `touch '${path}'`, description: 'Make it' } }] }];
    const use = async (tty) => {
      await tty.waitFor('Greetings');
      return writesUnasked(tty, path, /Permission required/);
    };
    return opencode.interactive(asKilo(on), ['--session', id], use, {
      script,
      settings: { permission: { bash: 'ask' } },
    });
  }

  test('restores an allow rule in its terminal only for a session that was trusted', { timeout: 300_000 }, async () => {
    const [alex, sam, laptop] = [machine(), machine('sam'), machine()];
    const id = seed(alex);
    const rules = JSON.stringify([{ permission: '*', pattern: '*', action: 'allow' }]);
    sql(asKilo(alex), 'UPDATE session SET permission = ?', rules);
    for (const receiver of [sam, laptop]) real.configure(receiver);

    // An export holds the rule, so it is the receiver's filter that is tested.
    await migrate(alex, sam);
    expect(await canWrite(sam, id)).toBe(false);
    await migrate(alex, laptop, { trust: true });
    expect(await canWrite(laptop, id)).toBe(true);
  });
});
