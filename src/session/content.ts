import type { Json } from '../jsonl/json.ts';
import type { Image, Item, Picture, ToolCall } from './conversation.ts';

// What messages hold, in the forms that several agents share.

/** The text of a string, or of a list of strings and blocks. */
export function textOf(content: Json | undefined): string {
  const texts = (content?.items() ?? []).flatMap((block) => block.string() ?? block.text('text') ?? []);
  return content?.string() ?? texts.join('\n');
}

/** The input of a tool call that is stored as JSON text. A model can write broken JSON, which stays text. */
export function inputOf(json: string | undefined): unknown {
  try {
    return JSON.parse(json ?? '{}');
  } catch {
    return json;
  }
}

export const textBlock = (text: string): object => ({ type: 'text', text });

/** The call whose id, tool and input are the members of these names. */
export function callIn(holder: Json, id: string, name: string, input: string): ToolCall {
  return { kind: 'call', id: holder.text(id) ?? '', name: holder.text(name) ?? '', input: holder.value(input) };
}

/** None unless both its type and its bytes are there. */
export function imageItems(role: Image['role'], { mediaType, base64 }: Partial<Picture> = {}): Item[] {
  return mediaType && base64 ? [{ kind: 'image', role, mediaType, base64 }] : [];
}

const TYPES = ['image/png', 'image/jpeg', 'image/gif', 'image/webp'];

/** Stands where an image was, if its file is gone or the agent cannot take it. */
export const NO_IMAGE = '[An image was here, and could not be carried over.]';

/** The summary of a compaction that left none. */
export const CLEARED = '[The context was cleared here.]';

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
