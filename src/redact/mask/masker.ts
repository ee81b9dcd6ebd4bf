import type { Syntax } from '../../jsonl/formats.ts';
import { matchEnd } from '../escapes.ts';
import { findMasks, formatMask } from '../masks.ts';
import { piecesOf } from '../pieces.ts';
import type { Masked, MaskTable, Secret } from '../types.ts';
import { findDataUrls, fitToEscapes, mayMask, numberAround, type Role, roleOf } from './guards.ts';
import { createNeedleSearch, type Search } from './needles.ts';
import { exactly, fragmentsOf, type Range, type Spelling, spellingsOf, type Taken } from './spellings.ts';
import { JsonCursor, type JsonString } from './structure.ts';

interface Target extends Spelling {
  secret: Secret;
  /** Whether it is a secret only after its context, and then only as a whole word. */
  inContext: boolean;
}

interface Edit {
  range: Range;
  target: Target;
  /** Goes around the mask where it replaces a JSON number. */
  quote?: string;
}

const SHORTEST_WRAPPED = 12;
const WORD_GOES_ON = /(?<=\w)\w/y;
const LINE_BREAK = /(?:\r|\\+r)?(?:\n|\\+n)/y;

function targetsOf(secret: Secret, taken: Taken): Target[] {
  const { value, anywhere, literals } = secret;
  const spellings = anywhere ? spellingsOf(value, taken) : [];
  if (anywhere && value.length >= SHORTEST_WRAPPED) {
    spellings.push(exactly(Buffer.from(value).toString('base64').replace(/=+$/, '')));
  }
  if (anywhere && secret.kind !== 'custom' && secret.kind !== 'private-key')
    spellings.push(...fragmentsOf(value, taken));
  const targets = spellings.map(({ bytes, locate }) => ({ bytes, locate, secret, inContext: false }));
  for (const { before, text } of literals) {
    targets.push({ ...exactly(text, before), secret, inContext: before !== '' });
  }
  return targets;
}

const lettersOf = (text: string): string => text.toLowerCase().replace(/[^a-z\d]/g, '');

/** A root with either separator and as a folder name, without the drive, which shells spell in many ways. */
function rootSpellings(root: string): Spelling[] {
  const parts = root.replace(/^[A-Za-z]:/, '').split(/[\\/]+/);
  if (!parts.some(Boolean)) return [];
  const forms = [root, parts.join('/'), parts.join('\\'), parts.join('-').replace(/[^A-Za-z\d]/g, '-')];
  return [...new Set(forms.flatMap((form) => [form, form.toLowerCase()]))].flatMap((form) => spellingsOf(form));
}

/** Drops the edits that lie wholly inside one of the ranges, or else those that touch one at all. Edits are in order. */
function outside(edits: Edit[], ranges: Range[], drop: 'inside' | 'touching'): Edit[] {
  ranges.sort((a, b) => a[0] - b[0]);
  let next = 0;
  let reach = 0;
  return edits.filter(({ range: [start, end] }) => {
    for (; next < ranges.length && ranges[next][0] <= start; next++) reach = Math.max(reach, ranges[next][1]);
    return drop === 'inside' ? end > reach : start >= reach && end <= (ranges[next]?.[0] ?? end);
  });
}

function fitToJson(text: string, edits: Edit[]): Edit[] {
  const cursor = new JsonCursor(text);
  let known: { string: JsonString; role: Role } | undefined;
  return edits.flatMap((edit): Edit[] => {
    const { target } = edit;
    const string = cursor.stringAt(edit.range[0]);
    const number = numberAround(text, edit.range);
    if (!string) return number && target.inContext ? [{ ...number, target }] : [];
    const range = fitToEscapes(text, edit.range);
    if (!range || range[1] > string.end) return [];
    if (known?.string !== string) known = { string, role: roleOf(text, string) };
    const whole = range[0] === string.start && /^=*$/.test(text.slice(range[1], Math.min(string.end, range[1] + 3)));
    if (!mayMask(known.role, target.secret, whole)) return [];
    return [number?.quote.startsWith('\\') ? { ...number, target } : { range, target }];
  });
}

/** Joins edits that overlap, and the lines of one private key. */
function merge(text: string, edits: Edit[]): Edit[] {
  const merged: Edit[] = [];
  for (const edit of edits) {
    const last = merged.at(-1);
    const [start, end] = edit.range;
    const nextLine = (previous: Edit): boolean =>
      previous.target.secret.kind === 'private-key' &&
      edit.target.secret.kind === 'private-key' &&
      matchEnd(LINE_BREAK, text, previous.range[1]) === start;
    if (last && (start < last.range[1] || nextLine(last))) last.range[1] = Math.max(last.range[1], end);
    else merged.push(edit);
  }
  return merged;
}

/** Where the roots stand. Every record names one, so they are looked for only if a secret could be part of one. */
function createRootFinder(roots: string[]): (bytes: Buffer, text: string, edits: Edit[]) => Range[] {
  const letters = roots.map(lettersOf).join(' ');
  const couldBeInRoot = new Map<Secret, boolean>();
  let search: Search<Spelling> | undefined;
  return (bytes, text, edits) => {
    const ranges: Range[] = [];
    const needed = edits.some(({ target: { secret } }) => {
      if (!couldBeInRoot.has(secret)) couldBeInRoot.set(secret, letters.includes(lettersOf(secret.value)));
      return couldBeInRoot.get(secret);
    });
    if (!needed) return ranges;
    search ??= createNeedleSearch(roots.flatMap(rootSpellings));
    search(bytes, (root, at) => {
      const range = root.locate(text, at);
      if (range) ranges.push(range);
      return range?.[1];
    });
    return ranges;
  };
}

/** The second pass. Its function returns the very same Buffer when there is nothing to mask. */
export function createMasker(table: MaskTable): (bytes: Buffer, syntax: Syntax) => Masked {
  const taken: Taken = new Set();
  const findTargets = createNeedleSearch(table.secrets.flatMap((secret) => targetsOf(secret, taken)));
  const findRoots = createRootFinder(table.protect);

  function editsOf(bytes: Buffer, syntax: Syntax): Edit[] {
    let text = '';
    const found: Edit[] = [];
    findTargets(bytes, (target, at) => {
      text ||= bytes.toString('latin1');
      const range = target.locate(text, at);
      if (range && !(target.inContext && matchEnd(WORD_GOES_ON, text, range[1]) > 0)) found.push({ range, target });
      return range?.[1];
    });
    if (found.length === 0) return found;
    found.sort((a, b) => a.range[0] - b.range[0] || b.range[1] - a.range[1]);
    const masks = [...findMasks(bytes)].map(({ start, end }): Range => [start, end]);
    const spared = [...findRoots(bytes, text, found), ...findDataUrls(text)];
    const edits = outside(outside(found, spared, 'inside'), masks, 'touching');
    return merge(text, syntax === 'json' ? fitToJson(text, edits) : edits);
  }

  return (bytes, syntax) => {
    const counts = new Map<Secret, number>();
    const output: Buffer[] = [];
    let copied = 0;
    for (const { piece, offset } of piecesOf(bytes, syntax)) {
      for (const { range, target, quote = '' } of editsOf(piece, syntax)) {
        const { secret } = target;
        output.push(
          bytes.subarray(copied, offset + range[0]),
          Buffer.from(quote + formatMask(secret.kind, secret.n) + quote),
        );
        counts.set(secret, (counts.get(secret) ?? 0) + 1);
        copied = offset + range[1];
      }
    }
    return {
      bytes: output.length > 0 ? Buffer.concat([...output, bytes.subarray(copied)]) : bytes,
      masked: [...counts].map(([{ n, kind }, count]) => ({ n, kind, count })),
    };
  };
}
