import { MASK_PATTERN, MASK_START } from '../masks.ts';
import { matchAt, matchEnd, QUOTE, SLASH, sticky, tableOf } from '../patterns.ts';
import type { Rule } from './rule.ts';

const MASK = sticky(MASK_PATTERN.source);

const earlierMasks: Rule = {
  triggers: [MASK_START],
  check(page, at): number {
    const match = matchAt(MASK, page.text, at);
    if (match) {
      page.highestMask = Math.max(page.highestMask, Number(match[2]));
      page.skipTo = at + match[0].length;
    }
    return at + 1;
  },
};

/** On random text, a table is several times faster than a pattern's range checks. */
function endOfRun(bytes: Buffer, start: number, chars: Uint8Array): number {
  let at = start;
  while (at < bytes.length && chars[bytes[at]] === 1) at++;
  return at;
}

/** Skips from a match of `opening` over the characters of `body`. */
function skipping(triggers: string[], opening: string, body: RegExp): Rule {
  const inBody = tableOf(body);
  const pattern = sticky(opening);
  return {
    triggers,
    check(page, at): number {
      const start = matchEnd(pattern, page.text, at);
      if (start > 0) page.skipTo = endOfRun(page.bytes, start, inBody);
      return at + 1;
    },
  };
}

/** How PNG, JPEG, GIF, WebP and PDF files start in base64. */
const MEDIA = ['iVBORw0KGg', '/9j/', 'R0lGOD', 'UklGR', 'JVBERi0'];
const BASE64 = /[A-Za-z\d+/]/;

/** Text that no rule should read: earlier masks, images, and what a vendor has signed or encrypted. */
export const opaqueRules: Rule[] = [
  earlierMasks,
  skipping(MEDIA, `(?<=[",])(?=[\\w+/]{64})(?:${MEDIA.join('|')})`, BASE64),
  skipping([';base64,'], `(?<=data:(?:image|audio|video|font)${SLASH}[\\w.+-]{1,40});base64,`, BASE64),
  skipping(
    ['ignature"', 'ncrypted_content', 'ncryptedContent'],
    `(?:ignature|ncrypted_?[cC]ontent)${QUOTE}: ?${QUOTE}(?!eyJ)(?=[\\w+/-]{128})`,
    /[\w+/-]/,
  ),
];
