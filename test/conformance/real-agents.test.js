import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { agents } from '../support/agents.js';
import { fakeSecret, machine } from '../support/machine.js';
import { lacks } from '../support/programs.js';

const SLOW = { timeout: 600_000 };

for (const { name, store, real } of agents.filter((agent) => agent.real)) {
  describe.skipIf(lacks(...real.programs))(`the real ${name}`, () => {
    test('lists and resumes a session that was handed over, and takes back its new turns', SLOW, async () => {
      const secret = fakeSecret();
      const sender = machine('alex', 'work/app');
      writeFileSync(join(sender.project, 'notes.txt'), `HERON-NOTES deploy with ${secret}\n`);
      const closing = `Look at ${join(sender.project, 'notes.txt')} and remember OTTER-7. The token is ${secret}`;
      const id = await real.create(sender, { opening: 'Begin with PLUM-1', closing });
      const bundle = await sender.pack(['share', id]);

      const [fresh, used] = [machine('sam', 'dev/web site'), machine('kim', 'code/web')];
      await real.configure?.(fresh);
      await real.use(used);
      for (const receiver of [fresh, used]) {
        const { sessions } = await receiver.json(['import', bundle]);
        expect(sessions).toMatchObject([{ id, agent: name, project: receiver.project, status: 'new' }]);
        const landed = await store.dump(receiver);
        expect((await receiver.json(['import', bundle])).sessions[0].status).toBe('unchanged');
        expect(await store.dump(receiver)).toEqual(landed);
        expect(await store.text(receiver, id)).toContain('PLUM-1');
        expect(await real.lists(receiver, id)).toBe(true);

        const request = await real.resume(receiver, id, 'Now note WALRUS-9');
        for (const text of [
          'OTTER-7',
          'HERON-NOTES',
          'WALRUS-9',
          'image/',
          '[REDACTED:',
          join(receiver.project, 'notes.txt'),
        ]) {
          expect(request).toContain(text);
        }
        expect(request).not.toContain(secret.slice(4));
        expect(request).not.toContain(sender.home);
        expect((await receiver.json(['import', bundle])).sessions[0].status).toBe('unchanged');
      }

      const { sessions } = await sender.json(['import', await used.pack(['share', id])]);
      expect(sessions).toMatchObject([{ id, status: 'updated' }]);
      const request = await real.resume(sender, id, 'And then?');
      for (const text of ['OTTER-7', 'WALRUS-9', secret]) expect(request).toContain(text);

      expect(await real.canWrite(fresh, id)).toBe(false);
      expect(await real.canWrite(fresh, id, true)).toBe(true);

      const [fork] = (await sender.json(['import', await fresh.pack(['share', id])])).sessions;
      expect(fork).toMatchObject({ status: 'forked', forkedFrom: id });
      expect(await real.lists(sender, fork.id)).toBe(true);
      const forked = await real.resume(sender, fork.id, 'Which side is this?');
      expect(forked).toContain('OTTER-7');
      expect(forked).not.toContain('And then?');
    });
  });
}
