/** A copy with the ASCII letters in lower case, and every offset as it was. */
export function foldCase(bytes: Buffer): Buffer {
  const folded = Buffer.allocUnsafe(bytes.length);
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at];
    folded[at] = byte >= 0x41 && byte <= 0x5a ? byte | 0x20 : byte;
  }
  return folded;
}

/** A text after `foldCase`, in each way of writing its other letters: as given, lower, upper, and with capitals first. */
export function caseVariants(value: string): string[] {
  const lower = value.toLowerCase();
  const capitals = [/^\p{L}/u, /(?<![\p{L}\p{M}])\p{L}/gu].map((first) => lower.replace(first, (c) => c.toUpperCase()));
  const forms = [value, lower, value.toUpperCase(), ...capitals].flatMap((form) => [form, form.normalize('NFD')]);
  return [...new Set(forms.map((form) => foldCase(Buffer.from(form)).toString()))];
}
