import { describe, expect, test } from 'vitest';
import { land } from '../../../src/index.ts';
import { addRecords, assistant, interactive, modelOf, real, store, turn } from '../../support/agents/copilot.js';
import { migrate, packed } from '../../support/handover.js';
import { machine } from '../../support/machine.js';
import { lacks } from '../../support/programs.js';
import { say } from '../../support/tty.js';

describe.skipIf(lacks(...real.programs))('the real copilot', () => {
  test('resumes a session in which a masked number was also a count of its own', async () => {
    const [alex, sam] = [machine(), machine('sam')];
    const id = store.seed(alex, { project: alex.project, turns: [['The door code is 481516', 'Noted.']] });
    addRecords(alex, id, [assistant('Done.', { outputTokens: 481_516 })]);
    await land(await packed(alex, { all: true, mask: ['481516'] }), { host: sam.host, trust: true });
    expect(store.text(sam, id)).toContain('outputTokens');
    expect(store.text(sam, id)).not.toContain('481516');
    expect(await real.resume(sam, id, 'Go on')).toContain('The door code is [REDACTED:custom#1]');
  });

  test('restores Allow All in its terminal only for a session that was trusted', { timeout: 300_000 }, async () => {
    const [alex, sam, laptop] = [machine(), machine('sam'), machine()];
    const id = store.seed(alex, { project: alex.project, turns: [['Hello', 'Done.']] });
    await interactive(alex, [`--resume=${id}`], async (tty) => {
      await tty.waitFor('Done.');
      await say(tty, '/allow-all');
      await expect
        .poll(() => store.text(alex, id).includes('permissions_changed') || tty.screen(), { timeout: 30_000 })
        .toBe(true);
    });

    // An export holds the permission, so it is the receiver's filter that is tested.
    await migrate(alex, sam);
    expect(await real.canWrite(sam, id)).toBe(false);
    expect(JSON.parse(await turn(sam, 'Go on', [`--resume=${id}`])).model).toBe(modelOf(sam));

    await migrate(alex, laptop, { trust: true });
    expect(await real.canWrite(laptop, id)).toBe(true);
  });
});
