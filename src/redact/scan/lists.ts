import { ESCAPE, LINE_END, matchAt, matchEnd, NEWLINE, QUOTE, SLASH, SPACE, sticky } from '../patterns.ts';
import { isHarmless, isMixed } from '../values.ts';
import { isGenerated } from './judge.ts';
import type { Rule } from './rule.ts';

type Test = (name: string, value: string) => boolean;

/** After `opening`, takes the values of `item` for as long as it matches. Its groups are a name and a value. */
function listRule(kind: string, triggers: string[], opening: RegExp, item: RegExp, test: Test): Rule {
  return {
    triggers,
    check({ text, sightings }, at): number {
      let next = matchEnd(opening, text, at);
      if (next < 0) return at + 1;
      for (let match = matchAt(item, text, next); match; match = matchAt(item, text, next)) {
        const context = next;
        const [whole, name, value] = match;
        next += whole.length;
        if (test(name, value.replace(/\\+\//g, '/')))
          sightings.push({ kind, start: next - value.length, end: next, context });
      }
      return next;
    },
  };
}

const cookies = listRule(
  'cookie',
  ['cookie', "-b '", '-b \\"', '-b "'],
  sticky(`(?:cookies?(?:${QUOTE})?(?: ?[:=]|,)?|-b) ?\\[?(?:${QUOTE})?`, 'i'),
  sticky(String.raw`(?:; ?)?([\w.$%-]{1,128})=((?:[^\0- ;,"'\x60\\]|${ESCAPE}/){0,4096})`),
  (name, value) =>
    /sess|sid|auth|token/i.test(name)
      ? value.length >= 8 && isMixed(value) && !isHarmless(value)
      : !/^(?:domain|path|expires|_ga\w*|_gid)$/i.test(name) && isGenerated(value, 16),
);

const MARGIN = `(?:${SPACE}{0,8}\\d{1,6}(?:${SPACE}|\\xe2\\x86\\x92))?\\+?`;
const LINE = NEWLINE + MARGIN;
/** Each line matches in one way only. With two, a failed search would take twice as long for every line. */
const ANY_LINES = String.raw`(?:${NEWLINE}(?!${MARGIN}(?:---|kind:))(?:[^\r\n\\]|${ESCAPE}t){0,200}){0,24}?`;
const AFTER_KIND = String.raw`(?<=kind: Secret(?!\w)[^]{0,600})(?<!kind: (?!Secret\b)(?:(?!kind: )[^]){0,600})`;

/** Everything in the data of a Kubernetes Secret is secret, whatever its name. `kubectl` prints the kind last. */
const kubernetesData = listRule(
  'secret',
  ['data:'],
  sticky(`(?<!meta)data:(?=${NEWLINE})(?:${AFTER_KIND}|(?=${ANY_LINES}${LINE}kind: Secret\\b))`, 'i'),
  sticky(
    `${LINE} {1,8}([\\w.-]{1,128}): (?:${QUOTE})?((?:[^\\0- "'\\\\]|${SLASH}){1,8192})(?=(?:${QUOTE})?${LINE_END})`,
  ),
  (_, value) => value.length >= 4 && !isHarmless(value),
);

const SECRET_KEY = String.raw`(?<![\w+/])(?:[A-Za-z\d+]|${SLASH}){40}(?![\w+/=])`;

/** An AWS secret key has no mark of its own, but follows its id in CSV files, argument lists and chat. */
const awsPairs = listRule(
  'aws-secret-key',
  ['AKIA', 'ASIA'],
  /A[KS]IA[A-Z\d]{16}\b/y,
  sticky(String.raw`(?<=A[KS]IA\w{16})([^{}]{1,80}?)(${SECRET_KEY}|(?<=\\n)[A-Za-z\d+/]{40}(?![\w+/=]))`),
  (_, value) => /[A-Z]/.test(value) && /[a-z]/.test(value) && isGenerated(value, 40),
);

/** .NET writes a private key as XML, whose first two elements are the public key. */
const xmlKeys = listRule(
  'private-key',
  ['<RSAKeyValue>'],
  /<RSAKeyValue>/y,
  sticky(String.raw`[^{}]{0,80}?<(\w{1,8})>((?:[A-Za-z\d+=]|${SLASH}){1,2048})(?=<)`),
  (name) => /^(?:D?[PQ]|D|InverseQ)$/.test(name),
);

export const listRules: Rule[] = [cookies, kubernetesData, awsPairs, xmlKeys];
