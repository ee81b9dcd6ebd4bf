const CONTROLS: Record<string, string> = { n: '\n', r: '\r', t: '\t' };

/** Resolves backslash escapes of any depth at once. A run of backslashes that escapes nothing becomes one. */
export function resolveEscapes(text: string): string {
  return text.replace(/\\+(?:u([\da-fA-F]{4})|([nrt"'/]))?/g, (_, code?: string, char?: string) => {
    if (code) return String.fromCharCode(Number.parseInt(code, 16));
    return char ? (CONTROLS[char] ?? char) : '\\';
  });
}

/** Where a sticky pattern that is tried at `at` ends, or -1. */
export function matchEnd(pattern: RegExp, text: string, at: number): number {
  pattern.lastIndex = at;
  return pattern.test(text) ? pattern.lastIndex : -1;
}

export function matchAt(pattern: RegExp, text: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(text);
}

export function resolvePercents(bytes: string): string {
  return bytes.replace(/%([\da-fA-F]{2})/g, (_, code: string) => String.fromCharCode(Number.parseInt(code, 16)));
}
