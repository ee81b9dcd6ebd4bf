import { expect, test } from 'vitest';
import { commandRules } from '../../src/redact/scan/commands.ts';
import { noteRules } from '../../src/redact/scan/notes.ts';
import { phraseRules } from '../../src/redact/scan/phrases.ts';
import { createRuleRunner } from '../../src/redact/scan/rule.ts';
import { fill } from './support.js';

/** Each phrase takes a secret of at least one of these shapes. */
const SECRETS = [
  ...['Tq7{a:9}', '{a:32}', '0x{h:64}', '{d:6}'].map((template) => fill(template)),
  'mypass123',
  [...Buffer.from(fill('{h:32}'), 'hex')].join(', '),
  'apple river stone cloud tiger lemon piano ocean maple eagle candy north',
];

const PHRASES = [...phraseRules, ...commandRules, ...noteRules].filter(({ example }) => example);

test.each(PHRASES.map((rule) => [rule.example, rule]))('%j is found by its own rule', (example, rule) => {
  const run = createRuleRunner([rule]);
  const found = SECRETS.filter((secret) => {
    const bytes = Buffer.from(`$ ${example.replace('…', secret)}`);
    const page = { bytes, text: bytes.toString('latin1'), syntax: 'text', sightings: [], skipTo: 0 };
    run(page);
    return page.sightings.some(({ start, end }) => page.text.slice(start, end) === secret);
  });
  expect(found).not.toEqual([]);
});
