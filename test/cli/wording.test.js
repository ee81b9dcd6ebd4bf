import { expect, test } from 'vitest';
import { counted } from '../../src/base/text.ts';
import { outcomeLines } from '../../src/cli/parts/landing-report.ts';
import { planLines } from '../../src/cli/parts/plan-report.ts';
import { previewLines } from '../../src/cli/parts/preview.ts';
import { planLanding } from '../../src/flows/land/index.ts';
import { pack } from '../../src/index.ts';
import { machine } from '../support/machine.js';
import { seed } from '../support/sync.js';

async function planOf(path, { host }) {
  const plan = await planLanding(path, { host, dryRun: true });
  plan.discard();
  return plan.report;
}

test('a hand-off is previewed and planned in few lines, with only the losses that a person would miss', async () => {
  const [alex, sam] = [machine(), machine('sam')];
  seed(alex);
  const packed = await pack({ host: alex.host, last: true, out: alex.root });
  const preview = previewLines({ ...packed, leftOut: { 'request copies': 36, 'damaged lines': 1, 'new things': 2 } });
  expect(preview).toContain('Left out:    1 damaged line; 2 new things');
  expect(preview.length).toBeLessThan(10);
  const plan = planLines(await planOf(packed.path, sam), sam.host);
  expect(plan[0]).toContain('--keep');
  expect(plan.length).toBeLessThan(10);
});

test('an export names each of 14 sessions, and the files that stay out as they would lie on disk', async () => {
  const [alex, sam] = [machine(), machine('sam')];
  const ids = Array.from({ length: 14 }, () => seed(alex));
  alex.write('.claude/commands/tidy.md', 'Tidy up');
  const { path } = await pack({ host: alex.host, all: true, includeTemp: true, out: alex.root });
  const report = await planOf(path, sam);
  const plan = planLines(report, sam.host);
  for (const id of ids) expect(plan.join('\n')).toContain(id);
  expect(plan.join('\n')).toMatch(/add --trust\n {2}~.\.claude.commands.tidy\.md/);
  expect(plan.length).toBeLessThan(25);
  expect(outcomeLines({ ...report, operation: '1' }, sam.host)[0]).toContain('Landed 14 new sessions.');
});

test('a code given to import leads to receive', async () => {
  const { stderr } = await machine().baton(['import', '7', 'October', 'stormy']);
  expect(stderr).toContain('baton receive 7-october-stormy');
});

test('one of a kind is named in the singular', () => {
  expect(counted({ 'turns that were not chosen': 1, 'links to attachments': 1, 'encrypted summaries': 1 })).toBe(
    '1 turn that was not chosen; 1 link to attachments; 1 encrypted summary',
  );
});
