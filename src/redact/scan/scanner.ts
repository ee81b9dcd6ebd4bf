import { fromBytes } from '../../base/byte-strings.ts';
import { tidyIfHuge } from '../../base/scratch.ts';
import type { Syntax } from '../../jsonl/formats.ts';
import { batchesOf } from '../batches.ts';
import { byOffset, withoutBase64Noise } from '../mask/guards.ts';
import { resolveEscapes } from '../patterns.ts';
import { readingsOf } from '../readings.ts';
import type { Finding, Literal, Scan } from '../types.ts';
import { isUnmistakable, isWords } from '../values.ts';
import { assignments } from './assignments.ts';
import { commandRules } from './commands.ts';
import { type CustomPattern, compilePatterns } from './custom.ts';
import { encodedRules, opaqueRules } from './encoded.ts';
import { formatRules, withLaterChunks } from './formats.ts';
import { listRules } from './lists.ts';
import { isHarmlessPart } from './look-alikes.ts';
import { noteRules } from './notes.ts';
import { phraseRules } from './phrases.ts';
import { privateKeyRules } from './private-keys.ts';
import { createRuleRunner, type Page, type SecretSpan, type Sighting } from './rule.ts';
import { urlRules } from './secret-urls.ts';

export interface ScannerOptions {
  /** Extra regular expressions. The first group, if there is one, is the secret. */
  patterns?: CustomPattern[];
  /** Values that are never findings. */
  allow?: string[];
  /** Root paths, no part of which is a secret. */
  protect?: string[];
}

const MOST_LAYERS = 2;
const BY_FORMAT = [...opaqueRules, ...privateKeyRules, ...formatRules, ...urlRules, ...encodedRules];
const BY_CONTEXT = [...phraseRules, ...commandRules, ...noteRules, ...listRules, assignments];

let runRules: ReturnType<typeof createRuleRunner> | undefined;

function readPage(bytes: Buffer, syntax: Syntax, layers = 0): Page {
  runRules ??= createRuleRunner([...BY_FORMAT, ...BY_CONTEXT]);
  const page: Page = {
    bytes,
    text: bytes.toString('latin1'),
    syntax,
    sightings: [],
    skipTo: 0,
    highestMask: 0,
    scanDecoded: (decoded) => (layers < MOST_LAYERS ? readPage(decoded, 'text', layers + 1).sightings : []),
  };
  runRules(page);
  return page;
}

/** Drops what lies inside another sighting. Of two with the same extent, the one known by its format names the kind. */
function outermost(sightings: Sighting[]): Sighting[] {
  const byContext = (sighting: Sighting): number => Number(sighting.context !== undefined);
  sightings.sort((a, b) => a.start - b.start || b.end - a.end || byContext(a) - byContext(b));
  let outer: Sighting | undefined;
  return sightings.filter((sighting) => {
    // A value that was decoded has no place of its own.
    if (sighting.start === sighting.end) return true;
    // A token inside a longer value can also stand elsewhere by itself.
    if (outer && sighting.end <= outer.end) return byContext(outer) > byContext(sighting);
    outer = sighting;
    return true;
  });
}

function toFinding(bytes: Buffer, sighting: Sighting): Finding {
  const { kind, start, end, context, lines } = sighting;
  // Slices of the page's text would keep all of it alive.
  const copy = (from: number, to: number): string => bytes.toString('latin1', from, to);
  const literal = (span: SecretSpan): Literal => ({
    before: copy(span.context ?? span.start, span.start),
    text: copy(span.start, span.end),
  });
  const value = Buffer.from(sighting.value ?? resolveEscapes(fromBytes(copy(start, end)))).toString();
  const anywhere = context === undefined || (!sighting.isDoubtful && isUnmistakable(value));
  const spans = lines ?? [anywhere ? { start, end } : sighting];
  const literals = spans.map(literal).filter(({ before, text }) => before || text !== value || /\P{ASCII}/u.test(text));
  return { kind, value, offset: start, anywhere, literals };
}

function findingsOf({ bytes, text, sightings }: Page): Finding[] {
  return outermost(sightings.filter((sighting) => !isHarmlessPart(text, sighting))).map((sighting, index, all) =>
    toFinding(bytes, withLaterChunks(text, sighting, all[index + 1])),
  );
}

/** Without its colour codes, a token runs into the word that was printed after it. That makes no other secret. */
function isNew({ value }: Finding, asWritten: Finding | undefined): boolean {
  if (!asWritten || !value.startsWith(asWritten.value)) return true;
  const rest = value.slice(asWritten.value.length);
  return rest !== '' && !(/^[A-Z]?[a-z]{3,}$/.test(rest) && isWords(rest));
}

/** The first pass, by which `inspect` judges too. Its function finds the secrets in bytes that were cut after a line feed. */
export function createScanner(options: ScannerOptions = {}): (bytes: Buffer, syntax: Syntax) => Scan {
  const findCustom = compilePatterns(options.patterns ?? []);
  const allowed = new Set(options.allow);
  const roots = (options.protect ?? []).filter((root) => root.length > 1);
  const counts = ({ value }: Finding): boolean => !allowed.has(value) && !roots.some((root) => value.startsWith(root));

  return (bytes, syntax) => {
    const isJson = syntax === 'json';
    const custom = findCustom(bytes, syntax);
    const findings = custom.length > 0 ? withoutBase64Noise(custom, bytes.toString('latin1'), isJson) : [];
    let highestMask = 0;
    for (const { batch, offset } of batchesOf(bytes, syntax)) {
      tidyIfHuge(batch.length);
      const page = readPage(batch, syntax);
      highestMask = Math.max(highestMask, page.highestMask);
      const found = findingsOf(page);
      const asWritten = new Map(found.map((finding) => [finding.offset, finding]));
      for (const reading of readingsOf(page.text, syntax)) {
        const other = readPage(Buffer.from(reading.text, 'latin1'), syntax);
        highestMask = Math.max(highestMask, other.highestMask);
        for (const finding of findingsOf(other)) {
          const start = reading.startOf(finding.offset);
          if (isNew(finding, asWritten.get(start))) found.push({ ...finding, offset: start });
        }
      }
      for (const finding of withoutBase64Noise(found, page.text, isJson))
        findings.push({ ...finding, offset: offset + finding.offset });
    }
    return { findings: findings.filter(counts).sort(byOffset), highestMask };
  };
}
