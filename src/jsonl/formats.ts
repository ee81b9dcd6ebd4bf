/**
 * How a run of bytes is to be read by the masker and the path rewriter.
 * `json` is JSON Lines or one JSON document, whose strings are escaped. `text` is any other UTF-8 text.
 * Either is only ever cut after a line feed.
 */
export type Syntax = 'json' | 'text';

/** `log` is JSON Lines. `binary` is carried as it is: it cannot be scanned for secrets, so the preview counts it. */
export type FileFormat = 'log' | 'json' | 'text' | 'binary';

// Only these go unscanned. Any other file may hold text, whatever else is in it.
const BINARY =
  /\.(png|jpe?g|gif|webp|avif|bmp|ico|pdf|zip|t?gz|zst|mp[34]|wav|webm|woff2?|[ot]tf|docx|xlsx|pptx|pyc|opaque)$/i;

export function formatOf(name: string): FileFormat {
  if (name.endsWith('.jsonl')) return 'log';
  if (name.endsWith('.json')) return 'json';
  return BINARY.test(name) ? 'binary' : 'text';
}

export function syntaxOf(name: string): Syntax | undefined {
  const format = formatOf(name);
  if (format === 'binary') return undefined;
  return format === 'text' ? 'text' : 'json';
}
