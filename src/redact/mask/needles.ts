export interface Needle {
  /** One character for each byte. */
  bytes: string;
}

/** May return an offset before which this needle is of no further interest. */
type OnHit<T> = (needle: T, at: number) => number | undefined;
export type Search<T> = (bytes: Buffer, onHit: OnHit<T>) => void;

const GRAM = 4;
/** A window of w bytes holds a whole gram at one of every w - 3 offsets, so wider windows allow longer strides. */
const WIDEST = 19;
/** Needles shorter than this get a pass of their own, since they would slow the search for all the others. */
const NARROWEST = 7;
/** Up to this many short needles, one native search each beats a pass with a short stride. */
const FEW = 2;
const BLOCK = 4096;
const MIXER = -0x61c8864f;

function mix(word: number): number {
  return Math.imul(word, MIXER);
}

function gramAt(bytes: string, at: number): number {
  return (
    bytes.charCodeAt(at) |
    (bytes.charCodeAt(at + 1) << 8) |
    (bytes.charCodeAt(at + 2) << 16) |
    (bytes.charCodeAt(at + 3) << 24)
  );
}

function hashWindow(first: number, middle: number, last: number): number {
  return mix(mix(mix(first) ^ middle) ^ last);
}

const candidates = new Int32Array(BLOCK + 1);

/** Lists the offsets whose gram is in the table. */
function collect(view: DataView, from: number, to: number, stride: number, seen: Int32Array, shift: number): number {
  const list = candidates;
  let count = 0;
  for (let at = from; at < to; at = (at + stride) | 0) {
    const hash = Math.imul(view.getInt32(at, true), MIXER);
    if ((seen[hash >>> shift] >> (hash >>> 7)) & 1) list[count++] = at;
  }
  return count;
}

/** The needles whose windows have one hash are a linked list, which takes far less memory than an array for each. */
interface Window<T> {
  needle: T;
  offset: number;
  /** How long the list is from here. */
  count: number;
  next?: Window<T>;
}

function standsAt(bytes: Buffer, at: number, wanted: string): boolean {
  for (let i = 0; i < wanted.length; i++) if (bytes[at + i] !== wanted.charCodeAt(i)) return false;
  return true;
}

/** Reads one gram a stride. A known gram says where a window could start, and the window's hash names the needles. */
function stridedSearch<T extends Needle>(needles: T[]): Search<T> {
  const width = needles.reduce((least, { bytes }) => Math.min(least, bytes.length), WIDEST);
  const stride = width - GRAM + 1;
  const middle = (width - GRAM) >> 1;
  const bits = Math.min(20, Math.max(12, Math.ceil(Math.log2(needles.length * stride))));
  const shift = 32 - bits;
  // Sets of hashes: the high bits choose a slot, and five lower ones a bit in it.
  const gramSeen = new Int32Array(1 << bits);
  const windowSeen = new Int32Array(1 << bits);
  const gramOffsets = new Uint16Array(1 << bits);
  const windows = new Map<number, Window<T>>();

  for (const needle of needles) {
    const { bytes } = needle;
    const hashAt = (at: number): number =>
      hashWindow(gramAt(bytes, at), gramAt(bytes, at + middle), gramAt(bytes, at + width - GRAM));
    // Secrets share prefixes, and some share endings: take the last window that the fewest other needles have.
    let offset = 0;
    for (let at = bytes.length - width, fewest = Infinity; at >= 0 && fewest > 0; at--) {
      const others = windows.get(hashAt(at) >> 2)?.count ?? 0;
      if (others < fewest) [offset, fewest] = [at, others];
    }
    const hash = hashAt(offset);
    const next = windows.get(hash >> 2);
    windows.set(hash >> 2, { needle, offset, count: (next?.count ?? 0) + 1, next });
    windowSeen[hash >>> shift] |= 1 << (hash >>> 7);
    for (let i = 0; i < stride; i++) {
      const gram = mix(gramAt(bytes, offset + i));
      gramSeen[gram >>> shift] |= 1 << (gram >>> 7);
      gramOffsets[gram >>> shift] |= 1 << i;
    }
  }

  return (bytes, onHit) => {
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    const end = bytes.length - GRAM + 1;
    const reached = new Map<object, number>();
    for (let from = 0; from < end; from += BLOCK * stride) {
      const count = collect(view, from, Math.min(from + BLOCK * stride, end), stride, gramSeen, shift);
      for (let i = 0; i < count; i++) {
        const at = candidates[i];
        for (let left = gramOffsets[mix(view.getInt32(at, true)) >>> shift]; left; ) {
          const back = 31 - Math.clz32(left);
          left ^= 1 << back;
          const start = at - back;
          if (start < 0 || start + width > bytes.length) continue;
          const hash = hashWindow(
            view.getInt32(start, true),
            view.getInt32(start + middle, true),
            view.getInt32(start + width - GRAM, true),
          );
          if (((windowSeen[hash >>> shift] >> (hash >>> 7)) & 1) === 0) continue;
          for (let entry = windows.get(hash >> 2); entry; entry = entry.next) {
            const wanted = entry.needle.bytes;
            const first = start - entry.offset;
            // In a run such as `aaaa…`, a needle would otherwise be found at every offset.
            if (first < (reached.get(entry) ?? 0) || !standsAt(bytes, first, wanted)) continue;
            reached.set(entry, onHit(entry.needle, first) ?? first + wanted.length);
          }
        }
      }
    }
  };
}

function nativeSearch<T extends Needle>(needle: T): Search<T> {
  const wanted = Buffer.from(needle.bytes, 'latin1');
  return (bytes, onHit) => {
    for (let at = bytes.indexOf(wanted); at >= 0; at = bytes.indexOf(wanted, at + wanted.length)) onHit(needle, at);
  };
}

/** Finds any number of needles, in no particular order. Occurrences of one needle do not overlap. */
export function createNeedleSearch<T extends Needle>(needles: T[]): Search<T> {
  const between = (min: number, max: number): T[] =>
    needles.filter(({ bytes }) => bytes.length >= min && bytes.length < max);
  const [tiny, short, long] = [between(1, GRAM), between(GRAM, NARROWEST), between(NARROWEST, Infinity)];
  const searches = [
    ...tiny.map(nativeSearch),
    ...(short.length > FEW ? [stridedSearch(short)] : short.map(nativeSearch)),
    ...(long.length > 0 ? [stridedSearch(long)] : []),
  ];
  return (bytes, onHit) => {
    for (const search of searches) search(bytes, onHit);
  };
}
