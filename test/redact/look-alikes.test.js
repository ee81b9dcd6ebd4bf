import { expect, test, vi } from 'vitest';
import { LOOK_ALIKES } from '../../src/redact/scan/look-alikes.ts';
import { redact, redactNested } from './support.js';

test.each(LOOK_ALIKES.map((entry) => [entry.what, entry]))('keeps %s, and only for that reason', (_, entry) => {
  for (const depth of [0, 1, 2]) expect(redactNested(entry.example, depth)).toBe(entry.example);
  const switchedOff = vi.spyOn(entry, 'matches').mockReturnValue(false);
  const without = redact(entry.example);
  switchedOff.mockRestore();
  expect(without).toContain('[REDACTED:');
});

test('a doubtful finding is masked only where it was found', () => {
  expect(redact('the password is staging2:primary\nping staging2:primary')).toBe(
    'the password is [REDACTED:password#1]\nping staging2:primary',
  );
  expect(redact('PASSWORD=staging2:primary\nping staging2:primary')).toBe(
    'PASSWORD=[REDACTED:password#1]\nping [REDACTED:password#1]',
  );
});
