import { BatonError, errorMessage } from '../../base/errors.ts';
import type { Syntax } from '../../jsonl/formats.ts';
import { formatMask, MASK_PATTERN } from '../masks.ts';
import { resolveEscapes } from '../patterns.ts';
import type { Finding } from '../types.ts';

export interface CustomPattern {
  kind: string;
  pattern: string;
}

function compile({ kind: name, pattern }: CustomPattern): { kind: string; regex: RegExp } {
  const refuse = (reason: string): BatonError =>
    new BatonError(`The secret pattern "${name}" ${reason}. Correct it in the config file.`);
  const kind = name.trim().toLowerCase().replace(/[ _]+/g, '-');
  if (!MASK_PATTERN.test(formatMask(kind, 1))) throw refuse('needs a name of up to 64 letters, digits and hyphens');
  let regex: RegExp;
  try {
    // Other scanners' rules ask for either case with a leading (?i), which JavaScript lacks.
    regex = pattern.startsWith('(?i)') ? new RegExp(pattern.slice(4), 'gmi') : new RegExp(pattern, 'gm');
  } catch (error) {
    throw refuse(`is not a regular expression (${errorMessage(error).split(': ').at(-1)})`);
  }
  if (''.match(regex)) throw refuse('matches empty text');
  return { kind, regex };
}

/** A line as its writer saw it: each JSON string on lines of its own, with its escapes resolved. */
function plainText(line: string, syntax: Syntax): string {
  const text =
    syntax === 'json' ? resolveEscapes(line.replace(/\\.|"/g, (found) => (found === '"' ? '\n' : found))) : line;
  return text.replace(new RegExp(MASK_PATTERN, 'g'), '\n');
}

/** The user's own patterns have no triggers, so they run over all the text, a line at a time. */
export function compilePatterns(patterns: CustomPattern[]): (bytes: Buffer, syntax: Syntax) => Finding[] {
  const compiled = patterns.map(compile);
  return (bytes, syntax) => {
    const findings: Finding[] = [];
    for (let offset = 0; compiled.length > 0 && offset < bytes.length; ) {
      const end = bytes.indexOf(0x0a, offset) + 1 || bytes.length;
      const text = plainText(bytes.toString('utf8', offset, end), syntax);
      for (const { kind, regex } of compiled) {
        for (const match of text.matchAll(regex)) {
          const value = (match[1] ?? match[0]).trim();
          if (value) findings.push({ kind, value, offset, anywhere: true, literals: [] });
        }
      }
      offset = end;
    }
    return findings;
  };
}
