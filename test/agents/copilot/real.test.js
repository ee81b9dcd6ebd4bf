import { describe, expect, test } from 'vitest';
import { interactive, modelOf, real, store, turn } from '../../support/agents/copilot.js';
import { migrate } from '../../support/handover.js';
import { machine } from '../../support/machine.js';
import { lacks } from '../../support/programs.js';
import { say } from '../../support/tty.js';

describe.skipIf(lacks(...real.programs))('the real copilot', () => {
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
