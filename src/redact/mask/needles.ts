export interface Needle {
  /** One character for each byte. */
  bytes: string;
}

type OnHit<T> = (needle: T, at: number) => void;
type Search<T> = (bytes: Buffer, onHit: OnHit<T>) => void;

const GRAM = 4;
/** A window of w bytes holds a whole gram at one of every w - 3 offsets, so wider windows allow longer strides. */
const WIDTHS = [11, 7, GRAM];
/** Up to this many short needles, one native search each beats a pass with a short stride. */
const FEW = 2;
const MIX = 0x9e3779b1 | 0;

function gramAt(bytes: string, at: number): number {
  return (
    bytes.charCodeAt(at) |
    (bytes.charCodeAt(at + 1) << 8) |
    (bytes.charCodeAt(at + 2) << 16) |
    (bytes.charCodeAt(at + 3) << 24)
  );
}

function hashWindow(first: number, middle: number, last: number): number {
  return Math.imul(Math.imul(Math.imul(first, MIX) ^ middle, MIX) ^ last, MIX);
}

function nextCandidate(
  view: DataView,
  from: number,
  last: number,
  stride: number,
  grams: Uint8Array,
  shift: number,
): number {
  let at = from;
  while (at <= last && grams[Math.imul(view.getInt32(at, true), MIX) >>> shift] === 0) at += stride;
  return at;
}

/** Reads one gram a stride. A known gram says where a window could start, and the window's hash names the needles. */
function stridedSearch<T extends Needle>(needles: T[], width: number): Search<T> {
  const stride = width - GRAM + 1;
  const middle = (width - GRAM) >> 1;
  const bits = Math.min(21, Math.max(14, Math.ceil(Math.log2(needles.length * stride)) + 4));
  const shift = 32 - bits;
  const grams = new Uint8Array(1 << bits);
  const windowSeen = new Uint8Array(1 << bits);
  const windows = new Map<number, { needle: T; offset: number }[]>();

  for (const needle of needles) {
    const { bytes } = needle;
    const hashAt = (at: number): number =>
      hashWindow(gramAt(bytes, at), gramAt(bytes, at + middle), gramAt(bytes, at + width - GRAM));
    // Secrets share prefixes, and some share endings: take the last window that no other needle has.
    let offset = bytes.length - width;
    while (offset > 0 && windows.has(hashAt(offset) >> 2)) offset--;
    const hash = hashAt(offset);
    const sharing = windows.get(hash >> 2) ?? [];
    sharing.push({ needle, offset });
    windows.set(hash >> 2, sharing);
    windowSeen[hash >>> shift] = 1;
    for (let i = 0; i < stride; i++) grams[Math.imul(gramAt(bytes, offset + i), MIX) >>> shift] |= 1 << i;
  }

  return (bytes, onHit) => {
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    const last = bytes.length - GRAM;
    for (let at = 0; ; at += stride) {
      at = nextCandidate(view, at, last, stride, grams, shift);
      if (at > last) return;
      for (let left = grams[Math.imul(view.getInt32(at, true), MIX) >>> shift]; left; left &= left - 1) {
        const start = at - (31 - Math.clz32(left & -left));
        if (start < 0 || start + width > bytes.length) continue;
        const hash = hashWindow(
          view.getInt32(start, true),
          view.getInt32(start + middle, true),
          view.getInt32(start + width - GRAM, true),
        );
        if (!windowSeen[hash >>> shift]) continue;
        for (const { needle, offset } of windows.get(hash >> 2) ?? []) {
          if (holds(bytes, start - offset, needle.bytes)) onHit(needle, start - offset);
        }
      }
    }
  };
}

function nativeSearch<T extends Needle>(needle: T): Search<T> {
  const wanted = Buffer.from(needle.bytes, 'latin1');
  return (bytes, onHit) => {
    for (let at = bytes.indexOf(wanted); at >= 0; at = bytes.indexOf(wanted, at + 1)) onHit(needle, at);
  };
}

export function holds(bytes: Buffer, at: number, wanted: string): boolean {
  if (at < 0 || at + wanted.length > bytes.length) return false;
  for (let i = 0; i < wanted.length; i++) if (bytes[at + i] !== wanted.charCodeAt(i)) return false;
  return true;
}

/** Finds every occurrence of any number of needles, in no particular order. */
export function createNeedleSearch<T extends Needle>(needles: T[]): Search<T> {
  const searches: Search<T>[] = [];
  let rest = needles;
  for (const width of WIDTHS) {
    const fitting = rest.filter(({ bytes }) => bytes.length >= width);
    if (fitting.length === 0 || (width === GRAM && fitting.length <= FEW)) continue;
    searches.push(stridedSearch(fitting, width));
    rest = rest.filter(({ bytes }) => bytes.length < width);
  }
  searches.push(...rest.map(nativeSearch));
  return (bytes, onHit) => {
    for (const search of searches) search(bytes, onHit);
  };
}
