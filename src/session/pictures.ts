/** Returns undefined for a broken file, or for anything but a PNG, GIF, WebP or JPEG. */
export function measure(bytes: Buffer): { mediaType: string; width: number; height: number } | undefined {
  const sized = (format: string, width: number, height: number) =>
    width > 0 && height > 0 ? { mediaType: `image/${format}`, width, height } : undefined;
  if (bytes.length < 30) return undefined;
  const start = bytes.toString('latin1', 0, 16);
  if (start.startsWith('\x89PNG')) return sized('png', bytes.readUInt32BE(16), bytes.readUInt32BE(20));
  if (start.startsWith('GIF8')) return sized('gif', bytes.readUInt16LE(6), bytes.readUInt16LE(8));
  if (start.endsWith('WEBPVP8X')) return sized('webp', bytes.readUIntLE(24, 3) + 1, bytes.readUIntLE(27, 3) + 1);
  if (start.endsWith('WEBPVP8 '))
    return sized('webp', bytes.readUInt16LE(26) & 0x3fff, bytes.readUInt16LE(28) & 0x3fff);
  if (start.endsWith('WEBPVP8L')) {
    const bits = bytes.readUInt32LE(21);
    return sized('webp', (bits & 0x3fff) + 1, ((bits >> 14) & 0x3fff) + 1);
  }
  if (!start.startsWith('\xff\xd8')) return undefined;
  for (let at = 2; at + 9 <= bytes.length && bytes[at] === 0xff; ) {
    const startsFrame = bytes[at + 1] >= 0xc0 && bytes[at + 1] <= 0xc3;
    if (startsFrame) return sized('jpeg', bytes.readUInt16BE(at + 7), bytes.readUInt16BE(at + 5));
    // A marker may be padded.
    at += bytes[at + 1] === 0xff ? 1 : 2 + bytes.readUInt16BE(at + 2);
  }
  return undefined;
}
