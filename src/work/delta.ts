/** A span of a new file. With `offset`, its source has the same bytes there. */
export interface DeltaSpan {
  start: number;
  end: number;
  offset?: number;
}

/** A shorter line, such as a lone brace, says nothing about where it came from. */
const SHORTEST_TELLING_LINE = 6;

export function linesOf(bytes: Buffer): string[] {
  return bytes.toString('latin1').match(/[^\n]*\n|[^\n]+/g) ?? [];
}

/** Cuts a file into the runs of lines that its source has, and those that are new. */
export function spansOf(bytes: Buffer, source: Buffer | undefined): DeltaSpan[] {
  if (!source) return [{ start: 0, end: bytes.length }];
  const text = source.toString('latin1');
  const offsets = new Map<string, number>();
  let place = 0;
  for (const line of linesOf(source)) {
    if (line.length >= SHORTEST_TELLING_LINE && !offsets.has(line)) offsets.set(line, place);
    place += line.length;
  }
  const spans: DeltaSpan[] = [];
  for (const line of linesOf(bytes)) {
    const last = spans.at(-1);
    const start = last?.end ?? 0;
    const next = last?.offset === undefined ? undefined : last.offset + last.end - last.start;
    const offset = next !== undefined && text.startsWith(line, next) ? next : offsets.get(line);
    if (last && offset === next) last.end += line.length;
    else spans.push({ start, end: start + line.length, offset });
  }
  return spans;
}

/** Returns a function that finds, for a new file, the id of the removed one that has at least half of its lines. */
export function likeliestSources(removed: Map<string, Buffer>): (bytes: Buffer) => string | undefined {
  const telling = (bytes: Buffer): string[] => linesOf(bytes).filter(({ length }) => length >= SHORTEST_TELLING_LINE);
  const owners = new Map([...removed].flatMap(([id, bytes]) => telling(bytes).map((line) => [line, id] as const)));
  return (bytes) => {
    const lines = owners.size > 0 ? telling(bytes) : [];
    const votes = new Map<string | undefined, number>();
    for (const line of lines) votes.set(owners.get(line), (votes.get(owners.get(line)) ?? 0) + 1);
    return [...votes].find(([id, count]) => id && 2 * count >= lines.length)?.[0];
  };
}
