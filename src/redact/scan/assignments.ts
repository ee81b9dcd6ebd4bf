import { matchAt } from '../escapes.ts';
import { classifyName } from '../names.ts';
import { isHarmless, isMixed } from '../values.ts';
import { QUOTE, type Rule, sticky } from './rule.ts';

const ASSIGNMENT = sticky(
  String.raw`(?<=([\w-]{0,64}))([\w-]{3,64})(?:${QUOTE})? ?[:=] ?(?:${QUOTE})?([^\s"'\\;&,()]{6,512})`,
);

export const assignments: Rule = {
  triggers: ['key', 'token', 'secret', 'pass'],
  check({ text, sightings }, at): number {
    const match = matchAt(ASSIGNMENT, text, at);
    const name = match && classifyName(match[1] + match[2]);
    if (!match || !name || isHarmless(match[3]) || !isMixed(match[3])) return at + 1;
    const end = at + match[0].length;
    sightings.push({ kind: name.kind, start: end - match[3].length, end, context: at });
    return end;
  },
};
