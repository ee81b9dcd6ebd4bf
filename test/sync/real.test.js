import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { agents } from '../support/agents.js';
import { fakeSecret } from '../support/machine.js';
import { lacks } from '../support/programs.js';
import { checkout, fleet } from '../support/sync.js';

for (const { name, real } of agents.filter(({ name }) => ['claude', 'codex'].includes(name))) {
  test.skipIf(lacks(...real.programs))(
    `the real ${name} goes on at another machine, and back`,
    { timeout: 600_000 },
    async () => {
      const [desk, laptop] = [await checkout('alex', 'work/app'), await checkout('al', 'dev/web')];
      await fleet(desk, laptop);
      await real.use(laptop);
      const secret = fakeSecret();
      writeFileSync(join(desk.project, 'notes.txt'), `HERON-NOTES ${secret}\n`);
      const id = await real.create(desk, { opening: 'Begin', closing: `Look at ${join(desk.project, 'notes.txt')}` });
      for (const each of [desk, laptop]) expect(await each.json(['sync'])).toMatchObject({ waiting: [], notes: [] });
      const there = await real.resume(laptop, id, 'Now note WALRUS-9');
      for (const text of [secret, join(laptop.project, 'notes.txt')]) expect(there).toContain(text);

      expect((await laptop.json(['sync'])).sent).toContainEqual(expect.objectContaining({ id, status: 'grown' }));
      expect((await desk.baton(['sync'])).stdout).toContain('new turns of 1 session');
      expect(await real.resume(desk, id, 'Then OTTER-7')).toContain('WALRUS-9');
    },
  );
}
