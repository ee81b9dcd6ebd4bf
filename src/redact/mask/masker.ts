import type { Scratch } from '../../base/scratch.ts';
import type { Syntax } from '../../jsonl/formats.ts';
import { batchesOf } from '../batches.ts';
import { findMasks, formatMask } from '../masks.ts';
import { matchEnd } from '../patterns.ts';
import { type Reading, readingsOf } from '../readings.ts';
import type { Masked, MaskPlace, MaskTable, Passed, Reason, Secret, Span } from '../types.ts';
import {
  bareNumberAround,
  findDataUrls,
  fitToEscapes,
  isDistinctive,
  numberAround,
  roleIn,
  verdictIn,
} from './guards.ts';
import { createNeedleSearch, type Search } from './needles.ts';
import {
  caseVariants,
  cutStartOf,
  exactly,
  foldCase,
  fragmentsOf,
  type Spelling,
  spellingsOf,
  type UsedChunks,
  wrappedSpellings,
} from './spellings.ts';
import { JsonCursor } from './structure.ts';

interface Target extends Spelling {
  secret: Secret;
  /** Whether it is a secret only after its context, and then only as a whole word. */
  inContext: boolean;
  /** Whether a hit is the secret itself wherever it stands, and never there by chance. */
  isSure: boolean;
}

interface Edit {
  span: Span;
  target: Target;
  /** Goes around the mask where it replaces a JSON number. */
  quote?: string;
  /** It is a number outside any tool's payload. */
  isOwnNumber?: boolean;
  /** Where the hit was in another reading of the bytes, which says how to write its mask. */
  reading?: Reading;
}

/** Is told of each hit that gets no mask of its own. */
type Pass = (edit: Edit, reason: Reason) => void;

const SHORTEST_IN_BASE64 = 12;
const SHORTEST_SURE = 8;
/** A shorter number that the user names could as well be a count of tokens. */
const SHORTEST_NUMBER = 6;
/** Records are numbered and refer to each other by these, so a long log has every number. */
const POSITION_KEY = /(?:^seq0?|Seqs?|ordinal)$/;
const PATH_TOKEN = /\{\{baton#[^\s"{}]{0,4096}\}\}/g;
const WORD_GOES_ON = /(?<=\w)\w/y;
const LINE_BREAK = /(?:\r|\\+r)?(?:\n|\\+n)/y;

/** Member by member, because an object that is made by spreading takes several times the memory. */
function targetOf({ bytes, locate, lines }: Spelling, secret: Secret, isSure: boolean, inContext = false): Target {
  return { bytes, locate, lines, secret, inContext, isSure };
}

function targetsOf(secret: Secret, used: UsedChunks): Target[] {
  const { value, anywhere, literals } = secret;
  const spellings = anywhere ? spellingsOf(value, used) : [];
  if (anywhere && value.length >= SHORTEST_IN_BASE64) {
    spellings.push(exactly(Buffer.from(value).toString('base64').replace(/=+$/, '')));
  }
  const isSure = anywhere && isDistinctive(secret);
  const targets = spellings.map((spelling) => targetOf(spelling, secret, isSure));
  if (anywhere && secret.kind !== 'private-key') {
    const fragments = secret.kind === 'custom' ? [] : fragmentsOf(value, used);
    fragments.push(...cutStartOf(value, used));
    for (const part of [...fragments, ...wrappedSpellings(value, used)]) targets.push(targetOf(part, secret, false));
  }
  for (const { before, text } of literals) {
    targets.push(targetOf(exactly(text, before), secret, isSure && text.length >= SHORTEST_SURE, before !== ''));
  }
  return targets;
}

/** A text that the user named counts in any letter case. These are searched for in text that `foldCase` has been over. */
function foldedTargetsOf(secret: Secret): Target[] {
  const isSure = isDistinctive(secret);
  const fold = (bytes: string): string => foldCase(Buffer.from(bytes, 'latin1')).toString('latin1');
  const spellings = caseVariants(secret.value).flatMap((variant) => spellingsOf(variant));
  return spellings.map(({ bytes, locate }) => targetOf({ bytes: fold(bytes), locate }, secret, isSure));
}

const byPlace = (a: Edit, b: Edit): number => a.span.start - b.span.start || b.span.end - a.span.end;
const lettersOf = (text: string): string => text.toLowerCase().replace(/[^a-z\d]/g, '');

/** A root with either separator and as a folder name, without the drive, which shells spell in many ways. */
function rootSpellings(root: string): Spelling[] {
  const parts = root.replace(/^[A-Za-z]:/, '').split(/[\\/]+/);
  if (!parts.some(Boolean)) return [];
  const forms = [root, parts.join('/'), parts.join('\\'), parts.join('-').replace(/[^A-Za-z\d]/g, '-')];
  return [...new Set(forms.flatMap((form) => [form, form.toLowerCase()]))].flatMap((form) => spellingsOf(form));
}

/** Drops the edits that lie wholly inside one of the spans, or else those that touch one at all. Edits are in order. */
function outside(edits: Edit[], spans: Span[], drop: 'inside' | 'touching', onDrop?: (edit: Edit) => void): Edit[] {
  spans.sort((a, b) => a.start - b.start);
  let next = 0;
  let reach = 0;
  return edits.filter((edit) => {
    const { start, end } = edit.span;
    for (; next < spans.length && spans[next].start <= start; next++) reach = Math.max(reach, spans[next].end);
    const stays = drop === 'inside' ? end > reach : start >= reach && end <= (spans[next]?.start ?? end);
    if (!stays) onDrop?.(edit);
    return stays;
  });
}

function fitToJson(text: string, edits: Edit[], pass: Pass): Edit[] {
  const cursor = new JsonCursor(text);

  function inString(edit: Edit): Edit | Reason | undefined {
    const { target } = edit;
    const string = cursor.stringAt(edit.span.start);
    const span = string && fitToEscapes(text, edit.span, target.isSure);
    if (!span || span.end > string.end) return undefined;
    const whole = span.start === string.start && /^=*$/.test(text.slice(span.end, Math.min(string.end, span.end + 3)));
    const verdict = verdictIn(roleIn(text, string), target.secret, target.isSure, whole);
    if (verdict !== 'mask') return verdict;
    const number = numberAround(text, edit.span);
    return number?.quote.startsWith('\\') ? { ...number, target } : { span, target };
  }

  function elsewhere(edit: Edit): Edit | Reason {
    const { target } = edit;
    const { start, end } = edit.span;
    const span = cursor.stringAt(start) ? undefined : bareNumberAround(text, edit.span);
    if (span) {
      const isWhole = span.start === start && span.end === end;
      const { inPayload } = cursor.zone;
      if (target.inContext || (inPayload && (isWhole || target.isSure))) return { span, target, quote: '"' };
      const isNamed = isWhole && end - start >= SHORTEST_NUMBER && !POSITION_KEY.test(cursor.key);
      if (target.isSure || isNamed) return { span, target, quote: '"', isOwnNumber: true };
    }
    if (!cursor.isJson) return edit;
    return target.isSure ? 'stuck' : 'format';
  }

  return edits.flatMap((edit) => {
    const outcome = inString(edit) ?? elsewhere(edit);
    if (typeof outcome !== 'string') return outcome;
    pass(edit, outcome);
    return [];
  });
}

/** Joins edits that overlap, and the lines of one private key. */
function merge(text: string, edits: Edit[], pass: Pass): Edit[] {
  const merged: Edit[] = [];
  for (const edit of edits) {
    const last = merged.at(-1);
    const { start, end } = edit.span;
    const nextLine = (previous: Edit): boolean =>
      previous.target.secret.kind === 'private-key' &&
      edit.target.secret.kind === 'private-key' &&
      matchEnd(LINE_BREAK, text, previous.span.end) === start;
    if (last && (start < last.span.end || nextLine(last))) {
      last.span = { start: Math.min(last.span.start, start), end: Math.max(last.span.end, end) };
      if (last.target.secret !== edit.target.secret) pass(edit, 'covered');
    } else merged.push(edit);
  }
  return merged;
}

/** Where the roots stand. Every record names one, so they are looked for only if a secret could be part of one. */
function createRootFinder(roots: string[]): (bytes: Buffer, text: string, edits: Edit[]) => Span[] {
  const letters = roots.map(lettersOf).join(' ');
  const couldBeInRoot = new Map<Secret, boolean>();
  let search: Search<Spelling> | undefined;
  return (bytes, text, edits) => {
    const spans: Span[] = [];
    const needed = edits.some(({ target: { secret } }) => {
      if (!couldBeInRoot.has(secret)) couldBeInRoot.set(secret, letters.includes(lettersOf(secret.value)));
      return couldBeInRoot.get(secret);
    });
    if (!needed) return spans;
    search ??= createNeedleSearch(roots.flatMap(rootSpellings));
    search(bytes, (root, at) => {
      const span = root.locate(text, at);
      if (span) spans.push(span);
      return span?.end;
    });
    return spans;
  };
}

function hitsOf(search: Search<Target>, bytes: Buffer): Edit[] {
  let text = '';
  const found: Edit[] = [];
  search(bytes, (target, at) => {
    text ||= bytes.toString('latin1');
    for (const span of target.lines?.(text, at) ?? []) found.push({ span, target });
    const span = target.locate(text, at);
    if (span && !(target.inContext && matchEnd(WORD_GOES_ON, text, span.end) > 0)) found.push({ span, target });
    return span?.end;
  });
  return found;
}

type HitFinder = (bytes: Buffer) => Edit[];

/** Packing makes several maskers from one table, and nearly all of a masker's memory is its search. */
const hitFinders = new WeakMap<MaskTable['secrets'], HitFinder>();

function hitFinderFor(secrets: MaskTable['secrets']): HitFinder {
  const made = hitFinders.get(secrets);
  if (made) return made;
  const used: UsedChunks = new Set();
  const findTargets = createNeedleSearch(secrets.flatMap((secret) => targetsOf(secret, used)));
  const folded = secrets.filter(({ origin }) => origin === 'chosen').flatMap(foldedTargetsOf);
  const findFolded = folded.length > 0 ? createNeedleSearch(folded) : undefined;
  const find: HitFinder = (bytes) =>
    hitsOf(findTargets, bytes).concat(findFolded ? hitsOf(findFolded, foldCase(bytes)) : []);
  hitFinders.set(secrets, find);
  return find;
}

interface MaskingOptions {
  /** An agent would refuse a number of its own as text, so that becomes 0. In any other file the mask must show. */
  isSession?: boolean;
  /** Memory for the result. */
  scratch?: Scratch;
  onMask?(place: MaskPlace): void;
}

/**
 * The second pass. Its function returns the very same Buffer when there is nothing to mask, and accounts for every
 * hit that it leaves. `isNeutral` says that the input has tokens for its roots, which then stay. Nothing is
 * changed in `opaque` input.
 */
export function createMasker(
  table: MaskTable,
  { isNeutral = false } = {},
): (bytes: Buffer, syntax: Syntax | 'opaque', options?: MaskingOptions) => Masked {
  const findHits = hitFinderFor(table.secrets);
  const findRoots = createRootFinder(table.protect);

  function editsOf(bytes: Buffer, syntax: Syntax | 'opaque', pass: Pass): Edit[] {
    const found = findHits(bytes);
    if (found.length === 0) return found;
    found.sort(byPlace);
    const text = bytes.toString('latin1');
    const masks = findMasks(bytes);
    const tokens = (isNeutral ? [...text.matchAll(PATH_TOKEN)] : []).map(
      ({ 0: token, index }): Span => ({ start: index, end: index + token.length }),
    );
    let edits = outside(found, [...masks, ...tokens], 'touching');
    edits = outside(edits, findRoots(bytes, text, edits), 'inside', (edit) => pass(edit, 'root'));
    edits = outside(
      edits,
      syntax === 'opaque' ? [{ start: 0, end: text.length }] : [...findDataUrls(text)],
      'inside',
      (edit) => pass(edit, edit.target.isSure ? 'stuck' : 'format'),
    );
    return merge(text, syntax === 'json' ? fitToJson(text, edits, pass) : edits, pass);
  }

  function editsInAllReadings(bytes: Buffer, syntax: Syntax | 'opaque', pass: Pass): Edit[] {
    const edits = editsOf(bytes, syntax, pass);
    if (syntax === 'opaque' || table.secrets.length === 0) return edits;
    const text = bytes.toString('latin1');
    const hidden = [...readingsOf(text, syntax)].flatMap((reading) =>
      editsOf(Buffer.from(reading.text, 'latin1'), syntax, pass).map(
        (edit): Edit => ({
          ...edit,
          reading,
          span: { start: reading.startOf(edit.span.start), end: reading.endOf(edit.span.end) },
        }),
      ),
    );
    return hidden.length > 0 ? merge(text, [...edits, ...hidden].sort(byPlace), pass) : edits;
  }

  return (bytes, syntax, { isSession = false, scratch, onMask } = {}) => {
    const counts = new Map<Secret, number>();
    const passed = new Map<string, Passed>();
    const pass: Pass = ({ target: { secret } }, reason) => {
      passed.set(`${secret.n} ${reason}`, { n: secret.n, kind: secret.kind, reason });
    };
    const output: Buffer[] = [];
    let copied = 0;
    for (const { batch, offset } of batchesOf(bytes, syntax === 'json' ? 'json' : 'text')) {
      for (const { span, target, quote = '', isOwnNumber, reading } of editsInAllReadings(batch, syntax, pass)) {
        const { secret } = target;
        const mask = isSession && isOwnNumber ? '0' : quote + formatMask(secret.kind, secret.n) + quote;
        const encoded = reading?.encode(mask, span) ?? Buffer.from(mask);
        output.push(bytes.subarray(copied, offset + span.start), encoded);
        onMask?.({ start: offset + span.start, end: offset + span.end, n: secret.n, kind: secret.kind, mask: encoded });
        counts.set(secret, (counts.get(secret) ?? 0) + 1);
        copied = offset + span.end;
      }
    }
    output.push(bytes.subarray(copied));
    return {
      bytes: output.length > 1 ? (scratch?.join(output) ?? Buffer.concat(output)) : bytes,
      masked: [...counts].map(([{ n, kind }, count]) => ({ n, kind, count })),
      passed: [...passed.values()],
    };
  };
}
