import { matchAt } from '../escapes.ts';
import { UUID } from '../values.ts';
import { isGenerated, isSecret } from './judge.ts';
import { readValue, type Value, valueBetween } from './read-value.ts';
import { NEWLINE, QUOTE, type Rule, SPACE, sticky } from './rule.ts';

type Test = (found: Value) => boolean;

/**
 * A kind; triggers, separated by `|`; a pattern that starts at the trigger; and a test of the value.
 * The value is the pattern's group if one matches, and otherwise what follows the pattern.
 */
export type Phrase = [kind: string, triggers: string, pattern: string, test: Test];

export const password: Test = (found) => isSecret(found, 'password', 'setting');
export const unusual: Test = (found) => isSecret(found, 'password', 'adjacent');
export const generated: Test = ({ value }) => isGenerated(value, 16);
export const notAnId: Test = (found) => generated(found) && !UUID.test(found.value);

export const BLANK = `(?:${SPACE}|${NEWLINE}){0,40}`;
export const STRING = String.raw`${QUOTE}[^\n"'\x60]{0,100}?${QUOTE}`;

export function phraseRule([kind, triggers, source, test]: Phrase): Rule {
  let pattern: RegExp | undefined;
  return {
    triggers: triggers.split('|'),
    check(page, at): number {
      pattern ??= sticky(source, 'd');
      const match = matchAt(pattern, page.text, at);
      if (!match) return at + 1;
      const group = match.indices?.slice(1).find(Boolean);
      const found = group ? valueBetween(page.text, ...group) : readValue(page, at + match[0].length);
      // Where the value comes first, the context is the few bytes before it.
      if (test(found)) page.sightings.push({ ...found, kind, context: Math.min(at, Math.max(0, found.start - 6)) });
      return Math.max(found.end, at + match[0].length);
    },
  };
}
