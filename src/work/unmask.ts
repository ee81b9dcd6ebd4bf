import { findMasks, MASK_PATTERN } from '../redact/masks.ts';
import type { Checkout } from './checkout.ts';
import { changesOf, isBinary, type WorkIndex } from './format.ts';

// Work that comes back has masks where this checkout has the real values. They are found by the text around each
// mask, so no secret has to be kept anywhere. Strings here have one character for each byte.

const CONTEXT = 200;
const MOST_CANDIDATES = 2000;
/** How much of the text after a private key marks its end. */
const KEY_END = 20;

/** The blobs with this checkout's own value in place of each mask for which it has one. */
export function unmasked(index: WorkIndex, blobs: Buffer[], checkout: Checkout): Buffer[] {
  // What was received comes first, since its lines are the most like those here.
  const changes = [...(index.returns?.changes ?? []), ...changesOf(index).reverse()];
  const anywhere = new Map<string, string>();
  const byPath = new Map<string, Map<string, string>>();
  const paths = new Map<number, string>();
  const masked = changes.flatMap(({ path, to }) =>
    typeof to?.blob === 'number' && !findMasks(blobs[to.blob]).next().done ? { path, blob: to.blob } : [],
  );
  checkout.learnAttributes(masked.map(({ path }) => path));
  for (const { path, blob } of masked) {
    paths.set(blob, path);
    const values = byPath.get(path) ?? new Map<string, string>();
    byPath.set(path, values);
    const ours = checkout.read(path, undefined, () => blobs[blob].includes('\r'))?.bytes;
    if (!ours || isBinary(ours)) continue;
    for (const [mask, value] of valuesIn(blobs[blob], ours.toString('latin1'))) {
      if (!values.has(mask)) values.set(mask, value);
      if (!anywhere.has(mask)) anywhere.set(mask, value);
    }
  }
  return blobs.map((bytes, number) => {
    const values = byPath.get(paths.get(number) ?? '');
    if (!values) return bytes;
    const text = bytes
      .toString('latin1')
      .replace(new RegExp(MASK_PATTERN, 'g'), (mask) => values.get(mask) ?? anywhere.get(mask) ?? mask);
    return Buffer.from(text, 'latin1');
  });
}

/** For each mask, what `ours` has on the line that is otherwise the same. */
function* valuesIn(bytes: Buffer, ours: string): Generator<[mask: string, value: string]> {
  const text = bytes.toString('latin1');
  const masks = [...findMasks(bytes)];
  let from = 0;
  for (const [at, { kind, start, end }] of masks.entries()) {
    const before = text.slice(Math.max(masks[at - 1]?.end ?? 0, start - CONTEXT), start);
    const after = text.slice(end, Math.min(masks[at + 1]?.start ?? text.length, end + CONTEXT));
    const [prefix, suffix] = [before.slice(Math.max(0, before.lastIndexOf('\n'))), /^[^\n]*\n?/.exec(after)?.[0] ?? ''];
    const isKey = kind === 'private-key';
    const closing = isKey ? after.slice(0, KEY_END) : suffix;
    let best: { start: number; end: number; score: number } | undefined;
    for (const place of placesAfter(prefix, ours)) {
      const isLast = isKey && end + closing.length === text.length && ours.endsWith(closing);
      const stop = isLast || !closing ? ours.length - closing.length : ours.indexOf(closing, place + 1);
      if (stop <= place || (!isKey && ours.indexOf('\n', place) >>> 0 < stop)) continue;
      const agreement = sharedEnd(before, ours, place) + sharedStart(after, ours, stop);
      // With nothing else on its line, only the lines around it tell that it is the same one.
      if (!(prefix + suffix).trim() && agreement <= prefix.length + suffix.length && text.trim().length > end - start)
        continue;
      // Of lines that look alike, the first that no earlier mask has taken.
      const score = agreement + (place >= from ? 0.5 : 0);
      if (!best || score > best.score) best = { start: place, end: stop, score };
    }
    if (!best) continue;
    from = best.end;
    yield [text.slice(start, end), ours.slice(best.start, best.end)];
  }
}

function* placesAfter(prefix: string, text: string): Generator<number> {
  if (prefix === '' || (prefix[0] === '\n' && text.startsWith(prefix.slice(1)))) yield Math.max(0, prefix.length - 1);
  let at = prefix ? text.indexOf(prefix) : -1;
  for (let count = 0; at >= 0 && count < MOST_CANDIDATES; count++, at = text.indexOf(prefix, at + 1))
    yield at + prefix.length;
}

function sharedEnd(before: string, text: string, end: number): number {
  let count = 0;
  while (count < before.length && before[before.length - 1 - count] === text[end - 1 - count]) count++;
  return count;
}

function sharedStart(after: string, text: string, start: number): number {
  let count = 0;
  while (count < after.length && after[count] === text[start + count]) count++;
  return count;
}
