import { describe, expect, test } from 'vitest';
import { begin, converse, real, store } from '../../support/agents/kimi.js';
import { itemsOf, migrate, share, spoken, twoMachines } from '../../support/handover.js';
import { machine } from '../../support/machine.js';
import { lacks } from '../../support/programs.js';

const SLOW = { timeout: 300_000 };

describe.skipIf(lacks(...real.programs))('the real kimi', () => {
  test('restores Never Ask in its terminal only for a session that was trusted', SLOW, async () => {
    const [alex, sam, laptop] = [machine(), machine('sam'), machine()];
    const id = await begin(alex, 'Hello');
    expect(store.text(alex, id)).toContain('"mode":"auto"');

    // An export holds the mode, so it is the receiver's filter that is tested.
    await migrate(alex, sam);
    expect(await real.canWrite(sam, id)).toBe(false);
    await migrate(alex, laptop, { trust: true });
    expect(await real.canWrite(laptop, id)).toBe(true);
  });

  test('gives the model what it had after an undo and a compaction', SLOW, async () => {
    const [alex, sam] = twoMachines();
    const laptop = machine();
    const id = store.seed(alex, { project: alex.project, turns: [['Hello', 'Hi']] });
    const script = Array.from({ length: 20 }, (_, index) => ({ text: `Reply ${index}` }));
    const [undo, compact] = [
      ['/undo 1', 'context.undo'],
      ['/compact', 'context.apply_compaction'],
    ];
    await converse(alex, id, [['First'], ['Wrong'], undo, ['Instead'], compact, ['Again'], undo], { script });
    const [, ...kept] = spoken(await itemsOf(alex, 'kimi', id)).at(-1);
    expect(kept).toEqual(['Hello', 'First', 'Instead', expect.stringMatching(/^Reply/)]);

    await share(alex, sam, id);
    await migrate(alex, laptop, { trust: true });
    for (const each of [alex, sam, laptop]) {
      const { messages } = JSON.parse(await real.resume(each, id, 'WALRUS'));
      expect(messages.filter(({ role }) => role === 'assistant').map(({ content }) => content)).toEqual(kept.slice(-1));
      expect(messages.filter(({ content }) => content.length === 0)).toEqual([]);
      expect(JSON.stringify(messages)).not.toMatch(/Wrong|Again/);
    }
  });
});
