const TYPES = ['image/png', 'image/jpeg', 'image/gif', 'image/webp'];

/** Stands where an image was, if its file is gone or the agent cannot take it. */
export const NO_IMAGE = '[An image was here, and could not be carried over.]';

/** The ending that agents give a stored image of this type. */
export function imageEnding(mediaType: string | undefined): string | undefined {
  return TYPES.find((type) => type === mediaType)?.replace(/^image\/(?:(jp)e(g))?/, '$1$2');
}

export function toDataUrl(mediaType: string, base64: string): string {
  return `data:${mediaType};base64,${base64}`;
}

export function fromDataUrl(url: unknown): { mediaType: string; base64: string } | undefined {
  const match = typeof url === 'string' && /^data:([^;,]+);base64,/.exec(url);
  return match ? { mediaType: match[1], base64: match.input.slice(match[0].length) } : undefined;
}
