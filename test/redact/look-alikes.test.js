import { expect, test } from 'vitest';
import { LOOK_ALIKES } from '../../src/redact/scan/look-alikes.ts';
import { redact, redactNested } from './support.js';

test.each(Object.entries(LOOK_ALIKES))('keeps %s, and only for that reason', (what, entry) => {
  for (const depth of [0, 1, 2]) expect(redactNested(entry.example, depth)).toBe(entry.example);
  delete LOOK_ALIKES[what];
  const without = redact(entry.example);
  LOOK_ALIKES[what] = entry;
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

test('a name in a column of passwords is masked only there', () => {
  const table = 'user,password\nkim,Winter2024\nsam,chosen_at_first_login\n\nsee chosen_at_first_login';
  expect(redact(table)).toBe(
    table.replace('Winter2024', '[REDACTED:password#1]').replace(/chosen\w+/, '[REDACTED:password#2]'),
  );
});

test('a key that is a part of the alphabet is masked only where it was found', () => {
  expect(redact('AES_KEY="0123456789abcdef"\ndigits = "0123456789abcdef"')).toBe(
    'AES_KEY="[REDACTED:api-key#1]"\ndigits = "0123456789abcdef"',
  );
});

test('a host that a note gives as if it were a password is masked only there', () => {
  expect(redact('login with kim:portal-v2.acme.dev\nping portal-v2.acme.dev')).toBe(
    'login with kim:[REDACTED:password#1]\nping portal-v2.acme.dev',
  );
});
