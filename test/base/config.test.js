import { expect, test } from 'vitest';
import { loadConfig } from '../../src/base/config.ts';
import { machine } from '../support/machine.js';

test.each([
  ['{"secrets":{"patterns":[{"pattern":"x"}]}}', '"secrets.patterns.0.kind" is missing'],
  ['{"secrets":{"allow":"x"}}', '"secrets.allow" should be an array'],
  ['{"codeLength":2.5}', '"codeLength" should be a whole number'],
  ['{\n"codeLength": NaN}', 'invalid symbol on line 2'],
])('a config file of %j is refused with its fault', (text, fault) => {
  const alex = machine();
  alex.write('.config/baton/config.json', text);
  expect(() => loadConfig(alex.host)).toThrow(fault);
});
